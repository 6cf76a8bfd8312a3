"""Sizing up a zipped workbook before calamine, which gives memory to empty cells too, loads it."""

import io
import re
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile, ZipInfo

from rlsys.envs.errors import TableError
from rlsys.envs.tables.grid import MAX_CELLS, MAX_UNPACKED_BYTES
from rlsys.envs.tables.layout import EXAMINED_ROWS

_MOST_EXPANSION = 200
_HARMLESS_BYTES = 50_000_000
_BYTES_PER_CELL = 20
_HEAD_BYTES = 4096
_CHUNK_BYTES = 1 << 22
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*><[fvi]')
_INDEX = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")


def is_oversized(rows: int, columns: int) -> bool:
    """Whether a sheet is past the limit even without its titles and notes."""
    return (rows - EXAMINED_ROWS) * columns > MAX_CELLS


def oversized_sheets(content: bytes, path: Path) -> set[str]:
    """The sheets that an XLSX file shows to be too large. One that unpacks too far is refused."""
    if not content.startswith(b"PK"):
        return set()
    with ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, _MOST_EXPANSION * len(content))):
            raise TableError(
                f"{path}: unpacks to {size // 10**6:,} MB, but the limits are "
                f"{MAX_UNPACKED_BYTES // 10**6:,} MB and {_MOST_EXPANSION} times the file's size"
            )
        parts = {
            PurePosixPath(member.filename).name
            for member in archive.infolist()
            if member.filename.startswith("xl/worksheets/") and _spans_too_far(archive, member)
        }
        if not parts:
            return set()
        book, links = (ElementTree.fromstring(archive.read(name)) for name in _INDEX)
    ids = {link.get("Id") for link in links if PurePosixPath(link.get("Target", "")).name in parts}
    return {
        sheet.get("name", "")
        for sheet in book.iterfind("*/{*}sheet")
        if any(key.endswith("}id") and value in ids for key, value in sheet.items())
    }


def _spans_too_far(archive: ZipFile, member: ZipInfo) -> bool:
    with archive.open(member) as file:
        chunk = file.read(_HEAD_BYTES)
        declared = _DIMENSION.search(chunk)
        if not declared or not is_oversized(int(declared[2]), _column_number(declared[1])):
            return False
        if member.file_size > _BYTES_PER_CELL * MAX_CELLS:
            return True
        # The declared range also covers cells that have only a style.
        rows, columns = set[int](), set[int]()
        while chunk:
            if cells := _FILLED_CELL.findall(chunk):
                columns.update(map(_column_number, {letters for letters, _ in cells}))
                rows.update((int(cells[0][1]), int(cells[-1][1])))
                if is_oversized(max(rows) - min(rows) + 1, max(columns) - min(columns) + 1):
                    return True
            chunk = file.read(_CHUNK_BYTES)
    return False


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
