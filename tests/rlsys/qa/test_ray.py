import operator
import os

import pytest
import torch

from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.pool import Pool
from rlsys.distributed.workers import WorkerError
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.learners.mapo.update import PolicyLearner
from rlsys.qa.corpus import Corpus
from rlsys.qa.data import QaSource
from rlsys.qa.evaluation import evaluate
from rlsys.qa.model import Model
from rlsys.qa.results import ResultRow
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stages.beams import BeamStage
from rlsys.qa.stages.policy import PolicyStage
from rlsys.qa.sweep import GradedRankerStage, QaPlan
from rlsys.qa.task import TASK, train
from rlsys.runs import report
from rlsys.storage import read_json
from rlsys.storage.checkpoints import CHECKPOINT, PREVIOUS
from rlsys.storage.folders import RESULT, RESULTS, read_history
from rlsys.sweep.run import Sweep, read_sweep, run_sweep
from rlsys.training.stage import Context, with_needs
from tests.support.commands import checkpoint, until
from tests.support.stages import first_trainer, kill, updates, weights
from tests.support.worlds import QUICK

pytestmark = pytest.mark.usefixtures("ray_cluster")


class _Exit:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def train_quickly(out, **changes):
    return train(EXAMPLE_SET, out, **QUICK.model_dump() | {"device": "cpu"} | changes)


def test_actors_learn_within_the_bound_on_lag(tmp_path):
    model = train(EXAMPLE_SET, tmp_path, min_steps=150, ranker={"folds": 0}, actors=2, max_lag=3)
    assert max(epoch["actors/max_policy_lag"] for epoch in read_history(tmp_path)) == 3
    assert evaluate(model, read_split(EXAMPLE_SET, "test")).accuracy > 0.85


def test_without_lag_an_actor_gives_the_weights_of_one_process(tmp_path):
    train_quickly(tmp_path / "local", actors=0)
    train_quickly(tmp_path / "ray", actors=1, max_lag=0)
    ends = (weights(tmp_path / name / "model") for name in ("ray", "local"))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_a_run_killed_with_requests_under_way_resumes_to_the_same_weights(tmp_path):
    def run(name):
        train_quickly(tmp_path / name, actors=1, max_lag=5, batch_size=8, ranker={"kind": "none"})

    run("unbroken")
    # Within the first epoch, and within a request of three steps.
    kill(lambda: run("broken"), "PolicyTrainer", 7)
    assert not read_history(tmp_path / "broken")
    assert checkpoint(tmp_path / "broken")["queue/0/steps"].tolist() == [3, 9]
    with updates() as taken:
        run("broken")
    assert taken["PolicyTrainer"][0] == 7
    ends = (checkpoint(tmp_path / name) for name in ("broken", "unbroken"))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_a_learners_fault_is_raised_and_lets_the_actors_go(tmp_path, monkeypatch):
    import ray

    loss = PolicyLearner.loss

    def fail_at_step_3(learner, *arguments):
        if learner.steps == 3:
            raise ArithmeticError("the cause")
        return loss(learner, *arguments)

    monkeypatch.setattr(PolicyLearner, "loss", fail_at_step_3)
    with pytest.raises(ArithmeticError, match="the cause"):
        train_quickly(tmp_path, actors=1)
    until(lambda: ray.available_resources().get("CPU") == 2, 30)


def test_an_actors_fault_has_its_cause_and_a_deadly_request_is_given_up(tmp_path, monkeypatch):
    settings = TrainSettings(**QUICK.model_dump() | {"ranker": {"kind": "none"}})
    with start_workers(first_trainer(settings, tmp_path)(), Placement(actors=1)) as (workers, _):
        with pytest.raises(WorkerError, match=r"(?s)an actor failed.*AttributeError"):
            workers.sample("no request").result()
        monkeypatch.setattr("rlsys.distributed.ray_workers._ATTEMPTS", 1)
        with pytest.raises(WorkerError, match="died on one request"):
            workers.sample(_Exit()).result()


def test_a_pool_gives_results_in_order_and_a_fault_with_its_cause():
    pool = Pool(10, size=1)
    assert list(pool.map(operator.add, range(6))) == list(range(10, 16))
    with pytest.raises(WorkerError, match=r"(?s)a worker failed.*TypeError"):
        list(pool.map(operator.add, ["text", 1]))


SMALL = QUICK.model_dump(exclude={"seed", "ranker"})
PLAN = QaPlan.model_validate(
    {
        "test": True,
        "arms": {
            "single": {"train": SMALL, "rankers": {"npp": {"preset": "paper", "epochs": 1}}},
            "stacked": {
                "train": SMALL,
                "folds": 3,
                "ensembles": [3],
                "rankers": {"ours": QUICK.ranker},
            },
        },
    }
)
SWEEP = Sweep(TASK, QaSource(test=True), PLAN)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    with pytest.MonkeyPatch.context() as patch:
        # The tests look at the exploration and the beams.
        patch.setattr("rlsys.sweep.plan.remove_scratch", lambda *_: None)
        result = run_sweep(SWEEP, folder)
        assert not result.failures
        yield folder, result


def stages_of(plan, kind):
    stages = with_needs(plan.stages(TASK.load_data(SWEEP.source)))
    return [stage for stage in stages if isinstance(stage, kind)]


def test_a_sweep_gives_a_table_a_model_and_a_report(sweep):
    folder, _ = sweep
    rows = [ResultRow(**row) for row in read_json(folder / RESULTS)["rows"]]
    assert [(row.system, len(row.figures["test"])) for row in rows] == [
        ("policy", 1),
        ("policy + npp", 1),
        ("policy", 3),
        ("policy + ours", 3),
        ("ensemble of 3", 1),
        ("ensemble of 3 + ours", 1),
    ]
    model = Model.load(folder)
    assert len(model.policies) == 3
    assert rows[-1].figures["test"] == [
        100 * evaluate(model, read_split(EXAMPLE_SET, "test")).accuracy
    ]
    assert len(list(folder.glob("exploration*"))) == 1
    assert "stacked/seed-0-fold-2" in report(folder).read_text("utf-8")


def test_no_stacked_beam_comes_from_a_policy_that_trained_on_its_table(sweep):
    context = Context(sweep[0], Pool(TASK.load_data(SWEEP.source)))
    questions = Corpus.read(EXAMPLE_SET, ["train", "dev"]).questions
    decoded = []
    for stage in (stage for stage in stages_of(PLAN, BeamStage) if "stacked" in stage.folder):
        # Each rollout tries new programs, so the checkpoint shows which questions had one.
        # The drills come after them.
        ends = checkpoint(context.folder(stage.policy))["memory/tried_ends"][: len(questions)]
        trained = {questions[index].table for index in ends.diff(prepend=torch.zeros(1)).nonzero()}
        assert context.is_done(stage)
        beams = stage.beams(context)
        assert len(trained) >= 6
        assert trained.isdisjoint(questions[index].table for index in beams)
        decoded += beams
    assert sorted(decoded) == list(range(len(questions)))


def test_a_sweep_reports_a_failed_trial_and_resumes_without_redoing_the_finished(sweep):
    folder, result = sweep
    name = "policies/stacked/seed-0-fold-1"
    for path in (RESULTS, f"{name}/{RESULT}", f"{name}/{PREVIOUS}"):
        (folder / path).unlink()
    finished = {path: path.stat().st_mtime_ns for path in folder.rglob(RESULT)}
    (folder / name / CHECKPOINT).write_text("damaged")
    failures = run_sweep(SWEEP, folder).failures
    assert list(failures) == [name]
    assert "cannot read" in failures[name]
    (folder / name / CHECKPOINT).unlink()
    assert run_sweep(SWEEP, folder) == result
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


def test_the_shipped_sweeps_are_valid(pytestconfig):
    plans = {
        path.stem: read_sweep(path.with_suffix("")).plan
        for path in (pytestconfig.rootpath / "tune_configs").iterdir()
    }
    rankers = stages_of(plans["npp-table3"], GradedRankerStage)
    assert sum(stage.folder.startswith("rankers/single/") for stage in rankers) == 30
    policies = stages_of(plans["npp-table4"], PolicyStage)
    assert sum(stage.folder.startswith("policies/stacked/") for stage in policies) == 10


@pytest.mark.parametrize("env", ["rlsys.envs:TableQA-v0", "rlsys.envs:AgendaParsing-v0"])
def test_stock_ppo_trains_and_never_takes_a_forbidden_action(env, monkeypatch, tmp_path):
    from rlsys.examples.ppo import masked_ppo

    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    algorithm = masked_ppo(env).training(train_batch_size_per_learner=256).build_algo()
    try:
        before = [weight.clone() for weight in algorithm.get_module().parameters()]
        algorithm.train()
        assert not any(map(torch.equal, before[:2], algorithm.get_module().parameters()))
        episodes = algorithm.env_runner.sample(num_timesteps=256)
        infos = [info for episode in episodes for info in episode.get_infos()]
        assert not any("invalid_action" in info for info in infos)
    finally:
        algorithm.stop()
