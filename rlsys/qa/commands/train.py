"""`rlsys qa train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.flags import ConfigPath
from rlsys.qa.settings import TrainSettings
from rlsys.settings import Resources


@dataclass(frozen=True)
class QaTrainCommand:
    """Learn from tables, questions and answers. The same --out resumes a run."""

    out: Path
    """The run's folder."""
    resources: Annotated[Resources, arg(name="")]
    settings: Annotated[TrainSettings, arg(name="")]
    data: tuple[Path, ...] = ()
    """One or several of: a file with the columns question, table and answer; a folder of such files
    for train and dev; a WikiTableQuestions folder; `wtq`, to download that; `written`, the set
    inside the package. By default, the small example set."""
    init: Path | None = None
    """A model to start from; `default` is the one inside the package."""
    config: ConfigPath = None

    def run(self) -> None:
        from rlsys.qa.data import QaSource
        from rlsys.qa.task import TASK
        from rlsys.runs import train

        source = QaSource(data=self.data or EXAMPLE_SET, init=self.init)
        train(TASK, self.out, source, self.settings, self.resources)
