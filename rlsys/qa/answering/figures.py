"""The figures that a program computes: their units, and how a person would write them."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from rlsys.envs.tables.datasets.items import is_quantity
from rlsys.envs.tables.language.declaration import Gives, Role
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.program import Program, Result, Step
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.views import View

# A figure with no more decimals than this is most likely exact, as a sum is, and is not rounded.
_EXACT_DECIMALS = 4
_LEAST_DECIMALS, _LEAST_DIGITS = 2, 4
_SMALLEST_PLAIN = Decimal("1e-6")
# A smaller number may be a year.
_LEAST_SEPARATED = 10_000

_WITHOUT_UNIT = {"count", "count_distinct", "count_difference", "correlation", "days_between"}
_PICKS_A_CELL = {"number", "value", "maximum", "minimum"}


def written(figures: Sequence[str], unit: str = "") -> list[str]:
    """A column of numbers, rounded and with their unit. An empty one stays empty."""
    numbers = {figure: Decimal(figure) for figure in figures if figure}
    is_money = bool(unit) and unicodedata.category(unit[-1]) == "Sc" and "/" not in unit
    is_large = any(abs(number) >= _LEAST_SEPARATED for number in numbers.values())
    texts = {"": ""}
    for figure, number in numbers.items():
        sign, digits = "-" * (number < 0), _digits(abs(number), is_large or is_money, is_money)
        if is_money:
            texts[figure] = f"{sign}{unit}{digits}"
        else:
            texts[figure] = f"{sign}{digits}{'' if unit in ('', '%') else ' '}{unit}"
    return [texts[figure] for figure in figures]


def _digits(number: Decimal, has_separators: bool, has_cents: bool) -> str:
    if 0 < number < _SMALLEST_PLAIN:
        return f"{float(number):.{_LEAST_DIGITS}g}"
    decimals = len(f"{number:f}".partition(".")[2])
    if decimals > _EXACT_DECIMALS:
        decimals = min(decimals, max(_LEAST_DECIMALS, _LEAST_DIGITS - 1 - number.adjusted()))
    elif has_cents and decimals == 1:
        decimals = 2
    return f"{number:{',' * has_separators}.{decimals}f}"


def shown_columns(result: Result, program: Program) -> list[Sequence[str]]:
    """The columns of a result for people to read. Cells and words stay as they are spelled."""
    columns: list[Sequence[str]] = []
    by_column = zip(*result.rows, strict=True)
    for texts, place, unit in zip(by_column, result.places, units(result, program), strict=True):
        step = program.steps[place]
        operator = OPERATORS[step.operator]
        if operator.gives_cells or operator.gives is not Gives.NUMBER:
            columns.append(texts)
        elif operator.name in _PICKS_A_CELL and step.field != NONE:
            columns.append(_as_cells(texts, unit, program.table, step.field))
        else:
            columns.append(written(texts, unit))
    return columns


def _as_cells(figures: Sequence[str], unit: str, table: Table, field: int) -> list[str]:
    """Figures that were picked from cells, spelled as those are. The highest id is still an id."""
    column, view = table.fields[field]
    spellings = dict(zip(table.values[field].tolist(), table.columns[column], strict=True))
    cells = (spellings.get(float(figure or "nan"), "").strip() for figure in figures)
    return [
        cell if view is View.NUMBER and is_quantity(cell) else text
        for cell, text in zip(cells, written(figures, unit), strict=True)
    ]


def units(result: Result, program: Program) -> tuple[str, ...]:
    """The unit of each column of a result that is computed. Cells spell out their own."""
    stack: list[str] = []
    by_step = []
    for step in program.steps:
        operator = OPERATORS[step.operator]
        match operator.role:
            case Role.FIGURE | Role.COLUMN | Role.CONSTANT:
                stack.append(_unit_of_figure(program.table, step))
            case Role.OPERAND | Role.SHOW:
                stack.append(stack[-1])
            case Role.SUMMARY:
                stack.append("" if operator.printed == "count" else stack[-1])
            case Role.ARITHMETIC:
                stack[-2:] = [_combined(operator.name, *stack[-2:])]
            case _:
                by_step.append("")
                continue
        by_step.append(stack[-1])
    return tuple(by_step[place] for place in result.places)


def _unit_of_figure(table: Table, step: Step) -> str:
    name = OPERATORS[step.operator].name
    if step.field == NONE or name in _WITHOUT_UNIT:
        return ""
    first, second = (_unit_of_field(table, field) for field in (step.field, step.other))
    return (
        _combined("times", first, first) if name == "variance" else _combined(name, first, second)
    )


def _unit_of_field(table: Table, field: int) -> str:
    if field == NONE or table.fields[field].view is not View.NUMBER:
        return ""
    return table.units[table.fields[field].column]


def _combined(operator: str, first: str, second: str) -> str:
    if operator in ("percent", "percent_change"):
        return "%"
    if not second:
        return first
    if operator == "ratio":
        return "" if first == second else f"{first}/{second}"
    if not first:
        return second
    if operator == "times":
        return f"{first}²" if first == second else f"{first}·{second}"
    return first if first == second else ""
