"""Opening a workbook, choosing its sheet, and saying what that sheet leaves unsettled."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from zipfile import ZipFile

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats.workbooks import binary, covers
from rlsys.envs.tables.reading.formats.workbooks.sheets import Worksheet, read_sheet
from rlsys.envs.tables.reading.formats.workbooks.xlsx import XlsxWorkbook
from rlsys.envs.tables.reading.grid import Grid, check_unpacked
from rlsys.envs.tables.reading.sources import TableFile, choose, password_error
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.views import View

log = logging.getLogger(__name__)

# Excel wraps an XLSX or XLSB file that has a password in a stream of this name.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_MANIFEST = "META-INF/manifest.xml"
_SHARE = re.compile(r"-?0\.\d+")

Head = list[list[str]]


def read_workbook(source: TableFile) -> Grid:
    options = source.options
    try:
        sheets = {sheet.name: sheet for sheet in _sheets(source.content, source.origin)}
        if options.sheet is None:
            sheet, others = _first_table(list(sheets.values()), source.origin)
        else:
            sheet, others = sheets[choose(list(sheets), options.sheet, "sheet", source.origin)], {}
        origin = f"{source.origin}[{sheet.name}]"
        text = read_sheet(sheet, origin, options.totals == "keep")
    except (TableError, KeyboardInterrupt, SystemExit):
        raise
    # The libraries meet a damaged file with errors of many kinds, and a panic is not an Exception.
    except BaseException as fault:
        if "encrypted" in str(fault):
            raise password_error(source.origin) from fault
        raise TableError(
            f"{source.origin}: cannot be read as a workbook ({fault}). If it is text, name it .csv."
        ) from fault
    grid = layout.find_table_in_columns(text.columns, text.numbers, origin, options)
    if others:
        named = ", ".join(map(repr, others))
        log.info(f"{source.origin}: read the sheet {sheet.name!r}; --sheet reads {named}")
    unknown, everywhere = text.unknown, range(len(grid.header))
    left_out = [
        *(
            LeftOut(f"line {n}", "a row of totals", row, everywhere)
            for n, row in text.totals.items()
        ),
        *(_other_sheet(name, head, grid.header) for name, head in others.items()),
    ]
    ambiguities = [] if sheet.has_formats else list(_possible_percentages(grid))
    if unknown and options.formula_errors == "empty":
        columns = [["" if cell in unknown else cell for cell in cells] for cells in grid.columns]
        grid = grid._replace(columns=columns)
    elif unknown:
        ambiguities += _unknown_values(grid, unknown)
    return grid._replace(
        left_out=[*grid.left_out, *left_out], ambiguities=[*grid.ambiguities, *ambiguities]
    )


def _sheets(content: bytes, origin: str) -> Iterator[Worksheet]:
    if not content.startswith(b"PK"):
        if _ENCRYPTED in content:
            raise password_error(origin)
        return binary.xls_sheets(content)
    archive = ZipFile(io.BytesIO(content))
    names = archive.namelist()
    check_unpacked(sum(part.file_size for part in archive.infolist()), len(content), origin)
    if _MANIFEST in names and b"encryption-data" in archive.read(_MANIFEST):
        raise password_error(origin)
    if "content.xml" in names:
        from rlsys.envs.tables.reading.formats.workbooks.ods import ods_sheets

        return ods_sheets(archive.open("content.xml"), origin)
    return (
        binary.xlsb_sheets(content)
        if "xl/workbook.bin" in names
        else XlsxWorkbook(archive).sheets()
    )


def _first_table(sheets: Sequence[Worksheet], origin: str) -> tuple[Worksheet, dict[str, Head]]:
    """The sheet to read, and the first rows of each other one that holds anything."""
    heads = {sheet.name: _head(sheet) for sheet in sheets}
    if not (filled := [sheet for sheet in sheets if heads[sheet.name] != []]):
        raise TableError(f"{origin}: all its sheets are empty")
    filled.sort(key=lambda sheet: not sheet.is_visible)
    best = min(filled, key=lambda s: (not s.is_visible, covers.is_cover(s.name, heads[s.name])))
    return best, {sheet.name: heads[sheet.name] for sheet in filled if sheet is not best}


def _head(sheet: Worksheet) -> Head:
    try:
        rows = islice(sheet.rows(), covers.MOST_ROWS + 1)
        return [[cell.text for cell in cells.values()] for _, cells in rows]
    except TableError:
        # One that is past a limit matters only if it is the one to be read.
        return [[""]] * (covers.MOST_ROWS + 1)


def _other_sheet(name: str, head: Head, header: Sequence[str]) -> LeftOut:
    """A sheet with the same header may hold more of the same table."""
    place, names = f"the sheet {name!r}", set(filter(None, header))
    if any(2 * len(names.intersection(row)) > len(names) for row in head):
        reason = "another sheet with the same columns, which --sheet would read"
        return LeftOut(place, reason, head[0], range(len(header)))
    is_cover = covers.is_cover(name, head)
    return LeftOut(place, "a cover" if is_cover else "another sheet", head[0])


def _unknown_values(grid: Grid, unknown: set[str]) -> Iterator[Ambiguity]:
    for column, (name, cells) in enumerate(zip(grid.header, grid.columns, strict=True)):
        if cell := next(filter(unknown.__contains__, cells), None):
            if cell.startswith("="):
                cause = f"a formula with no saved value, {cell[:40]}"
                remedy = "Open the workbook in a spreadsheet program and save it"
            else:
                cause, remedy = f"the error {cell}", "Correct it"
            yield Ambiguity(
                column,
                ~View(0),
                f"The column {name!r} holds {cause}. {remedy}, "
                "or read such cells as empty with --formula-errors empty.",
            )


def _possible_percentages(grid: Grid) -> Iterator[Ambiguity]:
    for column, (name, cells) in enumerate(zip(grid.header, grid.columns, strict=True)):
        if 2 * sum(1 for cell in cells if _SHARE.fullmatch(cell)) > sum(map(bool, cells)):
            yield Ambiguity(
                column,
                View.NUMBER,
                f"The column {name!r} may be shown as percentages, but the number formats of an "
                "XLSB file cannot be read. Save the workbook as XLSX.",
            )
