"""Whether a row's figures are a statistic of other rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.table.cells import numbers_in
from rlsys.envs.tables.table.columns.column import Column
from rlsys.envs.tables.table.columns.numbers.reading import read_numbers
from rlsys.envs.tables.table.conventions import Conventions, DecimalMark
from rlsys.envs.tables.table.totals.labels import Statistic, label_of

BLANK = re.compile(r"[-–—\s]*")
_FIGURE = re.compile(r"\W{0,3}(?:[A-Za-z]{1,3}\W{0,2})?\d[\d.,:' \xa0]*+(?:[eE][-+]?\d+)?\D{0,12}")
_DATE_OR_CODE = re.compile(r"(?:1[89]|20)\d\d|\d+\.\d+\.\d{4}|[A-Za-z]+-?\d+|(?!Rs)[A-Z][a-z]+ \d+")
_SAMPLED_ROWS = 12
_MOST_SUBTOTALS = 12  # Under one total of the next level.
_LONG_TABLE = 10_000
_MOST_DECIMALS = 9
_MOST_ROUNDING = 0.03  # As a share of the figure.

Columns = Sequence[Sequence[str]]


class Match(NamedTuple):
    """How far a row's figures are a statistic of some rows.

    Attributes:
        columns: In how many they are.
        digits: How many significant ones agree, in all the distinct figures.
        terms: The most that one of the figures has.
    """

    columns: int = 0
    digits: int = 0
    terms: int = 0

    @property
    def is_beyond_chance(self) -> bool:
        return self.digits >= 4 or (self.digits >= 3 and self.terms >= 4)


class Figures:
    """A table's amounts. A column is read when it is first needed.

    Attributes:
        amount_columns: Those that mostly hold amounts.
        name_columns: Those of words, dates and codes, with the most varied first.
    """

    def __init__(self, columns: Columns) -> None:
        self._columns, self._height = columns, len(columns[0])
        self._numbers: dict[int, list[Floats]] = {}
        rows = range(0, self._height, 1 + self._height // _SAMPLED_ROWS)
        samples = [
            [cell for row in rows if not BLANK.fullmatch(cell := column[row])] for column in columns
        ]
        self.amount_columns = [c for c, cells in enumerate(samples) if _are_amounts(cells)]
        if len(self.amount_columns) > 1 and counts_rows(columns[0]):
            self.amount_columns = [c for c in self.amount_columns if c]
        names = [c for c, cells in enumerate(samples) if cells and c not in self.amount_columns]
        self.name_columns = sorted(names, key=lambda column: -len(set(samples[column])))

    def may_be_sum(self, row: int) -> bool:
        """A test on a few rows, which spares most tables the reading of all their numbers."""
        rows = [row, *range(1, min(_SAMPLED_ROWS, self._height - 1))]
        for column, decimal_comma in product(self.claimed_columns(row), (False, True)):
            cells = (self._columns[column][other].lower() for other in rows)
            claim, *terms = (numbers_in(decimal_comma, cell)[0] for cell in cells)
            if claim >= np.nansum(terms):
                return True
        return False

    def are_equal(self, row: int, other: int) -> bool:
        """Whether a row has figures, and another has the same."""
        columns = [self._columns[column] for column in self.claimed_columns(row)]
        return bool(columns) and all(cells[row] == cells[other] for cells in columns)

    def match(self, row: int, statistic: Statistic, is_data: Flags) -> Match:
        """The best match of a row with any rows of data that it could stand for."""
        return max(self.match_with(row, statistic, rows) for rows in self._spans(row, is_data))

    def match_with(self, row: int, statistic: Statistic, rows: Ints) -> Match:
        found = {
            column: (claim, digits, len(terms))
            for column, claim, terms in self.claims(row, rows)
            if (digits := _agreeing_digits(statistic, claim, terms))
        }
        distinct = {claim: digits for claim, digits, _ in found.values()}
        most_terms = max((terms for *_, terms in found.values()), default=0)
        return Match(len(found), sum(distinct.values()), most_terms)

    def claims(self, row: int, rows: Ints | Flags) -> Iterator[tuple[int, float, Floats]]:
        """Each of a row's figures, by either decimal mark, and the numbers of some other rows."""
        for column in self.claimed_columns(row):
            if column not in self._numbers:
                self._numbers[column] = _read(self._columns[column])
            for numbers in self._numbers[column]:
                terms = numbers[rows]
                if len(terms := terms[~np.isnan(terms)]):
                    yield column, float(numbers[row]), terms

    def claimed_columns(self, row: int) -> list[int]:
        """The last few in which a row has a figure."""
        columns = [c for c in self.amount_columns if _FIGURE.fullmatch(self._columns[c][row])]
        return columns[-(3 if self._height > _LONG_TABLE else 16) :]

    def _spans(self, row: int, is_data: Flags) -> Iterator[Ints]:
        """All rows of data, some just above a row, those just below, and those of its group."""
        rows = np.flatnonzero(is_data)
        rows = rows[rows != row]
        place = int(np.searchsorted(rows, row))
        breaks = np.flatnonzero(np.diff(rows) > 1) + 1
        above, below = breaks[breaks < place].tolist(), breaks[breaks > place].tolist()
        spans = {(start, place) for start in (0, *above[-_MOST_SUBTOTALS:])}
        for start, end in spans | {(0, len(rows)), (place, min(below, default=len(rows)))}:
            yield rows[start:end]
        group = rows.tolist()
        for cells in map(self._columns.__getitem__, self.name_columns):
            if cells[row] and not label_of(cells[row]):
                group = [other for other in group if cells[other] == cells[row]]
        if 1 < len(group) < len(rows):
            yield np.array(group)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column starts like 1, 2, 3."""
    first = [int(cell) for cell in cells[:3] if cell.isdecimal() and len(cell) < 10]
    return len(first) > 1 and first == list(range(first[0], first[0] + len(first)))


def _are_amounts(cells: Sequence[str]) -> bool:
    figures = list(filter(_FIGURE.fullmatch, cells))
    return 2 * len(figures) >= len(cells) and not all(map(_DATE_OR_CODE.fullmatch, figures))


def _read(texts: Sequence[str]) -> list[Floats]:
    """A column's numbers, in one unit, by each decimal mark that it may have. NaN for none."""
    column = Column(texts)
    marks: list[DecimalMark] = ["point"]
    if "," in column.lines or "." in column.lines:
        marks.append("comma")
    meanings = (read_numbers(column, mark, Conventions()) for mark in marks)
    return [meaning.readings[0].values for meaning in meanings if meaning and meaning.readings]


def _agreeing_digits(statistic: Statistic, claim: float, terms: Floats) -> int:
    """How many digits of a figure the terms bear out, allowing for rounding. 0 if they do not."""
    if len(terms) < 2 or not terms.any():
        return 0
    if not claim:
        return int(statistic is Statistic.SUM and abs(terms.sum()) <= 1e-9 * abs(terms).max())
    error = min(abs(claim - figure) for figure in _values(statistic, terms))
    if not error <= _MOST_ROUNDING * abs(claim):
        return 0
    digits = len(f"{abs(claim):.9e}".partition("e")[0].replace(".", "").rstrip("0"))
    if error <= 1e-9 * abs(claim):
        return digits
    if statistic in (Statistic.MINIMUM, Statistic.MAXIMUM, Statistic.COUNT):
        return 0
    slack = _last_place(np.array([claim])) / 2
    if statistic is not Statistic.SUM:
        return digits if error <= slack * (1 + 1e-9) else 0
    # The terms' errors of rounding mostly cancel.
    slack += _last_place(terms) * min(len(terms) / 2, len(terms) ** 0.5)
    return max(digits - 2, 1) if error <= slack else 0


def _values(statistic: Statistic, terms: Floats) -> list[float]:
    match statistic:
        case Statistic.SUM:
            return [terms.sum()]
        case Statistic.MEAN:
            return [terms.mean()]
        case Statistic.MEDIAN:
            return [float(np.median(terms))]
        case Statistic.MINIMUM:
            return [terms.min()]
        case Statistic.MAXIMUM:
            return [terms.max()]
        case Statistic.COUNT:
            return [len(terms)]
        case Statistic.SPREAD:
            return [spread(ddof=ddof) for spread in (terms.std, terms.var) for ddof in (0, 1)]


def _last_place(numbers: Floats) -> float:
    """The value of the last digit that they are written with."""
    sample = numbers[:100]
    places = (place for place in range(_MOST_DECIMALS) if (sample.round(place) == sample).all())
    return float(10.0 ** -next(places, _MOST_DECIMALS))
