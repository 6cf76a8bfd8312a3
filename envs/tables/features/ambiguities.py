"""Ambiguities in a question or its table that rules find, without any network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.conditions import condition_literal
from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.literals import (
    QUANTITIES,
    STATES,
    Condition,
    Literal,
    quantity_literal,
    weekday_literal,
)
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.program import Program, Step
from rlsys.envs.tables.language.results import trace
from rlsys.envs.tables.language.world import NONE, SPAN_END, SPAN_START
from rlsys.envs.tables.linking.linker import IN_HEADER, MEANS_HEADER
from rlsys.envs.tables.linking.measures import other_currency
from rlsys.envs.tables.linking.quantities import numeric_date
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.rowsets import members
from rlsys.envs.tables.table.views import WITHIN_A_YEAR, View

_MONTH_WORDS = words.stems(" ".join(words.MONTHS))
_TIME_WORDS = _MONTH_WORDS | words.stems(
    """month monthly quarter q days latest earliest earlier later recent recently oldest newest
    first last next previous before after since until"""
)
_ON_ANY_TABLE = words.stems(
    "row line entry record item table sheet chart file data we our me us give show tell t"
)
# These steps compare the row that they are given with all the others.
_LOOK_BEYOND = ("greater", "smaller", "next_higher", "next_lower")


def is_foreign(problem: Problem) -> bool:
    """Whether the question is about something, and names no header and no cell of the table."""
    seen = problem.features
    linked = seen.relations.max(axis=0)
    if np.delete(linked, MEANS_HEADER, axis=1).any():
        return False
    explained = (linked.any(axis=1) | seen.hints.any(axis=1) | seen.shapes[:, 0]).tolist()
    return any(
        not (is_explained or word in words.STOP_WORDS or words.stem(word) in _ON_ANY_TABLE)
        for word, is_explained in zip(problem.words, explained, strict=True)
    )


def find_ambiguity(problem: Problem, actions: Sequence[int]) -> Ambiguity | None:
    """The first ambiguity, of the question or of its table, on which a program's answer rests."""
    if unclear := _unclear_date(problem, actions) or _unrated_amount(problem, actions):
        return unclear
    program = reread = problem.program(actions)
    for ambiguity in problem.table.ambiguities:
        counts_it = ambiguity.is_about_rows and not _fields(problem.table, program.steps)
        if counts_it or _is_passed_over(ambiguity, problem, actions):
            return ambiguity
        if not (places := _steps_reading(ambiguity, program)):
            continue
        if ambiguity.other_reading:
            # Columns of one table are written alike, so their other readings go together.
            reread = _on_table(reread, reread.table.with_readings(ambiguity))
            if _outcome(reread) != _outcome(program):
                return ambiguity
        elif ambiguity.groups is None or _mixes(ambiguity.groups, places, problem, actions):
            return ambiguity
    return None


def _unclear_date(problem: Problem, actions: Sequence[int]) -> Ambiguity | None:
    """A date such as 01/02/2024 in the question. One that a cell spells alike needs no reading."""
    table, question, spelled = problem.table, problem.words, problem.spelled_spans(actions)
    column = next((column for column, view in table.fields if view is View.DATE), None)
    for place in range(len(question)):
        date = numeric_date(question, place, table.date_order)
        is_spelled = any(place in span and place + 2 in span for span in spelled)
        if column is not None and date and not date.month and not is_spelled:
            reason = (
                f"The question's {'/'.join(question[place : place + 3])} could be day first or "
                "month first. Write it as 2024-02-01, or say which with --date-order."
            )
            return Ambiguity(column, View.DATE, reason, has_guess=False)
    return None


def _unrated_amount(problem: Problem, actions: Sequence[int]) -> Ambiguity | None:
    """An amount in the question that is in another currency than the column it is compared with."""
    table, steps = problem.table, problem.program(actions).steps
    compares = any(step.literal and step.literal.kind in QUANTITIES for step in steps)
    for column, view in _fields(table, steps) if compares else ():
        if view is View.NUMBER and (
            currency := other_currency(table, column, problem.words, problem.question)
        ):
            reason = (
                f"The question has an amount in {currency}, but the column {table.names[column]!r} "
                f"is in {table.units[column]}. {units.HOW_TO_GIVE_RATES}"
            )
            return Ambiguity(column, view, reason)
    return None


def _fields(table: Table, steps: Sequence[Step]) -> list[tuple[int, View]]:
    return [table.fields[f] for step in steps for f in (step.field, step.other) if f != NONE]


def _steps_reading(ambiguity: Ambiguity, program: Program) -> list[int]:
    def reads(step: Step) -> bool:
        fields = _fields(program.table, [step])
        if OPERATORS[step.operator].name == "all_cells":
            fields = [(ambiguity.column, View.TEXT)]
        if ambiguity.is_ordered and not (step.literal and step.literal.field != NONE):
            fields = [(column, view) for column, view in fields if view is not View.DATE]
        return any(column == ambiguity.column and view & ambiguity.views for column, view in fields)

    return [place for place, step in enumerate(program.steps) if reads(step)]


def _is_passed_over(ambiguity: Ambiguity, problem: Problem, actions: Sequence[int]) -> bool:
    """Whether the question asks about the column, and the ambiguity may have kept a program off it.

    No program is offered that picks no rows, or gives an empty cell.
    """
    table, steps = problem.table, problem.program(actions).steps
    used = _fields(table, steps)
    views = View(sum(view for column, view in table.fields if column == ambiguity.column))
    if View.DATE in views & ambiguity.views and ambiguity.groups is None:
        if any(view & WITHIN_A_YEAR and column != ambiguity.column for column, view in used):
            return False
        is_timed = ambiguity.is_ordered or any(view & WITHIN_A_YEAR for _, view in used)
        if _has_unplaced(_MONTH_WORDS if is_timed else _TIME_WORDS, problem, actions):
            return True
    if (views & ambiguity.views and View.TEXT not in ambiguity.views) or ambiguity.column in dict(
        used
    ):
        return False
    naming = problem.features.relations[..., IN_HEADER]
    unexplained = naming[ambiguity.column].copy()
    for step in steps:
        for column, _ in _fields(table, [step]):
            # In "the total quantity", a column called Total is not what is meant.
            hints = OPERATORS[step.operator].hints if naming[column].any() else frozenset()
            unexplained &= ~naming[column] & [words.stem(w) not in hints for w in problem.words]
    return bool(unexplained.any())


def _has_unplaced(stems: frozenset[str], problem: Problem, actions: Sequence[int]) -> bool:
    """Whether the question has one of these words, or a date, outside the program's literals."""
    spans = problem.world.actions[[a for a in actions if a != NONE]][:, [SPAN_START, SPAN_END]]
    question, order = problem.words, problem.table.date_order
    return any(
        (words.stem(word) in stems or numeric_date(question, place, order))
        and not any(start <= place < end for start, end in spans.tolist())
        for place, word in enumerate(question)
    )


def _on_table(program: Program, table: Table) -> Program:
    """The program on another reading of its table, in which its quantities match other rows."""
    steps = (
        s._replace(literal=s.literal and _matched_anew(s.literal, table)) for s in program.steps
    )
    return replace(program, table=table, steps=tuple(steps))


def _matched_anew(literal: Literal, table: Table) -> Literal:
    field, value = literal.field, literal.value
    if field == NONE or value is None:
        return literal
    if isinstance(value, Condition):
        return condition_literal(table, field, value)
    if isinstance(value, str):
        is_weekday = table.fields[field].view is View.WEEKDAY
        return weekday_literal(table, field, value) if is_weekday else literal
    return quantity_literal(table, field, value)


def _outcome(program: Program) -> object:
    """Its answer, and the cells behind that: two counts may be equal only by chance."""
    try:
        return program.run()[:2]
    except ProgramError:
        return None


def _mixes(groups: Ints, places: list[int], problem: Problem, actions: Sequence[int]) -> bool:
    """Whether these steps compare or add up rows of different groups."""
    steps = problem.program(actions).steps
    operators = [OPERATORS[step.operator] for step in steps]
    given = trace(problem.world, np.array([actions], np.int32), 0).given[0]
    is_read = np.zeros(len(groups), np.bool_)
    for place, operator in enumerate(operators):
        literal = steps[place].literal
        if place in places and not (literal and literal.kind in STATES):
            is_read[members(given[place])] = True
            is_read |= operator.role is Role.UNION or operator.name in _LOOK_BEYOND
        elif operator.role is Role.OPERAND and place > places[0]:
            is_read[members(given[place])] = True
    is_read &= groups >= 0
    # Figures that are only listed, one for each group of the program, are not compared.
    keys = np.zeros((1, len(groups)))
    keyed = [place for place, operator in enumerate(operators) if operator.role is Role.GROUP]
    listing = (Role.GROUP, Role.FIGURE, Role.CELLS, Role.END)
    if keyed and keyed[0] < places[0] and all(o.role in listing for o in operators[keyed[0] :]):
        keys = np.nan_to_num(problem.table.values[[steps[place].field for place in keyed]], nan=-1)
    pairs = np.unique(np.vstack([keys, groups])[:, is_read], axis=1)
    return pairs.shape[1] > np.unique(pairs[:-1], axis=1).shape[1]
