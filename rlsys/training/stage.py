"""A stage is one step of a run, with a folder of its own. It is safe to run again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic_core import to_jsonable_python

from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.pool import Pool
from rlsys.distributed.trainer import Summary, Trainer
from rlsys.envs.errors import RlsysError
from rlsys.learners.settings import Settings
from rlsys.storage import read_json
from rlsys.storage.folders import RESULT
from rlsys.training.loop import Limits, TrainingLoop

Value = TypeVar("Value")
# What a stage found, as JSON.
StageResult = dict[str, Any]


class PausedError(RlsysError):
    """The command has used up its steps or its time."""


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    """Its fields are the settings that it reads and the stages that it needs, and nothing else.

    So equal stages do the same work, and the trials of a search can share one.

    Attributes:
        folder: Within the run. The main stage, which RLlib trains, has the run's own.
        is_trial: In a sweep it is a trial of Tune's, and not work for the driver and its pool.
        is_single_core: Several can run side by side on one machine.
        is_scratch: Its folder is only of use to later stages, and goes when the run is finished.
    """

    folder: str = ""
    is_trial: ClassVar[bool] = False
    is_single_core: ClassVar[bool] = False
    is_scratch: ClassVar[bool] = False

    @abstractmethod
    def run(self, context: "Context") -> StageResult:
        """Do the work that is left. The stages that it needs are done."""

    @property
    def needs(self) -> list["Stage"]:
        """The stages among its fields, whose folders and results it may read."""
        values = (getattr(self, entry.name) for entry in fields(self))
        parts = (part for v in values for part in (v if isinstance(v, tuple) else (v,)))
        return [part for part in parts if isinstance(part, Stage)]

    @property
    def parameters(self) -> dict[str, Any]:
        """Its settings, as Tune shows them."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        shown = {name: v for name, v in values.items() if isinstance(v, Settings | int | float)}
        return to_jsonable_python(shown)


@dataclass(frozen=True)
class Layout:
    """Where the stages of one run lie within a sweep. Those that trials share lie apart."""

    prefix: str = ""
    shared: frozenset[str] = frozenset()

    def path(self, stage: Stage) -> str:
        return subfolder("shared" if stage.folder in self.shared else self.prefix, stage.folder)


@dataclass(frozen=True)
class Context:
    """What a stage runs with: the data, the folders, the workers and the limits.

    Attributes:
        on_checkpoint: Is told of each one, with the epoch's metrics if it ends an epoch.
    """

    root: Path
    pool: Pool
    placement: Placement = field(default_factory=Placement)
    limits: Limits = field(default_factory=Limits)
    layout: Layout = field(default_factory=Layout)
    on_checkpoint: Callable[[Stage, Summary | None], None] = lambda stage, epoch: None
    _remembered: dict[Any, Any] = field(default_factory=dict)

    @property
    def data(self) -> Any:
        return self.pool.data

    def folder(self, stage: Stage) -> Path:
        return self.root / self.layout.path(stage)

    def is_done(self, stage: Stage) -> bool:
        return (self.folder(stage) / RESULT).exists()

    def result(self, stage: Stage) -> StageResult:
        return read_json(self.folder(stage) / RESULT)

    def remember(self, key: Any, make: Callable[[], Value]) -> Value:
        """What `make` gives, which stages that run one after another with this key make once."""
        if key not in self._remembered:
            self._remembered.clear()
            self._remembered[key] = make()
        return self._remembered[key]


@dataclass(frozen=True, kw_only=True)
class TrainingStage(Stage):
    """A stage that trains a network.

    Attributes:
        metric: The one of `Trainer.validate` that it is judged by. More is better.
        is_data_parallel: Whether its learner can be a Ray actor, or several.
        uses_gpu: Whether its learner gains from one.
    """

    is_trial: ClassVar[bool] = True
    metric: ClassVar[str | None] = None
    is_data_parallel: ClassVar[bool] = True
    uses_gpu: ClassVar[bool] = True

    @abstractmethod
    def trainer(self, context: Context) -> Trainer:
        """A trainer that has not taken a step."""

    @property
    def keeps_best(self) -> bool:
        """Whether it keeps the epoch that does best by its metric, and not the last."""
        return self.metric is not None

    def run(self, context: Context) -> StageResult:
        return self.train(self.trainer(context), context)

    def kept_epoch(self, history: Sequence[Summary]) -> Summary:
        metric = self.metric if self.keeps_best else None
        return max(reversed(history), key=lambda epoch: epoch[metric] if metric else 0)

    def train(self, trainer: Trainer, context: Context) -> Summary:
        """Train to the end, and return the metrics of the epoch that is kept."""
        placement = context.placement
        if not self.is_data_parallel:
            placement = replace(placement, learners=0)
        if not self.uses_gpu:
            placement = replace(placement, device="cpu")
        with start_workers(trainer, placement) as (workers, run_epoch):
            loop = TrainingLoop(
                context.folder(self),
                trainer,
                workers,
                run_epoch,
                best_by=self.metric if self.keeps_best else None,
                on_checkpoint=lambda epoch: context.on_checkpoint(self, epoch),
            )
            loop.train(context.limits)
        if not trainer.finished:
            raise PausedError
        return self.kept_epoch(loop.history)


def subfolder(*parts: object) -> str:
    """The parts as one relative path, which is empty if they all are."""
    return "/".join(filter(None, map(str, parts)))


def with_needs(
    stages: Sequence[Stage], stop: Callable[[Stage], bool] = lambda _: False
) -> list[Stage]:
    """The stages and all that they need, each after its needs, less any at which to stop."""
    found: dict[str, Stage] = {}

    def add(stage: Stage) -> None:
        if stage.folder not in found and not stop(stage):
            for need in stage.needs:
                add(need)
            found[stage.folder] = stage

    for stage in stages:
        add(stage)
    return list(found.values())


def main_stage(stages: Sequence[Stage]) -> TrainingStage:
    main = next((stage for stage in with_needs(stages) if not stage.folder), None)
    if not isinstance(main, TrainingStage) or not main.metric:
        raise RlsysError("a task needs a training stage with a metric, in the run's own folder")
    return main
