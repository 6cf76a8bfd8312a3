"""Answers as people write them, graded by what they mean.

The official rules would not do: they tell `$5` from `5` in a cell, but not `A+` from `A`.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.items import Item, ItemIndex, Place, identity, read_item
from rlsys.envs.tables.datasets.matching import SCALES, Codes, Matcher
from rlsys.envs.tables.language.polar import YES_OR_NO, find_truth_words
from rlsys.envs.tables.language.results import NO_TARGET, Target
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table

_SHARE = re.compile(r"%|\b(?:share|per ?cent(?:age)?|pct|proportion|fraction|rate)s?\b", re.I)
_TRUE_OR_FALSE = ("true", "false")
_AS_TRUTH = dict(zip(YES_OR_NO, _TRUE_OR_FALSE, strict=True))


@dataclass(frozen=True)
class WrittenAnswer:
    """A user's answer. Only once it is `on` its table does it know how the cells spell it.

    Attributes:
        items: Its distinct cells, but for the empty one.
        rows: As written, with any repeats.
        is_share: Whether the question speaks of one, which may be a fraction or a percentage.
        is_true_or_false: Whether it is a yes or no to a question that asks for true or false.
        unscalable: For each of `SCALES`, the items that would at that scale be another cell.
    """

    text: str
    items: tuple[Item, ...] = ()
    rows: tuple[Codes, ...] = ()
    is_ordered: bool = False
    is_answerable: bool = True
    is_share: bool = False
    is_true_or_false: bool = False
    unscalable: tuple[tuple[int, ...], ...] = ((),) * len(SCALES)

    @classmethod
    def read(cls, text: str, is_ordered: bool = False) -> "WrittenAnswer":
        """From a JSON list of rows or of items, or else a text with `|` between the items.

        The list `[]` says that the table cannot answer.
        """
        written = _written_rows(text)
        if written is None:
            return cls(text, is_answerable=False)
        if len(set(map(len, written))) > 1:
            raise DataError("has an answer whose rows differ in length")
        found: dict[object, tuple[int, Item]] = {}

        def code(cell: str) -> int:
            if not cell:
                return NONE
            return found.setdefault(identity(cell), (len(found), read_item(cell)))[0]

        rows = tuple(tuple(map(code, row)) for row in written)
        items = tuple(item for _, item in found.values())
        return cls(text, items, rows if items else (), is_ordered)

    def to(self, question: str) -> "WrittenAnswer":
        """As the answer to this question, whose words allow it further forms."""
        is_polar = self._is_one_cell and self.items[0].text in YES_OR_NO
        words = re.findall(r"\w+", question.lower()) if is_polar else []
        truths = find_truth_words(words) if words else None
        return replace(
            self,
            is_share=bool(_SHARE.search(question)),
            is_true_or_false=truths is not None and truths.words == _TRUE_OR_FALSE,
        )

    def on(self, table: Table) -> "WrittenAnswer":
        if not self.items:
            return self
        index = ItemIndex.of(table)
        items = tuple(index.find(item)[0] for item in self.items)
        # Only a computed number may be scaled: where cells hold 5 and 500, neither is the other.
        held = [(i, item) for i, item in enumerate(items) if self.is_share and item.spellings]
        unscalable = tuple(
            tuple(
                i for i, item in held if item.value.number and index.holds(item.value.number * by)
            )
            for by in SCALES
        )
        return replace(self, items=items, unscalable=unscalable)

    def accepts(self, cells: Iterable[str], width: int = 1) -> bool:
        """Whether the cells, row by row, are this answer."""
        if not self.rows or width != len(self.rows[0]):
            return False
        return self._matcher.accepts(tuple(cells))

    def target(self, table: Table, truth_words: tuple[str, str] = YES_OR_NO) -> Target:
        if not self.items:
            return NO_TARGET
        index = ItemIndex.of(table)
        found = [index.find(item) for item in self.items]
        matches: dict[Place, int] = {}
        for code, (item, places) in enumerate(found):
            for place in places:
                # Kernels know one item for a cell, and `5%` is more its own than it is `5`.
                if place not in matches or index.text_at(place) == item.text:
                    matches[place] = code
        values = NO_TARGET.values
        if self._is_one_cell:
            if truth_words == _TRUE_OR_FALSE and self.items[0].text in YES_OR_NO:
                truth_words = YES_OR_NO
            values = index.finder.values(self.items[0].value, truth_words)
        cells = np.array([(*place, code) for place, code in matches.items()], np.int32)
        return Target(
            item_count=len(found),
            values=values,
            tolerance=found[0][0].tolerance,
            cells=cells.reshape(-1, 3),
            numbers=np.array([(item.value.number, item.tolerance) for item, _ in found], float),
            rows=np.array(self._counted_rows, np.int32),
            is_ordered=self.is_ordered,
            columns=0,
        )

    @property
    def _counted_rows(self) -> Sequence[Codes]:
        return self.rows if self.is_ordered else tuple(dict.fromkeys(self.rows))

    @property
    def _is_one_cell(self) -> bool:
        return len(self.items) == 1 and self._counted_rows == ((0,),)

    @cached_property
    def _matcher(self) -> Matcher:
        items = self.items
        if self.is_true_or_false:
            (item,) = items
            items = (item._replace(spellings=(*item.spellings, _AS_TRUTH[item.text])),)
        scalable = [set(range(len(items))) - set(out) for out in self.unscalable if self.is_share]
        return Matcher(items, self.rows, self.is_ordered, scalable)

    def __getstate__(self) -> dict[str, Any]:
        # The look-ups are larger than the answer, and quick to make again.
        return {name: value for name, value in vars(self).items() if name != "_matcher"}


def _written_rows(text: str) -> list[list[str]] | None:
    """The cells of an answer, or None if it says that there is none."""
    parts = text.split("|")
    with contextlib.suppress(ValueError, RecursionError):
        listed = json.loads(text, parse_int=str, parse_float=str)
        if listed == []:
            return None
        if isinstance(listed, list) and all(isinstance(row, list) for row in listed):
            return [[_spell(cell) for cell in row] for row in listed]
        if isinstance(listed, list) and all(isinstance(part, str) for part in listed):
            parts = listed
    return [[part.strip()] for part in parts if part.strip()]


def _spell(cell: object) -> str:
    if cell is None:
        return ""
    return cell.strip() if isinstance(cell, str) else json.dumps(cell)
