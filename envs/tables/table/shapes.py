"""Reading many cells at once. Cells that differ only in their digits share one run of a rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.table.interning import NEWLINE, number_lines

FEWEST_CELLS = 1000
_FEWEST_ALIKE = 16
# A run of 50 characters that are all decimal digits. The i-th stands for a cell's i-th digit.
_PLACES = "".join(map(chr, range(0x1D7CE, 0x1D800)))
_DIGIT = re.compile(r"\d")
_OPEN_SPAN = re.compile(r"^\D*\d{4}-\D*$")
_LETTERS_ALIKE = bytes.maketrans(b"abcdfghijklmnopqrstuvwxyz", b"x" * 25)
_EXACT_DIGITS = 15
_REACH = 3

# A rule takes a text, and what to call in place of `float` on parts of it.
Rule = Callable[[str, Callable[[str], Any]], Sequence[Any]]


class Group(NamedTuple):
    """Cells of one shape, in which each digit is replaced by a mark of its place."""

    shape: str
    members: Ints
    digits: NDArray[np.uint8]  # [member, place] as characters

    def floats(self, numeral: str) -> Floats:
        """`float` of this part of the shape, for each member."""
        spots = [spot for spot, mark in enumerate(numeral) if mark in _PLACES]
        digits = self.digits[:, [_PLACES.index(numeral[spot]) for spot in spots]]
        if len(spots) <= _EXACT_DIGITS and "e" not in numeral:
            whole = (digits - ord("0")) @ 10.0 ** np.arange(len(spots))[::-1]
            return whole / 10 ** len(numeral.partition(".")[2])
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
            grouped = np.concatenate([group.members for group in self.groups])
            self.loose = np.flatnonzero(np.bincount(grouped, minlength=self._count) == 0).tolist()

    def texts(self, indices: Sequence[int]) -> list[str]:
        if not self.groups:
            return list(map(self._lines.split("\n").__getitem__, indices))
        data = f"\n{self._lines}\n".encode(errors="replace")
        breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE)
        spans = zip(breaks[:-1][indices].tolist(), breaks[1:][indices].tolist(), strict=True)
        return [data[start + 1 : end].decode() for start, end in spans]

    def examples(self) -> list[tuple[str, int]]:
        """A text of each shape, and how many it stands for."""
        texts = self.texts([*(group.members[0] for group in self.groups), *self.loose])
        counts = [len(group.members) for group in self.groups] + [1] * len(self.loose)
        return list(zip(texts, counts, strict=True))

    def read(self, rule: Rule) -> Floats:
        """[text, result] of a rule that does not branch on a digit's value. Infinity is NaN."""
        loose = np.array([rule(text, float) for text in self.texts(self.loose)], np.float64)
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


def _group(lines: str, needs_words: Callable[[str], bool]) -> Iterator[Group]:
    text = np.frombuffer(f"\n{lines}\n".encode(errors="replace"), np.uint8).copy()
    is_digit = text - ord("0") < 10
    digits = text[is_digit]
    # A zero on its own keeps its value, since 0,125 tells more than 1,125.
    in_run = np.roll(is_digit, 1) | np.roll(is_digit, -1)
    text -= (text - ord("1")) * (is_digit & (in_run | (text != ord("0"))))
    is_letter = text - ord("a") < 26
    if wordless := is_letter.any() and not needs_words(lines):
        near = is_digit.copy()
        for _ in range(_REACH):
            near |= np.roll(near, 1) | np.roll(near, -1)
        # The first letter of a cell stays, to show that the cell is no bare number.
        near |= np.roll(text == NEWLINE, 1)
        text = text[near | ~(is_letter | (text == ord(" ")))]
    shaped = text.tobytes().translate(_LETTERS_ALIKE if wordless else None)
    codes, firsts = number_lines(shaped[1:-1])
    breaks = np.flatnonzero(text == NEWLINE)
    spans = zip(breaks[firsts].tolist(), breaks[firsts + 1].tolist(), strict=True)
    shapes = [shaped[start + 1 : end] for start, end in spans]
    widths = np.array([shape.count(b"0") + shape.count(b"1") for shape in shapes])
    starts = widths[codes].cumsum() - widths[codes]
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


def _mark_places(shape: str) -> str:
    places = iter(_PLACES)
    return _DIGIT.sub(lambda _: next(places), shape)
