"""Operators on the last two figures. They apply row by row, or group by group."""

from rlsys.envs.tables.language.declaration import Role, operator
from rlsys.envs.tables.language.operators import cues
from rlsys.envs.tables.language.operators.loops import without_residue

_DIFFERENCE = f"{cues.GAP} {cues.MORE} {cues.LESS} {cues.CHANGE} minus subtract net range left"
_RATIO = f"{cues.SHARE} per times divided over relative compared multiple factor capita density"


@operator(
    Role.ARITHMETIC,
    "add the two",
    cues=f"and plus add {cues.SUM}",
    hints="plus add combined together",
)
def plus(first: float, second: float) -> float:
    return without_residue(first + second, max(abs(first), abs(second)))


@operator(
    Role.ARITHMETIC,
    "subtract the second from the first",
    cues=_DIFFERENCE,
    hints=f"minus subtract net than {cues.CHANGE}",
)
def minus(first: float, second: float) -> float:
    return without_residue(first - second, max(abs(first), abs(second)))


_minus = minus.function


@operator(
    Role.ARITHMETIC,
    "take the gap between the two",
    cues=f"{cues.GAP} range spread",
    hints="difference gap between apart",
)
def gap(first: float, second: float) -> float:
    return abs(_minus(first, second))


@operator(
    Role.ARITHMETIC,
    "multiply the two",
    cues="times multiplied product x value worth twice double half",
    hints="times multiplied product x",
)
def times(first: float, second: float) -> float:
    return first * second


@operator(
    Role.ARITHMETIC,
    "divide the first by the second",
    cues=_RATIO,
    hints="ratio per times divided fraction proportion relative",
)
def ratio(first: float, second: float) -> float:
    return first / second


@operator(
    Role.ARITHMETIC,
    "give the first as a percentage of the second",
    cues=cues.SHARE,
    hints="percent percentage pct share rate",
)
def percent(first: float, second: float) -> float:
    return 100 * first / second


@operator(
    Role.ARITHMETIC,
    "give the percentage by which the first is above the second",
    cues="percent percentage pct growth relative rate fastest",
    hints=f"percent percentage {cues.CHANGE}",
)
def percent_change(first: float, second: float) -> float:
    return 100 * _minus(first, second) / abs(second)


@operator(
    Role.COMPARISON,
    "say whether the first is above the second",
    hints=f"{cues.MORE} exceed outnumber",
)
def is_above(first: float, second: float) -> bool:
    return _minus(first, second) > 0


@operator(Role.COMPARISON, "say whether the first is below the second", hints=cues.LESS)
def is_below(first: float, second: float) -> bool:
    return _minus(first, second) < 0


@operator(
    Role.COMPARISON,
    "say whether the first is at least the second",
    cues="least or reach hit",
    hints="least reach",
)
def is_at_least(first: float, second: float) -> bool:
    return _minus(first, second) >= 0


@operator(
    Role.COMPARISON,
    "say whether the first is at most the second",
    cues="most or within",
    hints="most within",
)
def is_at_most(first: float, second: float) -> bool:
    return _minus(first, second) <= 0


@operator(Role.COMPARISON, "say whether the two are equal", hints="equal same exactly")
def is_equal(first: float, second: float) -> bool:
    return _minus(first, second) == 0
