"""A table's header and columns as text, whatever their source, and the limits on their size."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from rlsys.envs.errors import TableError
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut

MAX_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 3_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
LIMITS = f"the limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"


class Grid(NamedTuple):
    """The names of a table's columns, and the cells of each."""

    header: Sequence[str]
    columns: Sequence[Sequence[str]]
    left_out: Sequence[LeftOut] = ()
    ambiguities: Sequence[Ambiguity] = ()


def most_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(columns, 1))


def check_size(rows: int, columns: int, origin: str) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{origin}: {columns:,} columns, but {LIMITS}")
    if rows > (most := most_rows(columns)):
        raise TableError(f"{origin}: over {most:,} rows of {columns:,} columns, but {LIMITS}")


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def without_blanks(grid: Grid, origin: str) -> Grid:
    """The grid without its empty rows, and the columns that have neither a name nor a cell."""
    named = zip(grid.header, grid.columns, strict=True)
    used = [bool(name.strip()) or not is_blank(cells) for name, cells in named]
    header, columns = tuple(compress(grid.header, used)), list(compress(grid.columns, used))
    rows = range(len(columns[0]) if columns else 0)
    blank = set(rows)
    for column in columns:
        blank = {row for row in blank if not column[row].strip()}
    if len(blank) == len(rows):
        raise TableError(f"{origin}: a table needs a header and at least one row")
    if blank:
        kept = [row not in blank for row in rows]
        columns = [list(compress(column, kept)) for column in columns]
    return grid._replace(header=header, columns=columns)
