"""Answers as people write them, graded by what they mean.

The official rules would not do: they tell `$5` from `5` in a cell, but not `A+` from `A`.
"""

import contextlib
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from rlsys.envs.tables.datasets.scoring import TargetFinder, Value, canonical_form, read_value
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.space import TOLERANCE, Target
from rlsys.envs.tables.table import Table, cells, words
from rlsys.envs.tables.table.views import View

# One number, perhaps with a sign, a currency or a unit; but neither "room 12" nor "3-1".
_QUANTITY = re.compile(
    r"(?:[a-z]{0,2}\$|usd|eur|gbp|chf)?[-+($€£¥₹ ]*+(?:\d[\d,.' ]*?|\.\d+)"
    r"[-)$€£¥% ]{0,4}(?: [a-z./]+)?"
)
_SHORT_DATE = re.compile(r"\d{1,4}([-/.])\w{1,9}\1\d{1,4}")
_finders: WeakKeyDictionary[Table, TargetFinder] = WeakKeyDictionary()

Place = tuple[int, int]


@dataclass(frozen=True)
class _Item:
    """One item of an answer, and what its table adds to that.

    Attributes:
        places: The field and row of each text that stands for it.
        spellings: The folded texts of those cells.
    """

    text: str
    value: Value
    places: Sequence[Place] = ()
    spellings: frozenset[str] = frozenset()

    @classmethod
    def read(cls, written: str) -> "_Item":
        text, value = _folded(written), read_value(written, canonical_form(written))
        if _SHORT_DATE.fullmatch(text) and (date := cells.read_date(text)):
            # 01/02/2024 could be either of two days, and matches only itself.
            value = value._replace(meaning=date if date.day else None)
        elif _QUANTITY.fullmatch(text) and not isinstance(value.meaning, cells.Date):
            number, second = cells.read_numbers(text, cells.decimal_commas([[(text, 1)]])[0])
            is_one = math.isfinite(number) and math.isnan(second)
            value = value._replace(meaning=number if is_one else None)
        return cls(text, value)

    @property
    def number(self) -> float:
        return self.value.meaning if isinstance(self.value.meaning, float) else math.nan

    @property
    def tolerance(self) -> float:
        """Half a unit of its last decimal. A whole number is exact, as is one that a cell holds."""
        decimals = re.search(r"[.,](\d+)\D*$", self.text)
        # The digits after the comma of 12,500 and of 12,000 are no decimals.
        if self.places or not decimals or (len(decimals[1]) == 3 and self.number.is_integer()):
            return TOLERANCE
        return TOLERANCE + 0.5 * 10.0 ** -len(decimals[1])

    def matches(self, given: str) -> bool:
        if (text := _folded(given)) == self.text or text in self.spellings:
            return True
        number = read_value(given).meaning
        return isinstance(number, float) and abs(number - self.number) < self.tolerance

    def on(self, table: Table) -> "_Item":
        def text_at(place: Place) -> str:
            return _folded(table.texts[place[0]][place[1]])

        # "Smith" stands for "Smith (captain)", unless there is also a plain Smith.
        like = [
            (field, row) for field, row, _ in _finder(table).target([self.value]).cells.tolist()
        ]
        places = [place for place in like if text_at(place) == self.text] or like
        # The table's own reading knows its decimal commas and its order of dates.
        if isinstance(self.value.meaning, cells.Date):
            places += _places_of(table, View.DATE, self.value.meaning.ordinal)
        elif self.value.meaning is not None:
            numbers = _places_of(table, View.NUMBER, self.number)
            places += [place for place in numbers if _QUANTITY.fullmatch(text_at(place))]
        return replace(self, places=sorted(set(places)), spellings=frozenset(map(text_at, places)))


@dataclass(frozen=True)
class WrittenAnswer:
    """A user's answer. Only once it is `on` its table does it know how the cells spell it."""

    text: str
    items: tuple[_Item, ...]

    @classmethod
    def read(cls, text: str) -> "WrittenAnswer":
        """From a JSON list, or else a text with `|` between the items."""
        parts = text.split("|")
        with contextlib.suppress(ValueError, RecursionError):
            listed = json.loads(text, parse_int=str, parse_float=str)
            if isinstance(listed, list) and all(isinstance(part, str) for part in listed):
                parts = listed
        items = (_Item.read(part.strip()) for part in parts if part.strip())
        return cls(text, tuple({item.text: item for item in items}.values()))

    def on(self, table: Table) -> "WrittenAnswer":
        return replace(self, items=tuple(item.on(table) for item in self.items))

    def accepts(self, answer: Iterable[str]) -> bool:
        """Whether both hold as many distinct items, and each of ours matches one of theirs."""
        given = {_folded(item): item for item in answer}.values()
        return 0 < len(given) == len(self.items) and all(
            any(map(item.matches, given)) for item in self.items
        )

    def target(self, table: Table, truth_words: tuple[str, str] = YES_OR_NO) -> Target:
        items = self.on(table).items
        matches = [(*place, index) for index, item in enumerate(items) for place in item.places]
        official = _finder(table).target([item.value for item in items], truth_words)
        cells = np.array(matches, np.int32).reshape(-1, 3)
        return official._replace(cells=cells, tolerance=items[0].tolerance)


def _finder(table: Table) -> TargetFinder:
    if table not in _finders:
        _finders[table] = TargetFinder(table)
    return _finders[table]


def _places_of(table: Table, view: View, value: float) -> list[Place]:
    return [
        (field.column, row)
        for field, values in zip(table.fields, table.values, strict=True)
        if field.view == view
        for row in np.flatnonzero(np.abs(values - value) < TOLERANCE).tolist()
    ]


def _folded(text: str) -> str:
    return " ".join(words.fold(text).split())
