"""What a sweep's file says about its trials, and the plan whose trials are stages."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import Field

from rlsys.learners.settings import Settings
from rlsys.reports.tables import TextTable
from rlsys.storage.folders import Identity
from rlsys.sweep.trials import TrialResources, TrialRunner
from rlsys.task import Savable, Task
from rlsys.training.schedule import remove_scratch
from rlsys.training.stage import Context, Stage


class Conclusion(NamedTuple):
    """What goes into a sweep's `results.json`, and its model, unless that depends on a failure."""

    results: dict[str, Any]
    model: Savable | None


class Plan(Settings, ABC):
    """A sweep's file, apart from where its data is."""

    task: str = "qa"
    test: bool = False
    """Also grade on the test split, for final figures."""
    trial: TrialResources = Field(default=TrialResources(), exclude=True)

    def fingerprints(self, task: Task[Any, Any, Any], data: Any) -> Identity:
        return task.fingerprints(data, task.Config())

    @abstractmethod
    def check(self, task: Task[Any, Any, Any], data: Any) -> None:
        """Refuse, before any work, what cannot be done with this data."""

    @abstractmethod
    def run(self, task: Task[Any, Any, Any], runner: TrialRunner) -> Conclusion:
        """Run the trials that are not yet done."""

    def table(self, results: dict[str, Any]) -> TextTable:
        return results["table"]


class StagePlan(Plan):
    """A fixed set of stages, such as folds and what is built on them. Each runs to its end."""

    @abstractmethod
    def stages(self, data: Any) -> Sequence[Stage]: ...

    @abstractmethod
    def conclude(self, context: Context) -> Conclusion:
        """Sum up the stages that are done. Any others have failed."""

    def check(self, task: Task[Any, Any, Any], data: Any) -> None:
        self.stages(data)

    def run(self, task: Task[Any, Any, Any], runner: TrialRunner) -> Conclusion:
        stages = self.stages(runner.context.data)
        runner.run_stages(stages)
        conclusion = self.conclude(runner.context)
        if not runner.failures:
            remove_scratch(stages, runner.context)
        return conclusion
