"""`rlsys custom train`: MAPO on a user's environment."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rlsys.actors.custom import ReplayActor
from rlsys.console import log
from rlsys.custom.model import CustomSettings, Solver
from rlsys.envs.experience import Record
from rlsys.envs.replay import Replayer
from rlsys.learners.custom import FlatPolicy
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.mapo.update import PolicyLearner
from rlsys.learners.tensors import Tensors
from rlsys.settings import Resources
from rlsys.storage import claim
from rlsys.system.crew import Crew
from rlsys.system.hiring import hire, premises
from rlsys.system.mapo import MapoTrainer
from rlsys.system.run import Limits, Report, Run, Summary

CustomCrew = Crew[ReplayActor, PolicyLearner]

# Below this many visits, starting Ray costs more than its actors save.
_VISITS_FOR_ACTORS = 50_000
_MAX_DEFAULT_ACTORS = 16


@dataclass(frozen=True)
class CustomMapo:
    """The recipe. It needs no data, because each worker makes the environment for itself."""

    env: str
    settings: CustomSettings
    sizes: tuple[int, int]
    max_lag: int = 0

    @classmethod
    def of(cls, env: str, settings: CustomSettings, max_lag: int = 0) -> "CustomMapo":
        replayer = Replayer(env, settings.horizon)
        return cls(env, settings, (replayer.observation_size, replayer.action_count), max_lag)

    def network(self) -> FlatPolicy:
        return FlatPolicy(self.settings.network, *self.sizes, self.settings.seed)

    def actor(self, data: Any, network: FlatPolicy) -> ReplayActor:
        return ReplayActor(Replayer(self.env, self.settings.horizon), network)

    def learner(self, network: FlatPolicy) -> PolicyLearner:
        return PolicyLearner(network, self.settings.update)

    def trainer(self, crew: CustomCrew, data: Any = None) -> MapoTrainer:
        count, nothing = self.settings.problems, np.empty(0, np.int64)
        blank = Record(np.empty((0, self.settings.horizon), np.int32), nothing, nothing)
        memory = Memory([blank] * count)
        return MapoTrainer(self.settings, crew, [0] * count, memory, range(count), self.max_lag)


def train(
    env: str,
    out: Path | str,
    settings: CustomSettings = CustomSettings(),  # noqa: B008 (frozen)
    resources: Resources = Resources(),  # noqa: B008 (frozen)
) -> Solver:
    """Train in the folder `out`, or resume what is there. Returns the best policy so far.

    Args:
        env: A Gymnasium id as `module:Name-v0`, whose module every worker can import.
    """
    out, limits = Path(out), Limits.of(resources)
    recipe = CustomMapo.of(env, settings, resources.max_lag)
    identity = {"kind": "custom run", "settings": {"env": env} | settings.model_dump(mode="json")}
    pays = settings.epochs * settings.problems >= _VISITS_FOR_ACTORS
    with (
        premises(resources),
        claim(out, identity),
        hire(recipe, None, resources, _MAX_DEFAULT_ACTORS, pays) as crew,
    ):
        if not train_policy(out, recipe, crew, limits).finished:
            log.info("paused; the same command without its limit goes on from here")
    return Solver.load(out, env)


def train_policy(
    folder: Path,
    recipe: CustomMapo,
    crew: CustomCrew,
    limits: Limits,
    on_epoch: Report = lambda _: None,
) -> Run:
    """Write `best/`: the epoch whose first choices earned the most on the held-out problems."""
    settings, trainer = recipe.settings, recipe.trainer(crew)
    solver = Solver(recipe.env, settings, recipe.network().state_dict())

    def review(weights: Tensors) -> Summary:
        solver.policy.load_state_dict(weights)
        beams = solver.solve_many(range(settings.problems, settings.problems + settings.held_out))
        return {
            "dev/reward": fmean(beam[0].reward for beam in beams),
            "dev/beam_reward": fmean(max(own.reward for own in beam) for beam in beams),
            "memory/coverage": float(trainer.memory.solved().mean()),
        }

    def keep(weights: Tensors) -> None:
        solver.policy.load_state_dict(weights)
        solver.save(folder / "best")

    run = Run(folder, crew, trainer, review, "dev/reward", keep, on_epoch)
    run.train(limits)
    return run
