"""These run within `cluster/checks/nodes.sh`, in order: the last one takes a node away."""

import os
import shutil
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest
import ray
import torch

from rlsys.distributed.cluster import ClusterError, joined
from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.trainer import Trainer
from rlsys.distributed.workers import WorkerError
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.qa.settings import TrainSettings
from rlsys.qa.sweep import QaArm
from rlsys.qa.task import train
from rlsys.sweep.run import read_sweep, run_sweep
from rlsys.sweep.trials import SweepError
from tests.support.commands import checkpoint, start, titled
from tests.support.stages import first_trainer
from tests.support.worlds import QUICK

# The workers cannot import this module.
ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

ADDRESS = os.environ["ADDRESS"]
NO_DROPOUT = {"width": 32, "dropout": 0, "word_dropout": 0}
TWO_LEARNERS = Placement(learners=2)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with joined(ADDRESS):
        yield


def settings(**changes):
    return TrainSettings(**QUICK.model_dump() | changes)


def gradient(learner):
    parameters = learner.network.named_parameters()
    return {name: parameter.grad for name, parameter in parameters if parameter.grad is not None}


def first_gradient(trainer):
    with start_workers(trainer, Placement()) as (_, run_epoch):
        run_epoch(lambda _: False)
    return gradient(trainer)


def spoil_second_batch(workers, targets):
    """The first learner then waits for a gradient that does not come."""
    update = workers.update
    workers.update = lambda batches: update([batches[0], replace(batches[1], targets=targets)])


class Exit:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


@pytest.mark.parametrize("token", ["wrong", None])
def test_a_refused_token_is_explained(token):
    changed = {k: v for k, v in (os.environ | {"RAY_AUTH_TOKEN": token}).items() if v is not None}
    command = start("qa", "train", "--out", "refused", "--address", ADDRESS, env=changed)
    assert "Copy the cluster's token" in command.communicate(timeout=90)[1]
    assert command.returncode == 1


def test_more_than_the_cluster_has_is_refused_with_the_numbers():
    with pytest.raises(ClusterError, match="need 7 CPUs and 0 GPUs, but the cluster has 6 CPUs"):
        train(EXAMPLE_SET, "large", address=ADDRESS, device="cpu", actors=5, learners=2)


def test_two_learners_give_the_policy_the_gradient_of_one_and_a_failure_stops_them(tmp_path):
    # An odd batch, so that the shards differ in size.
    odd = settings(
        encoder=NO_DROPOUT, batch_size=7, search={"enumerated": 3}, ranker={"kind": "none"}
    )
    new_trainer = first_trainer(odd, tmp_path)
    expected = first_gradient(new_trainer())
    with start_workers(new_trainer(), TWO_LEARNERS) as (workers, run_epoch):
        run_epoch(lambda _: False)
        found = workers._ask_learners(gradient)
        torch.testing.assert_close(found, [expected] * 2, atol=1e-5, rtol=1e-3)

        spoil_second_batch(workers, None)
        with pytest.raises(WorkerError, match=r"(?s)a learner failed.*AttributeError"):
            run_epoch(lambda _: False)


def test_two_learners_give_a_scorer_the_gradient_of_one_and_a_death_stops_them(tmp_path):
    ranker = {"encoder": NO_DROPOUT, "batch_size": 3, "folds": 0}
    new_trainer = first_trainer(settings(ranker=ranker), tmp_path)
    expected = first_gradient(new_trainer())
    with start_workers(new_trainer(), TWO_LEARNERS) as (workers, run_epoch):
        run_epoch(lambda _: False)
        found = workers._ask_learners(gradient)
        torch.testing.assert_close(found, [expected] * 2, atol=1e-5, rtol=1e-3)

        spoil_second_batch(workers, Exit())
        with pytest.raises(WorkerError, match="a learner died"):
            run_epoch(lambda _: False)
        with pytest.raises(WorkerError, match="a learner died"):
            workers.learner_state()


def test_two_learners_go_on_from_a_checkpoint_each_with_its_own_dropout(tmp_path):
    trainer = first_trainer(settings(ranker=QUICK.ranker.model_dump() | {"folds": 0}), tmp_path)()
    with start_workers(trainer, TWO_LEARNERS) as (workers, run_epoch):
        run_epoch(lambda _: False)
        stored, ends = (trainer.state(), workers.learner_state()), []
        for _ in range(2):
            run_epoch(lambda _: True)
            ends.append(workers.averaged_weights())
            trainer.restore(stored[0])
            workers.restore_learners(stored[1])
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_a_sweep_needs_storage_that_every_node_reaches():
    # Policies, beams and a scorer: each stage reads what another node wrote.
    small = "epochs = 1, min_steps = 0, encoder.width = 16"
    Path("stacked.toml").write_text(
        f"[arms.stacked]\nfolds = 2\ntrain = {{ {small}, drills = 8, search.enumerated = 5 }}\n"
        f"rankers.ours = {{ {small}, training_width = 8, members = 1 }}"
    )
    sweep, shared = read_sweep("stacked.toml"), Path(os.environ["SHARED"]) / "qa"
    with pytest.raises(SweepError, match=r"node 10\.99\.0\.[23] cannot use the sweep's files"):
        run_sweep(sweep, "stacked", ADDRESS)
    result = run_sweep(sweep, "stacked", ADDRESS, shared.as_uri())
    assert not result.failures
    assert [row[1] for row in result.table[1:]] == ["policy", "policy + ours"]
    assert Path("stacked/model/model.json").exists()
    # The storage alone is enough to resume from, and belongs to this one sweep.
    stored = {path: path.stat().st_mtime_ns for path in shared.rglob("result.json")}
    assert run_sweep(sweep, "stacked elsewhere", ADDRESS, shared.as_uri()) == result
    assert {path: path.stat().st_mtime_ns for path in shared.rglob("result.json")} == stored
    other = sweep._replace(plan=sweep.plan.model_copy(update={"arms": {"new": QaArm()}}))
    with pytest.raises(SweepError, match="another sweep"):
        run_sweep(other, "other", ADDRESS, shared.as_uri())


def test_a_run_outlives_a_node_of_three_actors_and_needs_no_shared_disk(monkeypatch):
    data, lost, learn = shutil.copytree(EXAMPLE_SET, "data"), [], Trainer.learn
    # Small batches, so that every actor has requests in hand.
    small = settings(batch_size=8, ranker=QUICK.ranker.model_dump() | {"folds": 0})
    run = partial(train, data, address=ADDRESS, device="cpu", max_lag=5, **small.model_dump())
    # The lag leaves room for six requests, so any three or more actors give the same result.
    run("unbroken", actors=3)

    def kill_the_fullest_node(workers):
        addresses = workers._runners.foreach_env_runner(
            lambda _: ray.util.get_node_ip_address(), local_env_runner=False
        )
        ((address, actors),) = Counter(addresses).most_common(1)
        lost.append(actors)
        (raylet,) = titled(f"--node_ip_address={address}", psutil.process_iter())
        for process in (raylet, *raylet.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def interfering(trainer, workers, batches):
        if not lost and trainer.step == trainer.epoch_steps + 1:
            kill_the_fullest_node(workers)
        return learn(trainer, workers, batches)

    monkeypatch.setattr(Trainer, "learn", interfering)
    run("broken", actors=5)
    assert lost == [3]
    for stage in ("", "/ranker/0", "/ranker/1"):
        ends = (checkpoint(folder + stage) for folder in ("broken", "unbroken"))
        torch.testing.assert_close(*ends, rtol=0, atol=0)
