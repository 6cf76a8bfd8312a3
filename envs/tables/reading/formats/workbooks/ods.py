"""OpenDocument spreadsheets, whose runs of equal cells and rows are written once."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from pydantic import TypeAdapter

from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.formats.workbooks.number_formats import percentage, unit_of
from rlsys.envs.tables.reading.formats.workbooks.sheets import (
    BARE,
    Merge,
    SheetCell,
    SheetRow,
    Worksheet,
    unsaved,
)
from rlsys.envs.tables.reading.grid import check_spread

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_BREAKS = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_MOST_SPACES = 100
_SHOWN_NUMBER = re.compile(r"(\D*?)([.,]?\d[\d\s.,']*?)(\D*)")
_CODE = re.compile(r"0\d[-\d ]*|\d+(?:-\d+)+")
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
_DURATION = TypeAdapter(timedelta)


class _Run(NamedTuple):
    """Equal rows, and in them the runs of equal cells that hold something."""

    rows: range
    cells: Sequence[tuple[range, SheetCell]]


def ods_sheets(content: IO[bytes], origin: str) -> Iterator[Worksheet]:
    hidden_styles, top = set(), 0
    runs: list[_Run] = []
    merges: list[Merge] = []
    for _, element in iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            rows = range(top, top := top + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            if cells := list(_cells(element, rows.start, merges)):
                runs.append(_Run(rows, cells))
            element.clear()
        elif element.tag == f"{_TABLE}table":
            name = element.get(f"{_TABLE}name", "")
            is_visible = element.get(f"{_TABLE}style-name") not in hidden_styles
            yield Worksheet(name, is_visible, partial(_rows, runs, f"{origin}[{name}]"), merges)
            runs, merges, top = [], [], 0
        elif element.tag == f"{_STYLE}style" and _hides(element):
            hidden_styles.add(element.get(f"{_STYLE}name"))


def _hides(style: Element) -> bool:
    return any(part.get(f"{_TABLE}display") == "false" for part in style)


def _rows(runs: Sequence[_Run], origin: str) -> Iterator[SheetRow]:
    sizes = [len(run.rows) * len(columns) for run in runs for columns, _ in run.cells]
    check_spread(sum(sizes), len(sizes), origin)
    for run in runs:
        cells = {column: cell for columns, cell in run.cells for column in columns}
        for row in run.rows:
            yield row, cells


def _cells(row: Element, top: int, merges: list[Merge]) -> Iterator[tuple[range, SheetCell]]:
    left = 0
    for element in row:
        columns = range(
            left, left := left + int(element.get(f"{_TABLE}number-columns-repeated", 1))
        )
        # The others are covered by a merged cell.
        if element.tag == f"{_TABLE}table-cell" and (cell := _cell(element)).text:
            yield columns, cell
            if (height := int(element.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append(Merge(columns.start, top, top + height - 1))


def _cell(element: Element) -> SheetCell:
    paragraphs = element.findall(f"{_TEXT}p")
    shown = "\n".join(map(_text, paragraphs)).strip()
    kind, formula = element.get(f"{_OFFICE}value-type"), element.get(f"{_TABLE}formula")
    if element.get(f"{_CALC}value-type") == "error" or (formula and _ERROR.fullmatch(shown)):
        return SheetCell(shown or "#N/A", is_unknown=True)
    is_number = kind in ("float", "percentage", "currency")
    value = element.get(f"{_OFFICE}value" if is_number else f"{_OFFICE}{kind}-value")
    if not value:
        is_saved = shown or (not is_number and (paragraphs or value is not None))
        return unsaved(formula.partition("=")[2]) if formula and not is_saved else SheetCell(shown)
    match kind:
        case "date":
            return SheetCell(spell(datetime.fromisoformat(value)))
        case "time":
            duration = _DURATION.validate_python(value)
            return SheetCell(
                spell(duration if duration.days else (datetime.min + duration).time()), BARE
            )
        case "boolean":
            return SheetCell(spell(value == "true"))
        case "string":
            return SheetCell(value.strip())
        case "percentage":
            return percentage(float(value))
    return _number(float(value), shown, element.get(f"{_OFFICE}currency"))


def _number(value: float, shown: str, currency: str | None) -> SheetCell:
    """With what its format adds, which the file gives as the text that the cell shows."""
    text = spell(value)
    if shown in ("TRUE", "FALSE"):
        return SheetCell(shown)
    if _CODE.fullmatch(shown) and re.sub(r"\D", "", shown).lstrip("0") == text.lstrip("0"):
        return SheetCell(shown)
    if currency:
        return SheetCell(text, unit_of("", currency))
    if shown == text or not (parts := _SHOWN_NUMBER.fullmatch(shown)):
        return SheetCell(text, BARE)
    unit = unit_of(parts[1], parts[3])
    if _shows(parts[2], abs(value)):
        return SheetCell(text, unit)
    # The format scales the value, to hundredths or thousands, so its unit is not the value's.
    return percentage(value) if "%" in parts[3] else SheetCell(text, (unit[0], ""))


def _shows(numeral: str, size: float) -> bool:
    """Whether a numeral is a rounding of a size, with either mark for its decimals."""
    for mark in ".,":
        whole, _, decimals = re.sub(rf"[^\d{mark}]", "", numeral).partition(mark)
        if mark not in decimals:
            error = abs(float(f"0{whole}.{decimals}") - size)
            if error <= 0.51 * 10 ** -len(decimals):
                return True
    return False


def _text(element: Element) -> str:
    if blank := _BREAKS.get(element.tag):
        return blank * min(int(element.get(f"{_TEXT}c", 1)), _MOST_SPACES)
    inner = (_text(part) + (part.tail or "") for part in element)
    return (element.text or "") + "".join(inner)
