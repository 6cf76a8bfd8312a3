"""Whether a small table is the gold one, whatever the order of its columns."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence

from rlsys.envs.tables.datasets.items import Item, identity, read_cell
from rlsys.envs.tables.language.world import NONE

# The item of each cell of a row or a column, or NONE where the cell is empty.
Codes = tuple[int, ...]

# From a fraction to a percentage, and back.
SCALES = (100.0, 0.01)


class _GoldColumn:
    """One gold column, as look-ups from a given text to its item."""

    def __init__(self, codes: Codes, items: Sequence[Item]) -> None:
        self.codes = codes
        held = {code: items[code] for code in codes if code != NONE}
        self._texts = {text: code for code, item in held.items() for text in item.spellings}
        self._texts |= {item.text: code for code, item in held.items()}
        if NONE in codes:
            self._texts[""] = NONE
        self._numbers = sorted(
            (item.value.number, item.tolerance, code)
            for code, item in held.items()
            if not math.isnan(item.value.number)
        )
        self._reach = max((tolerance for _, tolerance, _ in self._numbers), default=0.0)

    def read(self, texts: Sequence[str]) -> Codes | None:
        """The item of each text, unless one is not in this column."""
        codes = []
        for text in texts:
            folded, number = read_cell(text)
            code = self._texts.get(folded)
            if code is None and (code := self._nearest(number)) is None:
                return None
            codes.append(code)
        return tuple(codes)

    def read_scaled(self, texts: Sequence[str], scale: float, fit: Collection[int]) -> Codes | None:
        """The same, for numbers that are `scale` times their items, which must be among `fit`."""
        codes = []
        for text in texts:
            folded, number = read_cell(text)
            code = self._nearest(number / scale) if folded else self._texts.get("")
            if code is None or (code != NONE and code not in fit):
                return None
            codes.append(code)
        return tuple(codes)

    def _nearest(self, number: float) -> int | None:
        if not self._numbers or math.isnan(number):
            return None
        start = bisect_left(self._numbers, (number - self._reach,))
        stop = bisect_right(self._numbers, (number + self._reach, math.inf), start)
        found, least = None, math.inf
        for gold, tolerance, code in self._numbers[start:stop]:
            if (gap := abs(number - gold)) < min(tolerance, least):
                found, least = code, gap
        return found


class Matcher:
    """Grades many answers against one. Most are wrong, and cost a look-up or two.

    Args:
        rows: As written, with any repeats.
        scalable: For each of `SCALES`, the items that may be given at that scale; or nothing.
    """

    def __init__(
        self,
        items: Sequence[Item],
        rows: Sequence[Codes],
        is_ordered: bool,
        scalable: Sequence[Collection[int]],
    ) -> None:
        self._columns = [_GoldColumn(codes, items) for codes in zip(*rows, strict=True)]
        self._is_ordered, self._scales = is_ordered, list(zip(SCALES, scalable, strict=False))
        self._height, self._distinct = len(rows), len(set(rows))

    def accepts(self, cells: Sequence[str]) -> bool:
        """Whether these cells, row by row in as many columns as ours, are the same table."""
        width = len(self._columns)
        height, over = divmod(len(cells), width)
        if over or height < self._distinct or (self._is_ordered and height != self._height):
            return False
        given = [cells[start::width] for start in range(width)]
        options = []
        for column in self._columns:
            if not (readings := self._readings(column, given)):
                return False
            options.append(readings)
        if not self._assign(options, {}):
            return False
        # Two cells that one item could stand for are not a repeat of it.
        rows = zip(*(map(identity, texts) for texts in given), strict=True)
        return height <= self._height or len(set(rows)) <= self._height

    def _readings(self, column: _GoldColumn, given: list[Sequence[str]]) -> list[tuple[int, Codes]]:
        """Each given column that could be this one, and its items if it were."""
        readings = []
        for index, texts in enumerate(given):
            if codes := column.read(texts):
                readings.append((index, codes))
            for scale, fit in self._scales:
                if codes := column.read_scaled(texts, scale, fit):
                    readings.append((index, codes))
        return readings

    def _assign(self, options: list[list[tuple[int, Codes]]], taken: dict[int, Codes]) -> bool:
        """Whether the gold columns after those taken can each have a given column of their own."""
        if len(taken) == len(options):
            return True
        gather = list if self._is_ordered else set
        so_far = (column.codes for column in self._columns[: len(taken) + 1])
        wanted, tried = gather(zip(*so_far, strict=True)), set()
        for index, codes in options[len(taken)]:
            # Trying equal columns in every order would take factorial time.
            if index not in taken and codes not in tried:
                tried.add(codes)
                fits = gather(zip(*taken.values(), codes, strict=True)) == wanted
                if fits and self._assign(options, taken | {index: codes}):
                    return True
        return False
