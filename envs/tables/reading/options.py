"""What a user may say about how a file is to be read."""

from dataclasses import dataclass
from typing import Literal

from rlsys.envs.tables.reading.layout import LayoutOptions
from rlsys.envs.tables.table.conventions import Conventions


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Conventions, LayoutOptions):
    """The keywords of `read_table`, and the flags of the commands that read a table."""

    sheet: str | None = None
    """Which table of several: a workbook's sheet, a database's table or view, a file in a ZIP
    archive, or a key of a JSON object."""
    encoding: str | None = None
    """That of a text file, such as cp1251. By default UTF-8, UTF-16 or Windows-1252."""
    formula_errors: Literal["decline", "empty"] = "decline"
    """What to do about a workbook's error cells, and its formulas that have no saved value:
    decline the questions on their columns, or read them as empty."""
