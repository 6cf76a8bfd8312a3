"""Spreadsheets: XLSX, XLSM, XLSB, XLS and ODS."""

import io
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_bytes
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats import archives
from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.grid import LIMITS, MAX_BYTES, Grid

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

log = logging.getLogger(__name__)


def read_workbook(path: Path, name: str | None, options: layout.LayoutOptions) -> Grid:
    import python_calamine as calamine

    content = read_bytes(path, TableError, MAX_BYTES)
    has_merges = path.suffix.lower() != ".ods"
    try:
        oversized = archives.oversized_sheets(content, path)
        with calamine.load_workbook(io.BytesIO(content)) as workbook:

            def load(name: str) -> "CalamineSheet":
                if name in oversized:
                    raise _too_large(f"{path}[{name}]")
                return workbook.get_sheet_by_name(name, load_merged_cells=has_merges)

            if name is None:
                sheet = _first_filled(workbook, load, path)
            else:
                sheet = load(_named(workbook, name, path))
        origin = f"{path}[{sheet.name}]"
        if archives.is_oversized(sheet.height, sheet.width):
            raise _too_large(origin)
        percents = archives.percent_columns(content, sheet.name)
        return layout.find_table(_rows(sheet, has_merges, percents), origin, options)
    except (TableError, KeyboardInterrupt, SystemExit):
        raise
    except calamine.PasswordError as fault:
        raise TableError(f"{path}: has a password. Save a copy without one.") from fault
    # A damaged file can make calamine panic, and that is not an Exception.
    except BaseException as fault:
        if "limit exceeded" in str(fault):
            raise _too_large(str(path)) from fault
        raise TableError(
            f"{path}: cannot be read as a workbook ({fault}). If it is text, name it .csv."
        ) from fault


def _too_large(origin: str) -> TableError:
    return TableError(
        f"{origin}: the sheet spans too many cells; {LIMITS}. "
        "Look for a stray cell far from the table."
    )


def _named(workbook: "CalamineWorkbook", name: str, path: Path) -> str:
    """Spreadsheets tell names apart by neither case nor, to the eye, spaces at their ends."""
    names = workbook.sheet_names
    alike = [other for other in names if other.strip().casefold() == str(name).strip().casefold()]
    if not alike:
        raise TableError(f"{path}: has no sheet {name!r}, only {', '.join(map(repr, names))}")
    return name if name in alike else alike[0]


def _first_filled(
    workbook: "CalamineWorkbook", load: Callable[[str], "CalamineSheet"], path: Path
) -> "CalamineSheet":
    """The first sheet that holds anything; a hidden one only if no other does."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum

    def is_filled(name: str) -> bool:
        try:
            return load(name).height > 0
        except (CalamineError, TableError):
            return True

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets.sort(key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
    names = (sheet.name for sheet in sheets)
    for name in names:
        if (sheet := load(name)).height:
            if others := ", ".join(map(repr, filter(is_filled, names))):
                log.warning(f"{path}: read the sheet {name!r}. Name a sheet to read {others}.")
            return sheet
    raise TableError(f"{path}: all its sheets are empty")


def _rows(
    sheet: "CalamineSheet", has_merges: bool, percents: dict[int, list[int]]
) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows. A text or date that is merged down over rows belongs to each of them."""
    from python_calamine import CellError

    if sheet.start is None:
        return
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        merges[top].append((left - sheet.start[1], bottom))
    merged: dict[int, tuple[str, int]] = {}
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for place, values in enumerate(rows):
        if values.count("") == len(values):
            yield place + 1, []
            continue
        row = [value.value if type(value) is CellError else spell(value) for value in values]
        for column in (absolute - sheet.start[1] for absolute in percents.get(place, ())):
            if 0 <= column < len(row) and type(values[column]) in (int, float):
                row[column] = f"{spell(Decimal(row[column]).scaleb(2))}%"
        merged = {column: held for column, held in merged.items() if place <= held[1]}
        for column, (text, _) in merged.items():
            row[column] = text
        for column, bottom in merges.get(place, ()):
            # A repeated number would count twice in a sum.
            if 0 <= column < len(row) and isinstance(values[column], str | date):
                merged[column] = row[column], bottom
        yield place + 1, row
