"""Excel's binary formats: XLS through xlrd, and XLSB through calamine."""

import io
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.formats.workbooks.number_formats import BUILT_IN, number_format
from rlsys.envs.tables.reading.formats.workbooks.sheets import (
    BARE,
    Merge,
    SheetCell,
    SheetRow,
    Worksheet,
    unsaved,
)

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_XLWT_AS_AUTHOR = b"\x5c\0\x70\0None "


def xls_sheets(content: bytes) -> Iterator[Worksheet]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
    codes = BUILT_IN | {
        key: own.format_str for key, own in book.format_map.items() if own.format_str
    }
    formats = [number_format(codes.get(style.format_key, "")) for style in book.xf_list]

    is_from_xlwt = _XLWT_AS_AUTHOR in content[:4096]

    def read(kind: int, value: Any, style: int) -> SheetCell:
        match kind:
            case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
                return formats[style].cell(value, epoch)
            case xlrd.XL_CELL_BOOLEAN:
                return SheetCell(spell(bool(value)))
            case xlrd.XL_CELL_ERROR:
                return SheetCell(xlrd.error_text_from_code[value], is_unknown=True)
            # xlwt saves an empty text for each formula, and for nothing else.
            case xlrd.XL_CELL_TEXT if not value and is_from_xlwt:
                return unsaved(None)
        return SheetCell(spell(value))

    def rows(sheet: Any) -> Iterator[SheetRow]:
        for place in range(sheet.nrows):
            cells = {
                column: read(
                    kind, sheet.cell_value(place, column), sheet.cell_xf_index(place, column)
                )
                for column, kind in enumerate(sheet.row_types(place))
                if kind not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK)
            }
            if filled := {column: cell for column, cell in cells.items() if cell.text}:
                yield place, filled

    for sheet in book.sheets():
        merges = [Merge(left, top, end - 1) for top, end, left, _ in sheet.merged_cells]
        yield Worksheet(sheet.name, not sheet.visibility, partial(rows, sheet), merges)


def xlsb_sheets(content: bytes) -> Iterator[Worksheet]:
    import python_calamine as calamine

    book = calamine.load_workbook(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet:
            merges: list[Merge] = []
            is_visible = sheet.visible == calamine.SheetVisibleEnum.Visible
            rows = partial(_xlsb_rows, book, sheet.name, merges)
            yield Worksheet(sheet.name, is_visible, rows, merges, has_formats=False)


def _xlsb_rows(book: "CalamineWorkbook", name: str, merges: list[Merge]) -> Iterator[SheetRow]:
    from python_calamine import CellError

    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    if sheet.start is None:
        return
    merges[:] = (Merge(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges)
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for place, values in enumerate(rows):
        if values.count("") < len(values):
            cells = {}
            for column, value in enumerate(values, start=sheet.start[1]):
                if isinstance(value, CellError):
                    cells[column] = SheetCell(value.value, is_unknown=True)
                elif text := spell(value):
                    cells[column] = SheetCell(text, BARE if type(value) in (int, float) else None)
            if cells:
                yield place, cells
