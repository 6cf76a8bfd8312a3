"""Operators that give cells, a header or a truth."""

import math

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    AnyRows,
    Header,
    Role,
    Rows,
    SeveralRows,
    Texts,
    operator,
)
from rlsys.envs.tables.language.operators import cues
from rlsys.envs.tables.language.operators.loops import (
    keep_between,
    sum_of,
)
from rlsys.envs.tables.table.rowsets import RowSet, add, has


@operator(Role.CELLS, "give the {field}", hints="which who what where when name")
def cells(rows: Rows, values: Texts, out: RowSet) -> None:
    keep_between(rows, values, math.inf, 0.0, math.inf, out)


_WHOLE_ROWS = "all everything information info details row record data full"


@operator(Role.CELLS, "give all the columns", cues=_WHOLE_ROWS, hints="information details")
def all_cells(rows: Rows, out: RowSet) -> None:
    for row in rows:
        add(out, row)


@leaf
def _extreme_column(rows: Ints, series: Floats, sign: float) -> float:
    best, found = -math.inf, math.nan
    for index in range(len(series)):
        total = sign * sum_of(rows, series[index])[0]
        if total > best:
            best, found = total, float(index)
    return found


@operator(
    Role.OUTPUT, "name the column with the highest number", cues=cues.EXTREME, hints=cues.MOST
)
def highest_column(rows: Rows, series: Floats) -> Header:
    return _extreme_column(rows, series, 1.0)


@operator(
    Role.OUTPUT, "name the column with the lowest number", cues=cues.EXTREME, hints=cues.LEAST
)
def lowest_column(rows: Rows, series: Floats) -> Header:
    return _extreme_column(rows, series, -1.0)


@operator(Role.OUTPUT, "say whether there are any", hints="any there ever")
def any_(rows: AnyRows) -> bool:
    return len(rows) > 0


@operator(
    Role.OUTPUT,
    "say whether there are none",
    cues=f"no none never nobody free {cues.EVERY}",
    hints="no none never nobody",
)
def none(rows: AnyRows) -> bool:
    return len(rows) == 0


_ALL = f"{cues.EVERY} everyone everybody everything"


@operator(Role.OUTPUT, "say whether that is all of them", cues=_ALL, hints=_ALL)
def every(rows: AnyRows, height: int) -> bool:
    return len(rows) == height


@leaf
def _count_matching(rows: Ints, matches: RowSet) -> int:
    found = 0
    for row in rows:
        found += has(matches, row)
    return found


@operator(Role.OUTPUT, "say whether {field} {matches} in any of them")
def includes(rows: AnyRows, matches: RowSet) -> bool:
    return _count_matching(rows, matches) > 0


@operator(
    Role.OUTPUT, "say whether {field} {matches} in all of them", cues=cues.EVERY, hints=cues.EVERY
)
def only(rows: SeveralRows, matches: RowSet) -> bool:
    return _count_matching(rows, matches) == len(rows)


@operator(Role.OUTPUT, "say whether all have the same {field}", cues=cues.ALIKE, hints=cues.ALIKE)
def alike(rows: SeveralRows, values: Texts) -> bool:
    found = 0
    for row in rows:
        found += values[row] == values[rows[0]]
    return found == len(rows)
