"""A question on a table, made ready for search: its actions, and what a network sees of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlsys.envs.errors import DataError
from rlsys.envs.tables import features, words
from rlsys.envs.tables.features import QuestionFeatures
from rlsys.envs.tables.linking import Linker, Mention
from rlsys.envs.tables.literals import Kind, Literal
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.program import Program, Step, make_world
from rlsys.envs.tables.space import FIELD, LITERAL, NONE, OPERATOR, World
from rlsys.envs.tables.table import Table

MAX_QUESTION_WORDS = 200

_WITH_LITERAL = [(index, op) for index, op in enumerate(OPERATORS) if op.takes_literal]


@dataclass(frozen=True, slots=True)
class Problem:
    """Everything that inference knows. It never holds the answer."""

    table: Table
    words: list[str]
    literals: list[Literal]
    world: World
    features: QuestionFeatures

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
                )
                for part in parts
            ),
        )


def batches_by_size(problems: Sequence[Problem], batch_size: int) -> list[list[int]]:
    """Indices of the problems, in batches that need little padding."""
    order = sorted(range(len(problems)), key=lambda index: problems[index].size)
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


class ProblemMaker:
    """Poses questions on one table, and does once what they have in common."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._linker = Linker(table)
        self._columns = features.column_features(table)
        views = [int(view) for _, view in table.fields]
        self._fields = np.array(
            [(column, view.bit_length() - 1) for column, view in table.fields], np.int32
        )
        actions = []
        for index, operator in enumerate(OPERATORS):
            accepted = int(operator.views)
            if not accepted:
                actions.append((index, NONE, NONE, NONE, NONE, NONE))
            elif not operator.takes_literal:
                actions += [
                    (index, field, table.fields[field].column, NONE, NONE, NONE)
                    for field, view in enumerate(views)
                    if view & accepted
                ]
        self._plain_actions = np.array(actions, np.int32)

    def pose(self, question: str) -> Problem:
        question_words = words.split(question)
        if not 0 < len(question_words) <= MAX_QUESTION_WORDS:
            raise DataError(
                f"a question needs 1 to {MAX_QUESTION_WORDS} words; this has {len(question_words)}"
            )
        links = self._linker.link(question_words)
        stems = set(map(words.stem, question_words))
        cued = [not op.cues or not op.cues.isdisjoint(stems) for op in OPERATORS]
        actions = np.concatenate(
            [
                np.array(self._literal_actions(links.mentions, cued), np.int32).reshape(-1, 6),
                self._plain_actions[np.array(cued)[self._plain_actions[:, OPERATOR]]],
            ]
        )
        literals = [mention.literal for mention in links.mentions]
        spans = [(literal.field, start, end - 1) for literal, start, end, _ in links.mentions]
        shapes, hints = features.shapes_and_hints(question_words, links)
        seen = QuestionFeatures(
            words=np.array([features.word_code(word) for word in question_words], np.int32),
            shapes=shapes,
            hints=hints,
            relations=links.relations,
            columns=self._columns,
            fields=self._fields,
            mentions=np.array(spans, np.int32).reshape(-1, 3),
            mention_features=features.mention_features(self.table, question_words, links),
            actions=actions[:, [OPERATOR, FIELD, LITERAL]],
        )
        world = make_world(self.table, actions, literals)
        return Problem(self.table, question_words, literals, world, seen)

    def _literal_actions(self, mentions: list[Mention], cued: list[bool]) -> list[tuple[int, ...]]:
        operators = [(index, op.needs_quantity) for index, op in _WITH_LITERAL if cued[index]]
        actions: list[tuple[int, ...]] = []
        for place, (literal, start, end, _) in enumerate(mentions):
            column = self.table.fields[literal.field].column
            is_quantity, occurs = literal.kind >= Kind.NUMBER, any(literal.rows.tobytes())
            actions += [
                (index, literal.field, column, place, start, end)
                for index, compares in operators
                if (is_quantity if compares else occurs)
            ]
        return actions
