"""How many actors and learners a command has, where they run, and starting and stopping them."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial

from rlsys.console import log, without_error_lines
from rlsys.distributed.cluster import ClusterError, joined, usable_gpus, wait_for
from rlsys.distributed.trainer import OnStep, Trainer
from rlsys.distributed.workers import LocalWorkers, Workers
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import machines
from rlsys.settings import Resources

# One machine may run this many workers on each core, so that a laptop can try a cluster's layout.
_WORKERS_PER_CORE = 2


@dataclass(frozen=True)
class Placement:
    """The default is this process alone, on the CPU.

    Attributes:
        actors: Ray actors that search. With none, this process does.
        learners: Ray actors that learn. With none, this process does, on `device`.
        learner_gpus: GPUs for each of those.
        is_trial: Whether this process is a trial of Tune's.
    """

    actors: int = 0
    learners: int = 0
    learner_gpus: int = 0
    device: str = "cpu"
    max_lag: int = 0
    is_trial: bool = False

    @classmethod
    def of(cls, resources: Resources, most_actors: int) -> "Placement":
        """Unless `resources` says how many, there is an actor for each spare CPU, up to a limit."""
        uses_gpus = resources.device == "cuda" or (resources.device == "auto" and usable_gpus() > 0)
        learners = int(uses_gpus) if resources.learners is None else resources.learners
        if learners == 1 and not resources.address:
            learners = 0
        actors = resources.actors
        if actors is None:
            taken = max(learners * (not uses_gpus), int(not resources.address))
            actors = max(0, min(int(sum(cpus for cpus, _ in machines())) - taken, most_actors))
        return cls(actors, learners, int(uses_gpus), resources.device, resources.max_lag)

    @property
    def bundles(self) -> list[dict[str, float]]:
        """What each of the Ray actors takes."""
        learner = {"GPU" if self.learner_gpus else "CPU": 1.0}
        return [{"CPU": 1.0}] * self.actors + [learner] * self.learners

    def total(self, resource: str) -> int:
        return int(sum(bundle.get(resource, 0) for bundle in self.bundles))


@contextmanager
def on_cluster(resources: Resources) -> Iterator[None]:
    """Join the cluster, if there is one. Workers that cannot be had are refused at once."""
    with joined(resources.address):
        # Whether `auto` is a GPU need not be known yet, and on a cluster it takes a while to learn.
        device = "cuda" if resources.device == "cuda" else "cpu"
        asked = Placement.of(resources.model_copy(update={"device": device}), most_actors=0)
        if resources.address:
            wait_for(asked.bundles)
        else:
            cpus, gpus = map(sum, zip(*machines(), strict=True))
            if asked.total("CPU") > _WORKERS_PER_CORE * cpus or asked.total("GPU") > gpus:
                raise ClusterError(
                    f"the workers need {asked.total('CPU')} CPUs and {asked.total('GPU')} GPUs, "
                    f"but this machine has {cpus:g} and {gpus:g}"
                )
        if not asked.learners:
            pick_device(resources.device)
        yield


@contextmanager
def start_workers(
    trainer: Trainer, placement: Placement
) -> Iterator[tuple[Workers, Callable[[OnStep], None]]]:
    """The trainer's workers, and the function that trains an epoch on them."""
    actors = placement.actors if trainer.make_actor else 0
    device = pick_device("cpu" if placement.learners else placement.device)
    if not (actors or placement.learners or (placement.is_trial and trainer.make_actor)):
        network = trainer.network.to(device)
        actor = trainer.make_actor(network) if trainer.make_actor else None
        workers = LocalWorkers(actor, trainer.make_learner(network))
        yield workers, partial(trainer.run_epoch, workers)
        return

    # Ray prints its news of dead workers, and standard output is for results.
    with redirect_stdout(sys.stderr):
        from rlsys.distributed.algorithm import CommandAlgorithm, TrainerConfig

        if not placement.is_trial:
            log.info(f"Ray actors: {actors}; learners: {placement.learners or 'this process'}")
            wait_for(placement.bundles[placement.actors - actors :])
        # It advises on an API that we never used, and on failures that we report ourselves.
        logging.getLogger("ray.rllib").setLevel(logging.CRITICAL)
        gpus = placement.learner_gpus if placement.learners else int(device.type == "cuda")
        config = TrainerConfig().env_runners(num_env_runners=actors).debugging(log_level="CRITICAL")
        config.learners(num_learners=placement.learners, num_gpus_per_learner=gpus)
        # RLlib keeps those arguments alive, but the warning reads like a failure.
        with without_error_lines(b"has constructor arguments in the object store"):
            algorithm = CommandAlgorithm(config, trainer)
        try:
            yield algorithm.workers, algorithm.train_epoch
        finally:
            algorithm.stop()
