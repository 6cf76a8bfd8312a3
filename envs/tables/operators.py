"""The operators of the program language. See `language` for how to read a declaration.

A missing value is NaN, so every comparison with it is false; an operator that has no number to
give returns NaN, and is then not offered.
"""

import math

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language import (
    Amounts,
    AnyRows,
    Comparable,
    Language,
    Numbers,
    OneRow,
    Ordered,
    Role,
    Rows,
    SeveralRows,
    Texts,
)
from rlsys.envs.tables.literals import Bounds
from rlsys.envs.tables.rowsets import RowSet, add, has, size

_language = Language()
operator = _language.operator

_MORE = "more over above greater higher larger bigger longer taller heavier slower"
_LESS = "less under below fewer lower smaller shorter lighter faster better"
_MOST = """most highest largest greatest biggest longest tallest heaviest maximum latest recent
    newest youngest slowest"""
_LEAST = """least lowest smallest fewest shortest lightest minimum earliest oldest older fastest
    quickest best"""
_AFTER = "after later past beyond"
_BEFORE = "before prior previous earlier"
_NEGATION = """not no other besides except excluding exclude aside apart without outside non never
    t another else than addition along also but only same"""
_COMPARISON = """than least most more less fewer over under above below before after since until
    prior previous between from through exceed beyond past within minimum maximum up higher lower
    greater larger smaller later earlier better worse top"""
_RELATIVE = """than after before above below ahead behind over under prior previous since exceed
    beat more less later earlier preceding following"""
_SEQUENCE = f"{_RELATIVE} next until between past"
_GAP = "difference differ than more less between apart gap by compared longer after before long"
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


@operator(
    Role.FILTER,
    "keep the rows where {field} is above {literal}",
    cues=_COMPARISON,
    hints=f"{_MORE} {_AFTER} exceed",
)
def above(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, np.nextafter(bounds.high, math.inf), math.inf, out)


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
    _keep_between(rows, values, bounds.period, -math.inf, np.nextafter(bounds.low, -math.inf), out)


@operator(
    Role.FILTER,
    "keep the rows where {field} is at most {literal}",
    cues=_COMPARISON,
    hints="most maximum top until through between within up or",
)
def at_most(rows: Rows, values: Comparable, bounds: Bounds, out: RowSet) -> None:
    _keep_between(rows, values, bounds.period, -math.inf, bounds.high, out)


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


_language.union(
    where,
    "add the rows where {field} {matches}",
    cues=f"or and nor both {_GAP}",
    hints="or and than",
)
_language.union(first, "add the table's first row", cues="first top", hints="and between")
_language.union(last, "add the table's last row", cues="last bottom final", hints="and between")
_language.union(
    argmax, "add the table's rows with the highest {field}", cues="difference", hints="most highest"
)
_language.union(
    argmin, "add the table's rows with the lowest {field}", cues="difference", hints="least lowest"
)


@operator(Role.OUTPUT, "give the {field}", hints="which who what where when name")
def cells(rows: Rows, values: Texts, out: RowSet) -> None:
    _keep_between(rows, values, math.inf, 0.0, math.inf, out)


@leaf
def _keep_by_frequency(rows: Ints, texts: Floats, sign: int, tally: Ints, out: RowSet) -> None:
    """Keep the rows whose text is the most (sign 1) or least (-1) frequent, unless all tie."""
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] += sign
    best, worst = -len(rows), len(rows)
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
def most_common(rows: SeveralRows, values: Texts, tally: Ints, out: RowSet) -> None:
    _keep_by_frequency(rows, values, 1, tally, out)


@operator(
    Role.OUTPUT,
    "give the least frequent {field}",
    cues="least less fewest fewer only once",
    hints="least less fewest fewer only once",
)
def least_common(rows: SeveralRows, values: Texts, tally: Ints, out: RowSet) -> None:
    _keep_by_frequency(rows, values, -1, tally, out)


@operator(Role.OUTPUT, "count the rows", hints="many number count times")
def count(rows: AnyRows) -> float:
    return float(len(rows))


@leaf
def clear_tally(rows: Ints, texts: Floats, tally: Ints) -> None:
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] = 0


@leaf
def distinct_texts(rows: Ints, texts: Floats, tally: Ints) -> int:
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
def count_distinct(rows: SeveralRows, values: Texts, tally: Ints) -> float:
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
def _sum_and_count(rows: Ints, values: Floats) -> tuple[float, int]:
    # Compensated, so that a long column of money still adds up to the cent.
    total, error, present = 0.0, 0.0, 0
    for row in rows:
        if not math.isnan(values[row]):
            previous_total, total = total, total + values[row]
            absorbed = total - previous_total
            error += (previous_total - (total - absorbed)) + (values[row] - absorbed)
            present += 1
    return total + error if present else math.nan, present


@operator(Role.OUTPUT, "add up {field}", hints="total combined sum altogether together overall")
def sum_(rows: SeveralRows, values: Amounts) -> float:
    return _sum_and_count(rows, values)[0]


@operator(Role.OUTPUT, "give the average of {field}", cues="average mean avg", hints="average mean")
def average(rows: SeveralRows, values: Amounts) -> float:
    total, present = _sum_and_count(rows, values)
    return total / present


@operator(
    Role.OUTPUT,
    "give the difference between the highest and lowest {field}",
    cues=f"range {_GAP}",
    hints="difference more than between apart",
)
def difference(rows: SeveralRows, values: Numbers) -> float:
    low, high = _extremes(rows, values)
    return high - low if _sum_and_count(rows, values)[1] > 1 else math.nan


OPERATORS = tuple(_language.operators)
run_operator = _language.compile()
