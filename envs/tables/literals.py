"""Constants of a program. Each belongs to a field, and matches some of its cells."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel
from rlsys.envs.tables import rowsets
from rlsys.envs.tables.cells import Date
from rlsys.envs.tables.rowsets import RowSet
from rlsys.envs.tables.table import CellWords, Table


class Kind(IntEnum):
    CELL = 0  # All the words of a cell.
    WORDS = 1  # A run of words within a cell.
    NUMBER = 2
    RANGE = 3
    DATE = 4


class Bounds(NamedTuple):
    """The values that a quantity stands for: those whose remainder by `period` lies in a range.

    A date without a year has the period 10,000, which takes the year off an ordinal.
    """

    low: float
    high: float
    period: float = math.inf


class Literal(NamedTuple):
    kind: Kind
    value: str | float | tuple[float, float] | Date
    field: int
    rows: RowSet
    bounds: Bounds = Bounds(math.nan, math.nan)


def text_literal(table: Table, column: int, phrase: list[str], *, whole: bool) -> Literal:
    rows = _rows_with_words(*table.cell_words, column, table.word_ids(phrase), whole)
    return Literal(Kind.CELL if whole else Kind.WORDS, " ".join(phrase), column, rows)


def quantity_literal(
    table: Table, field: int, value: float | tuple[float, float] | Date
) -> Literal:
    if isinstance(value, Date):
        slack = 0 if value.day else 99 if value.month else 9999
        period = math.inf if value.year else 10_000.0
        kind, bounds = Kind.DATE, Bounds(float(value.ordinal), float(value.ordinal + slack), period)
    elif isinstance(value, tuple):
        kind, bounds = Kind.RANGE, Bounds(*value)
    else:
        kind, bounds = Kind.NUMBER, Bounds(value, value)
    return Literal(kind, value, field, _rows_within(table.values[field], *bounds), bounds)


@kernel
def _rows_with_words(
    ids: Ints, starts: Ints, row_count: int, column: int, phrase: Ints, whole: bool
) -> RowSet:
    rows = np.zeros(rowsets.words_for(row_count), np.uint64)
    for row in range(row_count):
        start, end = starts[column * row_count + row], starts[column * row_count + row + 1]
        if whole and end - start != len(phrase):
            continue
        for offset in range(start, end - len(phrase) + 1):
            length = 0
            while length < len(phrase) and ids[offset + length] == phrase[length]:
                length += 1
            if length == len(phrase):
                rowsets.add(rows, row)
    return rows


@kernel
def _rows_within(values: Floats, low: float, high: float, period: float) -> RowSet:
    rows = np.zeros(rowsets.words_for(len(values)), np.uint64)
    for row in range(len(values)):
        if low <= np.fmod(values[row], period) <= high:
            rowsets.add(rows, row)
    return rows


def longest_matches(cells: CellWords, question: Ints) -> Ints:
    """[2, column, word] longest run from each question word that is in a cell, and is a cell."""
    return _longest_matches(*cells, question)


@kernel
def _longest_matches(ids: Ints, starts: Ints, row_count: int, question: Ints) -> Ints:
    longest = np.zeros((2, (len(starts) - 1) // row_count, len(question)), np.int32)
    for cell in range(len(starts) - 1):
        start, end, column = starts[cell], starts[cell + 1], cell // row_count
        for offset in range(start, end):
            for word in range(len(question)):
                length, limit = 0, min(end - offset, len(question) - word)
                while length < limit and ids[offset + length] == question[word + length]:
                    length += 1
                if length > 0:
                    longest[0, column, word] = max(longest[0, column, word], length)
                    if length == end - start:
                        longest[1, column, word] = max(longest[1, column, word], length)
    return longest
