"""Ambiguities in a question or its table that rules find, without any network."""

from collections.abc import Sequence

import numpy as np

from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.linking.headers import header_words
from rlsys.envs.tables.linking.linker import MEANS_HEADER
from rlsys.envs.tables.linking.quantities import numeric_date
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.views import CALENDAR, View

_WITHIN_A_YEAR = View.DATE | View.MONTH_NAME | View.DAYS | CALENDAR
_MONTH_WORDS = words.stems(f"month monthly {' '.join(words.MONTHS)}")
_TIME_WORDS = _MONTH_WORDS | words.stems(
    """quarter q days latest earliest earlier later recent recently oldest newest first last next
    previous before after since until"""
)
# The days from 1900 to 1954, and to 2064.
_SERIAL_DATES = 20_000, 60_000
_ON_ANY_TABLE = words.stems(
    "row line entry record item table sheet chart file data we our me us give show tell t"
)
_WAY_OUT = "could be day first or month first. Write dates as 2024-02-01, or name the month."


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


def date_ambiguity(problem: Problem, actions: Sequence[int]) -> str | None:
    """The message, if a program's answer rests on a guess at the day of a date like 01/02/2024."""
    table, question = problem.table, problem.words
    if not any(view is View.DATE for _, view in table.fields):
        return (
            _serial_dates(table) if _MONTH_WORDS.intersection(map(words.stem, question)) else None
        )
    # Words that are found as a cell spells them need no reading.
    spelled = problem.spelled_spans(actions)
    asks_about_time = False
    for place, word in enumerate(question):
        date = numeric_date(question, place, table.date_order)
        last = place + 2 if date else place
        if not any(place in span and last in span for span in spelled):
            if date and not date.month:
                return f"the question's {'/'.join(question[place : last + 1])} {_WAY_OUT}"
            asks_about_time |= bool(date) or words.stem(word) in _TIME_WORDS

    steps = problem.program(actions).steps
    used = [
        table.fields[field] for step in steps for field in (step.field, step.other) if field != NONE
    ]
    timed = {column for column, view in used if view & _WITHIN_A_YEAR}
    for column, cell in table.unclear_dates.items():
        if column in timed or (asks_about_time and not timed):
            return f"in the column {table.names[column]!r}, dates such as {cell} {_WAY_OUT}"
    return None


def _serial_dates(table: Table) -> str | None:
    """The message for a column of dates that was saved as a spreadsheet's own numbers."""
    low, high = _SERIAL_DATES
    for (column, view), values in zip(table.fields, table.values, strict=True):
        is_named = view is View.NUMBER and "date" in header_words(table.header[column])
        if is_named and low < np.nanmin(values) <= np.nanmax(values) < high:
            return (
                f"the column {table.names[column]!r} holds serial numbers such as "
                f"{np.nanmin(values):.0f} in place of dates. Format it as dates, and save it again."
            )
    return None
