"""A table: cells as text, typed views of its columns, and its words for linking."""

import copy
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.errors import TableError
from rlsys.envs.machine import release_freed, threaded_map
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.units import Unit
from rlsys.envs.tables.table.columns.column import LONG_COLUMN, Column
from rlsys.envs.tables.table.columns.meanings import read_columns
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.packed import PackedTexts, only_rows
from rlsys.envs.tables.table.totals import find_totals
from rlsys.envs.tables.table.views import View
from rlsys.envs.tables.table.wordindex import WordIndex

_LARGE_CELLS = 1_000_000
_NOT_OF_A_SERIES = re.compile(r"\b(?:totals?|sum|year|annual|average|rank|no|id)\b|#", re.I)


class Field(NamedTuple):
    """One view of one column."""

    column: int
    view: View


class Table:
    """A header and columns of text. Rows of totals are not data, and are left out.

    Attributes:
        names: The header, made unique and non-empty so that programs can name each column.
        columns: The cells of each column, as written.
        source_rows: Where each row stood before any totals were left out.
        total_rows: Where those stood.
        left_out: The totals, and all else of its file that is not among the rows.
        ambiguities: What its file does not settle.
        fields: The views that the columns support, by view. Field c is the text of column c.
        values: [field, row], NaN where a cell has no such value. A text's value is the first row
            that holds the same text.
        texts: The text of each row, for each field that is one.
        blank: [column, row] empty, or a placeholder such as a dash.
        series: The longest run of fields that are adjacent columns of numbers, such as months.
        date_order: That of its dates such as 01/02/2024, if they prove one.
        kinds: What each column holds, in a word: text, number, date, time, duration, version,
            code, truth or empty.
        measures: The unit or currency that each column's numbers are in.
    """

    def __init__(
        self,
        header: Sequence[str],
        columns: Sequence[Sequence[str]],
        left_out: Sequence[LeftOut] = (),
        ambiguities: Sequence[Ambiguity] = (),
        line_numbers: Sequence[int] = (),
        conventions: Conventions | None = None,
    ) -> None:
        if not header or len(header) != len(columns) or len(set(map(len, columns))) != 1:
            raise TableError("a table needs a name for each column, and columns of one length")
        if not len(columns[0]):
            raise TableError("a table needs a header and at least one row")
        self.header, self.names = tuple(header), _unique_names(header)
        self.source_rows: Sequence[int] = range(len(columns[0]))
        self.conventions = conventions or Conventions()
        totals, unsure = find_totals(columns, line_numbers, self.conventions)
        self.total_rows = sorted(totals)
        self.left_out = [*left_out, *(totals[row] for row in self.total_rows)]
        self.ambiguities = [*ambiguities, *unsure]
        if totals:
            kept = ~np.isin(self.source_rows, self.total_rows)
            self.source_rows = np.flatnonzero(kept).tolist()
            columns = [only_rows(column, kept) for column in columns]
        self.columns = tuple(c if isinstance(c, PackedTexts) else tuple(c) for c in columns)
        self.row_count = len(self.source_rows)

        each = threaded_map if self.row_count > LONG_COLUMN else map
        read = list(each(Column, self.columns, self.names, range(len(header))))
        meanings, self.date_order = read_columns(read, self.conventions)
        self.kinds = tuple(meaning.kind for meaning in meanings)
        self.measures = tuple(meaning.unit for meaning in meanings)
        for meaning in meanings:
            self.left_out += meaning.left_out
            self.ambiguities += meaning.ambiguities
        found = {
            Field(c, r.view): r for c, meaning in enumerate(meanings) for r in meaning.readings
        }
        readings = {field: found.pop(field) for field in sorted(found, key=lambda f: f.view)}
        self.fields = tuple(readings)
        self.field_columns: Ints = np.array([field.column for field in self.fields], np.int32)
        self.texts = {
            i: reading.texts for i, reading in enumerate(readings.values()) if reading.texts
        }
        self.blank: Flags = np.array([column.blank for column in read])
        self.series = self._find_series()
        self._unindexed = [column.lines for column in read], [column.codes for column in read]
        values = [reading.values for reading in readings.values()]
        # Each stage of a large table lets go of its arrays before the next makes its own.
        del read, meaning, meanings, readings
        self._release()
        self.values: Floats = np.array(values)
        del values
        self._release()
        self._sorted: set[int] = set()
        self._places: Floats = np.empty((0, 0))

    @cached_property
    def words(self) -> WordIndex:
        """The words of its cells."""
        index, self._unindexed = WordIndex(*self._unindexed), ([], [])
        self._release()
        return index

    def _release(self) -> None:
        if self.row_count * len(self.header) > _LARGE_CELLS:
            release_freed()

    @classmethod
    def from_rows(cls, header: Sequence[str], rows: Iterable[Sequence[str]]) -> "Table":
        return cls(header, list(zip(*rows, strict=True)))

    @property
    def units(self) -> tuple[str, ...]:
        """Each of `measures` as a person writes it; empty for none."""
        return tuple(map(str, self.measures))

    def alphabetical(self, columns: Iterable[int]) -> Floats:
        """[column, row] each text's place from A to Z. Only these columns need be filled in."""
        for column in set(columns) - self._sorted:
            if not self._sorted:
                self._places = np.zeros((len(self.columns), self.row_count))
            folded = {cell: words.fold(cell).strip() for cell in set(self.columns[column])}
            places = dict(zip(sorted(set(folded.values())), count(), strict=False))
            self._places[column] = [places[folded[cell]] for cell in self.columns[column]]
            self._places[column, np.isnan(self.values[column])] = np.nan
            self._sorted.add(column)
        return self._places

    def with_readings(self, ambiguity: Ambiguity) -> "Table":
        """A copy in which the ambiguous column is read the other way."""
        table = copy.copy(self)
        table.values, table.texts = self.values.copy(), dict(self.texts)
        for view, values, texts in ambiguity.other_reading:
            if (field := Field(ambiguity.column, view)) in self.fields:
                table.values[self.fields.index(field)] = values
                table.texts |= {self.fields.index(field): texts} if texts else {}
        return table

    def convertible_to(self, unit: Unit) -> list[int]:
        """The fields of numbers that are in this unit, or could be."""
        rates = self.conventions.currency_rates
        return [
            field
            for field, (column, view) in enumerate(self.fields)
            if view is View.NUMBER and units.is_convertible(self.measures[column], unit, rates)
        ]

    def converted_to(self, unit: Unit) -> "Table | None":
        """A copy with the numbers and cells of those fields in this unit; None if they all are."""
        changed = {
            column: field
            for field in self.convertible_to(unit)
            if not units.is_same(self.measures[column := self.fields[field].column], unit)
        }
        if not changed:
            return None
        table, rates = copy.copy(self), self.conventions.currency_rates
        table.values, table.texts = self.values.copy(), dict(self.texts)
        for column, field in changed.items():
            values = units.convert(self.values[field], self.measures[column], unit, rates)
            table.values[field] = values
            table.texts[column] = [
                cell if math.isnan(value) else f"{value:.12g} {unit}"
                for cell, value in zip(self.columns[column], values.tolist(), strict=True)
            ]
        table.columns = tuple(tuple(table.texts[column]) for column in range(len(self.columns)))
        table.measures = tuple(unit if c in changed else u for c, u in enumerate(self.measures))
        # The other reading of a column is still in its old unit.
        table.ambiguities = [
            unclear._replace(other_reading=()) if unclear.column in changed else unclear
            for unclear in self.ambiguities
        ]
        return table

    def _find_series(self) -> range:
        longest = run = range(0)
        for index, (column, view) in enumerate(self.fields):
            if view is View.NUMBER and column and not _NOT_OF_A_SERIES.search(self.header[column]):
                goes_on = index - 1 in run and self.fields[index - 1].column == column - 1
                run = range(run.start if goes_on else index, index + 1)
                longest = max(longest, run, key=len)
        return longest if len(longest) > 2 else range(0)


def _unique_names(header: Sequence[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for number, title in enumerate(header, start=1):
        name = base = " ".join(title.split()) or f"column {number}"
        while name in names:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        names[name] = None
    return tuple(names)
