"""The `rlsys custom` command."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from rlsys.custom.model import CustomSettings
from rlsys.custom.task import train
from rlsys.flags import ConfigPath
from rlsys.settings import Resources


@dataclass(frozen=True)
class CustomTrainCommand:
    """Train MAPO on your own Gymnasium environment. The same --out resumes a run."""

    env: str
    """Its id, as module:Name-v0. The module may be in the current folder."""
    out: Path
    resources: Annotated[Resources, arg(name="")]
    settings: Annotated[CustomSettings, arg(name="")]
    config: ConfigPath = None

    def run(self) -> None:
        sys.path.append(str(Path.cwd()))
        train(self.env, self.out, self.settings, self.resources)
