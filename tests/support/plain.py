"""A slow and obvious version of the language, the oracle for the kernels.

It knows plain programs: row operators and one output. Those that compose are checked with pandas.
Rows are sorted lists, numbers are exact fractions, and a missing value is a missing key.
"""

import datetime
import math
import operator
import statistics
from collections import Counter
from decimal import Context
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import groupby

import pytest

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.language.declaration import Gives, Role
from rlsys.envs.tables.language.literals import Kind
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.world import COLUMN, MARKED, OPERATOR, SPAN_END, SPAN_START
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.views import View

_OUTCOMES = {Kind.WON: operator.gt, Kind.LOST: operator.lt, Kind.DRAWN: operator.eq}
_LETTERS = {Kind.PART: operator.contains, Kind.PREFIX: str.startswith, Kind.SUFFIX: str.endswith}
_ROW_ROLES = {Role.FILTER: "F", Role.UNION: "U", Role.STEP: "S"}
_INEXACT = {"average", "percentile", "variance", "deviation", "correlation"}


@lru_cache(maxsize=256)
def _column(table, field):
    """Each row's value, as the decimal that was written."""
    return {
        row: int(value) if value.is_integer() else Fraction(repr(value))
        for row, value in enumerate(table.values[field].tolist())
        if not math.isnan(value)
    }


def _view(table, column, view):
    fields = table.fields
    return _column(table, fields.index((column, view))) if (column, view) in fields else {}


def _date_parts(ordinal):
    digits = f"{ordinal:08}"
    return int(digits[:4]), int(digits[4:6]), int(digits[6:])


def _side(value, quantity):
    """-1, 0 or 1 as a value is below, at or above a number, or the known parts of a date."""
    if isinstance(quantity, float):
        ours, theirs = float(value), quantity
    else:
        ours = [piece for piece, part in zip(_date_parts(value), quantity, strict=True) if part]
        theirs = [part for part in quantity if part]
    return (ours > theirs) - (ours < theirs)


@lru_cache(maxsize=1024)
def _sides(table, field, kind, quantity):
    """Each row's side of the low end of a quantity, and of its high end."""
    low, high = quantity if kind in (Kind.RANGE, Kind.PERIOD) else (quantity, quantity)
    return {row: (_side(v, low), _side(v, high)) for row, v in _column(table, field).items()}


@lru_cache(maxsize=1024)
def _matching(table, field, kind, value):
    everything = set(range(table.row_count))
    if table.fields[field].view is View.WEEKDAY:
        dates = _view(table, table.fields[field].column, View.DATE)
        days = {row: datetime.date(*_date_parts(date)) for row, date in dates.items() if date % 100}
        return {row for row, day in days.items() if f"{day:%A}" in words.DAYS_NAMED[value]}
    if kind in _LETTERS:
        return {r for r in everything if _LETTERS[kind](table.columns[field][r].lower(), value)}
    if kind in (Kind.CELL, Kind.WORDS):
        phrase, *cells = [
            "|".join(["", *map(words.key, words.split(text)), ""])
            for text in (value, *table.columns[field])
        ]
        holds = operator.eq if kind is Kind.CELL else operator.contains
        return {row for row in everything if holds(cells[row], phrase)}
    if kind in _OUTCOMES:
        ours, theirs = _view(table, field, View.NUMBER), _view(table, field, View.SECOND)
        return {row for row in ours if row in theirs and _OUTCOMES[kind](ours[row], theirs[row])}
    if kind in (Kind.BLANK, Kind.FILLED):
        written = {row for row in everything if table.columns[field][row].strip("-? ")}
        filled = set(_view(table, field, View.NUMBER)) or written
        return filled if kind is Kind.FILLED else everything - filled
    sides = _sides(table, field, kind, value)
    return {row for row, (low, high) in sides.items() if low >= 0 >= high}


def _mean(numbers):
    return Fraction(sum(numbers), len(numbers))


class _Call:
    """One step's arguments, on some rows."""

    def __init__(self, table, step, rows):
        self.table, self.step, self.rows = table, step, rows
        self.everything = list(range(table.row_count))
        self.column, self.other = _column(table, step.field), _column(table, step.other)

    @cached_property
    def values(self):
        return [self.column[row] for row in self.rows if row in self.column]

    @property
    def others(self):
        return [self.other[row] for row in self.rows if row in self.other]

    @property
    def matches(self):
        kind, value, field, *_ = self.step.literal
        return _matching(self.table, field, kind, value)

    @property
    def number(self):
        return int(self.step.literal.value)

    def compared(self, holds):
        kind, value, field, *_ = self.step.literal
        sides = _sides(self.table, field, kind, value)
        return [row for row in self.rows if row in sides and holds(*sides[row])]

    def holding(self, values, rows=None):
        return [row for row in rows or self.rows if self.column.get(row) in values]

    def extreme(self, pick):
        return self.values and self.holding([pick(self.values)])

    def relative(self, holds):
        """The other rows of the table whose value compares so with the one row's."""
        return [
            row
            for row, value in self.column.items()
            if self.values and holds(value, *self.values) and [row] != self.rows
        ]

    def nearest(self, holds, pick):
        beyond = [self.column[row] for row in self.relative(holds)]
        return beyond and self.holding([pick(beyond)], self.everything)

    def shifted(self, by):
        is_some = self.rows != self.everything
        return [row + by for row in self.rows if is_some and 0 <= row + by < len(self.everything)]

    def between(self):
        inside = self.everything[self.rows[0] + 1 : self.rows[-1]]
        return inside if self.rows != self.everything else []

    def longest_run(self):
        runs = groupby(enumerate(self.rows), lambda pair: pair[1] - pair[0])
        return max(([row for _, row in run] for _, run in runs), key=len)

    def placed(self, items):
        is_place = self.step.literal.kind is Kind.PLACE
        return items[self.number - 1 if is_place else 0 : self.number]

    def ranked(self, reverse):
        return self.holding(self.placed(sorted(self.values, reverse=reverse)))

    def first_ranked(self, reverse):
        known = [row for row in self.rows if row in self.column]
        is_count = self.step.literal.kind is Kind.COUNT or self.number == 1
        return is_count and sorted(known, key=self.column.get, reverse=reverse)[: self.number]

    def or_compared(self, holds):
        return {*self.rows, *_Call(self.table, self.step, self.everything).compared(holds)}

    def quantile(self, share):
        if not (self.values and 0 <= share <= 1):
            return None
        values, place = sorted(self.values), (len(self.values) - 1) * share
        low, high = values[math.floor(place)], values[math.ceil(place)]
        return low + (high - low) * (place % 1)

    def spread(self, measure):
        return Fraction(measure(map(Fraction, self.values))) if len(self.values) > 1 else None

    def correlation(self):
        both = [row for row in self.rows if row in self.column and row in self.other]
        sides = [[float(side[row]) for row in both] for side in (self.column, self.other)]
        varies = all(len(set(side)) > 1 for side in sides)
        return Fraction(statistics.correlation(*sides)) if varies else None

    def best_group(self, pick, figure):
        counted = [row for row in self.rows if row in self.column and row in self.other]
        groups = {
            text: [self.column[row] for row in rows]
            for text, rows in groupby(sorted(counted, key=self.other.get), self.other.get)
        }
        if len(groups) == len(counted):
            return []
        best = pick(map(figure, groups.values()))
        winners = [text for text, amounts in groups.items() if figure(amounts) == best]
        return [row for row in self.rows if self.other.get(row) in winners]

    def cells(self, values):
        firsts = {self.column[row]: row for row in reversed(self.holding(set(values)))}
        texts = self.table.texts[self.step.field]
        return tuple(texts[row].strip() for row in sorted(firsts.values())) or None

    def by_frequency(self, pick):
        counts = Counter(self.values)
        if len(set(counts.values())) < 2:
            return None
        return self.cells(text for text in counts if counts[text] == pick(counts.values()))

    def days_between(self):
        ends = [_date_parts(pick(self.values, default=0)) for pick in (min, max)]
        if len(self.values) < 2 or not all(day for *_, day in ends):
            return None
        early, late = (datetime.date(year or 1999, month, day) for year, month, day in ends)
        return (late - early).days

    def of_sums(self, combine):
        return combine(sum(self.values), sum(self.others)) if self.values and self.others else None

    def extreme_column(self, pick):
        totals = {
            field: sum(numbers)
            for field in self.table.series
            if (numbers := _Call(self.table, self.step._replace(field=field), self.rows).values)
        }
        if not totals:
            return None
        return (self.table.header[self.table.fields[pick(totals, key=totals.get)].column],)


_ON_ANY_ROWS = {
    "count": lambda c: len(c.rows),
    "any": lambda c: bool(c.rows),
    "none": lambda c: not c.rows,
    "every": lambda c: c.rows == c.everything,
    "includes": lambda c: any(row in c.matches for row in c.rows),
    "count_above": lambda c: len(c.rows) > c.number,
    "count_at_least": lambda c: len(c.rows) >= c.number,
    "count_below": lambda c: len(c.rows) < c.number,
}
_ON_SOME_ROWS = {
    "where": lambda c: c.matches.intersection(c.rows),
    "where_not": lambda c: set(c.rows) - c.matches,
    "above": lambda c: c.compared(lambda low, high: high > 0),
    "at_least": lambda c: c.compared(lambda low, high: low >= 0),
    "below": lambda c: c.compared(lambda low, high: low < 0),
    "at_most": lambda c: c.compared(lambda low, high: high <= 0),
    "exceeds": lambda c: [
        row for row in c.rows if c.column.get(row, -math.inf) > c.other.get(row, math.inf)
    ],
    "equal_to": lambda c: c.compared(lambda low, high: low >= 0 >= high),
    "equals": lambda c: [r for r in c.rows if c.column.get(r, math.inf) == c.other.get(r)],
    "top": lambda c: c.first_ranked(reverse=True),
    "bottom": lambda c: c.first_ranked(reverse=False),
    "sharing": lambda c: c.holding(set(c.values), c.everything),
    "not_sharing": lambda c: c.holding({*c.column.values()} - {*c.values}, c.everything),
    "next": lambda c: c.shifted(1),
    "previous": lambda c: c.shifted(-1),
    "all_after": lambda c: c.everything[c.rows[-1] + 1 :],
    "all_before": lambda c: c.everything[: c.rows[0]],
    "or_where": lambda c: c.matches.union(c.rows),
    "or_first": lambda c: {*c.rows, c.everything[0]},
    "or_last": lambda c: {*c.rows, c.everything[-1]},
    "or_argmax": lambda c: {*c.rows, *_Call(c.table, c.step, c.everything).extreme(max)},
    "or_argmin": lambda c: {*c.rows, *_Call(c.table, c.step, c.everything).extreme(min)},
    "or_above": lambda c: c.or_compared(lambda low, high: high > 0),
    "or_at_least": lambda c: c.or_compared(lambda low, high: low >= 0),
    "or_below": lambda c: c.or_compared(lambda low, high: low < 0),
    "or_at_most": lambda c: c.or_compared(lambda low, high: high <= 0),
    "cells": lambda c: c.cells(c.values),
    "all_cells": lambda c: tuple(cells[row] for row in c.rows for cells in c.table.columns),
    "maximum": lambda c: max(c.values, default=None),
    "minimum": lambda c: min(c.values, default=None),
    "median": lambda c: c.quantile(Fraction(1, 2)),
    "percentile": lambda c: c.quantile(Fraction(c.step.literal.value) / 100),
    "variance": lambda c: c.spread(statistics.variance),
    "deviation": lambda c: c.spread(statistics.stdev),
    "correlation": _Call.correlation,
    "count_difference": lambda c: abs(len(c.rows) - len(c.matches)),
    "sum_both": lambda c: c.of_sums(operator.add),
    "gap_between": lambda c: c.of_sums(lambda one, other: abs(one - other)),
    "highest_column": lambda c: c.extreme_column(max),
    "lowest_column": lambda c: c.extreme_column(min),
}
_ON_ONE_ROW = {
    "same": lambda c: c.relative(operator.eq),
    "greater": lambda c: c.relative(operator.gt),
    "smaller": lambda c: c.relative(operator.lt),
    "next_higher": lambda c: c.nearest(operator.gt, min),
    "next_lower": lambda c: c.nearest(operator.lt, max),
    "number": lambda c: c.column.get(*c.rows),
}
_ON_SEVERAL_ROWS = {
    "first": lambda c: c.rows[:1],
    "last": lambda c: c.rows[-1:],
    "argmax": lambda c: c.extreme(max),
    "argmin": lambda c: c.extreme(min),
    "between": _Call.between,
    "longest_run": _Call.longest_run,
    "from_top": lambda c: c.placed(c.rows),
    "from_bottom": lambda c: c.placed(c.rows[::-1]),
    "from_highest": lambda c: c.ranked(reverse=True),
    "from_lowest": lambda c: c.ranked(reverse=False),
    "max_total": lambda c: c.best_group(max, sum),
    "min_total": lambda c: c.best_group(min, sum),
    "max_mean": lambda c: c.best_group(max, _mean),
    "min_mean": lambda c: c.best_group(min, _mean),
    "most_common": lambda c: c.by_frequency(max),
    "least_common": lambda c: c.by_frequency(min),
    "count_distinct": lambda c: len(set(c.values)),
    "sum": lambda c: sum(c.values) if c.values else None,
    "average": lambda c: _mean(c.values) if c.values else None,
    "difference": lambda c: max(c.values) - min(c.values) if len(c.values) > 1 else None,
    "days_between": _Call.days_between,
    "only": lambda c: c.matches.issuperset(c.rows),
    "alike": lambda c: len(c.values) == len(c.rows) and len(set(c.values)) == 1,
}
TWINS = _ON_ANY_ROWS | _ON_SOME_ROWS | _ON_ONE_ROW | _ON_SEVERAL_ROWS


def apply(table, step, rows, composes=True):
    """A list of rows, a number, a truth, a tuple of texts, or None where the step has no result."""
    name, role = OPERATORS[step.operator].name, OPERATORS[step.operator].role
    needs = (_ON_ANY_ROWS, _ON_SOME_ROWS, _ON_ONE_ROW, _ON_SEVERAL_ROWS)
    fewest = 1 if composes and role is Role.FIGURE else 2
    fits = (True, len(rows) > 0, len(rows) == 1, len(rows) >= fewest)
    if not any(fit and name in twins for fit, twins in zip(fits, needs, strict=True)):
        return None
    result = TWINS[name](_Call(table, step, rows))
    if role not in _ROW_ROLES:
        return result
    return sorted(result) if result or role is Role.FILTER else None


def _printed(result, truth_words):
    if isinstance(result, bool):
        return (truth_words[0] if result else truth_words[1],)
    if isinstance(result, int | Fraction):
        return (f"{Context(prec=15).divide(*result.as_integer_ratio()).normalize():f}",)
    return result


def is_plain(program):
    *before, last = (OPERATORS[step.operator] for step in program.steps)
    return last.name in TWINS and all(declared.role in _ROW_ROLES for declared in before)


def _in_order(table, ranking, step, rows):
    """After a step that takes so many rows, cells are listed by its field, repeats and all."""
    sign, keys = OPERATORS[ranking.operator].direction, _column(table, ranking.field)
    rows = sorted(rows, key=lambda row: sign * keys.get(row, sign * math.inf) if sign else 0)
    return tuple(cell for row in rows for cell in apply(table, step, [row]) or ())


def run(program):
    """The answer, or None."""
    table, state, ranking = program.table, list(range(program.table.row_count)), None
    for step in program.steps:
        rows, state = state, apply(table, step, state)
        if state is None:
            return None
        if OPERATORS[step.operator].role is Role.CELLS and ranking:
            return _in_order(table, ranking, step, rows)
        if step.literal and step.literal.kind is Kind.COUNT and step.literal.value > 1:
            ranking = step
    return _printed(state, program.truth_words)


def agrees(program):
    """Assert that running the program does as `run` does; return whether it has a result."""
    if (expected := run(program)) is None:
        with pytest.raises(ProgramError, match="no result"):
            program.run()
    elif OPERATORS[program.steps[-1].operator].name in _INEXACT:
        assert float(*program.run().answer) == pytest.approx(float(*expected), rel=1e-11), program
    else:
        assert program.run().answer == expected, (program, expected)
    return expected is not None


class Mask:
    """The rules for which row operators and first outputs the search is offered."""

    def __init__(self, problem):
        self.problem, parts = problem, problem.world.actions.tolist()
        # `end` is no step, and is the only action that leaves a program empty.
        self.steps = [(*problem.program([a]).steps, None)[0] for a in range(len(parts))]
        self.operators = [OPERATORS[part[OPERATOR]] for part in parts]
        self.words = [range(part[SPAN_START], part[SPAN_END]) for part in parts]
        self.columns = [part[COLUMN] for part in parts]
        self.everything = list(range(problem.table.row_count))
        self.composes, self._results = problem.language.composes, {}

    def _result(self, action, rows):
        if (key := (action, *rows)) not in self._results:
            self._results[key] = apply(self.problem.table, self.steps[action], rows, self.composes)
        return self._results[key]

    def _takes_its_words(self, prefix, action):
        span, role = self.words[action], self.operators[action].role
        is_percentile = self.operators[action].name == "percentile"
        if not span or is_percentile or self.operators[action].gives is Gives.TRUTH:
            return True
        is_free = all(set(span).isdisjoint(self.words[earlier]) for earlier in prefix)
        if role is Role.STEP:
            return is_free
        last = prefix[-1] if prefix else None
        if last is None or not self.words[last] or self.operators[last].role is Role.STEP:
            return is_free and role is Role.FILTER
        if role is Role.FILTER and self.operators[last].role is Role.UNION:
            return is_free
        if role is Role.UNION and span[0] == self.words[last][0]:
            return self.columns[last] < self.columns[action]
        stays = role is Role.FILTER or self.columns[last] == self.columns[action]
        between = self.problem.words[:MARKED][self.words[last].stop : span.start]
        stays |= self.composes and role is Role.UNION and bool({"or", "nor"} & set(between))
        return is_free and stays and self.words[last][0] < span[0]

    def offered(self, prefix):
        """The actions that may follow, each with its rows or its answer."""
        rows, found = self.everything, {}
        for action in prefix:
            rows = self._result(action, rows)
        shape = "".join(_ROW_ROLES[self.operators[action].role] for action in prefix)
        for action, declared in enumerate(self.operators):
            is_in_shape = shape + _ROW_ROLES.get(declared.role, "") in self.problem.language.stages
            if declared.name in TWINS and is_in_shape and self._takes_its_words(prefix, action):
                result = self._result(action, rows)
                is_condition = declared.role is Role.FILTER and declared.literals
                may_stay = self.composes and is_condition and declared.name != "where_not"
                if result is not None and (may_stay or result not in (rows, self.everything)):
                    found[action] = _printed(result, self.problem.truth_words)
        return found


def _programs(mask, prefix):
    found = {}
    for action, result in mask.offered(prefix).items():
        longer = (*prefix, action)
        found |= _programs(mask, longer) if isinstance(result, list) else {longer: result}
    return found


def all_programs(problem):
    """Every plain program that the search is offered, as actions, with its answer."""
    return _programs(Mask(problem), ())
