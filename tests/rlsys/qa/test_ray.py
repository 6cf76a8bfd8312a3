import json
import os
from functools import partial

import pytest
import torch

from rlsys.actors.tables.actor import TableActor
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.learners.mapo.update import PolicyLearner
from rlsys.local_ray import local_ray
from rlsys.qa.corpus import Corpus
from rlsys.qa.evaluation import evaluate
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stacking import BEAMS, read_beams
from rlsys.qa.sweep import run_sweep
from rlsys.qa.sweep_plan import SweepPlan
from rlsys.qa.trainer import Mapo
from rlsys.qa.training import train
from rlsys.settings import Resources
from rlsys.storage import read_tensors
from rlsys.sweeps import read_sweep, write_report
from rlsys.system.tuning import RESULT, SweepError
from tests.support.commands import until
from tests.support.docs import PAGES, examples
from tests.support.worlds import QUICK


@pytest.fixture(scope="module", autouse=True)
def ray_instance():
    with local_ray(cpus=2):
        yield


def weights(run):
    return read_tensors(run / "model" / "weights.safetensors")[0]


def test_actors_learn_within_the_bound_on_lag(tmp_path):
    model = train(
        tmp_path,
        settings=TrainSettings(min_steps=150, ranker={"folds": 0}),
        resources=Resources(actors=2, max_lag=3),
    )
    history = json.loads((tmp_path / "history.json").read_text())["epochs"]
    assert max(epoch["actors/max_policy_lag"] for epoch in history) == 3
    assert evaluate(model, read_split(EXAMPLE_SET, "test")).accuracy > 0.85


def test_without_lag_an_actor_gives_the_weights_of_one_process(tmp_path):
    train(tmp_path / "local", settings=QUICK, resources=Resources(actors=0, device="cpu"))
    train(tmp_path / "ray", settings=QUICK, resources=Resources(actors=1, max_lag=0, device="cpu"))
    torch.testing.assert_close(
        weights(tmp_path / "ray"), weights(tmp_path / "local"), rtol=0, atol=0
    )


def test_a_learners_fault_is_raised_and_lets_the_actors_go(tmp_path, monkeypatch):
    import ray

    update = PolicyLearner.update

    def fail_at_step_3(learner, *arguments, **options):
        if learner.descent.steps == 3:
            raise ArithmeticError("the cause")
        return update(learner, *arguments, **options)

    monkeypatch.setattr(PolicyLearner, "update", fail_at_step_3)
    with pytest.raises(ArithmeticError, match="the cause"):
        train(tmp_path, settings=QUICK, resources=Resources(actors=1, device="cpu"))
    until(lambda: ray.available_resources().get("CPU") == 2, 30)


def test_the_docs_examples_that_need_ray_run(capsys):
    for page in PAGES:
        for code in examples(page, with_ray=True):
            exec(compile(code, str(page), "exec"), {})
    assert capsys.readouterr().out.strip()


def test_the_algorithm_trains_restores_and_reports_faults_as_rllib_users_expect(
    tmp_path, monkeypatch
):
    from rlsys.system.algorithm import ActorLearnerConfig
    from rlsys.system.ray_crew import WorkerError

    examples = Corpus.read(EXAMPLE_SET, ["train"]).examples
    algorithm = ActorLearnerConfig().task(Mapo.of(examples, QUICK), examples).build_algo()
    try:
        assert 0 < algorithm.train()["learner/memory_mass"] < 1
        algorithm.save_to_path(tmp_path)
        algorithm.train()
        expected = algorithm.trainer.state()
        algorithm.restore_from_path(tmp_path)
        algorithm.train()
        torch.testing.assert_close(algorithm.trainer.state(), expected, rtol=0, atol=0)

        with pytest.raises(WorkerError, match="IndexError"):
            algorithm.crew.act(partial(TableActor.decode, questions=[10**6], width=1))()
        monkeypatch.setattr("rlsys.system.ray_crew._ATTEMPTS", 1)
        with pytest.raises(WorkerError, match="died on one job"):
            algorithm.crew.act(_Exit())()
    finally:
        algorithm.stop()


class _Exit:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


SMALL = QUICK.model_dump(exclude={"seed", "ranker"})
PLAN = SweepPlan.model_validate(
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


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return folder, run_sweep(PLAN, folder)


def test_a_sweep_gives_a_table_a_model_and_a_report(sweep):
    folder, rows = sweep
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
    assert len(list((folder / "exploration").iterdir())) == 1
    assert "stacked/seed-0-fold-2" in write_report(folder).read_text("utf-8")


def test_no_stacked_beam_comes_from_a_policy_that_trained_on_its_table(sweep):
    folder, _ = sweep
    questions = Corpus.read(EXAMPLE_SET, ["train", "dev"]).questions
    decoded = []
    for trial in PLAN.policy_trials("stacked"):
        # Each visit to a question tries new programs, so the checkpoint shows which were visited.
        ends = read_tensors(folder / str(trial) / "last.safetensors")[0]["memory/tried_ends"]
        visited = {questions[index].table for index in ends.diff(prepend=torch.zeros(1)).nonzero()}
        beams = read_beams(folder / str(trial) / BEAMS)
        assert len(visited) >= 6
        assert visited.isdisjoint(questions[index].table for index in beams)
        decoded += beams
    assert sorted(decoded) == list(range(len(questions)))


def test_a_sweep_reports_a_failed_trial_and_resumes_without_redoing_the_finished(sweep):
    folder, rows = sweep
    lost = folder / str(PLAN.policy_trials("stacked")[1])
    (folder / "results.json").unlink()
    (lost / RESULT).unlink()
    finished = {path: path.stat().st_mtime_ns for path in folder.rglob(RESULT)}
    (lost / "last.safetensors").write_text("damaged")
    with pytest.raises(SweepError, match="cannot read"):
        run_sweep(PLAN, folder)
    (lost / "last.safetensors").unlink()
    assert run_sweep(PLAN, folder) == rows
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


def test_the_shipped_sweeps_are_valid(pytestconfig):
    plans = {
        path.stem: read_sweep(path.with_suffix(""))
        for path in (pytestconfig.rootpath / "tune_configs").iterdir()
    }
    assert len(plans["npp-table3"].ranker_trials("single")) == 30
    assert len(plans["npp-table4"].policy_trials("stacked")) == 10


@pytest.mark.parametrize("env", ["rlsys.envs:TableQA-v0", "rlsys.envs:AgendaParsing-v0"])
def test_stock_ppo_trains_and_never_takes_a_forbidden_action(env, monkeypatch, tmp_path):
    from rlsys.examples.ppo import masked_ppo

    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    algorithm = masked_ppo(env).training(train_batch_size_per_learner=256).build_algo()
    try:
        before = [own.clone() for own in algorithm.get_module().parameters()]
        algorithm.train()
        assert not any(map(torch.equal, before[:2], algorithm.get_module().parameters()))
        episodes = algorithm.env_runner.sample(num_timesteps=256)
        assert not any("invalid_action" in info for own in episodes for info in own.get_infos())
    finally:
        algorithm.stop()
