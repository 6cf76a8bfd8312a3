"""Reading tables from files."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_text
from rlsys.envs.tables import layout
from rlsys.envs.tables.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

TableSource: TypeAlias = "str | Path | DataFrame | Table"
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
_DELIMITERS = ",\t;|"
_SNIFFED_ROWS = 50
_WTQ_DIALECT: dict[str, Any] = {"escapechar": "\\", "doublequote": False}
# The default of 128 KiB would refuse a long cell.
csv.field_size_limit(2**31 - 1)


class Grid(NamedTuple):
    header: Sequence[str]
    columns: Sequence[Sequence[str]]


def read_table(source: TableSource, sheet: str | None = None) -> Table:
    if isinstance(source, Table):
        return source
    header, columns = read_grid(source, sheet)
    return Table(header, columns)


def read_grid(path: Path | str, sheet: str | None = None) -> Grid:
    """Read a delimited text file. One in a WikiTableQuestions folder has that set's escapes."""
    path = Path(path)
    text, is_wtq = read_text(path, TableError), _is_wtq_table(path)
    dialect = _WTQ_DIALECT if is_wtq else {"delimiter": _delimiter(text), "skipinitialspace": True}
    reader = csv.reader(io.StringIO(text), strict=True, **dialect)
    try:
        lines = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except csv.Error as fault:
        raise TableError(f"{path}:{reader.line_num}: {fault}. Check the quotes.") from fault
    if not is_wtq:
        lines = lines[layout.without_margins([row for _, row in lines])]
    if len(lines) < 2:
        raise TableError(f"{path}: a table needs a header and at least one row")

    width = len(lines[0][1])
    if width > MAX_COLUMNS or width * len(lines) > MAX_CELLS:
        raise TableError(
            f"{path}: {len(lines):,} rows of {width:,} columns, "
            f"but the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    for line, row in lines:
        if any(map(str.strip, row[width:])):
            raise TableError(
                f"{path}:{line}: found {len(row)} cells, but the header has {width}. "
                "Quote cells that contain the delimiter."
            )
    padded = [row[:width] + [""] * (width - len(row)) for _, row in lines]
    columns = [column for column in zip(*padded, strict=True) if any(map(str.strip, column))]
    header, *rows = zip(*columns, strict=True)
    names, data = (header, rows) if is_wtq else layout.with_whole_header(header, rows)
    return Grid(names, list(zip(*data, strict=True)))


def _is_wtq_table(path: Path) -> bool:
    folder = path.absolute().parent
    return path.suffix == ".csv" and folder.name.endswith("-csv") and folder.parent.name == "csv"


def _delimiter(text: str) -> str:
    """The delimiter that splits the most rows into the same number of cells, and then the most."""

    def regularity(delimiter: str) -> tuple[int, int]:
        rows = islice(csv.reader(io.StringIO(text[: 1 << 20]), delimiter=delimiter), _SNIFFED_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_DELIMITERS, key=regularity)
