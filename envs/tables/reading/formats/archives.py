"""What calamine does not tell of a zipped workbook: its size unloaded, and its percentages."""

import io
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile, ZipInfo

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.grid import MAX_CELLS, MAX_UNPACKED_BYTES
from rlsys.envs.tables.reading.layout import EXAMINED_ROWS

_MOST_EXPANSION = 200
_HARMLESS_BYTES = 50_000_000
_BYTES_PER_CELL = 20
_HEAD_BYTES = 4096
_CHUNK_BYTES = 1 << 22
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*><[fvi]')
_STYLED_CELL = rb'<c r="([A-Z]{1,3})(\d{1,9})"(?: t="\w+")? s="(?:%s)"[^<>/]*>'
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
# In a number format, what is quoted or escaped is only shown.
_LITERAL_TEXT = re.compile(r'"[^"]*"|[\\_*].')
_STYLES = "xl/styles.xml"
_INDEX = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")


def is_oversized(rows: int, columns: int) -> bool:
    """Whether a sheet is past the limit even without its titles and notes."""
    return (rows - EXAMINED_ROWS) * columns > MAX_CELLS


def oversized_sheets(content: bytes, path: Path) -> set[str]:
    """The sheets that an XLSX file shows to be too large. One that unpacks too far is refused.

    Calamine would give memory to their empty cells too.
    """
    if not content.startswith(b"PK"):
        return set()
    with ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, _MOST_EXPANSION * len(content))):
            raise TableError(
                f"{path}: unpacks to {size // 10**6:,} MB, but the limits are "
                f"{MAX_UNPACKED_BYTES // 10**6:,} MB and {_MOST_EXPANSION} times the file's size"
            )
        return {name for name, part in _sheets(archive).items() if _spans_too_far(archive, part)}


def percent_columns(content: bytes, sheet: str) -> dict[int, list[int]]:
    """For each row of an XLSX file's sheet, the columns that show a number as a percentage."""
    columns: dict[int, list[int]] = {}
    if not content.startswith(b"PK"):
        return columns
    with ZipFile(io.BytesIO(content)) as archive:
        if (part := _sheets(archive).get(sheet)) and (styles := _percent_styles(archive)):
            cell = re.compile(_STYLED_CELL % "|".join(map(str, styles)).encode())
            for chunk in _chunks(archive, part):
                for letters, row in cell.findall(chunk):
                    columns.setdefault(int(row) - 1, []).append(_column_number(letters) - 1)
    return columns


def _sheets(archive: ZipFile) -> dict[str, ZipInfo]:
    """The part that holds each sheet; none, if the workbook is not XLSX."""
    if not set(_INDEX).issubset(archive.namelist()):
        return {}
    book, links = (ElementTree.fromstring(archive.read(name)) for name in _INDEX)
    parts = {
        PurePosixPath(part.filename).name: part
        for part in archive.infolist()
        if part.filename.startswith("xl/worksheets/")
    }
    linked = {
        link.get("Id"): parts.get(PurePosixPath(link.get("Target", "")).name) for link in links
    }
    return {
        sheet.get("name", ""): part
        for sheet in book.iterfind("*/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and (part := linked.get(value))
    }


def _percent_styles(archive: ZipFile) -> list[int]:
    if _STYLES not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read(_STYLES))
    codes = _BUILT_IN_FORMATS | {
        style.get("numFmtId", ""): style.get("formatCode", "")
        for style in styles.iterfind("{*}numFmts/*")
    }
    formats = (
        codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*")
    )
    return [index for index, code in enumerate(formats) if "%" in _LITERAL_TEXT.sub("", code)]


def _chunks(archive: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    """A sheet's XML in pieces that cut no cell in two."""
    rest = b""
    with archive.open(part) as file:
        while block := file.read(_CHUNK_BYTES):
            whole, end, rest = (rest + block).rpartition(b"</c>")
            yield whole + end
            rest = rest[-_HEAD_BYTES:]


def _spans_too_far(archive: ZipFile, part: ZipInfo) -> bool:
    with archive.open(part) as file:
        declared = _DIMENSION.search(file.read(_HEAD_BYTES))
    if not declared or not is_oversized(int(declared[2]), _column_number(declared[1])):
        return False
    if part.file_size > _BYTES_PER_CELL * MAX_CELLS:
        return True
    # The declared range also covers cells that have only a style.
    rows, columns = set[int](), set[int]()
    for cells in filter(None, map(_FILLED_CELL.findall, _chunks(archive, part))):
        columns.update(map(_column_number, {letters for letters, _ in cells}))
        rows.update((int(cells[0][1]), int(cells[-1][1])))
        if is_oversized(max(rows) - min(rows) + 1, max(columns) - min(columns) + 1):
            return True
    return False


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
