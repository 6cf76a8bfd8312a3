"""A column's cells as their distinct texts, folded, so that each is read once."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.jit import kernel
from rlsys.envs.machine import threaded_map
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.cells.numerals import needs_words
from rlsys.envs.tables.table.cells.units import NO_UNIT, Unit
from rlsys.envs.tables.table.columns.missing import find_missing
from rlsys.envs.tables.table.columns.shapes import FEWEST_CELLS, Shapes
from rlsys.envs.tables.table.interning import number_lines
from rlsys.envs.tables.table.packed import CodedTexts, PackedTexts, joined
from rlsys.envs.tables.table.views import Reading, View

Value = TypeVar("Value")

SAMPLED_CELLS = 200
# From this many rows, it pays to save memory and to read columns side by side.
LONG_COLUMN = 20_000

_DISTINCT_SHARE = 0.995
_SHORT_TEXT = 12
_LONGEST_QUOTED = 40
_FOOTNOTE = re.compile(r"(?<=\S)\s?(?:\[\w{1,8}\]|[*†‡]){1,8}$")
_DIGIT = re.compile(r"\d")
_PRINTABLE = bytes([ord("\n"), *range(32, 127)])


class Column:
    """A long column whose cells seldom recur is taken as it is.

    Attributes:
        place: Which of its table's columns it is.
        title: The words of its name.
        codes: [row] its place in `distinct` and in `folded`.
        lines: `folded`, one to a line.
        missing: [row] whether the cell stands for no value at all, as NULL does.
        blank: [row] whether it is missing, or else says that there is nothing, as TBA does.
        is_whole: Whether nearly all of the others are nothing but digits.
        sample: Some of the folded cells that are not blank.
    """

    def __init__(self, texts: Sequence[str], name: str = "", place: int = 0) -> None:
        self.texts, self.name, self.place = texts, name, place
        self.title = words.of_title(name)
        self.distinct, self.codes = _distinct(texts)
        self.lines = _fold_cells(self.distinct)
        missing, blank = find_missing(self.distinct, self.lines)
        self.missing: Flags = missing[self.codes]
        self.blank: Flags = blank[self.codes]
        filled = self.codes[~self.blank]
        sampled = filled[:: 1 + len(filled) // SAMPLED_CELLS].tolist()
        if len(self.distinct) < FEWEST_CELLS:
            self.sample = [self.folded[code] for code in sampled]
        else:
            picked = list(dict.fromkeys(sampled))
            lines = _fold_cells([self.distinct[code] for code in picked]).split("\n")
            self.sample = list(map(dict(zip(picked, lines, strict=False)).__getitem__, sampled))
        self._shapes: Shapes | None = None
        self._sampled = Counter(self.sample)
        self.is_whole = self.share(str.isdecimal) > 0.9
        self.has_digits = any(map(_DIGIT.search, self._sampled))

    @cached_property
    def folded(self) -> list[str]:
        return self.lines.split("\n")

    @property
    def shapes(self) -> Shapes:
        # Before Python 3.12, `cached_property` would make all columns wait for one lock.
        if self._shapes is None:
            self._shapes = Shapes(self.lines, needs_words)
        return self._shapes

    @cached_property
    def counts(self) -> Ints:
        """For each distinct text, the rows that hold it."""
        return np.bincount(self.codes)

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """[row] from a value for each distinct text."""
        values = np.asarray(values, np.float64)
        return values.copy() if self.distinct is self.texts else values[self.codes]

    def share(self, holds: Callable[[str], object]) -> float:
        """About what share of the cells that are not blank pass a test of their folded text."""
        passed = filter(holds, self._sampled)
        return sum(map(self._sampled.__getitem__, passed)) / max(len(self.sample), 1)

    def mostly(self, pattern: re.Pattern[str]) -> bool:
        return self.share(pattern.search) >= 0.5

    def named(self, view: View, names: Sequence[str], codes: Ints | None = None) -> Reading:
        """From a name for each distinct text, or for each of the `codes` that those have."""
        rows = self.codes if codes is None else codes.astype(np.int32)[self.codes]
        firsts = self.first_rows(_fold_cells(names), rows)
        texts = CodedTexts(names, rows)
        return Reading(view, firsts, texts if len(rows) > LONG_COLUMN else list(texts))

    def first_rows(self, lines: str, codes: Ints) -> Floats:
        """[row] the first row whose code picks an equal line; NaN if that is empty or missing."""
        # An empty line is put first, so that it has the number 0.
        numbers, firsts = number_lines(f"\n{lines}".encode(errors="replace"))
        return _first_rows(numbers[1:], len(firsts), codes, self.missing)

    def example(self, rows: Flags) -> str:
        """The first of these cells, for a message."""
        return self.texts[int(rows.argmax())].strip()[:_LONGEST_QUOTED]

    def unread(self, values: Floats, reason: str) -> list[LeftOut]:
        """The filled cells that have none of these values, if there are any."""
        if not (rows := np.isnan(values) & ~self.blank).any():
            return []
        amount = "a cell" if rows.sum() == 1 else f"{rows.sum():,} cells"
        return [LeftOut(f"{amount} of {self.name!r}", reason, [self.example(rows)], [self.place])]


def map_columns(
    function: Callable[..., Value], columns: Sequence[Column], *others: Iterable[Any]
) -> list[Value]:
    """`map`, side by side if the columns are long."""
    is_long = bool(columns) and len(columns[0].texts) > LONG_COLUMN
    return list((threaded_map if is_long else map)(function, columns, *others))


@dataclass
class Meaning:
    """What a column was read as, and what could not be read or settled."""

    kind: str
    readings: list[Reading] = field(default_factory=list)
    unit: Unit = NO_UNIT
    left_out: list[LeftOut] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)

    def values(self, view: View) -> Floats | None:
        return next((reading.values for reading in self.readings if reading.view is view), None)


@kernel
def _first_rows(groups: Ints, group_count: int, codes: Ints, missing: Flags) -> Floats:
    """[row] the first row whose code is of the same group; NaN in group 0, and where missing."""
    starts, firsts = np.full(group_count, -1, np.int32), np.empty(len(codes), np.float64)
    for row in range(len(codes)):
        group = 0 if missing[row] else groups[codes[row]]
        if starts[group] < 0:
            starts[group] = row
        firsts[row] = starts[group] if group else math.nan
    return firsts


def _distinct(texts: Sequence[str]) -> tuple[Sequence[str], Ints]:
    """The distinct texts in order, and which of them each text is."""
    if isinstance(texts, PackedTexts):
        return texts.distinct()
    if len(texts) > FEWEST_CELLS:
        probe = texts[:: len(texts) // FEWEST_CELLS]
        if len(set(probe)) > _DISTINCT_SHARE * len(probe):
            return texts, np.arange(len(texts), dtype=np.int32)
        # Short texts are quicker to number as one run of bytes.
        is_short = sum(map(len, texts)) < _SHORT_TEXT * len(texts)
        if is_short and (lines := "\n".join(texts)).count("\n") < len(texts):
            codes, firsts = number_lines(lines.encode(errors="surrogatepass"))
            return [texts[row] for row in firsts.tolist()], codes
    places: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))
    return list(places), codes


def _fold_cells(texts: Sequence[str]) -> str:
    """The texts folded, one to a line."""
    lines = words.fold_long(joined(texts))
    if lines.count("\n") >= len(texts):
        return "\n".join([_tidy(words.fold(text)) for text in texts])
    return lines if _is_tidy(f"\n{lines}\n") else "\n".join(map(_tidy, lines.split("\n")))


def _is_tidy(lines: str) -> bool:
    if any(mark in lines and f"{mark}\n" in lines for mark in "]*†‡"):
        return False
    data = lines.encode(errors="replace")
    text = np.frombuffer(data, np.uint8)
    spaces, gaps = text == ord(" "), text <= ord(" ")
    if (spaces[1:-1] & (gaps[2:] | gaps[:-2])).any():
        return False
    return data.translate(None, _PRINTABLE).decode().isprintable()


def _tidy(text: str) -> str:
    folded = " ".join(text.split())
    return _FOOTNOTE.sub("", folded) if folded.endswith(("]", "*", "†", "‡")) else folded
