"""The operators of the program language. See `declaration` for how to read a declaration.

A missing value is NaN, so every comparison with it is false; an operator that has no number to
give returns NaN, and is then not offered.

Stored models name their operators, so a new one may be declared anywhere in this file. What an
existing name means must not change, and that includes its types, cues and hints.
"""

import math
import sys

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    Amounts,
    AnyRows,
    Comparable,
    Dates,
    Header,
    Measures,
    Numbers,
    OneRow,
    Ordered,
    Ranks,
    Registry,
    Role,
    Rows,
    SeveralRows,
    Texts,
)
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.table.dates import day_number
from rlsys.envs.tables.table.rowsets import RowSet, add, has, size

_registry = Registry()
operator = _registry.operator

SIGNIFICANT_DIGITS = 15
_LEAST_NORMAL = sys.float_info.min

_MORE = "more over above greater higher larger bigger longer taller heavier slower"
_LESS = "less under below fewer lower smaller shorter lighter faster better"
_MOST = """most highest largest greatest biggest longest tallest heaviest maximum max latest recent
    newest youngest slowest"""
_LEAST = """least lowest smallest fewest shortest lightest minimum min earliest oldest older fastest
    quickest cheapest best"""
_AFTER = "after later past beyond"
_BEFORE = "before prior previous earlier"
_NEGATION = """not no other besides except excluding exclude aside apart without outside non never
    t another else than addition along also but only same"""
_COMPARISON = """than least most more less fewer over under above below before after since until
    prior previous between from through exceed beyond past within minimum maximum up higher lower
    greater larger smaller later earlier better worse top surpass plus onward multiple negative
    positive"""
_RELATIVE = """than after before above below ahead behind over under prior previous since exceed
    beat more less later earlier preceding following"""
_SEQUENCE = f"{_RELATIVE} next until between past"
_GAP = "difference differ than more less between apart gap by compared longer after before long"
_NEIGHBOUR = "next after before previous prior following preceding"
_EXTREME = f"{_MOST} {_LEAST} top worst bottom deepest"
_END = "last bottom final"
_RUN = "consecutive consecutively streak straight row"
_SUM = "total combined sum altogether together overall"
_MEAN = "average mean avg"
_EVERY = "all each every always"
_ALIKE = "same equal"
_SAMENESS = """same as other also besides tie tied equal share along with another like else
    similar match addition aside apart"""


@operator(Role.FILTER, "keep the rows where {field} {matches}")
def where(rows: Rows, matches: RowSet, out: RowSet) -> None:
    for row in rows:
        if has(matches, row):
            add(out, row)


@operator(
    Role.FILTER,
    "drop the rows where {field} {matches}",
    cues=_NEGATION,
    hints="not other besides except excluding aside apart without outside non never another t",
)
def where_not(rows: Rows, matches: RowSet, out: RowSet) -> None:
    for row in rows:
        if not has(matches, row):
            add(out, row)


@leaf
def _keep_between(
    rows: Ints, values: Floats, period: float, low: float, high: float, out: RowSet
) -> None:
    for row in rows:
        value = values[row] if period == math.inf else values[row] % period
        if low <= value <= high:
            add(out, row)


@leaf
def _just_past(value: float, sign: float) -> float:
    """Next to 0 lies a denormal number, which the processor may be set to take for 0."""
    return np.nextafter(value, sign * math.inf) if value else sign * _LEAST_NORMAL


@operator(
    Role.FILTER,
    "keep the rows where {field} is above {literal}",
    cues=_COMPARISON,
    hints=f"{_MORE} {_AFTER} exceed",
)
def above(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, _just_past(bounds.high, 1.0), math.inf, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is at least {literal}",
    cues=_COMPARISON,
    hints="least minimum since from between or",
)
def at_least(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, bounds.low, math.inf, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is below {literal}",
    cues=_COMPARISON,
    hints=f"{_LESS} {_BEFORE}",
)
def below(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, -math.inf, _just_past(bounds.low, -1.0), out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is at most {literal}",
    cues=_COMPARISON,
    hints="most maximum top until through between within up or",
)
def at_most(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, -math.inf, bounds.high, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is above {other}",
    cues="than over under above below exceed beat miss short behind overspent",
    hints="than exceed beat miss",
)
def exceeds(rows: Rows, values: Ranks, others: Ranks, out: RowSet) -> None:
    for row in rows:
        if values[row] > others[row]:
            add(out, row)


@operator(Role.STEP, "take the first row", hints="first 1st top earliest beginning start original")
def first(rows: SeveralRows, out: RowSet) -> None:
    add(out, rows[0])


@operator(Role.STEP, "take the last row", hints="last final bottom latest recent end current")
def last(rows: SeveralRows, out: RowSet) -> None:
    add(out, rows[-1])


# All the rows have no neighbours: that would only be a roundabout way to drop the first or last.
@operator(Role.STEP, "go to the next row", hints="next after following below behind succeed under")
def next_(rows: Rows, height: int, out: RowSet) -> None:
    for row in rows:
        if row + 1 < height and len(rows) < height:
            add(out, row + 1)


@operator(Role.STEP, "go to the previous row", hints="previous before prior above preceding ahead")
def previous(rows: Rows, height: int, out: RowSet) -> None:
    for row in rows:
        if row > 0 and len(rows) < height:
            add(out, row - 1)


@operator(
    Role.STEP,
    "take all the rows after that",
    cues=_SEQUENCE,
    hints="after below behind following since",
)
def all_after(rows: Rows, height: int, out: RowSet) -> None:
    for row in range(rows[-1] + 1, height):
        add(out, row)


@operator(
    Role.STEP,
    "take all the rows before that",
    cues=_SEQUENCE,
    hints="before above ahead prior previous until",
)
def all_before(rows: Rows, out: RowSet) -> None:
    for row in range(rows[0]):
        add(out, row)


@leaf
def _extremes(rows: Ints, values: Floats) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in rows:
        if values[row] < low:
            low = values[row]
        if values[row] > high:
            high = values[row]
    return low, high


@operator(
    Role.STEP,
    "take the rows with the highest {field}",
    hints=f"{_MORE} {_MOST}",
)
def argmax(rows: SeveralRows, values: Ordered, out: RowSet) -> None:
    _keep_between(rows, values, math.inf, _extremes(rows, values)[1], math.inf, out)


@operator(
    Role.STEP,
    "take the rows with the lowest {field}",
    hints=f"{_LESS} {_LEAST}",
)
def argmin(rows: SeveralRows, values: Ordered, out: RowSet) -> None:
    _keep_between(rows, values, math.inf, -math.inf, _extremes(rows, values)[0], out)


@operator(
    Role.STEP,
    "take the other rows with the same {field}",
    cues=_SAMENESS,
    hints="same tie tied equal share",
)
def same(rows: OneRow, values: Texts, out: RowSet) -> None:
    for row in range(len(values)):
        if values[row] == values[rows[0]] and row != rows[0]:
            add(out, row)


@operator(
    Role.STEP,
    "take the rows with a higher {field} than that",
    cues=_RELATIVE,
    hints=f"{_MORE} {_AFTER}",
)
def greater(rows: OneRow, values: Ordered, out: RowSet) -> None:
    for row in range(len(values)):
        if values[row] > values[rows[0]]:
            add(out, row)


@operator(
    Role.STEP,
    "take the rows with a lower {field} than that",
    cues=_RELATIVE,
    hints=f"{_LESS} {_BEFORE}",
)
def smaller(rows: OneRow, values: Ordered, out: RowSet) -> None:
    for row in range(len(values)):
        if values[row] < values[rows[0]]:
            add(out, row)


@leaf
def _keep_nearest(values: Floats, start: float, sign: float, out: RowSet) -> None:
    nearest = math.inf
    for value in values:
        if sign * start < sign * value < nearest:
            nearest = sign * value
    for row in range(len(values)):
        if sign * values[row] == nearest:
            add(out, row)


@operator(Role.STEP, "go to the next higher {field}", cues=_NEIGHBOUR, hints="next after following")
def next_higher(rows: OneRow, values: Ranks, out: RowSet) -> None:
    _keep_nearest(values, values[rows[0]], 1.0, out)


@operator(
    Role.STEP, "go to the next lower {field}", cues=_NEIGHBOUR, hints="next before previous prior"
)
def next_lower(rows: OneRow, values: Ranks, out: RowSet) -> None:
    _keep_nearest(values, values[rows[0]], -1.0, out)


@operator(Role.STEP, "take the rows between them", cues="between", hints="between")
def between(rows: SeveralRows, height: int, out: RowSet) -> None:
    for row in range(rows[0] + 1, rows[-1] if len(rows) < height else 0):
        add(out, row)


@operator(Role.STEP, "take the longest run of adjacent rows", cues=_RUN, hints=_RUN)
def longest_run(rows: SeveralRows, out: RowSet) -> None:
    start = best_start = best_length = 0
    for index in range(len(rows)):
        if index and rows[index] != rows[index - 1] + 1:
            start = index
        if index - start + 1 > best_length:
            best_start, best_length = start, index - start + 1
    for index in range(best_start, best_start + best_length):
        add(out, rows[index])


@operator(Role.STEP, "take {literal} from the top", hints="first top")
def from_top(rows: SeveralRows, places: Bounds, out: RowSet) -> None:
    for place in range(int(places.low), min(int(places.high), len(rows)) + 1):
        add(out, rows[place - 1])


@operator(Role.STEP, "take {literal} from the bottom", cues=_END, hints=_END)
def from_bottom(rows: SeveralRows, places: Bounds, out: RowSet) -> None:
    for place in range(int(places.low), min(int(places.high), len(rows)) + 1):
        add(out, rows[len(rows) - place])


@leaf
def _value_at(rows: Ints, values: Floats, sign: float, place: float, tally: Floats) -> float:
    """`sign * value` at this place in falling order; minus infinity past the last."""
    if place > len(rows):
        return -math.inf
    heap = tally[: int(place)]  # The highest so far, with the lowest of them on top.
    for node in range(len(heap)):
        heap[node] = -math.inf
    for row in rows:
        value, node = sign * values[row], 0
        if value > heap[0]:
            while 2 * node + 1 < len(heap):
                child = 2 * node + 1
                if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= value:
                    break
                heap[node], node = heap[child], child
            heap[node] = value
    found = heap[0]
    for node in range(len(heap)):
        heap[node] = 0.0
    return found


@leaf
def _keep_ranked(
    rows: Ints, values: Floats, sign: float, places: Bounds, tally: Floats, out: RowSet
) -> None:
    """Keep the rows at these places by falling `sign * value`. Equal values share their places."""
    low = _value_at(rows, values, sign, places.high, tally)
    high = low if places.low == places.high else _value_at(rows, values, sign, places.low, tally)
    for row in rows:
        if low <= sign * values[row] <= high:
            add(out, row)


@operator(Role.STEP, "take {literal} from the highest {field}", cues=_EXTREME, hints=f"{_MOST} top")
def from_highest(
    rows: SeveralRows, values: Ranks, places: Bounds, tally: Floats, out: RowSet
) -> None:
    _keep_ranked(rows, values, 1.0, places, tally, out)


@operator(Role.STEP, "take {literal} from the lowest {field}", cues=_EXTREME, hints=_LEAST)
def from_lowest(
    rows: SeveralRows, values: Ranks, places: Bounds, tally: Floats, out: RowSet
) -> None:
    _keep_ranked(rows, values, -1.0, places, tally, out)


@leaf
def _unit_scale(magnitude: float) -> float:
    """The power of ten that makes a whole number of the sure digits of a sum.

    `magnitude` is the sum of the terms without their signs. Finer digits are the residue of binary
    fractions, which would print, and break ties.
    """
    digits = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(magnitude))
    return math.pow(10.0, min(max(digits, 0.0), 300.0))


@leaf
def _without_residue(value: float, magnitude: float) -> float:
    if value == np.rint(value):
        return value
    scale = _unit_scale(magnitude)
    return np.rint(value * scale) / scale


@leaf
def _keep_best_group(
    rows: Ints, amounts: Floats, texts: Floats, sign: float, mean: bool, tally: Floats, out: RowSet
) -> None:
    """Keep the rows of the text with the highest `sign *` total or mean, if any text recurs."""
    totals, counts, best, recurs = tally, tally[len(texts) :], -math.inf, False
    scale = _unit_scale(_sum(rows, amounts)[1])
    for row in rows:
        if not math.isnan(texts[row] + amounts[row]):
            totals[int(texts[row])] += np.rint(sign * amounts[row] * scale)
            counts[int(texts[row])] += 1
            recurs |= counts[int(texts[row])] > 1
    for keeps in (False, True):
        for row in rows:
            if recurs and not math.isnan(texts[row]) and counts[int(texts[row])]:
                figure = totals[int(texts[row])] / (counts[int(texts[row])] if mean else 1.0)
                best = max(best, figure)
                if keeps and figure == best:
                    add(out, row)
    clear_tally(rows, texts, totals)
    clear_tally(rows, texts, counts)


_GROUP = "take the rows of the {other} with the %s {field}"


@operator(Role.STEP, _GROUP % "highest total", cues=_EXTREME, hints=f"{_MOST} {_SUM}")
def max_total(
    rows: SeveralRows, values: Measures, others: Texts, tally: Floats, out: RowSet
) -> None:
    _keep_best_group(rows, values, others, 1.0, False, tally, out)


@operator(Role.STEP, _GROUP % "lowest total", cues=f"{_LEAST} worst", hints=f"{_LEAST} {_SUM}")
def min_total(
    rows: SeveralRows, values: Measures, others: Texts, tally: Floats, out: RowSet
) -> None:
    _keep_best_group(rows, values, others, -1.0, False, tally, out)


@operator(Role.STEP, _GROUP % "highest average", cues=_MEAN, hints=f"{_MOST} {_MEAN}")
def max_mean(
    rows: SeveralRows, values: Measures, others: Texts, tally: Floats, out: RowSet
) -> None:
    _keep_best_group(rows, values, others, 1.0, True, tally, out)


@operator(Role.STEP, _GROUP % "lowest average", cues=_MEAN, hints=f"{_LEAST} {_MEAN}")
def min_mean(
    rows: SeveralRows, values: Measures, others: Texts, tally: Floats, out: RowSet
) -> None:
    _keep_best_group(rows, values, others, -1.0, True, tally, out)


_registry.union(
    where,
    "add the rows where {field} {matches}",
    cues=f"or and nor both {_GAP}",
    hints="or and than",
)
_registry.union(first, "add the table's first row", cues="first top", hints="and between")
_registry.union(last, "add the table's last row", cues="last bottom final", hints="and between")
_registry.union(
    argmax, "add the table's rows with the highest {field}", cues="difference", hints="most highest"
)
_registry.union(
    argmin, "add the table's rows with the lowest {field}", cues="difference", hints="least lowest"
)


@operator(Role.OUTPUT, "give the {field}", hints="which who what where when name")
def cells(rows: Rows, values: Texts, out: RowSet) -> None:
    _keep_between(rows, values, math.inf, 0.0, math.inf, out)


@leaf
def _keep_by_frequency(rows: Ints, texts: Floats, sign: int, tally: Floats, out: RowSet) -> None:
    """Keep the rows whose text is the most (sign 1) or least (-1) frequent, unless all tie."""
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] += sign
    best, worst = -math.inf, math.inf
    for row in rows:
        if not math.isnan(texts[row]):
            best, worst = max(best, tally[int(texts[row])]), min(worst, tally[int(texts[row])])
    for row in rows:
        if not math.isnan(texts[row]) and worst < best == tally[int(texts[row])]:
            add(out, row)
    clear_tally(rows, texts, tally)


@operator(
    Role.OUTPUT, "give the most frequent {field}", hints="most more common often frequent majority"
)
def most_common(rows: SeveralRows, values: Texts, tally: Floats, out: RowSet) -> None:
    _keep_by_frequency(rows, values, 1, tally, out)


@operator(
    Role.OUTPUT,
    "give the least frequent {field}",
    cues="least less fewest fewer only once",
    hints="least less fewest fewer only once",
)
def least_common(rows: SeveralRows, values: Texts, tally: Floats, out: RowSet) -> None:
    _keep_by_frequency(rows, values, -1, tally, out)


@operator(Role.OUTPUT, "count the rows", hints="many number count times")
def count(rows: AnyRows) -> float:
    return float(len(rows))


@leaf
def clear_tally(rows: Ints, texts: Floats, tally: Floats) -> None:
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] = 0


@leaf
def distinct_texts(rows: Ints, texts: Floats, tally: Floats) -> int:
    found = 0
    for row in rows:
        if not math.isnan(texts[row]) and tally[int(texts[row])] == 0:
            tally[int(texts[row])] = 1
            found += 1
    clear_tally(rows, texts, tally)
    return found


@operator(
    Role.OUTPUT,
    "count the different values of {field}",
    cues="many number total amount count",
    hints="different distinct unique types kinds",
)
def count_distinct(rows: SeveralRows, values: Texts, tally: Floats) -> float:
    return float(distinct_texts(rows, values, tally))


@operator(
    Role.OUTPUT,
    "compare their count with that of the rows where {field} {matches}",
    cues=_GAP,
    hints="difference more than",
)
def count_difference(rows: Rows, matches: RowSet) -> float:
    return float(abs(len(rows) - size(matches)))


@operator(Role.OUTPUT, "give the number in {field}")
def number(rows: OneRow, values: Numbers) -> float:
    return values[rows[0]]


@leaf
def _sum(rows: Ints, values: Floats) -> tuple[float, float, int]:
    """The sum of the values, their sum without signs, and their count."""
    # Compensated, so that a long column of money still adds up to the cent.
    total, error, magnitude, present = 0.0, 0.0, 0.0, 0
    for row in rows:
        if not math.isnan(values[row]):
            previous_total, total = total, total + values[row]
            absorbed = total - previous_total
            error += (previous_total - (total - absorbed)) + (values[row] - absorbed)
            magnitude += abs(values[row])
            present += 1
    return _without_residue(total + error, magnitude) if present else math.nan, magnitude, present


@leaf
def _add_sums(rows: Ints, values: Floats, sign: float, others: Floats) -> float:
    (total, magnitude, _), (other, other_magnitude, _) = _sum(rows, values), _sum(rows, others)
    return _without_residue(total + sign * other, max(magnitude, other_magnitude))


@operator(Role.OUTPUT, "add up {field}", hints=_SUM)
def sum_(rows: SeveralRows, values: Amounts) -> float:
    return _sum(rows, values)[0]


@operator(Role.OUTPUT, "give the average of {field}", cues=_MEAN, hints=_MEAN)
def average(rows: SeveralRows, values: Amounts) -> float:
    total, _, present = _sum(rows, values)
    return total / present


@operator(
    Role.OUTPUT,
    "give the difference between the highest and lowest {field}",
    cues=f"range {_GAP}",
    hints="difference more than between apart",
)
def difference(rows: SeveralRows, values: Numbers) -> float:
    low, high = _extremes(rows, values)
    gap = _without_residue(high - low, max(high, -low))
    return gap if _sum(rows, values)[2] > 1 else math.nan


@operator(
    Role.OUTPUT, "count the days from the first {field} to the last", cues="days", hints="days"
)
def days_between(rows: SeveralRows, values: Dates) -> float:
    low, high = _extremes(rows, values)
    return day_number(high) - day_number(low) if _sum(rows, values)[2] > 1 else math.nan


@operator(Role.OUTPUT, "add up {field} and {other}", cues=f"and plus {_SUM}", hints=f"plus {_SUM}")
def sum_both(rows: Rows, values: Measures, others: Measures) -> float:
    return _add_sums(rows, values, 1.0, others)


@operator(
    Role.OUTPUT,
    "give the difference between {field} and {other}",
    cues=f"{_GAP} minus change increase decrease",
    hints="difference more than between minus",
)
def gap_between(rows: Rows, values: Measures, others: Measures) -> float:
    return abs(_add_sums(rows, values, -1.0, others))


@leaf
def _extreme_column(rows: Ints, series: Floats, sign: float) -> float:
    best, found = -math.inf, math.nan
    for index in range(len(series)):
        total = sign * _sum(rows, series[index])[0]
        if total > best:
            best, found = total, float(index)
    return found


@operator(Role.OUTPUT, "name the column with the highest number", cues=_EXTREME, hints=_MOST)
def highest_column(rows: Rows, series: Floats) -> Header:
    return _extreme_column(rows, series, 1.0)


@operator(Role.OUTPUT, "name the column with the lowest number", cues=_EXTREME, hints=_LEAST)
def lowest_column(rows: Rows, series: Floats) -> Header:
    return _extreme_column(rows, series, -1.0)


@operator(Role.OUTPUT, "say whether there are any", hints="any there ever")
def any_(rows: AnyRows) -> bool:
    return len(rows) > 0


@leaf
def _count_matching(rows: Ints, matches: RowSet) -> int:
    found = 0
    for row in rows:
        found += has(matches, row)
    return found


@operator(Role.OUTPUT, "say whether {field} {matches} in any of them")
def includes(rows: AnyRows, matches: RowSet) -> bool:
    return _count_matching(rows, matches) > 0


@operator(Role.OUTPUT, "say whether {field} {matches} in all of them", cues=_EVERY, hints=_EVERY)
def only(rows: SeveralRows, matches: RowSet) -> bool:
    return _count_matching(rows, matches) == len(rows)


@operator(Role.OUTPUT, "say whether all have the same {field}", cues=_ALIKE, hints=_ALIKE)
def alike(rows: SeveralRows, values: Texts) -> bool:
    found = 0
    for row in rows:
        found += values[row] == values[rows[0]]
    return found == len(rows)


@operator(Role.OUTPUT, "say whether there are more than {literal}", hints=_MORE)
def count_above(rows: AnyRows, places: Bounds) -> bool:
    return len(rows) > places.high


@operator(Role.OUTPUT, "say whether there are at least {literal}", cues="least", hints="least")
def count_at_least(rows: AnyRows, places: Bounds) -> bool:
    return len(rows) >= places.high


@operator(Role.OUTPUT, "say whether there are fewer than {literal}", cues=_LESS, hints=_LESS)
def count_below(rows: AnyRows, places: Bounds) -> bool:
    return len(rows) < places.high


OPERATORS = tuple(_registry.operators)
OPCODES = {operator.name: opcode for opcode, operator in enumerate(OPERATORS)}
run_operator = _registry.compile()
