"""Reading many cells at once. Cells that differ only in their digits share one run of a rule."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, kernel
from rlsys.envs.tables.table.interning import NEWLINE, Bytes, number_lines

FEWEST_CELLS = 1000
_FEWEST_ALIKE = 16
# A run of 50 characters that are all decimal digits. The i-th stands for a cell's i-th digit.
_PLACES = "".join(map(chr, range(0x1D7CE, 0x1D800)))
_DIGIT = re.compile(r"\d")
_OPEN_SPAN = re.compile(r"^\D*\d{4}-\D*$")
_SPACE, _ZERO, _A, _E, _X, _Z = b" 0aexz"
_EXACT_DIGITS = 15
_REACH = 3

# A rule takes a text, and what to call in place of `float` on parts of it.
Rule = Callable[[str, Callable[[str], Any]], Sequence[Any]]
Class = TypeVar("Class", bound=Hashable)


class Group(NamedTuple):
    """Cells of one shape, in which each digit is replaced by a mark of its place."""

    shape: str
    members: Ints
    digits: Bytes  # [member, place] as characters

    @property
    def example(self) -> str:
        """The first member, as far as the shape keeps its letters."""
        return self.shape.translate(
            dict(zip(map(ord, _PLACES), self.digits[0].tolist(), strict=False))
        )

    def floats(self, numeral: str) -> Floats:
        """`float` of this part of the shape, for each member."""
        spots = [spot for spot, mark in enumerate(numeral) if mark in _PLACES]
        places = np.array([_PLACES.index(numeral[spot]) for spot in spots], np.int32)
        if len(spots) <= _EXACT_DIGITS and "e" not in numeral:
            return _whole_numbers(self.digits, places) / 10 ** len(numeral.partition(".")[2])
        digits = self.digits[:, places]
        text = np.tile(
            np.frombuffer(numeral.encode("ascii", "replace"), np.uint8), (len(digits), 1)
        )
        text[:, spots] = digits
        return np.fromiter(map(float, text.view(f"S{len(numeral)}").ravel().tolist()), np.float64)

    def alike_but_for(self, part: str) -> Ints:
        """For each member, the first that differs from it only within this part of the shape."""
        kept = [place for place in range(self.digits.shape[1]) if _PLACES[place] not in part]
        lines = np.full((len(self.members), len(kept) + 1), NEWLINE, np.uint8)
        lines[:, :-1] = self.digits[:, kept]
        codes, firsts = number_lines(lines.tobytes()[:-1])
        return self.members[firsts][codes]


class Shapes:
    """Folded texts, one to a line, as large groups of one shape and the loose rest.

    Args:
        needs_words: Whether, in some lines, the rules to come look at any letter but `e`, or at
            one that is far from a digit. If not, more texts share a shape.
    """

    def __init__(self, lines: str, needs_words: Callable[[str], bool] = bool) -> None:
        self._lines, self._count = lines, lines.count("\n") + 1
        self.groups = list(_group(lines, needs_words)) if self._count >= FEWEST_CELLS else []
        self.loose: Sequence[int] = range(self._count)
        if self.groups:
            is_loose = np.ones(self._count, np.bool_)
            for group in self.groups:
                is_loose[group.members] = False
            self.loose = np.flatnonzero(is_loose).tolist()

    def texts(self, indices: Sequence[int]) -> list[str]:
        if not len(indices):
            return []
        if not self.groups:
            return list(map(self._lines.split("\n").__getitem__, indices))
        data = f"\n{self._lines}\n".encode(errors="replace")
        breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE)
        spans = zip(breaks[:-1][indices].tolist(), breaks[1:][indices].tolist(), strict=True)
        return [data[start + 1 : end].decode() for start, end in spans]

    def examples(self) -> list[tuple[str, int]]:
        """A text of each shape, and how many it stands for."""
        firsts = [(group.example, len(group.members)) for group in self.groups]
        return [*firsts, *((text, 1) for text in self._loose_texts)]

    @cached_property
    def _loose_texts(self) -> list[str]:
        return self.texts(self.loose)

    def classify(self, rule: Callable[[str], Class]) -> tuple[list[Class], Ints]:
        """The distinct results of a rule that ignores digits' values, and which each text has."""
        places: dict[Class, int] = defaultdict(count().__next__)
        codes = np.empty(self._count, np.int32)
        codes[self.loose] = [places[rule(text)] for text in self._loose_texts]
        for group in self.groups:
            codes[group.members] = places[rule(group.shape)]
        return list(places), codes

    def read(self, rule: Rule) -> Floats:
        """[text, result] of a rule that does not branch on a digit's value. Infinity is NaN."""
        loose = np.array([rule(text, float) for text in self._loose_texts], np.float64)
        results = loose
        if self.groups:
            results = np.empty((self._count, len(rule("", float))))
            results[self.loose] = loose.reshape(-1, results.shape[1])
            with np.errstate(over="ignore", invalid="ignore"):
                for group in self.groups:
                    for place, values in enumerate(rule(group.shape, group.floats)):
                        results[group.members, place] = values
        results[np.isinf(results)] = np.nan
        return results


def has_letters(lines: str) -> bool:
    """Whether they have any but the `e` of an exponent."""
    data = np.frombuffer(lines.encode(errors="replace"), np.uint8)
    return bool(((data - _A < 26) & (data != _E)).any())


def _group(lines: str, needs_words: Callable[[str], bool]) -> Iterator[Group]:
    is_wordless = has_letters(lines) and not needs_words(lines)
    padded = f"\n{lines}\n".encode(errors="replace") + b"\n" * _REACH
    text, digits = _without_values(np.frombuffer(padded, np.uint8), is_wordless)
    shaped = text.tobytes()
    codes, firsts = number_lines(shaped[1:-1])
    breaks = np.flatnonzero(text == NEWLINE)
    spans = zip(breaks[firsts].tolist(), breaks[firsts + 1].tolist(), strict=True)
    shapes = [shaped[start + 1 : end] for start, end in spans]
    widths = np.array([shape.count(b"0") + shape.count(b"1") for shape in shapes])
    line_widths = widths[codes]
    starts = line_widths.cumsum() - line_widths
    sizes, order = (
        np.bincount(codes),
        np.argsort(codes.astype(np.min_scalar_type(len(shapes))), kind="stable"),
    )
    ends = sizes.cumsum()
    for code in np.flatnonzero((sizes >= _FEWEST_ALIKE) & (widths <= len(_PLACES))).tolist():
        # Whether 1999- is a year or a debit depends on its digits.
        if not _OPEN_SPAN.search(shape := shapes[code].decode()):
            members = order[ends[code] - sizes[code] : ends[code]]
            member_digits = sliding_window_view(digits, widths[code])[starts[members]]
            yield Group(_mark_places(shape), members, member_digits)


@inlined
def _is_digit(byte: int) -> bool:
    return (byte >= _ZERO) & (byte <= _ZERO + 9)


@kernel
def _without_values(text: Bytes, is_wordless: bool) -> tuple[Bytes, Bytes]:
    """Lines with each digit made a 1, and the digits. The text ends in `_REACH` spare bytes.

    Args:
        is_wordless: Make each letter but `e` an `x`, and drop the words that are far from a digit.
    """
    shaped, digits = np.empty(len(text), np.uint8), np.empty(len(text), np.uint8)
    length, count, last_digit = 0, 0, -_REACH - 1
    for at in range(len(text) - _REACH):
        byte = text[at]
        if _is_digit(byte):
            digits[count], count, last_digit = byte, count + 1, at
            # A zero on its own keeps its value, since 0,125 tells more than 1,125.
            is_lone_zero = byte == _ZERO and not (_is_digit(text[at - 1]) | _is_digit(text[at + 1]))
            byte = np.uint8(_ZERO + (not is_lone_zero))
        elif is_wordless and (byte == _SPACE or _A <= byte <= _Z):
            # The first letter of a cell stays, to show that the cell is no bare number.
            is_kept = at - last_digit <= _REACH or text[at - 1] == NEWLINE
            for ahead in range(at + 1, at + _REACH + 1):
                is_kept |= _is_digit(text[ahead])
            if not is_kept:
                continue
            byte = byte if (byte == _SPACE) | (byte == _E) else np.uint8(_X)
        shaped[length], length = byte, length + 1
    return shaped[:length], digits[:count]


@kernel
def _whole_numbers(digits: Bytes, places: Ints) -> Floats:
    """The number that these places of each row of digits spell."""
    numbers = np.empty(len(digits), np.float64)
    for row in range(len(digits)):
        number = 0
        for place in places:
            number = 10 * number + digits[row, place] - _ZERO
        numbers[row] = number
    return numbers


def _mark_places(shape: str) -> str:
    places = iter(_PLACES)
    return _DIGIT.sub(lambda _: next(places), shape)
