"""Linking: which words of a question name columns, cells, numbers and dates of a table."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz.distance import OSA, LCSseq

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.tables.language.literals import (
    QUANTITIES,
    Kind,
    Literal,
    Quantity,
    place_literal,
    quantity_literal,
    state_literal,
    text_literal,
    text_literals,
)
from rlsys.envs.tables.linking.headers import Wording, header_words
from rlsys.envs.tables.linking.lexicon import ALIASES, MEANINGS
from rlsys.envs.tables.linking.measures import find_measures, spans_for
from rlsys.envs.tables.linking.quantities import QuantitySpan, find_quantities, number_of
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.cells import Date, units
from rlsys.envs.tables.table.views import NAMED_VIEWS, TEXTS, View

MAX_MENTIONS = 40

# How a word of the question relates to a column.
IN_HEADER, LIKE_HEADER, MEANS_HEADER, IN_CELL, IS_CELL, IS_VALUE = range(6)
RELATION_COUNT = 6

_RELATIONS = {Kind.CELL: IS_CELL, Kind.WORDS: IN_CELL} | dict.fromkeys(QUANTITIES, IS_VALUE)
_VIEW_CUES = {
    int(view): words.stems(naming.cues) for view, naming in NAMED_VIEWS.items() if naming.cues
}
_ABSENCE = words.stems("no not t without never missing blank empty unknown lack")
_OUTCOMES = {
    stem: kind
    for kind, cues in {
        Kind.WON: "win victory beat",
        Kind.LOST: "loss",
        Kind.DRAWN: "draw tie",
    }.items()
    for stem in words.stems(cues)
}
_NOT_QUANTITIES = int(TEXTS | View.ITEMS)
_AFFIRMATIONS = ("yes", "y", "true")
_LONGEST_ALIAS = 3
_NOT_IN_INITIALS = words.STOP_WORDS - {"of", "and"}
_MOST_PLACES = 100
_MOST_SPELLINGS_KEPT = 10_000


class Mention(NamedTuple):
    """A literal, and the words `start:end` of the question that suggest it."""

    literal: Literal
    start: int
    end: int
    respelled: bool = False
    aliased: bool = False


class Links(NamedTuple):
    mentions: list[Mention]
    relations: Flags  # [column, word, relation]
    quantities: Flags  # [word] part of a number or a date
    fields: list[int]  # Those whose view needs no cue, or has one.
    vectors: Floats = np.empty((0, 0))  # [word, channel], from a linker that has them
    affinities: Floats = np.empty((0, 0, 0))  # [column, word, affinity], likewise


class Linker:
    """Links any number of questions to one table, by how their words are spelled."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._take(Wording.of(table))
        self._respelled: dict[str, str] = {}
        self._views = [int(field.view) for field in table.fields]
        self._lowest = np.fmin.reduce(table.values, axis=1).tolist()
        self._highest = np.fmax.reduce(table.values, axis=1).tolist()
        self._states: dict[tuple[int, Kind], Literal | None] = {}

    def reworded(self, wording: Wording) -> Self:
        """A linker that knows the same table's columns by other words."""
        linker = copy.copy(self)
        linker._take(wording)
        return linker

    def knowing(self, terms: list[str]) -> Self:
        """A linker that takes these words for no slips of the keys, but corrects slips to them."""
        return self

    def _take(self, wording: Wording) -> None:
        self.wording = wording
        self._headers: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._meanings: dict[str, list[int]] = defaultdict(list)
        for column, title in enumerate(self._titles()):
            for word in title:
                self._headers[words.key(word)[0]].append((word, column))
                for meaning in MEANINGS.get(words.stem(word), ()):
                    self._meanings[meaning].append(column)

    def _titles(self) -> list[list[str]]:
        return list(map(header_words, self.wording.header))

    def words_of(self, text: str) -> list[str]:
        return words.split(text)

    def cues_in(self, question: list[str]) -> set[str]:
        """The stems that decide which operators are offered."""
        return set(map(words.stem, question))

    def link(self, question: list[str], text: str = "") -> Links:
        """`question` is the words of `text`."""
        stems = list(map(words.stem, question))
        return self._link(question, text, stems, self._header_relations(question, stems))

    def _link(self, question: list[str], text: str, stems: list[str], relations: Flags) -> Links:
        shut = sum(view for view, cues in _VIEW_CUES.items() if cues.isdisjoint(stems))
        fields = [index for index, view in enumerate(self._views) if not view & shut]
        named: list[bool] = relations[:, :, :IN_CELL].max(axis=(1, 2)).tolist()

        quantities = find_quantities(question, self.table.date_order)
        valued = list(self._quantity_mentions(question, text, quantities, fields, named))
        # What is matched as a value need not be matched as a word too, nor twice as a word.
        distinct: dict[object, Mention] = {}
        for mention in (*self._text_mentions(question), *self._alias_mentions(question, stems)):
            distinct.setdefault(self._identity(mention), mention)
        for mention in valued:
            distinct.pop(self._identity(mention), None)
        mentions = [*distinct.values(), *valued]
        if len(mentions) > MAX_MENTIONS:
            mentions.sort(
                key=lambda m: (m.start - m.end, not named[self._identity(m)[0]], m.literal.kind)
            )
            del mentions[MAX_MENTIONS:]

        for literal, start, end, *_ in mentions:
            column, view = self.table.fields[literal.field]
            if view not in _VIEW_CUES and any(literal.rows.tobytes()):
                relations[column, start:end, _RELATIONS[literal.kind]] = True
        for literal, _, end, *_ in valued:
            # A unit tells of its column, even where the cells are in another.
            column = self.table.fields[literal.field].column
            if units.meaning_as(question[end - 1], self.table.measures[column].dimension):
                relations[column, end - 1, IN_CELL] = True
        in_quantity = np.zeros(len(question), np.bool_)
        for _, start, end in quantities:
            in_quantity[start:end] = True
        mentions += [*self._state_mentions(stems, relations), *self._place_mentions(question)]
        return Links(mentions, relations, in_quantity, fields)

    def _header_relations(self, question: list[str], stems: list[str]) -> Flags:
        relations = np.zeros((len(self.table.columns), len(question), RELATION_COUNT), np.bool_)
        for position, word in enumerate(question):
            related = dict.fromkeys(self._meanings.get(stems[position], ()), MEANS_HEADER)
            for title, column in self._headers.get(words.key(word)[0], ()):
                if (relation := _header_relation(word, title)) is not None:
                    related[column] = min(relation, related.get(column, relation))
            for column, relation in related.items():
                relations[column, position, relation] = True
        return relations

    def _identity(self, mention: Mention) -> tuple[int, int, int, bytes]:
        column = self.table.fields[mention.literal.field].column
        return column, mention.start, mention.end, mention.literal.rows.tobytes()

    def _text_mentions(self, question: list[str]) -> Iterator[Mention]:
        """For each column, the longest runs of words that are within a cell, and are a cell."""
        spelled = [self._respelled.get(word) or self._respell(word) for word in question]
        if len(self._respelled) > _MOST_SPELLINGS_KEPT:
            self._respelled.clear()
        self._respelled.update(zip(question, spelled, strict=True))
        within, whole = self.table.words.longest_matches(spelled)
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
            phrase, is_cell = spelled[start:end], whole[column, start] == end - start
            for literal in self._text_literals(column, phrase, is_cell):
                yield Mention(literal, start, end, respelled=phrase != question[start:end])

    def _text_literals(self, column: int, phrase: list[str], is_cell: bool) -> Iterator[Literal]:
        part, cell = text_literals(self.table, column, phrase)
        if is_cell:
            yield cell
            if cell.rows.tobytes() == part.rows.tobytes() or words.STOP_WORDS.issuperset(phrase):
                return
        yield part

    def _alias_mentions(self, question: list[str], stems: list[str]) -> Iterator[Mention]:
        """Cells that hold another name for some of the words, or their initials."""
        for start in range(len(question)):
            for end in range(start + 1, min(start + _LONGEST_ALIAS, len(question)) + 1):
                phrases = ALIASES.get(tuple(stems[start:end]), [])
                run = question[start:end]
                if len(run) == _LONGEST_ALIAS and _NOT_IN_INITIALS.isdisjoint(run):
                    phrases = [*phrases, ["".join(word[0] for word in run)]]
                for phrase in phrases:
                    for column, is_cell in self._columns_with(phrase):
                        # A number or letter within a cell is too seldom what an alias means.
                        if is_cell or phrase[0].isalpha():
                            for literal in self._text_literals(column, phrase, is_cell):
                                yield Mention(literal, start, end, aliased=True)

    def _columns_with(self, phrase: list[str]) -> list[tuple[int, bool]]:
        """The columns that have the phrase within a cell, and whether one is all of a cell."""
        if not all(map(self.table.words.has, phrase)):
            return []
        found = self.table.words.longest_matches(phrase)[:, :, 0]
        within, whole = (found == len(phrase)).tolist()
        return [(column, whole[column]) for column, holds in enumerate(within) if holds]

    def _respell(self, word: str) -> str:
        """The word itself if a cell has it, else the closest word that a cell has, if any."""
        known = self.table.words
        if word in words.STOP_WORDS or known.has(word):
            return word
        stub = word[:-1]
        is_plural = len(word) > 2 and word.endswith("s") and word.isalpha()
        if is_plural and words.key(stub) == stub and known.has(stub):
            return word[:-1]
        return word if len(word) < 4 else self.closest(word, known.starting_like(word))

    def closest(self, word: str, candidates: Iterable[str]) -> str:
        """The candidate that the word may stand for, or else the word itself."""
        best, best_closeness = word, 0.0
        for candidate in candidates:
            if (
                len(candidate) > 2
                and candidate.isalpha()
                and (closeness := _closeness(word, candidate)) > best_closeness
                and self._may_respell(word, candidate)
            ):
                best, best_closeness = candidate, closeness
        return best

    def _may_respell(self, word: str, candidate: str) -> bool:
        return True

    def _quantity_mentions(
        self,
        question: list[str],
        text: str,
        quantities: list[QuantitySpan],
        fields: list[int],
        named: list[bool],
    ) -> Iterator[Mention]:
        """Each quantity, in the fields whose range it touches or whose column is named."""
        measures = find_measures(question, text) if quantities else []
        for field in fields if quantities else ():
            column, view = self.table.fields[field]
            if self._views[field] & _NOT_QUANTITIES or (
                view is View.FREQUENCY and not named[column]
            ):
                continue
            for value, start, end in spans_for(self.table, field, question, measures, quantities):
                if (fitted := self._fit(value, field, named[column])) is not None:
                    yield Mention(quantity_literal(self.table, field, fitted), start, end)

    def _fit(self, value: Quantity, field: int, is_named: bool) -> Quantity | None:
        view, lowest, highest = (
            self.table.fields[field].view,
            self._lowest[field],
            self._highest[field],
        )
        match value:
            case Date():
                dated = value if highest > 10_000 else value._replace(year=0)
                return dated if view is View.DATE else None
            case (Date() as first, Date() as last):
                undated = first._replace(year=0), last._replace(year=0)
                period = value if highest > 10_000 else undated
                return period if view is View.DATE and period[0] < period[1] else None
            case (float(low), float(high)) | (float(low) as high):
                is_year = 1000 < low < 2100 and 1000 < lowest <= highest < 2100
                plausible = is_year or (is_named and view is View.NUMBER)
                fits = view is not View.DATE and (plausible or (lowest <= high and low <= highest))
                return value if fits else None
        return None

    def _state_mentions(self, stems: list[str], relations: Flags) -> Iterator[Mention]:
        """Cells that are blank, filled or say yes, of a named column; and scores that were won."""
        absent = next((place for place, stem in enumerate(stems) if stem in _ABSENCE), None)
        naming = relations[:, :, :IN_CELL].argmax(axis=1).tolist()
        for column, is_named in enumerate(relations[:, :, :IN_CELL].max(axis=1).tolist()):
            place = naming[column][is_named.index(True)] if any(is_named) else None
            wanted = {Kind.FILLED: place, Kind.CELL: place}
            wanted[Kind.BLANK] = absent if place is None or absent is None else place
            wanted |= {_OUTCOMES[stem]: i for i, stem in enumerate(stems) if stem in _OUTCOMES}
            for kind, start in wanted.items():
                if start is not None and (literal := self._state(column, kind)):
                    yield Mention(literal, start, start + 1)

    def _state(self, column: int, kind: Kind) -> Literal | None:
        """The literal, if it tells some rows from others. `CELL` stands for a cell of yes."""
        if (column, kind) not in self._states:
            table = self.table
            if kind is Kind.CELL:
                known = [word for word in _AFFIRMATIONS if table.words.has(word)]
                literals = [text_literal(table, column, [word], whole=True) for word in known]
            else:
                is_outcome = kind in _OUTCOMES.values()
                applies = not is_outcome or (column, View.MARGIN) in table.fields
                literals = [state_literal(table, column, kind)] * applies
            telling = (literal for literal in literals if 0 < literal.row_count < table.row_count)
            self._states[column, kind] = next(telling, None)
        return self._states[column, kind]

    def _place_mentions(self, question: list[str]) -> Iterator[Mention]:
        """Small whole numbers, as so many rows (three) or as one row's place (third)."""
        for place, word in enumerate(question):
            number = 1.0 if word == "once" else 2.0 if word == "twice" else number_of(word)
            is_ordinal = word in words.ORDINALS or word.endswith(("st", "nd", "rd", "th"))
            if question[place : place + 3] == ["next", "to", "last"]:
                number, is_ordinal = 2.0, True
            is_whole = number is not None and number.is_integer() and not word.endswith("s")
            if number and is_whole and is_ordinal < number <= _MOST_PLACES:
                kind = Kind.PLACE if is_ordinal else Kind.COUNT
                yield Mention(place_literal(self.table, kind, number), place, place + 1)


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
