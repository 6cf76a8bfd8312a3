"""A task that rlsys has never heard of, written against its interface and nothing else.

It is a contextual bandit: of two arms, the one that pays is the sign of a hidden linear function.
"""

import json
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
import torch

from rlsys import runs
from rlsys.distributed.trainer import Trainer
from rlsys.learners.descent import DescentSettings, GradientLearner
from rlsys.learners.learner import TrainBatch
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import prefixed, seeded
from rlsys.settings import Resources
from rlsys.storage import StorageError, read_model, write_model
from rlsys.sweep.run import read_sweep, run_sweep
from rlsys.task import Source, Task
from rlsys.training.stage import TrainingStage


class BanditSettings(Settings):
    seed: int = 0
    epochs: int = 4
    batch_size: int = 32
    update: DescentSettings = DescentSettings(learning_rate=0.1)


class BanditSource(Source):
    features: int = 4


class Contexts(NamedTuple):
    features: np.ndarray


class Policy(torch.nn.Linear):
    def forward(self, contexts):
        return super().forward(contexts.features)

    def arms(self, features, noise=0.0):
        return (self(Contexts(torch.from_numpy(features))).detach().numpy() + noise).argmax(1)

    def save(self, folder):
        write_model(folder, "bandit", {"features": self.in_features}, self.state_dict())


def rewards(features, arms):
    return (arms == (features.sum(1) > 0)).astype(np.float32)


class BanditActor:
    def __init__(self, features, policy):
        self.features, self.policy = features, policy

    def sample(self, request):
        seed, size = request
        random = np.random.default_rng(seed)
        features = random.choice(self.features, size)
        arms = self.policy.arms(features, random.gumbel(size=(size, 2)))
        targets = torch.from_numpy(arms), torch.from_numpy(rewards(features, arms))
        return TrainBatch((Contexts(features),), targets, episodes=size, env_steps=size)


class Reinforce(GradientLearner):
    def loss(self, output, batch):
        arms, earned = batch.targets
        surprise = torch.nn.functional.cross_entropy(output, arms, reduction="none")
        return (surprise * (earned - earned.mean())).mean(), {"reward": earned.mean()}


class BanditTrainer(Trainer):
    def __init__(self, settings, data):
        self.settings, self.data = settings, data
        with seeded(settings.seed):
            self.network = Policy(data["train"].shape[1], 2)
        self.make_actor = partial(BanditActor, data["train"])
        self.make_learner = partial(Reinforce, settings=settings.update)
        self.batch_size, self.epoch_steps = settings.batch_size, 10
        self.total_steps = settings.epochs * self.epoch_steps

    def update(self, workers):
        batch = workers.sample(([self.settings.seed, self.step], self.batch_size)).result()
        return self.learn(workers, [batch])

    def model(self, weights):
        policy = Policy(self.network.in_features, 2)
        policy.load_state_dict(weights)
        return policy

    def validate(self, weights):
        return prefixed("dev", TASK.evaluate(self.model(weights), self.data, self.settings, "dev"))


@dataclass(frozen=True, kw_only=True)
class BanditStage(TrainingStage):
    settings: BanditSettings
    metric = "dev/reward"
    is_data_parallel = False

    def trainer(self, context):
        if self.settings.batch_size == 13:
            raise ArithmeticError("an unlucky batch")
        return BanditTrainer(self.settings, context.data)


class BanditTask(Task):
    name = "bandit"
    Config = BanditSettings
    Source = BanditSource

    def load_data(self, source):
        contexts = np.random.default_rng(0).normal(size=(3, 500, source.features)).astype("f4")
        return dict(zip(("train", "dev", "test"), contexts, strict=True))

    def fingerprints(self, data, config):
        return {"features": data["train"].shape[1]}

    def stages(self, config, data):
        return [BanditStage(settings=config)]

    def load_model(self, folder, data):
        with read_model(folder, "bandit") as (description, weights):
            policy = Policy(description["features"], 2)
            policy.load_state_dict(weights)
            return policy

    def evaluate(self, model, data, config, split):
        return {"reward": float(rewards(data[split], model.arms(data[split])).mean())}


TASK = BanditTask()
NAME = "tests.rlsys.test_fourth_task:TASK"


def train(out, source=BanditSource(), **resources):  # noqa: B008 (frozen)
    return runs.train(TASK, out, source, BanditSettings(), Resources(**{"actors": 0} | resources))


def same(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bandit")
    return folder, train(folder)


def test_it_learns_and_is_evaluated_and_reported(trained, rlsys):
    folder, _ = trained
    assert runs.evaluate(TASK, folder, BanditSource(), "test")["reward"] > 0.9
    rlsys("report", folder)
    page = (folder / "report.html").read_text()
    assert f"{runs.evaluate(TASK, folder, BanditSource())['reward']:.4g}" in page
    assert "Learning curves" in page


def test_a_paused_run_resumes_to_the_same_weights_but_only_on_the_same_data(trained, tmp_path):
    assert not same(train(tmp_path, max_steps=15), trained[1])
    with pytest.raises(StorageError, match="features was 4, now 5"):
        train(tmp_path, BanditSource(features=5))
    assert same(train(tmp_path), trained[1])


def test_ray_actors_and_rllib_give_the_same_weights(trained, tmp_path, ray_cluster):
    from rlsys.rllib import TaskConfig

    assert same(train(tmp_path, actors=1), trained[1])
    algorithm = TaskConfig().task(TASK).environment(env_config={"features": 4}).build_algo()
    results = [algorithm.train() for _ in range(4)]
    algorithm.stop()
    history = json.loads((trained[0] / "history.json").read_text())["epochs"]
    returns = [result["evaluation"]["env_runners"]["episode_return_mean"] for result in results]
    assert returns == [epoch["dev/reward"] for epoch in history]
    assert [result["done"] for result in results] == [False, False, False, True]


def sweep(folder, text):
    (folder / "sweep.toml").write_text(f'task = "{NAME}"\n{text}')
    return run_sweep(read_sweep(folder / "sweep.toml"), folder / "out")


def test_a_sweep_keeps_what_did_not_fail_and_shows_its_settings_to_tune(
    trained, tmp_path, ray_cluster, rlsys
):
    text = """
        [settings]
        update.learning_rate = { grid = [1e-6, 0.1] }
        batch_size = { grid = [13, 32] }
    """
    (header, *rows), failures = sweep(tmp_path, text)
    assert header == ["update.learning_rate", "batch_size", "dev/reward", "folder"]
    assert (tmp_path / "out" / rows[0][3] / "seed-0/best").is_dir()
    reward = runs.evaluate(TASK, trained[0], BanditSource())["reward"]
    assert [row[:2] for row in rows] == [["0.1", "32"], ["1e-06", "32"]]
    assert rows[0][2] == f"{reward:.3f}"
    assert list(failures.values()) == ["ArithmeticError: an unlucky batch"] * 2
    assert same(TASK.load_model(tmp_path / "out", None), trained[1])

    trials = [path.parent for path in (tmp_path / "out/tune").glob("*/*/params.json")]
    points = [json.loads((trial / "params.json").read_text()) for trial in trials]
    assert sorted(tuple(point.values()) for point in points) == [
        (size, rate) for size in (13, 32) for rate in (1e-6, 0.1)
    ]
    events = b"".join(path.read_bytes() for trial in trials for path in trial.glob("events.*"))
    assert b"_hparams_" in events
    assert b"update.learning_rate" in events
    rlsys("report", tmp_path / "out")
    assert "an unlucky batch" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("searcher", ["random", "optuna"])
def test_a_search_stops_poor_trials_and_resumes_with_the_same_ones(tmp_path, ray_cluster, searcher):
    text = f"""
        settings.update.learning_rate = {{ log_range = [1e-5, 0.3] }}
        search = {{ samples = 6, scheduler = "asha", searcher = "{searcher}" }}
    """
    (_, best, *others), failures = sweep(tmp_path, text)
    assert not failures
    assert best[1] == "4"
    assert any(row[1].startswith("stopped at") for row in others)
    assert float(best[2]) == max(float(row[2]) for row in (best, *others))
    (tmp_path / "out/results.json").unlink()
    (_, *again), _ = sweep(tmp_path, text)
    assert {row[0] for row in again} == {row[0] for row in (best, *others)}
