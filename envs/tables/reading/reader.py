"""Reading a table from a file or stream of any format, or from a frame."""

import os
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.formats import delimited, records, wtq
from rlsys.envs.tables.reading.grid import Grid, without_blanks
from rlsys.envs.tables.reading.options import ReadOptions
from rlsys.envs.tables.reading.sources import FileSource, Format, TableFile, local_path, open_source
from rlsys.envs.tables.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame


class ArrowStream(Protocol):
    """An Arrow table, a Polars DataFrame, or any other frame that can hand its data to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    """That of Polars."""

    def collect_schema(self) -> Any: ...


TableSource: TypeAlias = "FileSource | DataFrame | ArrowStream | LazyFrame | Table"


def read_table(source: TableSource, sheet: str | None = None, **stated: Any) -> Table:
    """The table in a file or a frame, which is left unchanged.

    Args:
        source: A path, `-` for standard input, an open file, or a frame of pandas, Polars or Arrow.
        sheet: Which table of several, such as a workbook's sheet or a database's table.
        stated: The other fields of `ReadOptions`.
    """
    if isinstance(source, Table):
        _refuse_sheet(sheet, "the Table")
        if stated:
            raise TableError(f"the Table is already read, so it takes no {', '.join(stated)}")
        return source
    return Table(*_any_grid(source, sheet, stated), ReadOptions(sheet=sheet, **stated))


def _any_grid(source: TableSource, sheet: str | None, stated: dict[str, Any]) -> Grid:
    if isinstance(source, str | os.PathLike) and wtq.is_wtq_table(path := local_path(source)):
        _refuse_sheet(sheet, str(path))
        return without_blanks(wtq.read_wtq_table(path), str(path))
    if isinstance(source, str | os.PathLike) or callable(getattr(type(source), "read", None)):
        return read_grid(cast(FileSource, source), sheet, **stated)
    _refuse_sheet(sheet, origin := f"the {type(source).__name__}")
    from rlsys.envs.tables.reading.formats.frames import read_any_frame

    return without_blanks(read_any_frame(source, origin), origin)


def read_grid(file: FileSource, sheet: str | None = None, **stated: Any) -> Grid:
    """The header and the columns of a file's table, as text."""
    source = open_source(file, ReadOptions(sheet=sheet, **stated))
    return without_blanks(_read_format(source), source.origin)


def _read_format(source: TableFile) -> Grid:
    """Each format's libraries are loaded only when a file needs them."""
    match source.format:
        case Format.WORKBOOK:
            from rlsys.envs.tables.reading.formats.workbooks.workbook import read_workbook

            return read_workbook(source)
        case Format.SQLITE:
            from rlsys.envs.tables.reading.formats.databases import read_database

            return read_database(source)
        case Format.JSON:
            return records.read_json(source)
    _refuse_sheet(source.options.sheet, source.origin)
    if source.format is Format.DELIMITED:
        return delimited.read_delimited(source)
    from rlsys.envs.tables.reading.formats.frames import read_columnar

    return read_columnar(source)


def _refuse_sheet(sheet: str | None, origin: str) -> None:
    if sheet is not None:
        raise TableError(f"{origin} is not a workbook, so it has no sheet {sheet!r}")
