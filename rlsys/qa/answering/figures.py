"""The figures that a program computes: their units, and how a person would write them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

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
_KEEPS_A_CLOCK = {"sum", "average", "median", "percentile", "difference"}


def written(figures: Sequence[str], unit: str = "") -> list[str]:
    """A column of numbers, rounded and with their unit. An empty one stays empty."""
    numbers = {figure: Decimal(figure) for figure in figures if figure}
    # `million $` is written as in $5 million.
    multiple, _, symbol = unit.rpartition(" ")
    is_money = bool(re.fullmatch(r"\w*\W", symbol)) and unicodedata.category(symbol[-1]) == "Sc"
    before, after = (symbol, multiple) if is_money else ("", unit)
    after = after if after in ("", "%") else f" {after}"
    is_large = any(abs(number) >= _LEAST_SEPARATED for number in numbers.values())
    texts = {"": ""}
    for figure, number in numbers.items():
        digits = _digits(abs(number), is_large or is_money, has_cents=is_money and not multiple)
        texts[figure] = f"{'-' * (number < 0)}{before}{digits}{after}"
    return [texts[figure] for figure in figures]


def _digits(number: Decimal, has_separators: bool, has_cents: bool) -> str:
    if 0 < number < _SMALLEST_PLAIN:
        return f"{float(number):.{_LEAST_DIGITS}g}"
    decimals = len(f"{number:f}".partition(".")[2])
    if decimals > _EXACT_DECIMALS:
        digits = 1 if has_cents and number >= 1 else _LEAST_DIGITS
        decimals = min(decimals, max(_LEAST_DECIMALS, digits - 1 - number.adjusted()))
    elif has_cents and decimals == 1:
        decimals = 2
    return f"{number:{',' * has_separators}.{decimals}f}"


def shown_columns(result: Result, program: Program) -> list[Sequence[str]]:
    """The columns of a result for people to read. Cells and words stay as they are spelled."""
    by_column = zip(*result.rows, strict=True)
    return [
        _shown(texts, unit, program.table, program.steps[place])
        for texts, unit, place in zip(by_column, units(result, program), result.places, strict=True)
    ]


def rounded_columns(result: Result, program: Program) -> list[Sequence[str]]:
    """The columns of a result with their figures rounded, but still as `float` reads them."""
    return [
        list(map(_rounded, texts)) if _computes(program.steps[place]) else texts
        for texts, place in zip(zip(*result.rows, strict=True), result.places, strict=True)
    ]


def _rounded(figure: str) -> str:
    return figure and "-" * figure.startswith("-") + _digits(abs(Decimal(figure)), False, False)


def _computes(step: Step) -> bool:
    operator = OPERATORS[step.operator]
    return operator.gives is Gives.NUMBER and not operator.gives_cells


def _shown(texts: Sequence[str], unit: str, table: Table, step: Step) -> Sequence[str]:
    operator = OPERATORS[step.operator]
    if not _computes(step):
        return texts
    if unit or step.field == NONE or table.fields[step.field].view is not View.NUMBER:
        return written(texts, unit)
    column = table.fields[step.field].column
    kind, cells = table.kinds[column], table.columns[column]
    # The highest id is an id like the others. But a sentence or a score is more than its number.
    is_whole_cell = kind != "text" and (column, View.SECOND) not in table.fields
    if operator.name in _PICKS_A_CELL and is_whole_cell:
        spelled = dict(zip(table.values[step.field].tolist(), cells, strict=True))
        return [text and spelled.get(float(text), text).strip() for text in texts]
    if operator.name in _KEEPS_A_CLOCK and kind in ("time", "duration"):
        has_seconds = any(cell.count(":") > 1 for cell in cells)
        return [text and _on_a_clock(round(float(text)), has_seconds) for text in texts]
    return written(texts)


def _on_a_clock(amount: int, has_seconds: bool) -> str:
    """Cells such as 9:30 count in their last part."""
    whole, rest = divmod(abs(amount), 60)
    first = _on_a_clock(whole, has_seconds=False) if has_seconds else whole
    return f"{'-' * (amount < 0)}{first}:{rest:02}"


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
