"""XLSX and XLSM, as a stream of filled cells.

Neither library's reader will do. Calamine gives memory to each empty cell and each repeat of a
string, and shows no formats or formulas. openpyxl shows a formula or its value but not both.
"""

import posixpath
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, parse
from zipfile import ZipFile

from openpyxl.utils.cell import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601
from openpyxl.utils.escape import unescape

from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.formats.workbooks.number_formats import (
    BUILT_IN,
    NumberFormat,
    number_format,
)
from rlsys.envs.tables.reading.formats.workbooks.sheets import (
    Merge,
    SheetCell,
    SheetRow,
    Worksheet,
    unsaved,
)

_GENERAL = NumberFormat()
_TRUE = ("1", "true")
_CHUNK_BYTES = 1 << 16
_REMEMBERED_CELLS = 1 << 12


class XlsxWorkbook:
    """What the sheets of a workbook share: its strings, its number formats and its calendar."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        main = self._links("").get("officeDocument", {"": "xl/workbook.xml"}).popitem()[1]
        self._book, self._parts = self._root(main), self._links(main)
        self._namespace = self._book.tag.removesuffix("workbook")
        self._epoch: datetime = (
            MAC_EPOCH if self._is_set("workbookPr", "date1904") else WINDOWS_EPOCH
        )
        # Programs that do not calculate save 0 for each formula, and ask Excel to put that right.
        self._saves_zeros = self._is_set("calcPr", "fullCalcOnLoad")
        self._strings, self._formats = list(self._read_strings()), self._read_formats()
        self._cell = lru_cache(_REMEMBERED_CELLS)(self._read_cell)

    def sheets(self) -> Iterator[Worksheet]:
        parts = self._parts.get("worksheet", {})
        for sheet in self._book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            if link in parts:
                merges: list[Merge] = []
                is_visible = sheet.get("state", "visible") == "visible"
                rows = partial(self._rows, parts[link], merges)
                yield Worksheet(sheet.get("name", ""), is_visible, rows, merges)

    def _root(self, part: str) -> Element:
        with self._archive.open(self._names[part.lower()]) as file:
            return parse(file).getroot()

    def _children(self, part: str, *parents: str) -> Iterator[Element]:
        """The children of the elements at these paths, each let go once it was given.

        This takes half the time of `iterparse`, which stops at every element.
        """
        builder = TreeBuilder()
        document, parser = builder.start("document", {}), XMLParser(target=builder)
        with self._archive.open(self._names[part.lower()]) as file:
            while True:
                parser.feed(chunk := file.read(_CHUNK_BYTES))
                if not chunk:
                    parser.close()
                for parent in chain.from_iterable(map(document.iterfind, parents)):
                    # The last may not be complete yet.
                    complete = slice(-1 if chunk else None)
                    yield from parent[complete]
                    del parent[complete]
                if not chunk:
                    return

    def _links(self, part: str) -> dict[str, dict[str, str]]:
        """The parts that a part refers to, by their kind and then by the id of the link."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links: dict[str, dict[str, str]] = {}
        for link in self._root(listing) if listing.lower() in self._names else ():
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
            links.setdefault(posixpath.basename(link.get("Type", "")), {})[link.attrib["Id"]] = (
                target
            )
        return links

    def _shared_parts(self, kind: str) -> list[str]:
        parts = self._parts.get(kind, {"": f"xl/{kind}.xml"}).values()
        return [part for part in parts if part.lower() in self._names]

    def _is_set(self, tag: str, flag: str) -> bool:
        return any(found.get(flag) in _TRUE for found in self._book.iterfind(f"{{*}}{tag}"))

    def _read_strings(self) -> Iterator[SheetCell]:
        for part in self._shared_parts("sharedStrings"):
            yield from map(SheetCell, map(_text, self._children(part, "*")))

    def _read_formats(self) -> dict[str, NumberFormat]:
        formats = {}
        for styles in map(self._root, self._shared_parts("styles")):
            codes = BUILT_IN | {
                int(own.attrib["numFmtId"]): own.get("formatCode", "")
                for own in styles.iterfind("{*}numFmts/{*}numFmt")
            }
            for place, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                formats[str(place)] = number_format(codes.get(int(style.get("numFmtId", 0)), ""))
        return formats

    def _rows(self, part: str, merges: list[Merge]) -> Iterator[SheetRow]:
        value_tag, formula_tag, string_tag = (self._namespace + name for name in ("v", "f", "is"))
        number = 0
        for row in self._children(part, "*/{*}sheetData", "*/{*}mergeCells"):
            if merged := row.get("ref"):
                left, top, _, bottom = range_boundaries(merged)
                if top != bottom:
                    merges.append(Merge(left - 1, top - 1, bottom - 1))
                continue
            # A row or cell that does not say where it is follows the one before.
            number, column, cells = int(row.get("r", number + 1)), -1, {}
            for element in row:
                place = element.get("r")
                column = _column(place.rstrip("0123456789")) if place else column + 1
                kind, value = element.get("t", "n"), element.findtext(value_tag)
                formula = element.find(formula_tag)
                if formula is not None and self._is_unsaved(kind, value):
                    cell = unsaved(formula.text)
                elif value and kind == "s":
                    cell = self._strings[int(value)]
                elif value:
                    cell = self._cell(kind, element.get("s", "0"), value)
                elif (string := element.find(string_tag)) is not None:
                    cell = SheetCell(_text(string))
                else:
                    continue
                if cell.text:
                    cells[column] = cell
            if cells:
                yield number - 1, cells

    def _is_unsaved(self, kind: str, value: str | None) -> bool:
        if kind == "inlineStr" or (kind == "str" and value is not None):
            return False
        return not value or (self._saves_zeros and value == "0" and kind == "n")

    def _read_cell(self, kind: str, style: str, value: str) -> SheetCell:
        match kind:
            case "n":
                number = int(value) if value.isdecimal() else float(value)
                return self._formats.get(style, _GENERAL).cell(number, self._epoch)
            case "b":
                return SheetCell(spell(value in _TRUE))
            case "d":
                return SheetCell(spell(from_ISO8601(value)))
        return SheetCell(_tidy(value), is_unknown=kind == "e")


def _text(string: Element) -> str:
    """Its runs of text, without the phonetic hints."""
    if len(string) == 1 and not len(string[0]):
        return _tidy(string[0].text or "")
    runs = chain(string.iterfind("{*}t"), string.iterfind("{*}r/{*}t"))
    return _tidy("".join(run.text or "" for run in runs))


def _tidy(text: str) -> str:
    return (unescape(text) if "_x" in text else text).strip().replace("\r\n", "\n")


@lru_cache(None)
def _column(letters: str) -> int:
    return int(column_index_from_string(letters)) - 1
