"""Linking that also goes by meaning, and finds the literals of programs that compose."""

import copy
from collections.abc import Iterator
from functools import cache
from os.path import commonprefix
from typing import Self

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from rlsys.envs.tables.language.literals import (
    Kind,
    Literal,
    amount_literal,
    letters_literal,
    place_literal,
    text_literal,
    weekday_literal,
)
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.linking.affinities import NEAREST_WORD, ColumnMeanings
from rlsys.envs.tables.linking.headers import Wording, header_parts, header_words
from rlsys.envs.tables.linking.lexicon import SENSES
from rlsys.envs.tables.linking.linker import (
    IN_CELL,
    IS_CELL,
    Linker,
    Links,
    Mention,
)
from rlsys.envs.tables.linking.measures import amounts_for
from rlsys.envs.tables.linking.phrases import alternatives, letters_asked_for, without_symbols
from rlsys.envs.tables.linking.vectors import WordVectors
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.views import View

_MOST_AMOUNTS = 6
_MOST_CELLS_SCANNED = 50_000
_COMMON_WORDS = 25_000
_DERIVED = tuple("n an ian ean ese ish i ic al s es ed d er ing".split())
_EXTREMES, _BOUNDS = words.stems("highest lowest"), words.stems("within")
_OPERATOR_STEMS = words.stems("month").union(*(op.cues | op.hints for op in OPERATORS))
_INCLUSIVE = words.stems("least most")
_DECADES = {
    name: [str(10 * tens), "to", str(10 * tens + 9)]
    for tens, name in enumerate("twenties thirties forties fifties sixties seventies".split(), 2)
}
_FLAGS = (("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"), ("1", "0"))
_IMPLIED_AMOUNTS = {
    words.stem(word): amounts
    for word, amounts in {
        "quartile": (25.0, 75.0),
        "interquartile": (25.0, 75.0),
        "iqr": (25.0, 75.0),
        "decile": (10.0, 90.0),
        "half": (50.0, 0.5),
        "majority": (50.0,),
        "double": (2.0,),
    }.items()
}


class VectorLinker(Linker):
    """Links through word vectors too, and reads symbols, slips of the keys and joined words."""

    def __init__(self, table: Table, vectors: WordVectors) -> None:
        self._vectors = vectors
        super().__init__(table)
        self._title_words = [word for title in self.meanings.titles for word in title]
        self._joined = {
            "".join(parts): parts
            for title in table.header
            for run in (title, *header_words(title))
            if len(parts := header_parts(run, vectors)) > 1
        }
        self._flags: dict[int, list[Literal]] = {}

    def knowing(self, terms: list[str]) -> Self:
        linker = copy.copy(self)
        linker._title_words = [*terms, *self._title_words]
        return linker

    def _take(self, wording: Wording) -> None:
        self.meanings = ColumnMeanings(wording, self._vectors)
        super()._take(wording)

    def _titles(self) -> list[list[str]]:
        return self.meanings.titles

    def words_of(self, text: str) -> list[str]:
        return [part for word in words.split(without_symbols(text)) for part in self._read(word)]

    def cues_in(self, question: list[str]) -> set[str]:
        """A cue that is missed rules out the right program, so any sign of one will do."""
        cues = super().cues_in(question)
        for word in question:
            cues |= SENSES.get(word, frozenset())
            if word.endswith("est") and len(word) > 5:
                cues |= _EXTREMES
        if "or" in cues and not any(alternatives(question)):
            cues = cues - {"or"} | _INCLUSIVE
        # Any number that is spelled out may be a bound.
        return cues | _BOUNDS if any(map(words.is_numeral, question)) else cues

    def _read(self, word: str) -> list[str]:
        """A header's parts for the header, and a word that was meant for one that was mistyped."""
        vectors = self._vectors
        if word in self._joined and not self.table.words.has(word):
            return self._joined[word]
        if word in _DECADES and not self.table.words.has(word):
            return _DECADES[word]
        is_negated = word.startswith("un") and word[2:] in self._title_words
        if is_negated and word not in self._title_words and not self.table.words.has(word):
            return ["non", word[2:]]
        is_known = (
            word in self._title_words or word in SENSES or not word.isalpha() or vectors.has(word)
        )
        if is_known or len(word) < 4 or self.table.words.has(self._respell(word)):
            return [word]
        if word.startswith("non") and vectors.has(word[3:]):
            return ["non", word[3:]]
        choices = [*self._title_words, *_words_of_operators(vectors)]
        slips = 1 + (len(word) > 7)
        nearest = process.extractOne(word, choices, scorer=OSA.distance, score_cutoff=slips)
        return [nearest[0] if nearest else word]

    def _may_respell(self, word: str, candidate: str) -> bool:
        """A real word is no slip of the keys: Australia is not Austria, though Italian is Italy."""
        if words.stem(word) in _OPERATOR_STEMS:
            return False
        if word not in self._vectors.ranks or len(candidate) == 3:
            return True
        shorter, longer = sorted((word, candidate), key=len)
        shared = len(commonprefix([word, candidate]))
        root = longer.removesuffix("n")
        # Nigerian belongs to Nigeria, and so not to Niger.
        has_own_root = root.endswith("ia") and root in self._vectors.ranks
        if has_own_root and root not in (longer, shorter) and root.startswith(shorter):
            return False
        is_derived = shared >= len(shorter) - 1 and longer[shared:].endswith(_DERIVED)
        return is_derived or candidate not in self._vectors.ranks

    def link(self, question: list[str], text: str = "") -> Links:
        stems, vectors = list(map(words.stem, question)), self._vectors.of(question)
        relations = self._header_relations(question, stems)
        affinities = self.meanings.relate(question, vectors, relations)
        links = self._link(question, text, stems, relations)
        named = np.flatnonzero(relations[..., :IN_CELL].any(axis=(1, 2))).tolist()
        in_cells = [*self._weekdays(stems), *self._letters(text, question, stems, named)]
        for literal, start, end, *_ in in_cells:
            relation = IS_CELL if literal.kind is Kind.CELL else IN_CELL
            relations[self.table.fields[literal.field].column, start:end, relation] = True
        mentions = [*links.mentions, *self._runners_up(question), *in_cells]
        mentions += self._amounts(question, text, stems, named)
        for column in named:
            naming = affinities[column, :, NEAREST_WORD] + relations[column, :, :IN_CELL].any(
                axis=1
            )
            place = int(naming.argmax())
            mentions += [Mention(flag, place, place + 1) for flag in self._flags_of(column)]
        return links._replace(mentions=mentions, vectors=vectors, affinities=affinities)

    def _runners_up(self, question: list[str]) -> Iterator[Mention]:
        if "runner" in question and "up" in question:
            place = question.index("runner")
            yield Mention(place_literal(self.table, Kind.PLACE, 2.0), place, place + 1)

    def _weekdays(self, stems: list[str]) -> Iterator[Mention]:
        for name in words.DAYS_NAMED:
            if (stem := words.stem(name)) in stems:
                place = stems.index(stem)
                for field, (_, view) in enumerate(self.table.fields):
                    if view is View.WEEKDAY:
                        yield Mention(weekday_literal(self.table, field, name), place, place + 1)

    def _letters(
        self, text: str, question: list[str], stems: list[str], named: list[int]
    ) -> Iterator[Mention]:
        table = self.table
        is_small = table.row_count * len(table.columns) <= _MOST_CELLS_SCANNED
        columns = range(len(table.columns)) if is_small else named
        for kind, letters in letters_asked_for(text, stems):
            spelled = self.words_of(letters)
            starts = [i for i in range(len(question)) if question[i : i + len(spelled)] == spelled]
            for column in columns if spelled and starts else ():
                literal = letters_literal(table, column, kind, letters)
                as_words = text_literal(table, column, spelled, whole=False)
                is_new = kind is not Kind.PART or (literal.rows != as_words.rows).any()
                if literal.row_count and is_new:
                    yield Mention(literal, starts[-1], starts[-1] + len(spelled))

    def _amounts(
        self, question: list[str], text: str, stems: list[str], named: list[int]
    ) -> list[Mention]:
        found = {}
        for value, start, end in amounts_for(self.table, named, question, text):
            match value:
                case float() | (float(), float()):
                    found[value] = start, end
        for place, stem in enumerate(stems):
            found |= dict.fromkeys(_IMPLIED_AMOUNTS.get(stem, ()), (place, place + 1))
        amounts = list(found.items())[-_MOST_AMOUNTS:]
        return [Mention(amount_literal(self.table, value), *span) for value, span in amounts]

    def _state(self, column: int, kind: Kind) -> Literal | None:
        """Cells of yes are left to `_flags_of`."""
        return None if kind is Kind.CELL else super()._state(column, kind)

    def _flags_of(self, column: int) -> list[Literal]:
        """The cells for true and for false, if a column says whether each row has a property."""
        if column not in self._flags:
            table, self._flags[column] = self.table, []
            sample = {words.fold(cell).strip() for cell in table.columns[column][:200]} - {""}
            bare = {cell.removesuffix(".0") for cell in sample}
            for pair in _FLAGS:
                # A single letter or digit stands for yes only in a column that holds nothing else.
                if (bare and bare <= {*pair}) or (pair[0] in sample and len(pair[0]) > 1):
                    literals = [text_literal(table, column, [word], whole=True) for word in pair]
                    self._flags[column] = [literal for literal in literals if literal.row_count]
                    break
        return self._flags[column]


def is_affirmation(literal: Literal) -> bool:
    return any(literal.value == yes for yes, _ in _FLAGS)


def is_denial(literal: Literal) -> bool:
    return any(literal.value == no for _, no in _FLAGS)


@cache
def _words_of_operators(vectors: WordVectors) -> list[str]:
    return [
        word
        for word in vectors.words[:_COMMON_WORDS]
        if word in words.STOP_WORDS or words.stem(word) in _OPERATOR_STEMS
    ]
