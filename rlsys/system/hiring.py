"""Getting a crew for the length of a command."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rlsys.console import log
from rlsys.distributed.cluster import ClusterError, joined
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import local_ray, machines
from rlsys.settings import Resources
from rlsys.system.crew import Actor, Crew, Learner, LocalCrew, Recipe

# One machine may run this many workers on each core, so that a laptop can try a cluster's layout.
_WORKERS_PER_CORE = 2
# The workers of a job that has just ended take a moment to give their resources back.
_RELEASE_SECONDS = 15


@contextmanager
def premises(resources: Resources) -> Iterator[None]:
    """Join the cluster, if there is one, and refuse at once what is more than there is."""
    with joined(resources.address):
        learners, uses_gpus = _learners(resources)
        cpus, gpus = map(sum, zip(*machines(), strict=True))
        room = cpus if resources.address else _WORKERS_PER_CORE * cpus
        wanted = _needs(resources.actors or 0, learners, uses_gpus)
        if wanted["CPU"] > room or wanted["GPU"] > gpus:
            where = "the cluster" if resources.address else "this machine"
            raise ClusterError(
                f"the actors and learners need {wanted['CPU']} CPUs and {wanted['GPU']} GPUs, "
                f"but {where} has {cpus:g} and {gpus:g}"
            )
        if not learners:
            pick_device(resources.device)
        yield


@contextmanager
def hire(
    recipe: Recipe[Actor, Learner],
    data: Any,
    resources: Resources,
    most_actors: int = 0,
    pays_locally: bool = False,
) -> Iterator[Crew[Actor, Learner]]:
    """Ray actors and learners; or, if there are to be none, this process alone.

    Args:
        most_actors: Unless `resources` says how many, one for each spare CPU up to this.
        pays_locally: Whether those save more than it costs to start Ray on this machine.
    """
    (learners, uses_gpus), actors = _learners(resources), resources.actors
    if actors is None:
        taken = max(learners * (not uses_gpus), int(not resources.address))
        spare = int(sum(cpus for cpus, _ in machines())) - taken
        actors = max(0, min(spare, most_actors)) if resources.address or pays_locally else 0
    if not (actors or learners):
        yield LocalCrew(recipe, data, pick_device(resources.device))
        return

    log.info(f"Ray actors: {actors}; learners: {learners or 'this process'}")
    needs = _needs(actors, learners, uses_gpus)
    # Ray prints its news of dead workers, and standard output is for results.
    with local_ray(cpus=needs["CPU"]), redirect_stdout(sys.stderr):
        from rlsys.system.algorithm import ActorLearnerConfig

        _wait_until_free(needs)
        # It greets every run with advice on migrating from an API that we never used.
        logging.getLogger("ray.rllib.algorithms.algorithm_config").setLevel(logging.ERROR)
        config = ActorLearnerConfig().task(recipe, data).env_runners(num_env_runners=actors)
        config.learners(num_learners=learners, num_gpus_per_learner=int(uses_gpus))
        algorithm = config.build_algo()
        try:
            yield algorithm.crew
        finally:
            algorithm.stop()


def _learners(resources: Resources) -> tuple[int, bool]:
    """How many learners are Ray actors, and whether the learners use GPUs."""
    has_gpus = any(gpus for _, gpus in machines())
    uses_gpus = resources.device == "cuda" or (resources.device == "auto" and has_gpus)
    count = resources.learners
    if count is None:
        count = int(uses_gpus)
    if count > 1 or (count and resources.address):
        return count, uses_gpus
    return 0, uses_gpus and pick_device(resources.device).type == "cuda"


def _needs(actors: int, learners: int, uses_gpus: bool) -> dict[str, int]:
    return {"CPU": actors + learners * (not uses_gpus), "GPU": learners * uses_gpus}


def _wait_until_free(needs: dict[str, int]) -> None:
    """RLlib would wait for ever for what other jobs hold."""
    import ray

    deadline = time.monotonic() + _RELEASE_SECONDS
    while True:
        free = {kind: ray.available_resources().get(kind, 0) for kind in needs}
        if all(free[kind] >= needs[kind] for kind in needs):
            return
        if time.monotonic() > deadline:
            raise ClusterError(
                f"the actors and learners need {needs['CPU']} CPUs and {needs['GPU']} GPUs, "
                f"but only {free['CPU']:g} and {free['GPU']:g} are free"
            )
        time.sleep(0.2)
