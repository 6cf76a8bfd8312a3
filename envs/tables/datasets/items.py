"""The cells of an answer as people write them: what each means, and where its table has it."""

import math
import re
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np

from rlsys.envs.tables.datasets.scoring import TargetFinder, Value, canonical_form, read_value
from rlsys.envs.tables.language.results import TOLERANCE
from rlsys.envs.tables.table import Table, cells, words
from rlsys.envs.tables.table.views import View

# One number, perhaps with a sign, a currency or a unit; but neither "room 12" nor "3-1".
_QUANTITY = re.compile(
    r"(?:[a-z]{0,2}\$|usd|eur|gbp|chf)?[-+($€£¥₹ ]*+(?:\d[\d,.' ]*?|\.\d+)"
    r"[-)$€£¥% ]{0,4}(?: [a-z./]+)?"
)
_SHORT_DATE = re.compile(r"\d{1,4}([-/.])\w{1,9}\1\d{1,4}")
_DECIMALS = re.compile(r"[.,](\d+)\D*$")
# Longer numerals, such as codes, may differ and yet be one float.
_EXACT_LENGTH = 15
_indexes: "WeakKeyDictionary[Table, ItemIndex]" = WeakKeyDictionary()

Place = tuple[int, int]


class Item(NamedTuple):
    """One cell of an answer, and what its table adds to that.

    Attributes:
        tolerance: Half a unit of its last decimal. A whole number is exact, as is one that a cell
            holds.
        spellings: The folded texts of the cells that stand for it.
    """

    text: str
    value: Value
    tolerance: float
    spellings: tuple[str, ...] = ()


@lru_cache(maxsize=1 << 16)
def read_item(written: str) -> Item:
    text, value = read_cell(written)[0], read_value(written, canonical_form(written))
    if _SHORT_DATE.fullmatch(text) and (date := cells.read_date(text)):
        # 01/02/2024 could be either of two days, and matches only itself.
        value = value._replace(meaning=date if date.day else None)
    elif _QUANTITY.fullmatch(text) and not isinstance(value.meaning, cells.Date):
        number, second = cells.read_numbers(text, cells.proves_comma([(text, 1)]))
        is_one = math.isfinite(number) and math.isnan(second)
        value = value._replace(meaning=number if is_one else None)
    decimals = _DECIMALS.search(text)
    # The digits after the comma of 12,500 and of 12,000 are no decimals.
    if not decimals or (len(decimals[1]) == 3 and value.number.is_integer()):
        return Item(text, value, TOLERANCE)
    return Item(text, value, TOLERANCE + 0.5 * 10.0 ** -len(decimals[1]))


@lru_cache(maxsize=1 << 17)
def read_cell(text: str) -> tuple[str, float]:
    """The text folded, and its number if it is nothing but one, or else NaN."""
    return " ".join(words.fold(text).split()), read_value(text).number


def identity(text: str) -> str | float:
    """What texts that count as one item, such as 3 and 3.0, have in common."""
    folded, number = read_cell(text)
    return folded if math.isnan(number) or len(folded) > _EXACT_LENGTH else number


class ItemIndex:
    """Finds items among the cells of one table, and each text only once."""

    def __init__(self, table: Table) -> None:
        # A strong reference would keep the table, and so this, in `_indexes` for ever.
        self._table: Table = proxy(table)
        self._found: dict[str, tuple[Item, list[Place]]] = {}
        self.finder = TargetFinder(table)

    @staticmethod
    def of(table: Table) -> "ItemIndex":
        if table not in _indexes:
            _indexes[table] = ItemIndex(table)
        return _indexes[table]

    def find(self, item: Item) -> tuple[Item, list[Place]]:
        """The item as the table spells it, and the field and row of each text that does."""
        if item.text not in self._found:
            places = sorted(set(self._places(item)))
            if places:
                spellings = tuple(sorted(set(map(self.text_at, places))))
                item = item._replace(tolerance=TOLERANCE, spellings=spellings)
            self._found[item.text] = item, places
        return self._found[item.text]

    def text_at(self, place: Place) -> str:
        return read_cell(self._table.texts[place[0]][place[1]])[0]

    def holds(self, number: float) -> bool:
        return bool(self._valued(View.NUMBER, number))

    def _places(self, item: Item) -> list[Place]:
        # "Smith" stands for "Smith (captain)", unless there is also a plain Smith.
        like, own = self.finder.places(item.value), identity(item.text)
        places = [place for place in like if identity(self.text_at(place)) == own] or like
        # The table's own reading knows its decimal commas and its order of dates.
        if isinstance(item.value.meaning, cells.Date):
            places += self._valued(View.DATE, item.value.meaning.ordinal)
        elif item.value.meaning is not None:
            numbers = self._valued(View.NUMBER, item.value.meaning)
            places += [place for place in numbers if _QUANTITY.fullmatch(self.text_at(place))]
        return places

    def _valued(self, view: View, value: float) -> list[Place]:
        fields = self._table.fields
        viewed = [index for index, field in enumerate(fields) if field.view == view]
        near = np.argwhere(np.abs(self._table.values[viewed] - value) < TOLERANCE)
        return [(fields[viewed[index]].column, row) for index, row in near.tolist()]
