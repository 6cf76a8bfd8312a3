"""Reading a table from a file of any format, or from a DataFrame."""

import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from rlsys.envs.errors import TableError, first_few
from rlsys.envs.tables.reading.formats import delimited, records, workbooks
from rlsys.envs.tables.reading.grid import Grid, without_blanks
from rlsys.envs.tables.reading.options import ReadOptions
from rlsys.envs.tables.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

TableSource: TypeAlias = "str | os.PathLike[str] | DataFrame | Table"

log = logging.getLogger(__name__)

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_JSON = {".json", ".jsonl", ".ndjson"}


def read_table(source: TableSource, sheet: str | None = None, **stated: Any) -> Table:
    """The table in a file or a DataFrame, which is left unchanged.

    Args:
        source: A file's extension gives its format. An unknown one means delimited text.
        sheet: The name of a workbook's sheet. By default, the first that is visible and not empty.
        stated: The other fields of `ReadOptions`.
    """
    options = ReadOptions(sheet=sheet, **stated)
    if isinstance(source, str | os.PathLike):
        grid = read_grid(source, sheet, **stated)
        if delimited.is_wtq_table(Path(source)):
            return Table(*grid, options)
        return _user_table(grid, str(source), options)
    _refuse_sheet(sheet, f"a {type(source).__name__}")
    if isinstance(source, Table):
        return source
    # Whoever has a DataFrame has imported pandas.
    if "pandas" not in sys.modules or not isinstance(source, sys.modules["pandas"].DataFrame):
        raise TableError(
            f"a table is a file's path or a pandas DataFrame, not a {type(source).__name__}"
        )
    from rlsys.envs.tables.reading.formats.frames import read_frame

    origin = "the DataFrame"
    return _user_table(without_blanks(read_frame(source, origin), origin), origin, options)


def _user_table(grid: Grid, origin: str, options: ReadOptions) -> Table:
    table = Table(*grid, options)
    if totals := table.total_rows:
        rows_named = (
            f"row {row + 1} ({next(filter(None, (column[row] for column in grid.columns)))[:40]!r})"
            for row in totals
        )
        log.info(f"{origin}: left out as totals: {first_few(rows_named, len(totals))}")
    return table


def read_grid(path: str | os.PathLike[str], sheet: str | None = None, **stated: Any) -> Grid:
    """The header and the columns of a file's table, as text."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on `~$book.xlsx`.)
    suffix, options = path.suffix.lower(), ReadOptions(sheet=sheet, **stated)
    if suffix in _WORKBOOKS:
        return without_blanks(workbooks.read_workbook(path, sheet, options), str(path))
    _refuse_sheet(sheet, str(path))
    if suffix in _PARQUET:
        from rlsys.envs.tables.reading.formats.frames import read_parquet

        grid = read_parquet(path)
    elif suffix in _JSON:
        grid = records.read_json(path)
    else:
        grid = delimited.read_delimited(path, options)
    return without_blanks(grid, str(path))


def _refuse_sheet(sheet: str | None, origin: str) -> None:
    if sheet is not None:
        raise TableError(f"{origin} is not a workbook, so it has no sheet {sheet!r}")
