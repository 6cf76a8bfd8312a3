"""Operators that compute a number from rows, and how any of them is computed for each group."""

import math

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    REGISTRY,
    Amounts,
    AnyRows,
    Dates,
    Measures,
    Numbers,
    OneRow,
    Role,
    Rows,
    SeveralRows,
    Texts,
    operator,
)
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import cues
from rlsys.envs.tables.language.operators.loops import (
    distinct_texts,
    extremes,
    group_at,
    split,
    sum_of,
    value_at,
    without_residue,
)
from rlsys.envs.tables.table.cells.calendar import day_number


@operator(Role.FIGURE, "count the rows", hints="many number count times")
def count(rows: AnyRows) -> float:
    return float(len(rows))


@operator(
    Role.FIGURE,
    "count the different values of {field}",
    cues="many number total amount count",
    further_cues="different distinct unique variety",
    hints="different distinct unique types kinds",
)
def count_distinct(rows: SeveralRows, values: Texts, tally: Floats) -> float:
    return float(distinct_texts(rows, values, tally))


@operator(Role.FIGURE, "give the number in {field}")
def number(rows: OneRow, values: Numbers) -> float:
    return values[rows[0]]


@operator(Role.FIGURE, "add up {field}", hints=cues.SUM)
def sum_(rows: SeveralRows, values: Amounts) -> float:
    return sum_of(rows, values)[0]


@operator(
    Role.FIGURE,
    "give the average of {field}",
    cues=cues.MEAN,
    further_cues="typical typically usual usually tend generally normally expected per rate",
    hints=cues.MEAN,
)
def average(rows: SeveralRows, values: Amounts) -> float:
    total, _, present = sum_of(rows, values)
    return total / present


@operator(Role.FIGURE, "give the highest {field}", cues=f"{cues.HIGH} range", hints=cues.MOST)
def maximum(rows: Rows, values: Measures) -> float:
    return extremes(rows, values)[1]


@operator(Role.FIGURE, "give the lowest {field}", cues=f"{cues.LOW} range", hints=cues.LEAST)
def minimum(rows: Rows, values: Measures) -> float:
    return extremes(rows, values)[0]


@leaf
def _quantile(rows: Ints, values: Floats, share: float, tally: Floats) -> float:
    """Between the two nearest values, in a straight line."""
    present = sum_of(rows, values)[2]
    if not (present and 0 <= share <= 1):
        return math.nan
    place = 1 + (present - 1) * share
    low = high = -value_at(rows, values, -1.0, np.floor(place), tally)
    if place > np.floor(place):
        high = -value_at(rows, values, -1.0, np.ceil(place), tally)
    return without_residue(low + (high - low) * (place - np.floor(place)), max(high, -low))


_MEDIAN = "median middle midpoint"
_QUANTILE = "percentile quartile quantile decile p q pctl"


@operator(Role.FIGURE, "give the median of {field}", cues=f"{_MEDIAN} typical", hints=_MEDIAN)
def median(rows: Rows, values: Amounts, tally: Floats) -> float:
    return _quantile(rows, values, 0.5, tally)


@operator(Role.FIGURE, "give percentile {literal} of {field}", cues=_QUANTILE, hints=_QUANTILE)
def percentile(rows: Rows, values: Measures, amount: Bounds, tally: Floats) -> float:
    return _quantile(rows, values, amount.low / 100, tally)


@leaf
def _moments(rows: Ints, values: Floats, others: Floats) -> tuple[int, float, float, float]:
    """Of the rows that have both: their count, and the sums of centred squares and products."""
    present, mean, other_mean, squares, other_squares, products = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in rows:
        if not math.isnan(values[row] + others[row]):
            present += 1
            gap, other_gap = values[row] - mean, others[row] - other_mean
            mean, other_mean = mean + gap / present, other_mean + other_gap / present
            squares += gap * (values[row] - mean)
            other_squares += other_gap * (others[row] - other_mean)
            products += gap * (others[row] - other_mean)
    return present, squares, other_squares, products


@operator(Role.FIGURE, "give the variance of {field}", cues="variance var", hints="variance var")
def variance(rows: Rows, values: Measures) -> float:
    present, squares, _, _ = _moments(rows, values, values)
    return squares / (present - 1) if present > 1 else math.nan


_variance = variance.function


@operator(
    Role.FIGURE, "give the standard deviation of {field}", cues=cues.SPREAD, hints=cues.SPREAD
)
def deviation(rows: Rows, values: Measures) -> float:
    return math.sqrt(_variance(rows, values))


_CORRELATION = "correlation correlated corr pearson relationship related associated association r"


@operator(
    Role.FIGURE,
    "give the correlation of {field} and {other}",
    cues=_CORRELATION,
    hints=_CORRELATION,
)
def correlation(rows: Rows, values: Measures, others: Measures) -> float:
    _, squares, other_squares, products = _moments(rows, values, others)
    return products / math.sqrt(squares * other_squares)


@operator(
    Role.FIGURE, "count the days from the first {field} to the last", cues="days", hints="days"
)
def days_between(rows: SeveralRows, values: Dates) -> float:
    low, high = extremes(rows, values)
    return day_number(high) - day_number(low) if sum_of(rows, values)[2] > 1 else math.nan


GROUPABLE = [op.name for op in REGISTRY.operators if op.role is Role.FIGURE and op is not number]
COUNT, SUM, AVERAGE = map(REGISTRY.operators.index, (count, sum_, average))
_run_figure = REGISTRY.compile(("rows", "values", "others", "bounds", "tally"), [Role.FIGURE])


@leaf
def by_group(
    figure: int,
    rows: Ints,
    keys: Floats,
    values: Floats,
    others: Floats,
    bounds: Bounds,
    tally: Floats,
    buckets: Ints,
    figures: Floats,
) -> int:
    """Give each of the rows the figure of its group, and return the number of groups.

    The figure is also written at the group's key, which is its first row in the table.
    """
    for row in rows:
        figures[row] = math.nan
    group_count = split(rows, keys, buckets)
    for group in range(group_count):
        members = group_at(buckets, group)
        value = _run_figure(figure, members, values, others, bounds, tally)
        # Equal means must tie, however they were divided.
        value = without_residue(value, abs(value)) if math.isfinite(value) else math.nan
        figures[int(keys[members[0]])] = value
        for row in members:
            figures[row] = value
    return group_count
