"""Questions that their tables do not answer, from which a ranker learns to reject a whole beam."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from rlsys.actors.tables.candidates import decode
from rlsys.envs.errors import TableError
from rlsys.envs.tables.features.problem import MAX_QUESTION_WORDS, Problem, ProblemMaker
from rlsys.envs.tables.language.literals import Kind, Literal
from rlsys.envs.tables.language.operators import OPCODES
from rlsys.envs.tables.language.world import (
    COLUMN,
    FIELD,
    LITERAL,
    NONE,
    OPERATOR,
    SPAN_END,
    SPAN_START,
)
from rlsys.envs.tables.linking.linker import IN_CELL, IN_HEADER, MEANS_HEADER
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.rowsets import members
from rlsys.learners.tables.policy import Policy
from rlsys.qa.stages.beams import RankingExample, causes_of

_MOST_CELLS_COPIED = 2000
_SHARE_WITHOUT_ITS_COLUMN = 0.6
_WEIGHT_OF_CHECKED = 4

# A question, and the cause of each of its words.
Stray = tuple[Problem, list[int]]


def stray_examples(
    examples: Sequence[RankingExample], policy: Policy, share: float, width: int, seed: int
) -> list[RankingExample]:
    """Up to `share` as many again: questions put to another table, or with a name swapped.

    In a language that composes, most have a value or a column taken out of their table instead.
    """
    random, count = np.random.default_rng(seed), round(share * len(examples))
    makers: dict[Table, ProblemMaker] = {}
    strays: list[Stray] = []
    # A program that is right by accident does not need what is taken out, so checked ones count
    # several times. Only a question that names a value can lose one, and the loss is hardest to
    # see beside another value that is still there.
    sources = [*examples, *[e for e in examples if e.is_checked] * _WEIGHT_OF_CHECKED]
    conditioned = [e for e in sources for _ in range(min(len(_names(e)), 2) ** 2)] or sources
    for turn, (first, second) in enumerate(
        random.integers(len(examples), size=(count, 2)).tolist()
    ):
        native, foreign, table = examples[first], examples[second], examples[first].problem.table
        if policy.language.composes and turn % 4:
            among = conditioned if turn % 4 > 1 else sources
            native = among[random.integers(len(among))]
            table = native.problem.table
            if native.right[0] and table.row_count * len(table.columns) <= _MOST_CELLS_COPIED:
                with suppress(TableError):
                    take_out = _without_value if turn % 4 > 1 else _without_column
                    strays += take_out(native, random)
            continue
        is_whole = turn % 3 == 0
        question, name = (
            (foreign.problem.words, "") if is_whole else _with_foreign_name(native, foreign)
        )
        if question:
            maker = makers[table] = makers.get(table) or ProblemMaker(table, policy.language)
            problem = maker.pose(" ".join(question[:MAX_QUESTION_WORDS]))
            # A question such as "how many rows are there" is at home on any table.
            if not is_whole or 2 * _linked_words(problem) < _linked_words(foreign.problem):
                strays.append((problem, causes_of(problem, "value", name)))
    beams = decode(policy, [problem for problem, _ in strays], width)
    return [
        RankingExample(problem, beam.abridged(), [False] * len(beam.programs), causes)
        for (problem, causes), beam in zip(strays, beams, strict=True)
    ]


def _linked_words(problem: Problem) -> int:
    return int(problem.features.relations.any(axis=(0, 2)).sum())


def _with_foreign_name(native: RankingExample, foreign: RankingExample) -> tuple[list[str], str]:
    """A table's own question, about something that only another table has; and that thing."""
    table, question = native.problem.table, native.problem.words
    for ours, theirs in zip(_names(native), _names(foreign), strict=False):
        name = foreign.problem.words[theirs.start : theirs.stop]
        if not any(map(table.words.has, name)):
            return question[: ours.start] + name + question[ours.stop :], " ".join(name)
    return [], ""


def _names(example: RankingExample) -> list[range]:
    """The words that the best program finds in cells, if it is right."""
    return (
        example.problem.spelled_spans(example.beam.programs[0].tolist()) if example.right[0] else []
    )


def _steps(example: RankingExample, random: np.random.Generator) -> list[list[int]]:
    """The parts of the best program's actions, in random order."""
    program = example.beam.programs[0]
    return example.problem.world.actions[random.permutation(program[program != NONE])].tolist()


def _without_value(example: RankingExample, random: np.random.Generator) -> list[Stray]:
    """The question, on a table that lacks a value which it names, and perhaps that column too."""
    problem, table = example.problem, example.problem.table
    for step in _steps(example, random):
        span = slice(step[SPAN_START], step[SPAN_END])
        literal = problem.literals[step[LITERAL]] if step[LITERAL] != NONE else None
        is_value = literal and (literal.kind <= Kind.WORDS or _is_time(literal))
        if not literal or not is_value or step[OPERATOR] != OPCODES["where"]:
            continue
        column, rows = step[COLUMN], members(literal.rows)
        others, cells = np.setdiff1d(np.arange(table.row_count), rows), list(table.columns[column])
        if not len(others) or problem.features.relations[:, span, IN_HEADER].any():
            continue
        for row, other in zip(rows.tolist(), random.choice(others, len(rows)), strict=True):
            cells[row] = cells[other]
        columns = [*table.columns[:column], cells, *table.columns[column + 1 :]]
        is_dropped = column > 0 and random.random() < _SHARE_WITHOUT_ITS_COLUMN
        rest = _but_for(table, column) if is_dropped else Table(table.header, columns)
        stray = _posed_on(rest, problem)
        if not stray.features.relations[:, span, IN_CELL:].any():
            return [(stray, causes_of(stray, "value", " ".join(problem.words[span])))]
    return []


def _without_column(example: RankingExample, random: np.random.Generator) -> list[Stray]:
    """The question, on a table that lacks a column which it names and needs."""
    problem, table = example.problem, example.problem.table
    for step in _steps(example, random):
        if step[FIELD] == NONE:
            continue
        column, relations = table.fields[step[FIELD]].column, problem.features.relations
        naming = relations[column, :, :IN_CELL].max(axis=1)
        naming &= [word not in words.STOP_WORDS for word in problem.words]
        # A word that another header has too may still find its column.
        is_own = naming & ~np.delete(relations, column, axis=0)[..., :MEANS_HEADER].any(axis=(0, 2))
        if is_own.any() and column:
            stray, first = _posed_on(_but_for(table, column), problem), int(is_own.argmax())
            phrase = problem.words[first : first + 1 + bool(is_own[first + 1 : first + 2].any())]
            return [(stray, causes_of(stray, "column", " ".join(phrase)))]
    return []


def _is_time(literal: Literal) -> bool:
    """Any other number may well match no row, in a question that is sound."""
    is_year = literal.kind is Kind.NUMBER and 1800 < literal.bounds.low < 2100
    return is_year or literal.kind is Kind.DATE


def _but_for(table: Table, column: int) -> Table:
    kept = [other for other in range(len(table.columns)) if other != column]
    return Table([table.header[c] for c in kept], [table.columns[c] for c in kept])


def _posed_on(table: Table, problem: Problem) -> Problem:
    return ProblemMaker(table, problem.language).pose(" ".join(problem.words))
