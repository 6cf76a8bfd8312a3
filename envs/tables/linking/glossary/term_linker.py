"""Linking by a glossary. The networks see the table as if it had used the glossary's words."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.language.literals import NO_FIELD, Condition, Kind
from rlsys.envs.tables.linking.affinities import BEST_COLUMN, NEAREST_WORD
from rlsys.envs.tables.linking.glossary.terms import Term
from rlsys.envs.tables.linking.headers import Wording, header_words, spelled_headers
from rlsys.envs.tables.linking.lexicon import ALIASES
from rlsys.envs.tables.linking.linker import IN_CELL, IN_HEADER, IS_CELL, Linker, Links, Mention
from rlsys.envs.tables.table import words

_MOST_WORDINGS_KEPT = 32


class TermUse(NamedTuple):
    """A term, and the words `start:end` of the question that use it."""

    term: Term
    start: int
    end: int


class TermLinker:
    """Links any number of questions to one table, by these terms before all else."""

    def __init__(self, linker: Linker, terms: Sequence[Term]) -> None:
        self.table = linker.table
        self._linker = linker.knowing([word for term in terms for word in term.words])
        self._reworded = lru_cache(_MOST_WORDINGS_KEPT)(self._linker.reworded)
        self._titles = [list(map(words.key, header_words(title))) for title in self.table.header]
        self._cells = _cells_as_terms(linker.wording, terms)
        self._names = {t.column: " ".join(t.words) for t in reversed(terms) if t.literal is None}
        self._values = [term.words[0] for term in terms if term.literal and len(term.words) == 1]
        self._terms: dict[tuple[str, ...], list[Term]] = defaultdict(list)
        for term in terms:
            as_asked = term._replace(words=tuple(self.words_of(" ".join(term.words))))
            self._terms[as_asked.keys].append(as_asked)
        self._lengths = sorted(set(map(len, self._terms)))

    def words_of(self, text: str) -> list[str]:
        return self._linker.words_of(text)

    def link(self, question: list[str], text: str) -> tuple[Links, Linker]:
        """The links, and the linker that made them, whose wording of the table they go with."""
        plain = self._linker.link(question, text)
        uses = self._uses(question, plain)
        linker = self._reworded(Wording(self._header(uses, plain), self._cells))
        links = linker.link(question, text)
        return self._overridden(question, links, uses) if uses else links, linker

    def _uses(self, question: list[str], plain: Links) -> list[TermUse]:
        """Each term in the question, unless it is part of a longer term, cell or header."""
        keys, found = list(map(words.key, question)), []
        for start in range(len(question)):
            for end in (start + n for n in self._lengths if start + n <= len(question)):
                terms = self._terms.get(tuple(keys[start:end]), ())
                found += [TermUse(term, start, end) for term in terms]
        taken = {place for _, start, end in found for place in range(start, end)}
        for place, word in enumerate(question):
            # The table's own spelling goes before a guess at a term's.
            if place not in taken and not plain.relations[:, place, [IN_HEADER, IS_CELL]].any():
                found += [TermUse(term, place, place + 1) for term in self._values_like(word)]
        spans = [(use.start, use.end) for use in found]
        spans += [(m.start, m.end) for m in plain.mentions if m.literal.kind is Kind.CELL]
        spans += [span[1:] for span in spelled_headers(self._titles, question)]
        return [
            use
            for use in found
            if not any(
                a <= use.start and use.end <= b and b - a > use.end - use.start for a, b in spans
            )
        ]

    def _values_like(self, word: str) -> list[Term]:
        """The terms that the word would match if they were cells, as German does Germany."""
        phrases = ALIASES.get((words.stem(word),), [])
        if len(word) > 3 and word not in words.STOP_WORDS:
            phrases = [*phrases, [self._linker.closest(word, self._values)]]
        keys = dict.fromkeys(tuple(map(words.key, phrase)) for phrase in phrases)
        return [term for key in keys for term in self._terms.get(key, ()) if term.literal]

    def _header(self, uses: list[TermUse], plain: Links) -> tuple[str, ...]:
        """Each column under the names that the question uses, or else under its first term."""
        free = np.ones(plain.relations.shape[1], np.bool_)
        used: dict[int, dict[str, None]] = defaultdict(dict)
        for term, start, end in uses:
            free[start:end] = False
            if term.literal is None:
                used[term.column][" ".join(term.words)] = None
        relations, header = plain.relations[:, free], list(self.table.header)
        for column, name in self._names.items():
            if column in used:
                is_spelled = relations[column, :, IN_HEADER].any()
                header[column] = " ".join([*used[column], *[header[column]] * int(is_spelled)])
            elif not relations[column, :, :IN_CELL].any():
                header[column] = name
        return tuple(header)

    def _overridden(self, question: list[str], links: Links, uses: list[TermUse]) -> Links:
        """With the terms' links in place of all else that their words were taken for."""
        relations, affinities = links.relations, links.affinities
        meant = np.zeros(relations.shape[:2], np.bool_)
        named = meant.copy()
        for term, start, end in uses:
            meant[term.column, start:end] = True
            named[term.column, start:end] |= term.literal is None
        in_term = meant.max(axis=0)
        if affinities.size:
            rivals = in_term & ~meant & relations[..., :IN_CELL].any(axis=2)
            affinities[rivals] = 0
            affinities[named & rivals.any(axis=0), NEAREST_WORD : BEST_COLUMN + 1] = 1
        relations[in_term & ~meant] = relations[:, in_term, IN_CELL:] = False

        def stays(mention: Mention) -> bool:
            """A column's name still brings its literals for blank, filled, true and false."""
            literal, span = mention.literal, slice(mention.start, mention.end)
            if not in_term[span].any() or literal.field == NO_FIELD:
                return not in_term[span].any()
            is_spelled = words.split(str(literal.value)) == question[span]
            return not is_spelled and all(named[self.table.fields[literal.field].column, span])

        mentions = []
        for term, start, end in uses:
            if term.literal:
                mentions.append(Mention(term.literal, start, end))
                relations[term.column, start:end, IS_CELL] = True
            elif not relations[term.column, start:end, IN_HEADER].any():
                relations[term.column, start:end, IN_HEADER] = True
        mentions += filter(stays, links.mentions)
        return links._replace(mentions=mentions, quantities=links.quantities & ~in_term)


def _cells_as_terms(wording: Wording, terms: Sequence[Term]) -> tuple[tuple[str, ...], ...]:
    """Its cells, each as the first term that stands for just that value."""
    meanings = {}
    for term in reversed(terms):
        match term.literal and term.literal.value:
            case Condition("exactly", (cell,)):
                meanings[term.column, cell] = " ".join(term.words)
    return tuple(
        tuple(meanings.get((column, cell.strip()), cell) for cell in cells)
        for column, cells in enumerate(wording.cells)
    )
