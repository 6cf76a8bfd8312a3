"""Getting a crew for the length of a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rlsys.console import log
from rlsys.local_ray import local_ray, usable_cores
from rlsys.system.crew import Actor, Crew, Learner, LocalCrew, Recipe

_MAX_DEFAULT_ACTORS = 4


def spare_cores() -> int:
    return min(usable_cores() - 1, _MAX_DEFAULT_ACTORS)


@contextmanager
def hire(
    recipe: Recipe[Actor, Learner], data: Any, actors: int, device: torch.device
) -> Iterator[Crew[Actor, Learner]]:
    """Ray actors and a learner; or, with no actors, this process alone."""
    if actors == 0:
        yield LocalCrew(recipe, data, device)
        return

    log.info(f"starting Ray with {actors} actor{'s' * (actors > 1)}")
    with local_ray(cpus=actors):
        from rlsys.system.algorithm import ActorLearnerConfig

        # It greets every run with advice on migrating from an API that we never used.
        logging.getLogger("ray.rllib.algorithms.algorithm_config").setLevel(logging.ERROR)
        config = ActorLearnerConfig().task(recipe, data).env_runners(num_env_runners=actors)
        algorithm = config.learners(num_gpus_per_learner=int(device.type == "cuda")).build_algo()
        try:
            yield algorithm.crew
        finally:
            algorithm.stop()
