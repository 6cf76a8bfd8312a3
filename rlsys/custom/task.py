"""A user's own environment as a task: MAPO on its first seeds, validated on the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from rlsys import runs
from rlsys.actors.custom import ReplayActor
from rlsys.custom.model import CustomSettings, Solver
from rlsys.distributed.trainer import Summary
from rlsys.envs.errors import DataError
from rlsys.envs.experience import Record
from rlsys.envs.replay import EnvSource, Replayer
from rlsys.learners.custom import FlatPolicy
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.tensors import Tensors, prefixed
from rlsys.settings import Resources
from rlsys.storage.folders import Identity
from rlsys.task import Source, Task
from rlsys.training.mapo import MapoTrainer
from rlsys.training.stage import Context, Stage, TrainingStage

if TYPE_CHECKING:
    from rlsys.reports.parts import Parts

# Below this many rollouts, starting Ray costs more than its actors save.
_ROLLOUTS_FOR_ACTORS = 50_000


class CustomSource(Source):
    env: EnvSource
    """A Gymnasium id as `module:Name-v0`, whose module every worker can import."""


@dataclass(frozen=True, kw_only=True)
class CustomStage(TrainingStage):
    """Writes to `best/` the epoch whose first choices earned the most on the held-out problems."""

    settings: CustomSettings
    metric: ClassVar[str] = "dev/reward"

    def trainer(self, context: Context) -> "CustomTrainer":
        return CustomTrainer(context.data, self.settings, context.placement.max_lag)


class CustomTrainer(MapoTrainer):
    settings: CustomSettings

    def __init__(self, env: EnvSource, settings: CustomSettings, max_lag: int) -> None:
        self._replayer = replayer = Replayer(env, settings.horizon)
        sizes, nothing = (replayer.observation_size, replayer.action_count), np.empty(0, np.int64)
        blank = Record(np.empty((0, settings.horizon), np.int32), nothing, nothing)
        super().__init__(
            settings,
            FlatPolicy(settings.network, *sizes, settings.seed),
            partial(_searcher, env, settings.horizon),
            Memory([blank] * settings.problems),
            max_lag=max_lag,
        )

    def model(self, weights: Tensors) -> Solver:
        return Solver(self._replayer, self.settings, weights)

    def validate(self, weights: Tensors) -> Summary:
        coverage = {"memory/coverage": float(self.memory.solved().mean())}
        return prefixed("dev", _held_out_rewards(self.model(weights))) | coverage


class CustomTask(Task[CustomSettings, EnvSource, Solver]):
    """Its data is only the environment's name, because each worker makes one for itself."""

    name = "custom"
    Config = CustomSettings
    Source = CustomSource

    def load_data(self, source: CustomSource) -> EnvSource:
        # One that cannot be searched is refused before any folder or worker is made.
        Replayer(source.env, CustomSettings().horizon)
        return source.env

    def fingerprints(self, data: EnvSource, config: CustomSettings) -> Identity:
        return {"env": data}

    def stages(self, config: CustomSettings, data: EnvSource) -> Sequence[Stage]:
        return [CustomStage(settings=config)]

    def load_model(self, folder: Path, data: EnvSource) -> Solver:
        return Solver.load(folder, data)

    def evaluate(
        self, model: Solver, data: EnvSource, config: CustomSettings, split: str
    ) -> dict[str, float]:
        if split != "dev":
            raise DataError("an environment makes its own problems, and has no test split")
        return _held_out_rewards(model)

    def pays_to_start_ray(self, config: CustomSettings, data: EnvSource, seconds: float) -> bool:
        return config.epochs * config.problems >= _ROLLOUTS_FOR_ACTORS

    def report(self, folder: Path) -> "Parts":
        from rlsys.reports.parts import Curve, plain_report

        curves = (
            Curve("dev/reward", "Held-out reward of the first choice", is_share=False),
            Curve("dev/beam_reward", "Held-out reward of the beam's best", is_share=False),
            Curve("memory/coverage", "Training problems with a rewarded episode"),
            Curve("learner/memory_mass", "Policy's probability on its memory"),
        )
        return plain_report(folder, curves)


TASK = CustomTask()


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
    return runs.train(TASK, out, CustomSource(env=env), settings, resources)


def _searcher(env: EnvSource, horizon: int, network: FlatPolicy) -> ReplayActor:
    return ReplayActor(Replayer(env, horizon), network)


def _held_out_rewards(solver: Solver) -> dict[str, float]:
    first = solver.settings.problems
    beams = solver.solve_many(range(first, first + solver.settings.held_out))
    return {
        "reward": fmean(beam[0].reward for beam in beams),
        "beam_reward": fmean(max(solution.reward for solution in beam) for beam in beams),
    }
