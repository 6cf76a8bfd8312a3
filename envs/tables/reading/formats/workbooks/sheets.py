"""A sheet of any workbook as its filled cells, and those as columns of text."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from openpyxl.utils import column_index_from_string

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.reading.grid import check_spread

BARE = ("", "")
# As Excel and OpenDocument write it: SUM(B2:B9), SUM([.B2:.B9]).
_SUMMARY = re.compile(
    r"=(?:SUM|SUBTOTAL|AVERAGE|MEDIAN|MIN|MAX|COUNTA?)"
    r"\((?:\d+[,;] ?)?[\[.$]*([A-Z]{1,3})\$?\d+:[.$]*\1\$?\d+\]?\)",
    re.IGNORECASE,
)
_YEARS = frozenset(map(str, range(1800, 2101)))


class SheetCell(NamedTuple):
    """A cell that holds something.

    Attributes:
        unit: For a number, what its format writes before and after it, such as a currency.
        is_unknown: It is an error, or a formula with no saved value, and its text says which.
    """

    text: str
    unit: tuple[str, str] | None = None
    is_unknown: bool = False

    def with_unit(self) -> str:
        before, after = self.unit or BARE
        digits = self.text.removeprefix("-") if before else self.text
        return f"{'-' * (digits != self.text)}{before}{digits}{after}"


class Merge(NamedTuple):
    """The first column of some merged cells, and their first and last rows."""

    column: int
    top: int
    bottom: int


# A row's place, and its filled cells by column. Both count from 0.
SheetRow = tuple[int, dict[int, SheetCell]]


class Worksheet(NamedTuple):
    """A sheet that need not have been read yet.

    Attributes:
        rows: Gives the filled rows, from the top.
        merges: Complete once all the rows were given.
        has_formats: Whether the reader could see its number formats.
    """

    name: str
    is_visible: bool
    rows: Callable[[], Iterator[SheetRow]]
    merges: Sequence[Merge] = ()
    has_formats: bool = True


def unsaved(formula: str | None) -> SheetCell:
    return SheetCell(f"={formula or '…'}", is_unknown=True)


class SheetText(NamedTuple):
    """A sheet's columns, with each run of empty rows or columns shrunk to one.

    Attributes:
        numbers: That of each row in the sheet.
        unknown: The texts that stand for unknown values.
        totals: The rows that were left out for their unsaved totals.
    """

    columns: list[list[str]]
    numbers: Ints
    unknown: set[str]
    totals: dict[int, list[str]]


def read_sheet(sheet: Worksheet, origin: str, keeps_totals: bool) -> SheetText:
    known = defaultdict(count(1).__next__, {SheetCell(""): 0})
    rows, columns, found = array("i"), array("i"), array("i")
    for place, row in sheet.rows():
        rows.fromlist([place] * len(row))
        columns.fromlist(list(row))
        found.fromlist(list(map(known.__getitem__, row.values())))
    (row_places, row_of), (column_places, column_of) = _packed(rows), _packed(columns)
    check_spread(len(row_places) * len(column_places), len(found), origin)
    cells, codes = list(known), np.zeros((len(row_places), len(column_places)), np.int32)
    codes[row_of, column_of] = found

    _fill_merges(sheet.merges, cells, codes, row_places, column_places)
    texts, totals = _texts(cells, codes), {}
    kept = np.ones(len(row_places), np.bool_)
    for total in () if keeps_totals else _unsaved_totals(cells, codes, column_places):
        totals[int(row_places[total]) + 1], kept[total] = texts[total].tolist(), False
    unknown = {cell.text for cell in cells if cell.is_unknown}
    return SheetText(texts[kept].T.tolist(), row_places[kept] + 1, unknown, totals)


def _fill_merges(
    merges: Sequence[Merge], cells: Sequence[SheetCell], codes: Ints, rows: Ints, columns: Ints
) -> None:
    places = {column: place for place, column in enumerate(columns.tolist())}
    for merge in merges:
        top, end = rows.searchsorted([merge.top, merge.bottom + 1])
        if merge.column in places and top < end and rows[top] == merge.top:
            merged = codes[top:end, places[merge.column]]
            # A label belongs to each of its rows, but a repeated amount would count twice in a sum.
            cell = cells[merged[0]]
            if cell.unit is None or cell.text in _YEARS or places[merge.column] == 0:
                merged[:] = merged[0]


def _unsaved_totals(cells: Sequence[SheetCell], codes: Ints, columns: Ints) -> list[int]:
    """The rows with no number, and a formula that sums up its own column. No figure shows them."""
    summed = np.full(len(cells), -1, np.int32)
    for code, cell in enumerate(cells):
        if cell.is_unknown and (formula := _SUMMARY.fullmatch(cell.text)):
            summed[code] = column_index_from_string(formula[1]) - 1
    is_number = np.array([cell.unit is not None for cell in cells])
    is_total = (summed[codes] == columns).any(axis=1) & ~is_number[codes].any(axis=1)
    return np.flatnonzero(is_total).tolist()


def _packed(places: Sequence[int]) -> tuple[Ints, Ints]:
    """The places that are used, and one of each gap between; and where each is among those."""
    used = _distinct(places)
    kept = _distinct(np.append(used, used[:-1] + 1))
    return kept, kept.searchsorted(places)


def _distinct(places: Sequence[int] | Ints) -> Ints:
    """`np.unique` would hash them, which is slower for places that are nearly in order."""
    ordered = np.sort(places)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _texts(cells: Sequence[SheetCell], codes: Ints) -> NDArray[np.object_]:
    """[row, column] with the numbers' units, where those differ within a column."""
    texts = np.array([cell.text for cell in cells], object)[codes]
    units = np.array(["".join(cell.unit).strip() if cell.unit else "" for cell in cells], object)
    for column, held in enumerate(codes.T if units.any() else ()):
        if len(set(units[held]) - {""}) > 1:
            texts[:, column] = [cells[code].with_unit() for code in held.tolist()]
    return texts
