"""Operators that choose rows: filters, steps and unions."""

import math
import sys

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    REGISTRY,
    Comparable,
    OneRow,
    Ordered,
    Ranks,
    Role,
    Rows,
    SeveralRows,
    Spellings,
    Texts,
    operator,
)
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import cues
from rlsys.envs.tables.language.operators.loops import (
    clear_tally,
    extremes,
    keep_between,
    value_at,
)
from rlsys.envs.tables.table.rowsets import RowSet, add, has

_LEAST_NORMAL = sys.float_info.min


@operator(Role.FILTER, "keep the rows where {field} {matches}")
def where(rows: Rows, matches: RowSet, out: RowSet) -> None:
    for row in rows:
        if has(matches, row):
            add(out, row)


@operator(
    Role.FILTER,
    "drop the rows where {field} {matches}",
    cues=cues.NEGATION,
    further_cues="ignore ignoring neither nor unlike minus leave different lack yet unpaid",
    hints="not other besides except excluding aside apart without outside non never another t",
)
def where_not(rows: Rows, matches: RowSet, out: RowSet) -> None:
    for row in rows:
        if not has(matches, row):
            add(out, row)


@leaf
def _just_past(value: float, sign: float) -> float:
    """Next to 0 lies a denormal number, which the processor may be set to take for 0."""
    return np.nextafter(value, sign * math.inf) if value else sign * _LEAST_NORMAL


@operator(
    Role.FILTER,
    "keep the rows where {field} is above {literal}",
    cues=cues.COMPARISON,
    further_cues=cues.THRESHOLD,
    hints=f"{cues.MORE} {cues.AFTER} exceed",
)
def above(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    keep_between(rows, values, bounds.period, _just_past(bounds.high, 1.0), math.inf, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is at least {literal}",
    cues=cues.COMPARISON,
    further_cues=cues.THRESHOLD,
    hints="least minimum since from between or",
)
def at_least(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    keep_between(rows, values, bounds.period, bounds.low, math.inf, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is below {literal}",
    cues=cues.COMPARISON,
    further_cues=cues.THRESHOLD,
    hints=f"{cues.LESS} {cues.BEFORE}",
)
def below(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    keep_between(rows, values, bounds.period, -math.inf, _just_past(bounds.low, -1.0), out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is at most {literal}",
    cues=cues.COMPARISON,
    further_cues=cues.THRESHOLD,
    hints="most maximum top until through between within up or",
)
def at_most(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    keep_between(rows, values, bounds.period, -math.inf, bounds.high, out)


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


@operator(
    Role.FILTER,
    "keep the rows where {field} comes to {literal}",
    cues="exactly",
    hints="exactly only between",
)
def equal_to(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    keep_between(rows, values, bounds.period, bounds.low, bounds.high, out)


@operator(
    Role.FILTER,
    "keep the rows where {field} equals {other}",
    cues="equal same exactly match",
    hints="equal same",
)
def equals(rows: Rows, values: Ranks, others: Ranks, out: RowSet) -> None:
    for row in rows:
        if values[row] == others[row]:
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
    cues=cues.SEQUENCE,
    hints="after below behind following since",
)
def all_after(rows: Rows, height: int, out: RowSet) -> None:
    for row in range(rows[-1] + 1, height):
        add(out, row)


@operator(
    Role.STEP,
    "take all the rows before that",
    cues=cues.SEQUENCE,
    hints="before above ahead prior previous until",
)
def all_before(rows: Rows, out: RowSet) -> None:
    for row in range(rows[0]):
        add(out, row)


@operator(
    Role.STEP,
    "take the rows with the highest {field}",
    hints=f"{cues.MORE} {cues.MOST}",
)
def argmax(rows: SeveralRows, values: Ordered, out: RowSet) -> None:
    keep_between(rows, values, math.inf, extremes(rows, values)[1], math.inf, out)


@operator(
    Role.STEP,
    "take the rows with the lowest {field}",
    hints=f"{cues.LESS} {cues.LEAST}",
)
def argmin(rows: SeveralRows, values: Ordered, out: RowSet) -> None:
    keep_between(rows, values, math.inf, -math.inf, extremes(rows, values)[0], out)


@operator(
    Role.STEP,
    "take the other rows with the same {field}",
    cues=cues.SAMENESS,
    hints="same tie tied equal share",
)
def same(rows: OneRow, values: Texts, out: RowSet) -> None:
    for row in range(len(values)):
        if values[row] == values[rows[0]] and row != rows[0]:
            add(out, row)


@operator(
    Role.STEP,
    "take the rows with a higher {field} than that",
    cues=cues.RELATIVE,
    hints=f"{cues.MORE} {cues.AFTER}",
)
def greater(rows: OneRow, values: Ordered, out: RowSet) -> None:
    for row in range(len(values)):
        if values[row] > values[rows[0]]:
            add(out, row)


@operator(
    Role.STEP,
    "take the rows with a lower {field} than that",
    cues=cues.RELATIVE,
    hints=f"{cues.LESS} {cues.BEFORE}",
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


@operator(
    Role.STEP, "go to the next higher {field}", cues=cues.NEIGHBOUR, hints="next after following"
)
def next_higher(rows: OneRow, values: Ranks, out: RowSet) -> None:
    _keep_nearest(values, values[rows[0]], 1.0, out)


@operator(
    Role.STEP,
    "go to the next lower {field}",
    cues=cues.NEIGHBOUR,
    hints="next before previous prior",
)
def next_lower(rows: OneRow, values: Ranks, out: RowSet) -> None:
    _keep_nearest(values, values[rows[0]], -1.0, out)


@operator(Role.STEP, "take the rows between them", cues="between", hints="between")
def between(rows: SeveralRows, height: int, out: RowSet) -> None:
    for row in range(rows[0] + 1, rows[-1] if len(rows) < height else 0):
        add(out, row)


@operator(Role.STEP, "take the longest run of adjacent rows", cues=cues.RUN, hints=cues.RUN)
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


@operator(Role.STEP, "take {literal} from the bottom", cues=cues.END, hints=cues.END)
def from_bottom(rows: SeveralRows, places: Bounds, out: RowSet) -> None:
    for place in range(int(places.low), min(int(places.high), len(rows)) + 1):
        add(out, rows[len(rows) - place])


@leaf
def _keep_ranked(
    rows: Ints, values: Floats, sign: float, places: Bounds, tally: Floats, out: RowSet
) -> None:
    """Keep the rows at these places by falling `sign * value`. Equal values share their places."""
    low = value_at(rows, values, sign, places.high, tally)
    high = low if places.low == places.high else value_at(rows, values, sign, places.low, tally)
    for row in rows:
        if low <= sign * values[row] <= high:
            add(out, row)


@operator(
    Role.STEP,
    "take {literal} from the highest {field}",
    cues=cues.EXTREME,
    hints=f"{cues.MOST} top",
    direction=-1,
)
def from_highest(
    rows: SeveralRows, values: Ranks, places: Bounds, tally: Floats, out: RowSet
) -> None:
    _keep_ranked(rows, values, 1.0, places, tally, out)


@operator(
    Role.STEP,
    "take {literal} from the lowest {field}",
    cues=cues.EXTREME,
    hints=cues.LEAST,
    direction=1,
)
def from_lowest(
    rows: SeveralRows, values: Ranks, places: Bounds, tally: Floats, out: RowSet
) -> None:
    _keep_ranked(rows, values, -1.0, places, tally, out)


@leaf
def _keep_first_ranked(
    rows: Ints, values: Floats, sign: float, places: Bounds, tally: Floats, out: RowSet
) -> None:
    """Keep just so many rows by falling `sign * value`. Of equal values, the earlier rows win."""
    cut, room = value_at(rows, values, sign, places.high, tally), places.high
    for is_at_cut in (False, True):
        for row in rows if places.low == 1 else rows[:0]:
            if room and (sign * values[row] == cut if is_at_cut else sign * values[row] > cut):
                add(out, row)
                room -= 1


@operator(
    Role.STEP,
    "take just {literal} from the highest {field}",
    cues=f"{cues.SUPERLATIVE} last",
    hints=f"{cues.MOST} top",
    direction=-1,
)
def top(rows: Rows, values: Ranks, places: Bounds, tally: Floats, out: RowSet) -> None:
    _keep_first_ranked(rows, values, 1.0, places, tally, out)


@operator(
    Role.STEP,
    "take just {literal} from the lowest {field}",
    cues=f"{cues.SUPERLATIVE} first",
    hints=f"{cues.LEAST} bottom",
    direction=1,
)
def bottom(rows: Rows, values: Ranks, places: Bounds, tally: Floats, out: RowSet) -> None:
    _keep_first_ranked(rows, values, -1.0, places, tally, out)


@leaf
def _keep_by_membership(
    rows: Ints, texts: Floats, wanted: bool, tally: Floats, out: RowSet
) -> None:
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] = 1
    for row in range(len(texts)):
        if not math.isnan(texts[row]) and (tally[int(texts[row])] == 1) == wanted:
            add(out, row)
    clear_tally(rows, texts, tally)


@operator(Role.STEP, "take all the rows that share their {field}", cues="both also", hints="both")
def sharing(rows: Rows, values: Spellings, tally: Floats, out: RowSet) -> None:
    _keep_by_membership(rows, values, True, tally, out)


@operator(Role.STEP, "take all the rows with another {field}", cues="no never", hints="no never")
def not_sharing(rows: Rows, values: Spellings, tally: Floats, out: RowSet) -> None:
    _keep_by_membership(rows, values, False, tally, out)


REGISTRY.union(
    where,
    "add the rows where {field} {matches}",
    cues=f"or and nor both {cues.GAP}",
    hints="or and than",
)
REGISTRY.union(first, "add the table's first row", cues="first top", hints="and between")
REGISTRY.union(last, "add the table's last row", cues="last bottom final", hints="and between")
REGISTRY.union(
    argmax, "add the table's rows with the highest {field}", cues="difference", hints="most highest"
)
REGISTRY.union(
    argmin, "add the table's rows with the lowest {field}", cues="difference", hints="least lowest"
)


for _filter in (above, at_least, below, at_most):
    REGISTRY.union(
        _filter, _filter.english.replace("keep", "add"), cues="or", hints=" ".join(_filter.hints)
    )
