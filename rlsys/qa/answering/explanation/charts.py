"""Bar charts of the figures that a program computed for each group."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS
from rlsys.envs.tables.language.program import Program, Result, Step, StepTrace
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.table import Field
from rlsys.envs.tables.table.views import View
from rlsys.qa.answering.explanation.excerpts import clipped, shown_at

# So many bars have a label each. Groups with an order of their own may be more, side by side.
_MOST_LABELLED, _MOST_UPRIGHT = 12, 400
_FIGURES = (Role.FIGURE, Role.OPERAND, Role.ARITHMETIC)
# The figure by which each of these shorthands compares its groups.
_COMPARED_BY = {
    "max_total": "sum",
    "min_total": "sum",
    "max_mean": "average",
    "min_mean": "average",
    "most_common": "count",
    "least_common": "count",
}
_CALENDARS = (
    words.MONTHS,
    {name.lower(): place for place, day in enumerate(words.WEEKDAYS) for name in (day, day[:3])},
)


class Bar(NamedTuple):
    """One group. Its bar starts at, and is as long as, these percentages of the axis."""

    label: str
    value: float
    text: str
    start: float
    length: float
    is_kept: bool


class BarChart(NamedTuple):
    """One figure by group.

    Attributes:
        bars: In the groups' own order, or else from the highest. Of too many, those at both ends.
        omitted: How many lie between those ends.
        zero: Where 0 is on the axis, as a percentage.
    """

    title: str
    bars: list[Bar]
    omitted: int
    zero: float

    @property
    def is_upright(self) -> bool:
        return len(self.bars) > _MOST_LABELLED


def charts(program: Program, traces: Sequence[StepTrace]) -> list[BarChart]:
    """Those of the last step that computed figures for several groups."""
    for grouping, kept in _groupings(program, traces):
        result = grouping.run()
        roles = [OPERATORS[grouping.steps[place].operator].role for place in result.places]
        keys = [column for column, role in enumerate(roles) if role is Role.GROUP]
        figures = [column for column, field in enumerate(result.fields) if field == NONE]
        made = [_chart(grouping, result, keys, column, kept) for column in figures if keys]
        if made := [chart for chart in made if len(chart.bars) > 1]:
            return made
    return []


def _groupings(program: Program, traces: Sequence[StepTrace]) -> Iterator[tuple[Program, set[int]]]:
    """From the last step back, programs that may give figures by group, and the rows then kept."""
    kept: set[int] = set()
    for place, step in reversed(list(enumerate(program.steps))):
        operator, rows = OPERATORS[step.operator], traces[place].rows
        if rows is not None and not kept and operator.role is Role.HAVING:
            kept = set(rows.tolist())
        if rows is not None and (figure := _COMPARED_BY.get(operator.name)):
            key, field = (step.field, NONE) if figure == "count" else (step.other, step.field)
            spelled_out = Step(OPCODES["group"], key), Step(OPCODES[figure], field)
            yield program.up_to(place, *spelled_out), set(rows.tolist())
        elif operator.role in _FIGURES and any(t.groups is not None for t in traces[:place]):
            yield program.up_to(place + 1), kept


def _chart(
    program: Program, result: Result, keys: list[int], column: int, kept: set[int]
) -> BarChart:
    by_label: dict[str, int] = {}
    rows = result.rows
    for index, row in enumerate(rows):
        if row[column]:
            by_label.setdefault(" · ".join(row[key] for key in keys), index)
    labels, indices = list(by_label), list(by_label.values())
    values = [float(rows[index][column]) for index in indices]
    table_rows = [result.table_rows[index] for index in indices]

    order, omitted = np.argsort(np.negative(values), kind="stable").tolist(), 0
    is_simple = len(keys) == 1 and len(labels) <= _MOST_UPRIGHT
    if is_simple and (ranks := _ranks(program.table, result.fields[keys[0]], labels, table_rows)):
        order.sort(key=ranks.__getitem__)
    elif len(order) > _MOST_LABELLED:
        omitted = len(order) - _MOST_LABELLED
        del order[_MOST_LABELLED // 2 : -_MOST_LABELLED // 2]

    low, high = min([0.0, *values]), max([0.0, *values])
    span = (high - low) / 100 or 1
    texts = shown_at(result, program, [indices[group] for group in order])[column] if order else []
    bars = [
        Bar(
            label=clipped(labels[group]),
            value=values[group],
            text=clipped(text),
            start=(min(values[group], 0) - low) / span,
            length=abs(values[group]) / span,
            is_kept=table_rows[group] in kept,
        )
        for group, text in zip(order, texts, strict=True)
    ]
    by = " and ".join(result.columns[key] for key in keys)
    return BarChart(clipped(f"{result.columns[column]} by {by}"), bars, omitted, abs(low) / span)


def _ranks(table: Table, field: int, labels: list[str], rows: list[int]) -> list[float] | None:
    """Numbers to sort groups by, if they are months, weekdays, dates or whole numbers."""
    for calendar in _CALENDARS:
        if all(label.lower() in calendar for label in labels):
            return [calendar[label.lower()] for label in labels]
    if all(label.isdecimal() for label in labels):
        return list(map(float, labels))
    column, view = table.fields[field]
    if view in (View.TEXT, View.YEAR_MONTH) and Field(column, View.DATE) in table.fields:
        dates = table.values[table.fields.index(Field(column, View.DATE)), rows]
        return None if np.isnan(dates).any() else list(dates)
    return None
