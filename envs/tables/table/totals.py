"""Rows that add up other rows. As data they would count twice, and win every maximum."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.cells import numbers_in
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.views import Column

_TOTAL = re.compile(r"\W*(?:grand |career |team |sub[- ]?)?totals?\b", re.IGNORECASE)
_NAMED_TOTAL = re.compile(r"(?:\S+ ){1,3}(?:sub[- ]?)?totals?:?", re.IGNORECASE)
_SUBTOTAL = re.compile(r"\W*(?:(?:grand |sub[- ]?)totals?|totals)\W*$", re.IGNORECASE)
_OTHER_LABELS = frozenset(
    spell(label) + colon
    for label in ("sum", "overall", "all")
    for spell in (str.lower, str.title, str.upper)
    for colon in ("", ":")
)
_LABEL_COLUMNS = 3
_TOLERANCE = 1e-9

Columns = Sequence[Sequence[str]]


def find_totals(
    header: Sequence[str], columns: Columns, conventions: Conventions
) -> tuple[dict[int, LeftOut], list[Ambiguity]]:
    """The rows that sum up others, and the columns on which an undecided row bears."""
    left_out = {}
    for row in () if conventions.totals == "keep" else total_rows(columns):
        cells = [column[row] for column in columns]
        left_out[row] = LeftOut(f"row {row + 1}", "a row of totals", cells, range(len(header)))
    return left_out, []


def total_rows(columns: Columns) -> set[int]:
    """Rows whose label can only mean a total, or whose numbers bear such a label out."""
    height = len(columns[0])
    labelled = {row for column in columns[:_LABEL_COLUMNS] for row in _labelled_rows(column)}
    if not labelled:
        return set()
    data = np.ones(height, np.bool_)
    data[list(labelled)] = False
    figures = [_Figures(column, data) for column in columns]
    marks, found = [-1, *sorted(labelled), height], set()
    for before, row, after in zip(marks, marks[1:], marks[2:], strict=False):
        # A total stands below its rows, or above them, or is that of the whole table.
        spans = (before + 1, row), (row + 1, after), (0, height)
        cells = [column[row] for column in columns]
        is_last = row == height - 1 > 0
        is_plain = (is_last and _reads_as_total(cells, figures)) or any(map(_SUBTOTAL.match, cells))
        if is_plain or any(column.add_up(row, spans) for column in reversed(figures)):
            found.add(row)
    return found


def _labelled_rows(column: Sequence[str]) -> Iterator[int]:
    for row, text in enumerate(column):
        if "otal" in text or "OTAL" in text:
            if _TOTAL.match(text) or _NAMED_TOTAL.fullmatch(text.strip()):
                yield row
        elif text in _OTHER_LABELS:
            yield row


class _Figures:
    """The numbers of a column, read when first needed, and with either decimal mark."""

    def __init__(self, texts: Sequence[str], data: Flags) -> None:
        self._texts, self._data = texts, data

    @cached_property
    def _numbers(self) -> Floats:
        """[row, mark]; 0 for none."""
        column = Column(self._texts)
        both = [column.shapes.read(partial(numbers_in, comma))[:, 0] for comma in (False, True)]
        return np.nan_to_num(column.spread(np.column_stack(both)))

    @cached_property
    def _running(self) -> tuple[Floats, Ints]:
        """The sums and counts of the data above each row."""
        terms = np.vstack([(0, 0), self._numbers * self._data[:, None]])
        with np.errstate(over="ignore"):
            return terms.cumsum(axis=0), (terms[:, 0] != 0).cumsum()

    def add_up(self, row: int, spans: Sequence[tuple[int, int]]) -> bool:
        if not any(map(str.isdecimal, self._texts[row])):
            return False
        sums, counts = self._running
        return any(
            claim and math.isclose(claim, below - above, rel_tol=_TOLERANCE)
            for start, end in spans
            if counts[end] - counts[start] > 1
            for claim, above, below in zip(
                self._numbers[row].tolist(), sums[start].tolist(), sums[end].tolist(), strict=True
            )
        )

    def dwarf_the_rest(self) -> bool:
        """Whether the last number is far above the others, or nearer their sum than the largest."""
        total, largest = (
            float(self._running[0][-1, 0]),
            float(self._numbers[self._data, 0].max(initial=0)),
        )
        last = float(self._numbers[-1, 0])
        return last > 0 and (abs(last - total) <= abs(last - largest) or last > 1.5 * largest > 0)


def _reads_as_total(row: Sequence[str], figures: Sequence[_Figures]) -> bool:
    first = next((cell for cell in row if any(map(str.isalnum, cell))), "")
    if not (total := _TOTAL.match(first)):
        return False
    if row.count(first) > 1:  # A merged cell.
        return True
    # "Total votes" may be a film, and "Total" a company, unless the rest of the row says otherwise.
    is_bare = not first[total.end() :].lstrip()[:1].isalpha()
    has_gaps = not all(map(str.strip, row))
    if is_bare == has_gaps:
        return is_bare
    return any(column.dwarf_the_rest() for column in reversed(figures))
