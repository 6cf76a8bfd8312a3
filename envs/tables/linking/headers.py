"""The words of a header, however a programmer has joined or shortened them."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from rlsys.envs.tables.linking.lexicon import ABBREVIATIONS
from rlsys.envs.tables.linking.vectors import WordVectors
from rlsys.envs.tables.table import Table, words

_SYMBOLS = str.maketrans({"%": " percent ", "#": " number ", "№": " number "})
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_END_OF_INITIALS = re.compile(r"(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TWO_LETTER_WORDS = frozenset(
    "id no of in to at by is on up mm cm km kg mg ml lb ft hr yr dt".split()
)
_LONGEST_RUN = 40
# A short part is too often a word by chance, unless it is a common one.
_RAREST_BY_LENGTH = {3: 5000, 4: 15_000}
_COST_OF_ABBREVIATION = math.log(5000)
_COST_OF_PART = 3.0
_SAMPLED_CELLS = 30


class Wording(NamedTuple):
    """The words by which a table's columns are known: the header, and the first few cells."""

    header: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, table: Table) -> "Wording":
        return cls(table.header, tuple(column[:_SAMPLED_CELLS] for column in table.columns))


def header_words(title: str) -> list[str]:
    return words.split(_CAMEL_HUMP.sub(" ", title).translate(_SYMBOLS))


def header_parts(title: str, vectors: WordVectors) -> list[str]:
    """Its words, with those that run together, as in `quantityordered`, taken apart."""
    spaced = header_words(_END_OF_INITIALS.sub(" ", title))
    return [part for word in spaced for part in _segmented(word, vectors)]


def spelled_headers(titles: list[list[str]], question: list[str]) -> list[tuple[int, int, int]]:
    """The column, start and end of each run of words that has all the keys of a header."""
    keys = list(map(words.key, question))
    return [
        (column, start, start + len(title))
        for column, title in enumerate(titles)
        if title and title[0] in keys
        for start in range(len(keys))
        if keys[start : start + len(title)] == title
    ]


def spelled_out(parts: list[str]) -> list[str]:
    """The words for which any of these is short."""
    return [word for part in parts for word in ABBREVIATIONS.get(part, ())]


@lru_cache(maxsize=1 << 14)
def _segmented(run: str, vectors: WordVectors) -> tuple[str, ...]:
    """The likeliest words to spell a run of letters, if each is as likely as Zipf's law says."""
    is_known = run in ABBREVIATIONS or vectors.has(run)
    if is_known or not run.isalpha() or not 4 < len(run) <= _LONGEST_RUN:
        return (run,)
    best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0.0, ())}
    for end in range(2, len(run) + 1):
        ways = [
            (cost + _COST_OF_PART + _cost(run[start:end], vectors), (*parts, run[start:end]))
            for start, (cost, parts) in best.items()
        ]
        if math.isfinite((way := min(ways))[0]):
            best[end] = way
    return best[len(run)][1] if len(run) in best else (run,)


def _cost(part: str, vectors: WordVectors) -> float:
    if len(part) < 3:
        return _COST_OF_ABBREVIATION if part in _TWO_LETTER_WORDS else math.inf
    rank = vectors.ranks.get(part, math.inf)
    cost = math.log(rank + 1) if rank < _RAREST_BY_LENGTH.get(len(part), math.inf) else math.inf
    return min(cost, _COST_OF_ABBREVIATION) if part in ABBREVIATIONS else cost
