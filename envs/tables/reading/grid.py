"""A table's header and columns as text, whatever their source, and the limits on their size."""

from collections.abc import Sequence
from itertools import compress, count
from operator import not_
from typing import NamedTuple

import numpy as np

from rlsys.envs.errors import TableError
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.packed import only_rows

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
LIMITS = f"the limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
# A small file may stand for this much, whatever its size. Beyond, it must be in proportion.
_HARMLESS_BYTES = 20_000_000
_HARMLESS_CELLS = 3_000_000
_MOST_EXPANSION = 200
_MOST_SPREAD = 50


class Grid(NamedTuple):
    """The names of a table's columns, and the cells of each."""

    header: Sequence[str]
    columns: Sequence[Sequence[str]]
    left_out: Sequence[LeftOut] = ()
    ambiguities: Sequence[Ambiguity] = ()
    lines: Sequence[int] = ()  # Where its file has each row, if that is known.


def most_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(columns, 1))


def check_size(rows: int, columns: int, origin: str) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"{origin}: {columns:,} columns, but {LIMITS}")
    if rows > (most := most_rows(columns)):
        raise TableError(f"{origin}: over {most:,} rows of {columns:,} columns, but {LIMITS}")


def check_unpacked(size: int, packed: int, origin: str) -> None:
    if size > min(MAX_BYTES, max(_HARMLESS_BYTES, _MOST_EXPANSION * packed)):
        raise TableError(
            f"{origin}: unpacks to {size // 10**6:,} MB or more, but the limits are "
            f"{MAX_BYTES // 10**6:,} MB and {_MOST_EXPANSION} times the file's size"
        )


def check_spread(cells: int, written: int, origin: str) -> None:
    """Refuse a table that has far more cells than its file has cells or bytes."""
    if cells > max(_HARMLESS_CELLS, _MOST_SPREAD * written):
        raise TableError(
            f"{origin}: its few cells are scattered or repeated over {cells:,}, but the limit is "
            f"{_MOST_SPREAD} times what it writes out. Look for stray cells far from the table."
        )


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def without_blanks(grid: Grid, origin: str) -> Grid:
    """The grid without its empty rows, and the columns that have neither a name nor a cell."""
    named = zip(grid.header, grid.columns, strict=True)
    used = [bool(name.strip()) or not is_blank(cells) for name, cells in named]
    header, columns = tuple(compress(grid.header, used)), list(compress(grid.columns, used))
    height = len(columns[0]) if columns else 0
    blank = np.arange(height)
    for column in columns:
        cells = column if len(blank) == height else map(column.__getitem__, blank.tolist())
        blank = blank[np.fromiter(map(not_, map(str.strip, cells)), np.bool_)]
    if len(blank) == height:
        raise TableError(f"{origin}: a table needs a header and at least one row")
    if len(blank):
        kept = ~np.isin(np.arange(height), blank)
        columns = [only_rows(column, kept) for column in columns]
        grid = grid._replace(lines=list(compress(grid.lines, kept)))
    places = {old: new for new, old in enumerate(compress(count(), used))}
    left_out = [
        part._replace(columns=[places[old] for old in part.columns if old in places])
        for part in grid.left_out
    ]
    ambiguities = [
        ambiguity._replace(column=places[ambiguity.column])
        for ambiguity in grid.ambiguities
        if ambiguity.column in places
    ]
    return Grid(header, columns, left_out, ambiguities, grid.lines)
