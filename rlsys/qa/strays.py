"""Questions that their tables do not answer, from which a ranker learns to reject a whole beam."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlsys.actors.tables.candidates import Policy, decode
from rlsys.envs.tables.literals import Kind
from rlsys.envs.tables.problem import MAX_QUESTION_WORDS, Problem, ProblemMaker
from rlsys.envs.tables.space import LITERAL, NONE, SPAN_END, SPAN_START
from rlsys.envs.tables.table import Table
from rlsys.learners.tables.ranker_update import Lesson


def stray_lessons(
    lessons: Sequence[Lesson], policy: Policy, share: float, width: int, seed: int
) -> list[Lesson]:
    """About `share` as many again, whose programs are all wrong."""
    random = np.random.default_rng(seed)
    pairs = random.integers(len(lessons), size=(round(share * len(lessons)), 2)).tolist()
    makers: dict[Table, ProblemMaker] = {}
    problems: list[Problem] = []
    for turn, (own, foreign) in enumerate(pairs):
        table = lessons[own].problem.table
        if question := _stray(lessons[own], lessons[foreign], is_whole=turn % 3 == 0):
            maker = makers[table] = makers.get(table) or ProblemMaker(table)
            problems.append(maker.pose(" ".join(question[:MAX_QUESTION_WORDS])))
    return [
        Lesson(problem, beam, [False] * len(beam.programs))
        for problem, beam in zip(problems, decode(policy, problems, width), strict=True)
    ]


def _stray(own: Lesson, foreign: Lesson, is_whole: bool) -> list[str]:
    """Another table's question; or the table's own, about something that only the other has."""
    table, question = own.problem.table, own.problem.words
    if foreign.problem.table is table:
        return []
    if is_whole:
        return foreign.problem.words
    for ours, theirs in zip(_names(own), _names(foreign), strict=False):
        name = foreign.problem.words[theirs]
        if not any(map(table.words.has, name)):
            return question[: ours.start] + name + question[ours.stop :]
    return []


def _names(lesson: Lesson) -> Iterator[slice]:
    """The words that the best program finds in cells, if it is right."""
    problem = lesson.problem
    for action in lesson.beam.programs[0].tolist() if lesson.right[0] else ():
        parts = problem.world.actions[action].tolist()
        is_literal = action != NONE and parts[LITERAL] != NONE
        if is_literal and problem.literals[parts[LITERAL]].kind in (Kind.CELL, Kind.WORDS):
            yield slice(parts[SPAN_START], parts[SPAN_END])
