"""What a user may say of where the table lies in its file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """Each is worked out from the file unless it is given."""

    table_number: int | None = None
    """Which table to read of several in one file or sheet, from 1. With 0, all are read as one."""
    header_line: int | None = None
    """The line of the file or the row of the sheet that holds the header, or 0 if there is none."""
    blank_labels: Literal["fill", "keep"] | None = None
    """Whether an empty cell in the first columns repeats the label above it, as in a pivot."""
    lone_cells: Literal["keep", "drop"] | None = None
    """Whether rows that have a single cell are data, or are headings and notes."""
