"""A question on a table, made ready for search: its actions, and what a network sees of it."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rlsys.envs.arrays import Flags
from rlsys.envs.errors import DataError
from rlsys.envs.tables.features import question as features
from rlsys.envs.tables.features.actions import ActionMaker
from rlsys.envs.tables.features.question import ColumnFeatures, QuestionFeatures
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.literals import Kind, Literal
from rlsys.envs.tables.language.polar import TruthWords, find_truth_words
from rlsys.envs.tables.language.program import Program, Step
from rlsys.envs.tables.language.world import (
    END,
    FIELD,
    LANGUAGE_INDEX,
    LITERAL,
    MARKED,
    NONE,
    OPERATOR,
    OTHER,
    ROLES,
    SPAN_END,
    SPAN_START,
    TableWorld,
    make_world,
)
from rlsys.envs.tables.linking.affinities import SPELLED_ALONE
from rlsys.envs.tables.linking.glossary.term_linker import TermLinker
from rlsys.envs.tables.linking.glossary.terms import Term
from rlsys.envs.tables.linking.linker import IN_CELL, Linker, Links
from rlsys.envs.tables.linking.measures import asked_unit
from rlsys.envs.tables.linking.phrases import alternatives
from rlsys.envs.tables.linking.vector_linker import VectorLinker
from rlsys.envs.tables.linking.vectors import quantised, word_vectors
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.cells.units import Unit

MAX_QUESTION_WORDS = 200

_ANSWERED_TOGETHER = 32
_BATCHES_OF_LIKE_LENGTH = 4
_MOST_UNITS_KEPT = 4
_MOST_POSED = 512
_MOST_ROWS_POSED = 1_000_000


@dataclass(frozen=True, slots=True)
class Problem:
    """Everything that inference knows. It never holds the answer."""

    table: Table
    question: str
    words: list[str]
    literals: list[Literal]
    truth_words: tuple[str, str]
    world: TableWorld
    features: QuestionFeatures
    language: Language

    @property
    def size(self) -> int:
        """What it adds to the padding of a batch."""
        return len(self.words) + len(self.table.columns)

    def program(self, actions: Sequence[int]) -> Program:
        """The program that a sequence of actions spells; padding and `end` are ignored."""
        parts = self.world.actions[[action for action in actions if action != NONE]].tolist()
        return Program(
            self.table,
            tuple(
                Step(
                    part[OPERATOR],
                    part[FIELD],
                    None if part[LITERAL] == NONE else self.literals[part[LITERAL]],
                    part[OTHER],
                )
                for part in parts
                if ROLES[part[OPERATOR]] != END
            ),
            self.truth_words,
        )

    def spelled_spans(self, actions: Sequence[int]) -> list[range]:
        """The words of the question that these actions find as cells spell them."""
        parts = self.world.actions[[action for action in actions if action != NONE]].tolist()
        return [
            range(part[SPAN_START], part[SPAN_END])
            for part in parts
            if part[LITERAL] != NONE and self.literals[part[LITERAL]].kind <= Kind.WORDS
        ]


def batches_by_size(problems: Sequence[Problem], batch_size: int) -> list[list[int]]:
    """Indices of the problems, in batches that need little padding."""
    order = sorted(range(len(problems)), key=lambda index: problems[index].size)
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


def chunk_size(table: Table) -> int:
    """How many questions to pose at a time. A problem holds a set of rows for each literal."""
    return min(_MOST_POSED, max(_ANSWERED_TOGETHER, _MOST_ROWS_POSED // table.row_count))


def batches_by_shape(problems: Sequence[Problem]) -> Iterator[list[int]]:
    """Batches for answering. Each is alike in both its words and its columns, and fits a cache."""
    by_length = sorted(range(len(problems)), key=lambda index: len(problems[index].words))
    for start in range(0, len(problems), _BATCHES_OF_LIKE_LENGTH * _ANSWERED_TOGETHER):
        alike = by_length[start : start + _BATCHES_OF_LIKE_LENGTH * _ANSWERED_TOGETHER]
        alike.sort(key=lambda index: len(problems[index].table.columns))
        for first in range(0, len(alike), _ANSWERED_TOGETHER):
            yield alike[first : first + _ANSWERED_TOGETHER]


class ProblemMaker:
    """Poses questions on one table in one language, and does once what they have in common."""

    def __init__(self, table: Table, language: Language = LANGUAGE) -> None:
        self.table, self.language = table, language
        self._linker = (
            VectorLinker(table, word_vectors(language.vectors))
            if language.vectors
            else Linker(table)
        )
        # By unit. Each has a copy of the table's values, which its questions share.
        self._converted: dict[Unit, ProblemMaker | None] = {}
        self._terms: Sequence[Term] = ()
        self._term_linker: TermLinker | None = None
        self._columns = _with_vectors(features.column_features(table, language), self._linker)
        self._action_maker = ActionMaker(table, language)
        self._fields = np.array(
            [
                (column, view.bit_length() - 1)
                for column, view in table.fields
                if view & language.views
            ],
            np.int32,
        )

    def with_terms(self, terms: Sequence[Term]) -> "ProblemMaker":
        """A maker that shares this one's work, and links by these terms of a glossary."""
        maker = copy.copy(self)
        maker._terms = terms
        maker._term_linker = TermLinker(self._linker, terms) if terms else None
        return maker

    def pose(self, question: str) -> Problem:
        question_words = (self._term_linker or self._linker).words_of(question)
        if not 0 < len(question_words) <= MAX_QUESTION_WORDS:
            raise DataError(
                f"a question needs 1 to {MAX_QUESTION_WORDS} words; this has {len(question_words)}"
            )
        unit, question_words = asked_unit(self.table, question_words)
        if unit and (maker := self._converted_to(unit)):
            return maker.with_terms(self._terms)._posed(question, question_words)
        return self._posed(question, question_words)

    def _converted_to(self, unit: Unit) -> "ProblemMaker | None":
        if unit not in self._converted:
            if len(self._converted) >= _MOST_UNITS_KEPT:
                self._converted.clear()
            table = self.table.converted_to(unit)
            self._converted[unit] = ProblemMaker(table, self.language) if table else None
        return self._converted[unit]

    def _posed(self, question: str, question_words: list[str]) -> Problem:
        (links, columns), language = self._link(question_words, question), self.language
        truth_words = find_truth_words(question_words, language.composes)
        cues = self._linker.cues_in(question_words)
        actions = self._action_maker.actions(links, cues, may_be_truth=truth_words is not None)
        truth_words = truth_words or TruthWords()
        literals = [mention.literal for mention in links.mentions]
        spans = [(mention.start, mention.end - 1) for mention in links.mentions]
        shapes, hints = features.shapes_and_hints(
            question_words, links, truth_words.alternative, language
        )
        seen = QuestionFeatures(
            words=np.array([features.word_code(word) for word in question_words], np.int32),
            shapes=shapes,
            hints=hints,
            relations=links.relations,
            columns=columns,
            fields=self._fields,
            mentions=np.array(spans, np.int32).reshape(-1, 2),
            mention_features=features.mention_features(self.table, question_words, links, language),
            actions=actions[:, [LANGUAGE_INDEX, FIELD, OTHER, LITERAL]],
            vectors=quantised(links.vectors),
            affinities=links.affinities.astype(np.float16),
        )
        world = make_world(self.table, actions, literals, language)._replace(
            linked_words=_bits(links.relations[..., IN_CELL:].max(axis=(0, 2)))
        )
        if language.composes:
            world = world._replace(
                linked_words=world.linked_words | _bits(links.quantities),
                or_words=_bits(np.array(alternatives(question_words))),
                named_columns=_bits(links.affinities[..., SPELLED_ALONE].max(axis=1) > 0),
            )
        return Problem(
            self.table, question, question_words, literals, truth_words.words, world, seen, language
        )

    def _link(self, question: list[str], text: str) -> tuple[Links, ColumnFeatures]:
        if not self._term_linker:
            return self._linker.link(question, text), self._columns
        links, linker = self._term_linker.link(question, text)
        columns = features.reworded_columns(self._columns, self._linker.wording, linker.wording)
        return links, _with_vectors(columns, linker)


def _with_vectors(columns: ColumnFeatures, linker: Linker) -> ColumnFeatures:
    if not isinstance(linker, VectorLinker):
        return columns
    return columns._replace(vectors=quantised(linker.meanings.vectors))


def _bits(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags[:MARKED], bitorder="little").tobytes(), "little")
