"""Operators that are short compositions of others, and save a search some steps."""

import math

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    AnyRows,
    Measures,
    Numbers,
    Role,
    Rows,
    SeveralRows,
    Texts,
    operator,
)
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import arithmetic, cues
from rlsys.envs.tables.language.operators import figures as parts
from rlsys.envs.tables.language.operators import rows as steps
from rlsys.envs.tables.language.operators.figures import AVERAGE, COUNT, SUM, by_group
from rlsys.envs.tables.language.operators.loops import (
    group_at,
    sum_of,
)
from rlsys.envs.tables.table.rowsets import RowSet, size

_argmax, _argmin = steps.argmax.function, steps.argmin.function
_count, _sum = parts.count.function, parts.sum_.function
_maximum, _minimum = parts.maximum.function, parts.minimum.function
_plus, _minus, _gap = arithmetic.plus.function, arithmetic.minus.function, arithmetic.gap.function
_is_above, _is_below = arithmetic.is_above.function, arithmetic.is_below.function
_is_at_least = arithmetic.is_at_least.function
_NO_BOUNDS = Bounds(math.nan, math.nan)


@leaf
def _totals(
    figure: int,
    rows: Ints,
    values: Floats,
    keys: Floats,
    tally: Floats,
    buckets: Ints,
    into: Floats,
) -> bool:
    """`group(keys) | figure(values)`. It says whether some group has two values."""
    count = by_group(figure, rows, keys, values, values, _NO_BOUNDS, tally, buckets, into)
    for group in range(count):
        members = group_at(buckets, group)
        if len(members) > 1 and sum_of(members, values)[2] > 1:
            return True
    return False


@leaf
def _frequencies(rows: Ints, keys: Floats, tally: Floats, buckets: Ints, into: Floats) -> bool:
    """`group(keys) | count()`. It says whether the counts differ."""
    by_group(COUNT, rows, keys, keys, keys, _NO_BOUNDS, tally, buckets, into)
    return _minimum(rows, into) < _maximum(rows, into)


_GROUP = "take the rows of the {other} with the %s {field}"


@operator(Role.STEP, _GROUP % "highest total", cues=cues.EXTREME, hints=f"{cues.MOST} {cues.SUM}")
def max_total(
    rows: SeveralRows,
    values: Measures,
    others: Texts,
    tally: Floats,
    buckets: Ints,
    figures: Floats,
    out: RowSet,
) -> None:
    if _totals(SUM, rows, values, others, tally, buckets, figures):
        _argmax(rows, figures, out)


@operator(
    Role.STEP, _GROUP % "lowest total", cues=f"{cues.LEAST} worst", hints=f"{cues.LEAST} {cues.SUM}"
)
def min_total(
    rows: SeveralRows,
    values: Measures,
    others: Texts,
    tally: Floats,
    buckets: Ints,
    figures: Floats,
    out: RowSet,
) -> None:
    if _totals(SUM, rows, values, others, tally, buckets, figures):
        _argmin(rows, figures, out)


@operator(Role.STEP, _GROUP % "highest average", cues=cues.MEAN, hints=f"{cues.MOST} {cues.MEAN}")
def max_mean(
    rows: SeveralRows,
    values: Measures,
    others: Texts,
    tally: Floats,
    buckets: Ints,
    figures: Floats,
    out: RowSet,
) -> None:
    if _totals(AVERAGE, rows, values, others, tally, buckets, figures):
        _argmax(rows, figures, out)


@operator(Role.STEP, _GROUP % "lowest average", cues=cues.MEAN, hints=f"{cues.LEAST} {cues.MEAN}")
def min_mean(
    rows: SeveralRows,
    values: Measures,
    others: Texts,
    tally: Floats,
    buckets: Ints,
    figures: Floats,
    out: RowSet,
) -> None:
    if _totals(AVERAGE, rows, values, others, tally, buckets, figures):
        _argmin(rows, figures, out)


@operator(
    Role.OUTPUT, "give the most frequent {field}", hints="most more common often frequent majority"
)
def most_common(
    rows: SeveralRows, values: Texts, tally: Floats, buckets: Ints, figures: Floats, out: RowSet
) -> None:
    if _frequencies(rows, values, tally, buckets, figures):
        _argmax(rows, figures, out)


@operator(
    Role.OUTPUT,
    "give the least frequent {field}",
    cues="least less fewest fewer only once",
    further_cues="rarest rare smallest lowest",
    hints="least less fewest fewer only once",
)
def least_common(
    rows: SeveralRows, values: Texts, tally: Floats, buckets: Ints, figures: Floats, out: RowSet
) -> None:
    if _frequencies(rows, values, tally, buckets, figures):
        _argmin(rows, figures, out)


@operator(
    Role.FIGURE,
    "compare their count with that of the rows where {field} {matches}",
    cues=cues.GAP,
    hints="difference more than",
)
def count_difference(rows: Rows, matches: RowSet) -> float:
    return _gap(_count(rows), float(size(matches)))


@operator(
    Role.FIGURE,
    "give the difference between the highest and lowest {field}",
    cues=f"range {cues.GAP}",
    further_cues="spread span",
    hints="difference more than between apart",
)
def difference(rows: SeveralRows, values: Numbers) -> float:
    is_defined = sum_of(rows, values)[2] > 1
    return _minus(_maximum(rows, values), _minimum(rows, values)) if is_defined else math.nan


@operator(
    Role.FIGURE, "add up {field} and {other}", cues=f"and plus {cues.SUM}", hints=f"plus {cues.SUM}"
)
def sum_both(rows: Rows, values: Measures, others: Measures) -> float:
    return _plus(_sum(rows, values), _sum(rows, others))


@operator(
    Role.FIGURE,
    "give the difference between {field} and {other}",
    cues=f"{cues.GAP} minus change increase decrease",
    hints="difference more than between minus",
)
def gap_between(rows: Rows, values: Measures, others: Measures) -> float:
    return _gap(_sum(rows, values), _sum(rows, others))


@operator(Role.OUTPUT, "say whether there are more than {literal}", hints=cues.MORE)
def count_above(rows: AnyRows, places: Bounds) -> bool:
    return _is_above(_count(rows), places.high)


@operator(Role.OUTPUT, "say whether there are at least {literal}", cues="least", hints="least")
def count_at_least(rows: AnyRows, places: Bounds) -> bool:
    return _is_at_least(_count(rows), places.high)


@operator(
    Role.OUTPUT, "say whether there are fewer than {literal}", cues=cues.LESS, hints=cues.LESS
)
def count_below(rows: AnyRows, places: Bounds) -> bool:
    return _is_below(_count(rows), places.high)
