"""Takes tables, and gives drills: generated questions, each with the program that answers it."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import DataError, ProgramError
from rlsys.envs.tables.datasets.drills.ledgers import Topic, made_up_topic, topic_of
from rlsys.envs.tables.datasets.drills.patterns import COMPOSITIONS, QUESTIONS, Entry, weighted
from rlsys.envs.tables.datasets.drills.wording import Draft, UnfitError
from rlsys.envs.tables.datasets.questions import Example
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.grammar import FINISHED, LANGUAGE, Language
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.program import Step
from rlsys.envs.tables.language.results import NO_TARGET
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.language.world import (
    COLUMN,
    END,
    FIELD,
    FILTER,
    LITERAL,
    NONE,
    OPERATOR,
    OTHER,
    ROLES,
    SPAN_END,
    SPAN_START,
    UNION,
)
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table

_KINDS = [entry for entry in QUESTIONS.values() if "ask" in entry]
_COMPOSED_KINDS = [entry for entry in COMPOSITIONS.values() if "ask" in entry]
_COMPOSED_SHARE = 0.65
_REAL_SHARE = 0.4
_DRILLS_PER_TABLE = 16
_TABLES_TRIED = 10
_MOST_CELLS = 5000
_LONGEST_ANSWER = 12


class Drill(NamedTuple):
    text: str
    problem: Problem
    actions: Ints  # [step], padded with NONE
    answer: tuple[str, ...]

    @property
    def example(self) -> Example:
        return Example(self.problem, NO_TARGET)

    def accepts(self, actions: Ints, answer: tuple[str, ...]) -> bool:
        """Any program with its answer; but only its own if that is a truth, which half have."""
        if self.answer[0] in self.problem.truth_words:
            ours, theirs = (self.problem.program(a.tolist()) for a in (self.actions, actions))
            return str(ours) == str(theirs)
        return answer == self.answer


def make_drills(
    tables: Sequence[Table], count: int, seed: int, language: Language = LANGUAGE
) -> list[Drill]:
    """Questions on some of these tables and on made-up ones, in random order.

    A question is passed over if the language cannot spell its program.
    """
    random = Random(seed)
    tables = [table for table in tables if table.row_count * len(table.columns) <= _MOST_CELLS]
    drills: list[Drill] = []
    # Some kinds suit few tables, so each is tried on several.
    recent: deque[tuple[Topic, ProblemMaker]] = deque(maxlen=_TABLES_TRIED)
    while len(drills) < count:
        is_real = tables and random.random() < _REAL_SHARE
        topic = topic_of(random.choice(tables)) if is_real else made_up_topic(random)
        recent.append((topic, ProblemMaker(topic.table, language)))
        for _ in range(min(_DRILLS_PER_TABLE, 2 * len(recent))):
            is_composed = language.composes and random.random() < _COMPOSED_SHARE
            kind = weighted(_COMPOSED_KINDS if is_composed else _KINDS, random)
            for topic, maker in random.sample(recent, len(recent)):
                with suppress(UnfitError, DataError):
                    drills.append(_draw(kind, topic, maker, random))
                    break
    return random.sample(drills, count)


def _draw(kind: Entry, topic: Topic, maker: ProblemMaker, random: Random) -> Drill:
    text, programs = Draft(topic, random).write(kind)
    problem = None
    for printed in programs:
        with suppress(UnfitError, ProgramError):
            program = parse_program(printed, topic.table)
            # Running is cheaper than posing, so it comes first.
            if len(program.run().answer) > int(kind.get("items", _LONGEST_ANSWER)):
                continue
            problem = problem or maker.pose(text)
            actions = _spell(program.steps, problem)
            padded = np.array(
                actions + [NONE] * (maker.language.max_length - len(actions)), np.int32
            )
            return Drill(text, problem, padded, problem.program(actions).run().answer)
    raise UnfitError


def _spell(steps: Sequence[Step], problem: Problem) -> list[int]:
    """The actions for these steps, if linking found them and the search would offer them."""
    actions, parts = [_action_of(step, problem) for step in steps], problem.world.actions
    # The search takes adjacent conditions in the order of their words.
    run = next(i for i, step in enumerate(steps) if ROLES[step.operator] != FILTER)
    if ROLES[steps[run].operator] != UNION:
        actions[:run] = sorted(actions[:run], key=lambda action: parts[action, SPAN_START])
    phase, language = 0, problem.language
    for step in steps:
        phase = language.next_phases[phase, ROLES[step.operator]]
    if phase != FINISHED:
        actions += np.flatnonzero(ROLES[parts[:, OPERATOR]] == END).tolist()
    for length, action in enumerate(actions):
        prefix = np.array(actions[:length], np.int32)
        if action not in look_ahead(problem.world, NO_TARGET, prefix)[1]:
            raise UnfitError
    return actions


def _action_of(step: Step, problem: Problem) -> int:
    """Of the actions that do what the step does, that whose literal has the most words."""
    parts, wanted = problem.world.actions, step.literal
    by_rows = "matches" in OPERATORS[step.operator].parameters

    def fits(action: int) -> bool:
        if wanted is None:
            return bool(parts[action, FIELD] == step.field and parts[action, OTHER] == step.other)
        literal = problem.literals[parts[action, LITERAL]]
        if by_rows:
            same_column = parts[action, COLUMN] == problem.table.fields[step.field].column
            return same_column and literal.rows.tobytes() == wanted.rows.tobytes()
        return parts[action, FIELD] == step.field and literal.bounds == wanted.bounds

    found = list(filter(fits, np.flatnonzero(parts[:, OPERATOR] == step.operator).tolist()))
    if not found:
        raise UnfitError
    return max(found, key=lambda action: parts[action, SPAN_END] - parts[action, SPAN_START])
