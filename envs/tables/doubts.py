"""Answers that would rest on a guess at which part of a date such as 01/02/2024 is the day."""

from collections.abc import Sequence

from rlsys.envs.tables import words
from rlsys.envs.tables.literals import Kind
from rlsys.envs.tables.problem import Problem
from rlsys.envs.tables.quantities import numeric_date
from rlsys.envs.tables.space import FIELD, LITERAL, NONE, OTHER, SPAN_END, SPAN_START
from rlsys.envs.tables.views import View

_WITHIN_A_YEAR = View.DATE | View.MONTH_NAME | View.DAYS
_TIME_WORDS = words.stems(
    """month monthly quarter q days latest earliest earlier later recent recently oldest newest
    first last next previous before after since until"""
) | frozenset(map(words.stem, words.MONTHS))
_WAY_OUT = "could be day first or month first. Write dates as 2024-02-01, or name the month."


def date_doubt(problem: Problem, actions: Sequence[int]) -> str | None:
    """Why a program's answer to the question cannot be given, if it cannot."""
    table, question = problem.table, problem.words
    if not any(view is View.DATE for _, view in table.fields):
        return None
    steps = problem.world.actions[[action for action in actions if action != NONE]].tolist()
    # Words that are found as a cell spells them need no reading.
    spelled = {
        place
        for step in steps
        if step[LITERAL] != NONE and problem.literals[step[LITERAL]].kind <= Kind.WORDS
        for place in range(step[SPAN_START], step[SPAN_END])
    }
    asks_about_time = False
    for place, word in enumerate(question):
        if place not in spelled:
            date = numeric_date(question, place, table.date_order)
            if date and not date.month and place + 1 not in spelled:
                return f"the question's {'/'.join(question[place : place + 3])} {_WAY_OUT}"
            asks_about_time |= bool(date) or words.stem(word) in _TIME_WORDS

    used = [
        table.fields[own] for step in steps for own in (step[FIELD], step[OTHER]) if own != NONE
    ]
    timed = {column for column, view in used if view & _WITHIN_A_YEAR}
    for column, cell in table.unclear_dates.items():
        if column in timed or (asks_about_time and not timed):
            return f"in the column {table.names[column]!r}, dates such as {cell} {_WAY_OUT}"
    return None
