"""A table: cells as text, typed views of its columns, and its words for linking."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntFlag
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import TableError
from rlsys.envs.tables import cells, words

_DATE_SHARE = 0.5
_NUMBER_SHARE = 0.4
_SAMPLED_CELLS = 200
_TOTAL = re.compile(r"\W*(?:grand |career )?totals?\b", re.IGNORECASE)
_FOOTNOTE = re.compile(r"(?<=\S)\s?(?:\[\w{1,8}\]|[*†‡]){1,8}$")
_DIGIT = re.compile(r"\d")


class View(IntFlag):
    """A way to read the cells of a column."""

    TEXT = 1
    NUMBER = 2  # The first number of a cell; a time counts in seconds.
    SECOND = 4  # The second number, as in the score 3-1.
    DATE = 8
    YEAR = 16


class Field(NamedTuple):
    """One view of one column."""

    column: int
    view: View


class CellWords(NamedTuple):
    """The word ids of all cells, column by column: cell i spans `starts[i]:starts[i + 1]`."""

    ids: Ints
    starts: Ints
    row_count: int


class Table:
    """A header and rows of text. A last row of totals is not data, and is left out.

    Attributes:
        names: The header, made unique and non-empty so that programs can name each column.
        columns: The cells of each column, as written.
        fields: The views that the columns support. Field c is the text of column c.
        values: [field, row], NaN where a cell has no such value. A text's value is the first row
            that holds the same text.
        vocabulary: The id of each word key in the cells.
        spellings: One spelling of each id.
    """

    def __init__(self, header: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
        if not header or len(header) != len(columns) or len(set(map(len, columns))) != 1:
            raise TableError("a table needs a name for each column, and columns of one length")
        if not (height := len(columns[0])):
            raise TableError("a table needs a header and at least one row")
        if height > 1 and _is_total([column[-1] for column in columns]):
            height -= 1
        self.header = tuple(header)
        self.names = _unique_names(header)
        self.columns = tuple(tuple(column[:height]) for column in columns)
        self.row_count = height

        texts = [[_read_text(cell) for cell in column] for column in self.columns]
        views = {Field(c, View.TEXT): _text_values(column) for c, column in enumerate(texts)}
        folded = [[text.folded for text in column] for column in texts]
        for c, decimal_comma in enumerate(cells.decimal_commas(folded)):
            typed = _typed_values(folded[c], decimal_comma)
            views |= {Field(c, view): values for view, values in typed.items()}
        self.fields = tuple(views)
        self.values: Floats = np.array(list(views.values()), dtype=np.float64)

        cell_words = [text.words for column in texts for text in column]
        all_words = list(chain.from_iterable(cell_words))
        keys = {word: words.key(word) for word in dict.fromkeys(all_words)}
        spelled = {key: word for word, key in reversed(keys.items())}
        self.spellings = list(spelled.values())
        self.vocabulary = {key: index for index, key in enumerate(spelled)}
        ids = {word: self.vocabulary[key] for word, key in keys.items()}
        self.cell_words = CellWords(
            np.array([ids[word] for word in all_words], dtype=np.int32),
            np.cumsum([0, *map(len, cell_words)]),
            self.row_count,
        )

    @classmethod
    def from_rows(cls, header: Sequence[str], rows: Iterable[Sequence[str]]) -> "Table":
        return cls(header, list(zip(*rows, strict=True)))

    def word_ids(self, phrase: Sequence[str]) -> Ints:
        """The id of each word, -1 for one that no cell holds."""
        return np.array([self.vocabulary.get(words.key(word), -1) for word in phrase], np.int32)


class _Text(NamedTuple):
    folded: str
    words: list[str]


@lru_cache(maxsize=1 << 16)
def _read_text(cell: str) -> _Text:
    folded = " ".join(words.fold(cell).split())
    if folded.endswith(("]", "*", "†", "‡")):
        folded = _FOOTNOTE.sub("", folded)
    return _Text(folded, words.split(folded))


def _is_total(row: Sequence[str]) -> bool:
    first = next((cell for cell in row if any(map(str.isalnum, cell))), "")
    if not (total := _TOTAL.match(first)):
        return False
    # "Total votes" is told from the film "Total Recall" by the gaps or merged cells in its row.
    goes_on = first[total.end() :].lstrip()[:1].isalpha()
    return not goes_on or not all(map(str.strip, row)) or row.count(first) > 1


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


def _text_values(texts: list[_Text]) -> list[float]:
    first_row: dict[str, float] = {"": math.nan}
    return [first_row.setdefault(text.folded, row) for row, text in enumerate(texts)]


def _typed_values(texts: list[str], decimal_comma: bool) -> dict[View, list[float]]:
    """The views beyond text that enough of a column's cells support."""
    distinct = dict.fromkeys(texts)
    filled = [text for text in texts if text.strip("-?") and text != "n/a"]
    sample = filled[:: 1 + len(filled) // _SAMPLED_CELLS]
    if not any(_DIGIT.search(text) or text in words.MONTHS for text in sample):
        return {}

    # Few columns hold dates, and a short look rules the others out.
    dated = any(map(cells.read_date, sample[:: 1 + len(sample) // 6]))
    if dated and sum(map(bool, map(cells.read_date, sample))) >= _DATE_SHARE * len(sample):
        return _date_values(texts)

    numbers = {text: _read_numbers(text, decimal_comma) for text in distinct}
    views = {}
    for place, view in enumerate((View.NUMBER, View.SECOND)):
        values = [numbers[text][place] for text in texts]
        if sum(value == value for value in values) >= _NUMBER_SHARE * len(filled):
            views[view] = values
    return views


_read_numbers = lru_cache(maxsize=1 << 16)(cells.read_numbers)


def _date_values(texts: list[str]) -> dict[View, list[float]]:
    distinct = dict.fromkeys(texts)
    order = cells.date_order(distinct)
    dates = {
        text: cells.read_date(text, order) or cells.Date(cells.read_year(text), 0, 0)
        for text in distinct
    }
    ordinals = [dates[text].ordinal or math.nan for text in texts]
    years = [dates[text].year or math.nan for text in texts]
    if 2 * sum(year == year for year in years) < sum(day == day for day in ordinals):
        return {View.DATE: [ordinal % 10_000 for ordinal in ordinals]}
    # Among dates with years, one without a year has no place in the order.
    return {
        View.DATE: [day if day > 10_000 else math.nan for day in ordinals],
        View.YEAR: years,
    }
