"""The one interface between a task and the system that trains, sweeps and reports on it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from rlsys.envs.errors import RlsysError
from rlsys.learners.settings import Settings
from rlsys.storage.folders import Identity
from rlsys.training.stage import Context, Stage, main_stage

if TYPE_CHECKING:
    from rlsys.reports.parts import Parts

BUILT_IN = ("qa", "parser", "custom")


class Savable(Protocol):
    def save(self, folder: Path) -> None: ...


ConfigT = TypeVar("ConfigT", bound=Settings)
DataT = TypeVar("DataT")
ModelT = TypeVar("ModelT", bound=Savable)


class Source(Settings):
    """Where a task's data is. Its fields are keys of a sweep's file and of RLlib's `env_config`."""

    def within(self, folder: Path) -> Self:
        """The same source, with its relative paths starting from this folder."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        paths = {name: folder / path for name, path in given.items() if isinstance(path, Path)}
        return self.model_copy(update=paths)

    def as_begun(self, identity: Identity) -> Self:
        """The same source, to be read as it was for the stored run that has this identity."""
        return self


class Task(ABC, Generic[ConfigT, DataT, ModelT]):
    """A kind of problem. Only its abstract methods need be written.

    Attributes:
        Config: The settings that decide a run's result.
        Source: The settings that say where its data is.
        Plan: What a sweep's file with `[arms]` says, if more than settings and seeds.
    """

    name: ClassVar[str]
    Config: ClassVar[type[Settings]]
    Source: ClassVar[type[Source]] = Source
    Plan: ClassVar[type[Settings] | None] = None

    @abstractmethod
    def load_data(self, source: Any) -> DataT:
        """Read all that the stages need. It is pickled for other processes and machines."""

    @abstractmethod
    def fingerprints(self, data: DataT, config: ConfigT) -> Identity:
        """What tells this data from other data, so that a run resumes only on the same."""

    @abstractmethod
    def stages(self, config: ConfigT, data: DataT) -> Sequence[Stage]:
        """The last stages of a run. They name the earlier ones that they need."""

    @abstractmethod
    def load_model(self, folder: Path, data: DataT) -> ModelT:
        """The model of a run's or a sweep's folder, or of one that a model was saved to."""

    @abstractmethod
    def evaluate(self, model: ModelT, data: DataT, config: ConfigT, split: str) -> dict[str, float]:
        """The model's metrics on the split `dev` or `test`."""

    def resolve(self, config: ConfigT, data: DataT) -> ConfigT:
        """The settings to train with, where the data has a say in them."""
        return config

    def export(self, config: ConfigT, context: Context) -> ModelT:
        """The model that the finished stages make. By default it is the main stage's best."""
        main = main_stage(self.stages(config, context.data))
        return self.load_model(context.folder(main) / "best", context.data)

    def results(self, model: ModelT, config: ConfigT, context: Context) -> dict[str, Any]:
        """What a finished run leaves in `results.json`."""
        metrics = self.evaluate(model, context.data, config, "dev")
        rows = [(f"dev/{name}", f"{value:.4g}") for name, value in metrics.items()]
        return {"table": [("metric", "value"), *rows]}

    def on_pause(self, config: ConfigT, context: Context) -> None:
        """Make the run's `best/` fit for use, if the main stage has not left it so."""

    def most_actors(self, config: ConfigT, data: DataT) -> int:
        """How many actors can be kept busy, unless the user says how many to start."""
        return 16

    def pays_to_start_ray(self, config: ConfigT, data: DataT, seconds: float) -> bool:
        """Whether actors on this machine save more time than they cost, within so many seconds."""
        return False

    def report(self, folder: Path) -> "Parts":
        """The tables and figures of a run's or a sweep's report, by their headings."""
        from rlsys.reports.parts import plain_report

        return plain_report(folder)


def find_task(name: str) -> Task[Any, Any, Any]:
    """A task of rlsys by its name, or anyone's as `module:VARIABLE`."""
    module, _, variable = (f"rlsys.{name}.task:TASK" if name in BUILT_IN else name).partition(":")
    try:
        task = getattr(import_module(module), variable) if variable else None
    except (ImportError, AttributeError, ValueError, TypeError) as fault:
        raise RlsysError(f"cannot find the task {name}: {fault}") from fault
    if not isinstance(task, Task):
        raise RlsysError(f"a task is {', '.join(BUILT_IN)} or module:VARIABLE, not {name}")
    return task
