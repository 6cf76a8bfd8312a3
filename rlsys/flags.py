"""Command-line flags that several commands have."""

from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

Switch = Annotated[bool, FlagCreatePairsOff]
ModelPath = Annotated[Path | None, arg(help="A model folder, or the --out of a run or sweep.")]
ConfigPath = Annotated[Path | None, arg(help="A TOML file of settings, which flags override.")]
