"""These run within `cluster/checks/nodes.sh`, in order: the last one takes a node away."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import ray
import torch

from rlsys.custom.sweep import CustomPlan, run_sweep
from rlsys.distributed.cluster import ClusterError, joined
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.qa.corpus import Corpus
from rlsys.qa.ranker_run import Ranking
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stacking import lessons_of
from rlsys.qa.trainer import Mapo
from rlsys.qa.training import train
from rlsys.settings import Resources
from rlsys.system.hiring import hire
from rlsys.system.ray_crew import RayCrew, WorkerError
from rlsys.system.tuning import Site, SweepError
from tests.support.commands import checkpoint, start, titled
from tests.support.worlds import QUICK

# The workers cannot import this module.
ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

ADDRESS = os.environ["ADDRESS"]
NO_DROPOUT = {"width": 32, "dropout": 0, "word_dropout": 0}
CORPUS = Corpus.read(EXAMPLE_SET, ["train"])


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with joined(ADDRESS):
        yield


def on_cluster(**counts):
    return Resources(address=ADDRESS, device="cpu", max_lag=0, **counts)


def gradient(learner):
    return {
        name: own.grad for name, own in learner.network.named_parameters() if own.grad is not None
    }


def first_gradients(recipe, data, crew):
    trainer = recipe.trainer(crew, data)
    trainer.run_epoch(lambda _: False)
    return crew.learn_each([gradient] * crew.learner_count)


@pytest.mark.parametrize("token", ["wrong", None])
def test_a_refused_token_is_explained(token):
    changed = {k: v for k, v in (os.environ | {"RAY_AUTH_TOKEN": token}).items() if v is not None}
    command = start("qa", "train", "--out", "refused", "--address", ADDRESS, env=changed)
    assert "Copy the cluster's token" in command.communicate(timeout=90)[1]
    assert command.returncode == 1


def test_more_than_the_cluster_has_is_refused_with_the_numbers():
    with pytest.raises(ClusterError, match="need 5 CPUs and 0 GPUs, but the cluster has 4 and 0"):
        train("large", resources=on_cluster(actors=3, learners=2))


def test_two_learners_give_the_policy_the_gradient_of_one_and_a_death_stops_them():
    # An odd batch, so that the shards differ in size.
    settings = TrainSettings(encoder=NO_DROPOUT, batch_size=7, search={"enumerated": 3})
    recipe = Mapo.of(CORPUS.examples, settings)
    with hire(recipe, CORPUS.examples, Resources(actors=0, device="cpu")) as crew:
        (expected,) = first_gradients(recipe, CORPUS.examples, crew)
    with hire(recipe, CORPUS.examples, on_cluster(actors=0, learners=2)) as crew:
        for own in first_gradients(recipe, CORPUS.examples, crew):
            torch.testing.assert_close(own, expected, atol=1e-5, rtol=1e-3)

        def wait_for_the_other(_):
            torch.distributed.barrier()

        with pytest.raises(WorkerError, match=r"(?s)a learner failed.*ZeroDivisionError"):
            crew.learn_each([wait_for_the_other, lambda _: 1 / 0])
        with pytest.raises(WorkerError, match="a learner"):
            crew.learn_each([lambda _: None, lambda _: os._exit(1)])


def test_two_learners_give_the_ranker_the_gradient_of_one():
    mapo = Mapo.of(CORPUS.examples, QUICK)
    beams = mapo.actor(CORPUS.examples, mapo.network()).decode(range(60), 16)
    lessons = [own for own in lessons_of(CORPUS, dict(enumerate(beams)), 16) if any(own.right)]
    settings = TrainSettings(ranker={"encoder": NO_DROPOUT, "batch_size": 3}).ranker
    recipe, found = Ranking(settings, mapo.vocabulary, seed=0), []
    for resources in (Resources(actors=0, device="cpu"), on_cluster(actors=0, learners=2)):
        with hire(recipe, None, resources) as crew:
            found.append(first_gradients(recipe, lessons, crew)[-1])
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-3)


def test_a_sweep_needs_storage_that_every_node_reaches():
    small = {"problems": 40, "held_out": 10, "epochs": 2, "min_steps": 0}
    plan = CustomPlan(env="rlsys.examples.countdown:Countdown-v0", arms={"small": small})
    with pytest.raises(SweepError, match=r"node 10\.99\.0\.[23] cannot use the sweep's files"):
        run_sweep(plan, Path("sweep"), Site(address=ADDRESS))
    site = Site(address=ADDRESS, storage=Path(os.environ["SHARED"]).as_uri())
    table = run_sweep(plan, Path("sweep"), site)
    assert Path("sweep/model/model.json").exists()
    # The storage alone is enough to resume from, and belongs to this one sweep.
    assert run_sweep(plan, Path("elsewhere"), site) == table
    with pytest.raises(SweepError, match="another sweep"):
        run_sweep(plan.model_copy(update={"seeds": (1,)}), Path("other"), site)


def test_a_run_outlives_a_node_and_needs_no_shared_disk(monkeypatch):
    data, nodes, run_epoch = shutil.copytree(EXAMPLE_SET, "data"), [], RayCrew.run_epoch
    settings = TrainSettings(**QUICK.model_dump() | {"epochs": 6, "ranker": {"kind": "none"}})
    train("unbroken", data, settings, Resources(actors=0, device="cpu"))

    def kill_an_actors_node(crew):
        where = crew._runners[0].apply.remote(lambda _: ray.util.get_node_ip_address())
        nodes.append(ray.get(where))
        (raylet,) = titled(f"--node_ip_address={nodes[0]}", psutil.process_iter())
        for process in (raylet, *raylet.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def interfering(crew, trainer, on_step):
        def step(metrics):
            if trainer.step == trainer.epoch_steps + 1:
                kill_an_actors_node(crew)
            return on_step(metrics)

        run_epoch(crew, trainer, step)

    monkeypatch.setattr(RayCrew, "run_epoch", interfering)
    train("broken", data, settings, on_cluster(actors=2))
    assert nodes in (["10.99.0.2"], ["10.99.0.3"])
    torch.testing.assert_close(*map(checkpoint, map(Path, ("broken", "unbroken"))), rtol=0, atol=0)
