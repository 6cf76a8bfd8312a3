"""A question on a table, made ready for search: its actions, and what a network sees of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rlsys.envs.errors import DataError
from rlsys.envs.tables.features import question as features
from rlsys.envs.tables.features.question import QuestionFeatures
from rlsys.envs.tables.language.declaration import Gives, Operator, Role
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.literals import Kind, Literal
from rlsys.envs.tables.language.operators import OPCODES
from rlsys.envs.tables.language.polar import TruthWords, find_truth_words
from rlsys.envs.tables.language.program import Program, Step, make_world
from rlsys.envs.tables.language.space import (
    FIELD,
    LANGUAGE_INDEX,
    LITERAL,
    MARKED_WORDS,
    NONE,
    OPERATOR,
    OTHER,
    SPAN_END,
    SPAN_START,
    TableWorld,
)
from rlsys.envs.tables.linking.linker import IN_CELL, Linker, Links
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.views import TEXTS

MAX_QUESTION_WORDS = 200

_MOST_PAIRS = 12

# A row of `TableWorld.actions`.
_Action = tuple[int, int, int, int, int, int, int, int]


@dataclass(frozen=True, slots=True)
class Problem:
    """Everything that inference knows. It never holds the answer."""

    table: Table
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
        """The program that a sequence of actions spells; padding is ignored."""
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


class ProblemMaker:
    """Poses questions on one table in one language, and does once what they have in common."""

    def __init__(self, table: Table, language: Language = LANGUAGE) -> None:
        self.table, self.language = table, language
        self._linker = Linker(table)
        self._columns = features.column_features(table)
        self._views = [int(view) for _, view in table.fields]
        self._fields = np.array(
            [(column, view.bit_length() - 1) for column, view in table.fields], np.int32
        )
        rows = np.arange(table.row_count)
        self._recurs = {field for field in table.texts if (table.values[field] < rows).any()}

    def pose(self, question: str) -> Problem:
        question_words = words.split(question)
        if not 0 < len(question_words) <= MAX_QUESTION_WORDS:
            raise DataError(
                f"a question needs 1 to {MAX_QUESTION_WORDS} words; this has {len(question_words)}"
            )
        links, truth_words = self._linker.link(question_words), find_truth_words(question_words)
        stems = set(map(words.stem, question_words))
        suited = {Gives.TRUTH: truth_words is not None, Gives.HEADER: bool(self.table.series)}
        offered = [
            action
            for index, operator in enumerate(self.language.operators)
            if not (operator.cues and operator.cues.isdisjoint(stems))
            if suited.get(operator.gives, True)
            for action in self._actions(index, operator, links)
        ]
        actions, truth_words = np.array(offered, np.int32), truth_words or TruthWords()
        literals = [mention.literal for mention in links.mentions]
        spans = [(mention.start, mention.end - 1) for mention in links.mentions]
        shapes, hints = features.shapes_and_hints(
            question_words, links, truth_words.alternative, self.language
        )
        seen = QuestionFeatures(
            words=np.array([features.word_code(word) for word in question_words], np.int32),
            shapes=shapes,
            hints=hints,
            relations=links.relations,
            columns=self._columns,
            fields=self._fields,
            mentions=np.array(spans, np.int32).reshape(-1, 2),
            mention_features=features.mention_features(self.table, question_words, links),
            actions=actions[:, [LANGUAGE_INDEX, FIELD, OTHER, LITERAL]],
        )
        linked = links.relations[:, :MARKED_WORDS, IN_CELL:].nonzero()[1].tolist()
        world = make_world(self.table, actions, literals, self.language)._replace(
            linked_words=sum(1 << word for word in set(linked))
        )
        return Problem(
            self.table, question_words, literals, truth_words.words, world, seen, self.language
        )

    def _actions(self, index: int, operator: Operator, links: Links) -> Iterator[_Action]:
        fields, opcode = self.table.fields, OPCODES[operator.name]
        if operator.other_views:
            for field, other in self._pairs(operator, links):
                yield opcode, index, field, fields[field].column, other, NONE, NONE, NONE
            return
        suited = [(NONE, NONE)]
        if operator.views and Kind.NUMBER not in operator.literals:
            suited = [
                (field, fields[field].column) for field in self._suited(operator.views, links)
            ]
        if not operator.literals:
            for field, column in suited:
                yield opcode, index, field, column, NONE, NONE, NONE, NONE
            return
        needs_rows = "matches" in operator.parameters and operator.gives is not Gives.TRUTH
        for place, (literal, start, end, *_) in enumerate(links.mentions):
            if literal.kind in operator.literals and (
                not needs_rows or any(literal.rows.tobytes())
            ):
                targets = (
                    suited if literal.field == NONE else [(literal.field, fields[literal.field][0])]
                )
                for field, column in targets:
                    yield opcode, index, field, column, NONE, place, start, end

    def _suited(self, views: int, links: Links) -> list[int]:
        views = int(views)
        return [field for field in links.fields if self._views[field] & views]

    def _pairs(self, operator: Operator, links: Links) -> list[tuple[int, int]]:
        """Two fields of different columns: of such pairs, those that the question names best."""
        fields, groups = self.table.fields, bool(operator.other_views & TEXTS)
        named = links.relations[:, :, :IN_CELL].max(axis=(1, 2)).tolist()
        # An output on two fields does not care for their order, and needs both to be named.
        is_output = operator.role is Role.OUTPUT
        others = self._suited(operator.other_views, links)
        others = [other for other in others if other in self._recurs] if groups else others
        by_naming = {n: [o for o in others if named[fields[o].column] == n] for n in (0, 1)}
        for count in range(2, is_output, -1):
            pairs = (
                (field, other)
                for field in self._suited(operator.views, links)
                for other in by_naming.get(count - named[fields[field].column], ())
                if fields[field].column != fields[other].column
                if not (is_output and field > other)
                if groups or fields[field].view is fields[other].view
            )
            if best := list(islice(pairs, _MOST_PAIRS)):
                return best
        return []
