"""Linking: which words of a question name columns, cells, numbers and dates of a table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA, LCSseq

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.tables import cells, words
from rlsys.envs.tables.literals import Literal, longest_matches, quantity_literal, text_literal
from rlsys.envs.tables.table import Table, View

MAX_MENTIONS = 40

# How a word of the question relates to a column.
IN_HEADER, LIKE_HEADER, IN_CELL, IS_CELL, IS_VALUE = range(5)
RELATION_COUNT = 5

_IMPLIED_NUMBERS = dict.fromkeys(("no", "none", "any", "never", "without", "not"), 0) | {
    "once": 1,
    "twice": 2,
}
# Spellings that tables prefer to the words of a question, by stem.
_SHORTHANDS = {
    "win": ("w", "winner"),
    "victori": ("w", "win"),
    "beat": ("w", "win"),
    "loss": ("l",),
    "draw": ("d", "t", "tie"),
    "tie": ("t", "d", "draw"),
    "home": ("h", "vs"),
    "away": ("a", "at"),
    "american": ("usa", "states"),
    "us": ("usa", "states"),
    "usa": ("states", "us"),
}
_DECADE = re.compile(r"(\d\d)?(\d0)'?s")
_HEADER_SYMBOLS = str.maketrans({"%": " percent ", "#": " number ", "№": " number "})


class Mention(NamedTuple):
    """A literal, and the words `start:end` of the question that suggest it."""

    literal: Literal
    start: int
    end: int
    respelled: bool = False


class Links(NamedTuple):
    mentions: list[Mention]
    relations: Flags  # [column, word, relation]
    quantities: Flags  # [word] part of a number or a date


class _Quantity(NamedTuple):
    value: float | tuple[float, float] | cells.Date
    start: int
    end: int


def header_words(title: str) -> list[str]:
    return words.split(title.translate(_HEADER_SYMBOLS))


class Linker:
    """Links any number of questions to one table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._headers: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for column, title in enumerate(table.header):
            for word in header_words(title):
                self._headers[words.key(word)[0]].append((word, column))
        self._cell_words: dict[str, list[str]] = defaultdict(list)
        for word in table.spellings:
            if len(word) > 2 and word.isalpha():
                self._cell_words[word[:2]].append(word)
        self._ranges: Floats = np.stack(
            [np.fmin.reduce(table.values, axis=1), np.fmax.reduce(table.values, axis=1)], axis=1
        )

    def link(self, question: list[str]) -> Links:
        relations = np.zeros((len(self.table.columns), len(question), RELATION_COUNT), np.bool_)
        for position, word in enumerate(question):
            for title, column in self._headers.get(words.key(word)[0], ()):
                if (relation := _header_relation(word, title)) is not None:
                    relations[column, position, relation] = True

        quantities = list(_find_quantities(question))
        named: list[bool] = relations[:, :, IN_HEADER].max(axis=1).tolist()
        valued = list(self._quantity_mentions(quantities, named))
        # A number that is matched as a value need not be matched as a word too.
        taken = {self._identity(mention) for mention in valued}
        spelled = [m for m in self._text_mentions(question) if self._identity(m) not in taken]
        mentions = spelled + valued
        if len(mentions) > MAX_MENTIONS:
            mentions.sort(
                key=lambda m: (m.start - m.end, not named[self._identity(m)[0]], m.literal.kind)
            )
            del mentions[MAX_MENTIONS:]

        for literal, start, end, _ in mentions:
            if literal.rows.any():
                relation = (IS_CELL, IN_CELL, IS_VALUE)[min(literal.kind, 2)]
                relations[self.table.fields[literal.field].column, start:end, relation] = True
        in_quantity = np.zeros(len(question), np.bool_)
        for _, start, end in quantities:
            in_quantity[start:end] = True
        return Links(mentions, relations, in_quantity)

    def _identity(self, mention: Mention) -> tuple[int, int, int, bytes]:
        column = self.table.fields[mention.literal.field].column
        return column, mention.start, mention.end, mention.literal.rows.tobytes()

    def _text_mentions(self, question: list[str]) -> Iterator[Mention]:
        """For each column, the longest runs of words that are within a cell, and are a cell."""
        spelled = [self._respell(word) for word in question]
        within, whole = longest_matches(self.table.cell_words, self.table.word_ids(spelled))
        columns, starts = np.nonzero(within)
        covered: dict[int, int] = {}
        spans: dict[tuple[int, int, int], None] = {}
        for column, start, length, cell_length in zip(
            columns.tolist(),
            starts.tolist(),
            within[columns, starts].tolist(),
            whole[columns, starts].tolist(),
            strict=True,
        ):
            if cell_length:
                spans[column, start, start + cell_length] = None
            if start + length <= covered.get(column, 0):
                continue
            end = covered[column] = start + length
            content = [i for i in range(start, end) if question[i] not in words.STOP_WORDS]
            if content and not (cell_length and start + cell_length > content[-1]):
                spans[column, content[0], content[-1] + 1] = None

        for column, start, end in spans:
            phrase = spelled[start:end]
            respelled = phrase != question[start:end]
            part = text_literal(self.table, column, phrase, whole=False)
            if whole[column, start] == end - start:
                cell = text_literal(self.table, column, phrase, whole=True)
                yield Mention(cell, start, end, respelled)
                same_rows = cell.rows.tobytes() == part.rows.tobytes()
                if same_rows or words.STOP_WORDS.issuperset(phrase):
                    continue
            yield Mention(part, start, end, respelled)

    def _respell(self, word: str) -> str:
        """The word itself if a cell has it, else the closest word that a cell has, if any."""
        vocabulary = self.table.vocabulary
        if word in words.STOP_WORDS or words.key(word) in vocabulary:
            return word
        for shorthand in _SHORTHANDS.get(words.stem(word), ()):
            if words.key(shorthand) in vocabulary:
                return shorthand
        if len(word) < 4:
            return word
        best, best_closeness = word, 0.0
        for candidate in self._cell_words.get(word[:2], ()):
            if (closeness := _closeness(word, candidate)) > best_closeness:
                best, best_closeness = candidate, closeness
        return best

    def _quantity_mentions(
        self, quantities: list[_Quantity], named: list[bool]
    ) -> Iterator[Mention]:
        """Each quantity, in the fields whose range it touches or whose column is named."""
        if not quantities:
            return
        for field in range(len(self.table.columns), len(self.table.fields)):
            column, view = self.table.fields[field]
            lowest, highest = self._ranges[field].tolist()
            for value, start, end in quantities:
                if isinstance(value, cells.Date) != (view is View.DATE):
                    continue
                if isinstance(value, cells.Date):
                    value = value if highest > 10_000 else value._replace(year=0)
                else:
                    low, high = value if isinstance(value, tuple) else (value, value)
                    is_year = 1000 < low < 2100 and 1000 < lowest <= highest < 2100
                    plausible = is_year or (named[column] and view is View.NUMBER)
                    if not plausible and (high < lowest or low > highest):
                        continue
                yield Mention(quantity_literal(self.table, field, value), start, end)


@lru_cache(maxsize=1 << 16)
def _header_relation(word: str, title: str) -> int | None:
    if word in words.STOP_WORDS and word not in ("name", "number", "total", "no"):
        return None
    if words.key(word) == words.key(title):
        return IN_HEADER
    if not word.isalpha() or title in words.STOP_WORDS - {"no"}:
        return None
    abbreviates = len(title) <= 4 and LCSseq.similarity(word, title) == len(title)
    return LIKE_HEADER if abbreviates or (len(word) > 3 and _closeness(word, title)) else None


def _closeness(word: str, other: str) -> float:
    """Above 0 for a slip of the keys, a shared root (Italy, Italian) or a code (ITA)."""
    shared, shorter = len(commonprefix([word, other])), min(len(word), len(other))
    related = shared >= max(4, shorter - 3) or (shared == len(other) == 3)
    if related or (shorter > 4 and OSA.distance(word, other) <= 1 + (shorter > 8)):
        return 0.0 if other in words.STOP_WORDS else OSA.normalized_similarity(word, other)
    return 0.0


def _find_quantities(question: list[str]) -> Iterator[_Quantity]:
    for position, word in enumerate(question):
        end = position + 1
        if word in words.MONTHS:
            yield _date_around(question, position)
        elif decade := _DECADE.fullmatch(word):
            start = float(int(decade[1] or 19) * 100 + int(decade[2]))
            yield _Quantity((start, start + 9), position, end)
        elif (value := _number_of(word)) is not None:
            yield _Quantity(value, position, end)
            if end < len(question) and question[end] in cells.MAGNITUDES:
                yield _Quantity(value * cells.MAGNITUDES[question[end]], position, end + 1)


def _number_of(word: str) -> float | None:
    if words.is_numeral(word):
        value = cells.numeral_value(words.bare_numeral(word).lstrip("-"))
        return None if value == np.inf else -value if word[0] == "-" else value
    spelled = words.NUMBER_WORDS.get(word, _IMPLIED_NUMBERS.get(word))
    return None if spelled is None else float(spelled)


def _date_around(question: list[str], position: int) -> _Quantity:
    """The date whose month is at `position`: `May 3, 1990`, `3rd of May`, `May of 1990`."""

    def integer(index: int, low: int, high: int) -> int:
        digits = words.key(question[index]) if 0 <= index < len(question) else ""
        return (
            int(digits)
            if digits.isdecimal() and len(digits) < 5 and low <= int(digits) <= high
            else 0
        )

    def skip_of(index: int, direction: int) -> int:
        return index + direction if question[index : index + 1] == ["of"] else index

    start, end = position, position + 1
    if day := integer(end, 1, 31):
        end += 1
    elif day := integer(skip_of(position - 1, -1), 1, 31):
        start = skip_of(position - 1, -1)
    if year := integer(skip_of(end, 1), 1000, 2999):
        end = skip_of(end, 1) + 1
    return _Quantity(cells.Date(year, words.MONTHS[question[position]], day), start, end)
