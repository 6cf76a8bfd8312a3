"""Constants of a program. Most belong to a field, and match some of its cells."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import Date
from rlsys.envs.tables.table.rowsets import RowSet, pack
from rlsys.envs.tables.table.table import Field, Table
from rlsys.envs.tables.table.views import LAST_INSTANT, View

NO_FIELD = -1


class Kind(IntEnum):
    CELL = 0  # All the words of a cell.
    WORDS = 1  # A run of words within a cell.
    NUMBER = 2
    RANGE = 3
    DATE = 4
    PERIOD = 5  # From one date to another.
    COUNT = 6  # So many rows.
    PLACE = 7  # The row at this place, from 1.
    BLANK = 8
    FILLED = 9
    WON = 10  # A score that is marked as a win, or else whose first number is the larger.
    LOST = 11
    DRAWN = 12
    PART = 13  # Some letters anywhere in a cell.
    PREFIX = 14
    SUFFIX = 15


QUANTITIES = frozenset({Kind.NUMBER, Kind.RANGE, Kind.DATE, Kind.PERIOD})
PLACES = frozenset({Kind.COUNT, Kind.PLACE})
OUTCOMES = {Kind.WON: np.greater, Kind.LOST: np.less, Kind.DRAWN: np.equal}
LETTERS = {Kind.PART: str.__contains__, Kind.PREFIX: str.startswith, Kind.SUFFIX: str.endswith}
STATES = frozenset({Kind.BLANK, Kind.FILLED, *OUTCOMES})
# Many tables put the winner's points first, and say who won as in "L 3-1".
_MARKS = {Kind.WON: ("w", "win"), Kind.LOST: ("l", "loss", "lost")}

Quantity = float | tuple[float, float] | Date | tuple[Date, Date]


class Bounds(NamedTuple):
    """The values that a quantity stands for: those whose remainder by `period` lies in a range.

    A date without a year has the period 10,000, which takes the year off an ordinal.
    """

    low: float
    high: float
    period: float = math.inf


class Condition(NamedTuple):
    """One of the tests in `conditions`, and the cells or the quantity that it compares with."""

    test: str
    operands: tuple[str | float | Date, ...]


class Literal(NamedTuple):
    kind: Kind
    value: str | Quantity | Condition | None
    field: int
    rows: RowSet
    bounds: Bounds = Bounds(math.nan, math.nan)

    @property
    def row_count(self) -> int:
        return int.from_bytes(self.rows.tobytes()).bit_count()


def text_literal(table: Table, column: int, phrase: list[str], *, whole: bool) -> Literal:
    return text_literals(table, column, phrase)[whole]


def text_literals(table: Table, column: int, phrase: list[str]) -> tuple[Literal, Literal]:
    """The phrase as words within a cell, and as a whole cell."""
    text, (within, whole) = " ".join(phrase), table.words.rows_with(column, phrase)
    if table.kinds[column] in ("code", "version"):
        within = _spelled_alike(table, column, phrase, within)
        whole = whole & within
    return Literal(Kind.WORDS, text, column, pack(within)), Literal(
        Kind.CELL, text, column, pack(whole)
    )


def _spelled_alike(table: Table, column: int, phrase: list[str], rows: Flags) -> Flags:
    """Of these rows, those with the phrase's own zeros: 04109 is not 4109, nor 4.10 4.1.

    People leave out the zeros of a code, so all the rows stay if none has those of the phrase.
    """
    numerals, cells = set(filter(words.is_numeral, phrase)), table.columns[column]
    texts = [cells[row] for row in np.flatnonzero(rows).tolist()] if numerals else []
    alike = {text for text in set(texts) if numerals.issubset(words.split(text))}
    if not texts or not (alike or table.kinds[column] == "version"):
        return rows
    exact = rows.copy()
    exact[rows] = list(map(alike.__contains__, texts))
    return exact


def letters_literal(table: Table, column: int, kind: Kind, letters: str) -> Literal:
    letters, holds, cells = words.fold(letters), LETTERS[kind], table.columns[column]
    found = {cell for cell in set(cells) if holds(words.fold(cell).strip(), letters)}
    return Literal(kind, letters, column, pack(np.fromiter(map(found.__contains__, cells), bool)))


def weekday_literal(table: Table, field: int, name: str) -> Literal:
    """The dates that fall on the day of this name, or on a `weekday` or the `weekend`."""
    days = set(words.DAYS_NAMED[name])
    holds = np.fromiter(map(days.__contains__, table.texts[field]), bool)
    return Literal(Kind.CELL, name, field, pack(holds))


def amount_literal(table: Table, value: float | tuple[float, float]) -> Literal:
    """A number or a range that is compared with a figure, and so belongs to no field."""
    kind, ends = (Kind.RANGE, value) if isinstance(value, tuple) else (Kind.NUMBER, (value, value))
    return Literal(kind, value, NO_FIELD, pack(np.zeros(table.row_count, np.bool_)), Bounds(*ends))


def quantity_literal(table: Table, field: int, value: Quantity) -> Literal:
    match value:
        case Date():
            kind, bounds = Kind.DATE, _bounds_of_dates(value, value)
        case (Date() as first, Date() as last):
            kind, bounds = Kind.PERIOD, _bounds_of_dates(first, last)
        case (float(low), float(high)):
            kind, bounds = Kind.RANGE, Bounds(low, high)
        case float():
            kind, bounds = Kind.NUMBER, Bounds(value, value)
    values = table.values[field]
    values = values if bounds.period == math.inf else values % bounds.period
    rows = pack((bounds.low <= values) & (values <= bounds.high))
    return Literal(kind, value, field, rows, bounds)


def _bounds_of_dates(first: Date, last: Date) -> Bounds:
    slack = 0 if last.day else 99 if last.month else 9999
    period = math.inf if first.year else 10_000.0
    return Bounds(float(first.ordinal), last.ordinal + slack + LAST_INSTANT, period)


def place_literal(table: Table, kind: Kind, number: float) -> Literal:
    bounds = Bounds(number if kind is Kind.PLACE else 1.0, number)
    return Literal(kind, number, NO_FIELD, pack(np.zeros(table.row_count, np.bool_)), bounds)


def state_literal(table: Table, column: int, kind: Kind) -> Literal:
    def values(view: View) -> Floats | None:
        field = Field(column, view)
        return table.values[table.fields.index(field)] if field in table.fields else None

    first, second = values(View.NUMBER), values(View.SECOND)
    if kind in OUTCOMES:
        holds = np.zeros(table.row_count, np.bool_)
        if first is not None and second is not None:
            marked = {
                outcome: _rows_with_any(table, column, marks) for outcome, marks in _MARKS.items()
            }
            unmarked = ~(marked[Kind.WON] | marked[Kind.LOST])
            holds = marked.get(kind, holds) | unmarked & OUTCOMES[kind](first, second)
    else:
        blank = table.blank[column] if first is None else np.isnan(first)
        holds = blank == (kind is Kind.BLANK)
    return Literal(kind, None, column, pack(holds))


def _rows_with_any(table: Table, column: int, marks: tuple[str, ...]) -> Flags:
    return np.logical_or.reduce([table.words.rows_with(column, [mark])[0] for mark in marks])
