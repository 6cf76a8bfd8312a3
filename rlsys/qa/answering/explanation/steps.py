"""A program step by step: the words of each, what came of it, and some of its rows."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.program import READING_ROLES, Program, StepTrace
from rlsys.qa.answering.explanation.excerpts import (
    Excerpt,
    clipped,
    excerpt,
    first_distinct,
    shown_at,
    with_short_names,
)
from rlsys.qa.description import counted

# A program's cards share these lines of the first screen. Each spends one on its header.
_LINES_ON_LAPTOP, _LINES_ON_PHONE = 20, 22
# On a phone, the words of a step go above its rows, and take about so many lines.
_LINES_OF_WORDS = 2
_MOST_ROWS_AT_FIRST, _COLUMNS_ON_PHONE = 6, 3
_MOST_ROWS, _MOST_COLUMNS = 50, 20
_MOST_NAMED = 3
_SIGNS = {"maximum": -1, "minimum": 1}


class StepLine(NamedTuple):
    """A step's number, from 1, its words, and what it kept or gave."""

    number: int
    words: str
    outcome: str


class Card(NamedTuple):
    """Adjacent steps that work on the same rows, and some of those rows."""

    lines: list[StepLine]
    row_count: int
    excerpt: Excerpt


def cards(program: Program, traces: Sequence[StepTrace]) -> list[Card]:
    table, in_program, made = program.table, _columns_of(traces), []
    for places, rows in _runs(program, traces):
        own = [traces[place] for place in places]
        # Cards are easiest to compare if their columns agree, as they can where all are in sight.
        leading = _leading_columns(own) if len(in_program) > _COLUMNS_ON_PHONE else []
        columns = first_distinct(_MOST_COLUMNS, leading, in_program, range(len(table.columns)))
        telling = (_telling_rows(program, place, traces[place]) for place in reversed(places))
        shown = first_distinct(_MOST_ROWS, *telling, map(int, rows))
        lines = [_line(program, place, traces[place]) for place in places]
        made.append(Card(lines, len(rows), excerpt(table, shown, columns, own)))
    return made


def rows_at_first(cards: Sequence[Card]) -> tuple[int, int]:
    """How many rows of each card fit the first screen of a laptop, and of a phone."""
    for_words = _LINES_OF_WORDS * sum(len(card.lines) for card in cards)
    on_laptop, on_phone = (
        min(max(lines // len(cards) - 1, 1), _MOST_ROWS_AT_FIRST)
        for lines in (_LINES_ON_LAPTOP, _LINES_ON_PHONE - for_words)
    )
    return on_laptop, on_phone


def _columns_of(traces: Sequence[StepTrace]) -> list[int]:
    return list(dict.fromkeys(chain.from_iterable(trace.columns for trace in traces)))


def _leading_columns(traces: Sequence[StepTrace]) -> list[int]:
    """In the order of the steps, but with one that was used among those in sight."""
    named, used = _columns_of(traces), [column for trace in traces for column in trace.used]
    return [*named[: _COLUMNS_ON_PHONE - 1], *used[:1], *named]


def _runs(program: Program, traces: Sequence[StepTrace]) -> list[tuple[list[int], Ints]]:
    """The places of each card's steps, and their rows."""
    roles = [OPERATORS[step.operator].role for step in program.steps]
    runs: list[tuple[list[int], Ints]] = []
    rows: Ints = np.empty(0, np.int32)
    for place, (trace, before) in enumerate(zip(traces, [None, *roles], strict=False)):
        # The columns of one answer differ in their rows only by their empty cells.
        if trace.rows is None or before is roles[place] is Role.CELLS:
            runs[-1][0].append(place)
            continue
        is_same = before is not None and np.array_equal(np.sort(rows), np.sort(trace.rows))
        places = runs.pop()[0] if is_same or before is Role.VERSUS else []
        # A step that only reads rows leaves them in the order that they were given.
        rows = rows if is_same and roles[place] in READING_ROLES else trace.rows
        runs.append(([*places, place], rows))
    return runs


def _telling_rows(program: Program, place: int, trace: StepTrace) -> list[int]:
    """Those to show first: one of each group that was chosen, or the rows at an extreme."""
    step, operator = program.steps[place], OPERATORS[program.steps[place].operator]
    if trace.rows is None:
        return []
    if trace.groups is not None and operator.role is not Role.GROUP:
        return trace.groups[np.isin(trace.groups, trace.rows)][:_MOST_ROWS].tolist()
    if sign := _SIGNS.get(operator.name):
        order = np.argsort(sign * program.table.values[step.field, trace.rows], kind="stable")
        return trace.rows[order[:_MOST_ROWS]].tolist()
    return []


def _line(program: Program, place: int, trace: StepTrace) -> StepLine:
    step = program.steps[place]
    words, operator = with_short_names(step.in_english(program.table)), OPERATORS[step.operator]
    if trace.groups is not None:
        return StepLine(place + 1, words, counted(len(trace.groups), "group"))
    if trace.rows is not None:
        rows = counted(len(trace.rows), "row")
        if operator.role not in READING_ROLES or operator.name == "all_cells":
            return StepLine(place + 1, words, rows)
        words += f" ({rows})" * (operator.role is Role.OPERAND)
    return StepLine(place + 1, words, _given(program.up_to(place + 1)))


def _given(program: Program) -> str:
    """The cells or figures that the last step of a program adds to its answer."""
    result, operator = program.run(), OPERATORS[program.steps[-1].operator]
    # These give one figure, which an answer repeats beside each group or row.
    count = 1 if operator.name in ("overall", "constant") else len(result.table_rows)
    if count > _MOST_NAMED:
        return counted(count, "cell" if operator.gives_cells else "figure")
    texts = shown_at(result, program, range(count))[result.places.index(len(program.steps) - 1)]
    return "; ".join(clipped(text) or "(empty)" for text in texts)
