"""Spreadsheets: XLSX, XLSM, XLSB, XLS and ODS."""

import io
import logging
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_bytes
from rlsys.envs.tables import layout
from rlsys.envs.tables.formats.spelling import spell
from rlsys.envs.tables.grid import LIMITS, MAX_BYTES, MAX_CELLS, MAX_UNPACKED_BYTES, Grid

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

log = logging.getLogger(__name__)

_MOST_EXPANSION = 200
_HARMLESS_BYTES = 50_000_000


def read_workbook(path: Path, name: str | None) -> Grid:
    import python_calamine as calamine

    content = read_bytes(path, TableError, MAX_BYTES)
    try:
        _check_unpacked_size(content, path)
        with calamine.load_workbook(io.BytesIO(content)) as workbook:
            has_merges = path.suffix.lower() != ".ods"
            if name is None:
                sheet = _first_filled(workbook, has_merges, path)
            else:
                name = _named(workbook, name, path)
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
        origin = f"{path}[{sheet.name}]"
        if (sheet.height - layout.EXAMINED_ROWS) * sheet.width > MAX_CELLS:
            raise _too_large(origin)
        return layout.find_table(_rows(sheet, has_merges), origin)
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


def _check_unpacked_size(content: bytes, path: Path) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, _MOST_EXPANSION * len(content))):
        raise TableError(
            f"{path}: unpacks to {size // 10**6:,} MB, but the limits are "
            f"{MAX_UNPACKED_BYTES // 10**6:,} MB and {_MOST_EXPANSION} times the file's size"
        )


def _named(workbook: "CalamineWorkbook", name: str, path: Path) -> str:
    """Spreadsheets tell names apart by neither case nor, to the eye, spaces at their ends."""
    names = workbook.sheet_names
    alike = [other for other in names if other.strip().casefold() == str(name).strip().casefold()]
    if not alike:
        raise TableError(f"{path}: has no sheet {name!r}, only {', '.join(map(repr, names))}")
    return name if name in alike else alike[0]


def _first_filled(workbook: "CalamineWorkbook", has_merges: bool, path: Path) -> "CalamineSheet":
    """The first sheet that holds anything; a hidden one only if no other does."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum

    def is_filled(name: str) -> bool:
        try:
            return workbook.get_sheet_by_name(name, load_merged_cells=False).height > 0
        except CalamineError:
            return True

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets.sort(key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
    names = (sheet.name for sheet in sheets)
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
        if sheet.height:
            if others := ", ".join(map(repr, filter(is_filled, names))):
                log.warning(f"{path}: read the sheet {name!r}. Name a sheet to read {others}.")
            return sheet
    raise TableError(f"{path}: all its sheets are empty")


def _rows(sheet: "CalamineSheet", has_merges: bool) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows. A text or date that is merged down over rows belongs to each of them."""
    if sheet.start is None:
        return
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        merges[top].append((left - sheet.start[1], bottom))
    merged: dict[int, tuple[str, int]] = {}
    for place, values in enumerate(sheet.iter_rows()):
        if values.count("") == len(values):
            yield place + 1, []
            continue
        row = list(map(spell, values))
        merged = {column: held for column, held in merged.items() if place <= held[1]}
        for column, (text, _) in merged.items():
            row[column] = text
        for column, bottom in merges.get(place, ()):
            # A repeated number would count twice in a sum.
            if 0 <= column < len(row) and isinstance(values[column], str | date):
                merged[column] = row[column], bottom
        yield place + 1, row
