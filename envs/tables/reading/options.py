"""What a user may say about how a file is to be read."""

from dataclasses import dataclass

from rlsys.envs.tables.reading.layout import LayoutOptions
from rlsys.envs.tables.table.conventions import Conventions


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Conventions, LayoutOptions):
    """The keywords of `read_table`, and the flags of the commands that read a table."""

    sheet: str | None = None
    """The sheet of a workbook."""
