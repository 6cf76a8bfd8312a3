"""A sheet's cells by column, so that only its few irregular rows are ever looked at one by one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, islice, zip_longest
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.reading.grid import MAX_COLUMNS, check_size
from rlsys.envs.tables.table.packed import only_rows

EXAMINED_ROWS = 100
_BATCH = 512
_SHARED_TEXTS = 1 << 15

# A row's number in its file, and its cells: all of them, or those that are filled, by column.
NumberedRow = tuple[int, Sequence[str] | Mapping[int, str]]
_Cells = list[str] | dict[int, str]


class Line(NamedTuple):
    """A row that is not empty.

    Attributes:
        number: Where its file has it.
        cells: Those that are filled, by column, from the left.
        length: How many cells the file gives it, counting the empty ones.
    """

    number: int
    cells: dict[int, str]
    length: int
    follows_gap: bool

    @property
    def lead(self) -> str:
        return next(iter(self.cells.values()))

    @property
    def texts(self) -> list[str]:
        return list(self.cells.values())


class Sheet:
    """The rows and the columns that hold anything. A row is known by its place among these.

    Attributes:
        columns: The cells of each, by its place in the file.
        numbers, lengths, follows_gap: [row] as in `Line`.
    """

    def __init__(
        self, columns: Mapping[int, Sequence[str]], numbers: Ints, lengths: Ints, follows_gap: Flags
    ) -> None:
        self.columns = {place: columns[place] for place in sorted(columns) if any(columns[place])}
        self.numbers, self.lengths, self.follows_gap = numbers, lengths, follows_gap
        self._lines: dict[int, Line] = {}

    @classmethod
    def of_columns(
        cls, columns: Mapping[int, Sequence[str]], numbers: Ints, lengths: Ints
    ) -> "Sheet":
        """From columns in which rows may be empty."""
        whole = cls(columns, numbers, lengths, np.zeros(len(numbers), np.bool_))
        return whole.without_empty_rows()

    @classmethod
    def of_rows(cls, rows: Iterable[NumberedRow], origin: str) -> "Sheet":
        columns: dict[int, list[str]] = {}
        marks: list[Ints] = []
        shared: dict[str, str] = {}
        height, filled_rows = 0, _filled_rows(rows)
        # Batches stay in the processor's cache.
        while batch := list(islice(filled_rows, _BATCH)):
            if len(shared) > _SHARED_TEXTS:
                shared.clear()
            by_column = _transposed([cells for _, _, cells in batch], origin)
            check_size(height - 2 * EXAMINED_ROWS, len(columns.keys() | by_column.keys()), origin)
            for place, cells in by_column.items():
                column = columns.setdefault(place, [])
                column += [""] * (height - len(column))
                column += map(shared.setdefault, cells, cells)
            marks.append(np.array([(number, _length(row), gap) for number, gap, row in batch]))
            height += len(batch)
        for column in columns.values():
            column += [""] * (height - len(column))
        numbers, lengths, gaps = np.concatenate([np.empty((0, 3), int), *marks]).T
        return cls(columns, numbers, lengths, gaps > 0)

    def __len__(self) -> int:
        return len(self.numbers)

    def line(self, row: int) -> Line:
        if row not in self._lines:
            cells = {place: column[row] for place, column in self.columns.items() if column[row]}
            marks = int(self.lengths[row]), bool(self.follows_gap[row])
            self._lines[row] = Line(int(self.numbers[row]), cells, *marks)
        return self._lines[row]

    def lines(self, start: int, end: int) -> list[Line]:
        return list(map(self.line, range(max(start, 0), min(end, len(self)))))

    @cached_property
    def is_lone(self) -> Flags:
        """[row] whether it has a single cell."""
        return self._has_at_most(1)

    def between(self, start: int, end: int) -> "Sheet":
        if (start, end) == (0, len(self)):
            return self
        rows = slice(start, end)
        columns = {place: cells[rows] for place, cells in self.columns.items()}
        return Sheet(columns, self.numbers[rows], self.lengths[rows], self.follows_gap[rows])

    def only_columns(self, places: Iterable[int]) -> "Sheet":
        columns = {place: self.columns[place] for place in places}
        return Sheet(columns, self.numbers, self.lengths, self.follows_gap).without_empty_rows()

    def only_rows(self, kept: Flags) -> "Sheet":
        if kept.all():
            return self
        columns = {place: only_rows(cells, kept) for place, cells in self.columns.items()}
        return Sheet(columns, self.numbers[kept], self.lengths[kept], self.follows_gap[kept])

    def without_empty_rows(self) -> "Sheet":
        is_empty = self._has_at_most(0)
        follows_gap = self.follows_gap | np.append(False, is_empty)[:-1]
        return Sheet(self.columns, self.numbers, self.lengths, follows_gap).only_rows(~is_empty)

    def _has_at_most(self, most: int) -> Flags:
        """[row] Nearly all rows are ruled out by the first columns."""
        counts = np.zeros(len(self), int)
        for column in self.columns.values():
            rows = np.flatnonzero(counts <= most)
            cells = column if len(rows) == len(self) else map(column.__getitem__, rows.tolist())
            counts[rows] += filled(cells)
        return counts <= most


def filled(cells: Iterable[str]) -> Flags:
    return np.fromiter(map(bool, cells), np.bool_)


def _filled_rows(rows: Iterable[NumberedRow]) -> Iterator[tuple[int, bool, _Cells]]:
    """The number of each, whether it follows an empty row, and its cells."""
    gap = False
    for number, row in rows:
        cells: _Cells
        if isinstance(row, Mapping):
            cells = {place: text for place, cell in row.items() if (text := cell.strip())}
        elif not any(cells := list(map(str.strip, row))):
            cells = []
        if cells:
            yield number, gap, cells
        gap = not cells


def _length(row: _Cells) -> int:
    """A row that is given by column has no end."""
    return len(row) if isinstance(row, list) else np.iinfo(np.int32).max


def _transposed(rows: Sequence[_Cells], origin: str) -> dict[int, Sequence[str]]:
    """The columns that hold anything."""
    short_rows = [row for row in rows if isinstance(row, list) and len(row) <= MAX_COLUMNS]
    if len(short_rows) == len(rows):
        columns = enumerate(zip_longest(*short_rows, fillvalue=""))
        return {place: cells for place, cells in columns if any(cells)}
    by_place = [
        row if isinstance(row, dict) else dict(compress(enumerate(row), row)) for row in rows
    ]
    places = set[int]().union(*by_place)
    check_size(0, len(places), origin)
    return {place: [row.get(place, "") for row in by_place] for place in places}
