"""Reading a printed program back. The syntax is a small part of Python's, never evaluated."""

import ast
import math
import re
import warnings
from collections.abc import Sequence

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.language.conditions import ON_QUANTITIES, ON_TEXTS, condition_literal
from rlsys.envs.tables.language.declaration import Binding, Gives, Operator, Role
from rlsys.envs.tables.language.grammar import FINISHED, FORBIDDEN, LANGUAGE
from rlsys.envs.tables.language.literals import (
    LETTERS,
    PLACES,
    STATES,
    Condition,
    Kind,
    Literal,
    amount_literal,
    letters_literal,
    place_literal,
    quantity_literal,
    state_literal,
    text_literal,
    weekday_literal,
)
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.program import Program, Step
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import Date
from rlsys.envs.tables.table.table import Field, Table
from rlsys.envs.tables.table.views import NAMED_VIEWS, TEXTS, View

MAX_CHARACTERS = 100_000

_VIEW_NAMES = {
    name: View(sum(view for view, naming in NAMED_VIEWS.items() if naming.printed == name))
    for name, *_ in NAMED_VIEWS.values()
}
_STATE_NAMES = {kind.name.lower(): kind for kind in STATES}
_LETTER_NAMES = {kind.name.lower(): kind for kind in LETTERS}
_VARIANTS = {(op.printed, op.binding): opcode for opcode, op in enumerate(OPERATORS)}
_NAMES = dict.fromkeys(op.printed for op in OPERATORS if op.role is not Role.END)
_DATE = re.compile(r"([0-9]{4}|xxxx)-(0[1-9]|1[0-2]|xx)-(0[1-9]|[12][0-9]|3[01]|xx)")


def parse_program(text: str, table: Table) -> Program:
    """Read a program such as `where("Nation", "france") | argmax("Gold") | cells("Name")`."""
    if len(text) > MAX_CHARACTERS:
        raise ProgramError(f"a program may have at most {MAX_CHARACTERS} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as fault:
        raise ProgramError(f"cannot read the program: {fault}") from fault
    calls = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        calls.append(node.right)
        node = node.left
    truth_words = YES_OR_NO
    match calls:
        case [ast.Call(ast.Name("say"), [ast.Constant(str(yes)), ast.Constant(str(no))], []), *_]:
            truth_words, calls = (yes, no), calls[1:]
    steps = tuple(_step(call, table) for call in [node, *reversed(calls)])
    _check_order(steps)
    if truth_words != YES_OR_NO and OPERATORS[steps[-1].operator].gives is not Gives.TRUTH:
        raise ProgramError("say follows an output that is true or false")
    return Program(table, steps, truth_words)


def _check_order(steps: Sequence[Step]) -> None:
    phase, previous = 0, "the start"
    for operator in (OPERATORS[step.operator] for step in steps):
        if phase == FINISHED or (phase := LANGUAGE.next_phases[phase, operator.role]) == FORBIDDEN:
            raise ProgramError(f"{operator.printed} cannot come after {previous} here")
        previous = operator.printed
    if phase != FINISHED and LANGUAGE.next_phases[phase, Role.END] == FORBIDDEN:
        raise ProgramError("a program needs an output, such as cells or count, and it comes last")


def _step(node: ast.expr, table: Table) -> Step:
    match node:
        case ast.Call(ast.Name(name), given, []) if name in _NAMES:
            arguments = [a for a in given if not (isinstance(a, ast.Name) and a.id == "figure")]
        case _:
            raise ProgramError(f"each step must call one of {', '.join(_NAMES)}")
    binding = Binding.NEITHER
    if len(arguments) < len(given):
        binding = Binding.OTHERS if arguments[:1] == given[:1] else Binding.VALUES
    if (index := _VARIANTS.get((name, binding))) is None or len(given) - len(arguments) > 1:
        raise ProgramError(f"{name} does not take the figure there")
    operator = OPERATORS[index]
    columns = [views for views in (operator.views, operator.other_views) if views]
    expected = ["a column"] * len(columns) + ["a literal"] * bool(operator.literals)
    if len(arguments) != len(expected):
        raise ProgramError(f"{name} takes {' and '.join(expected) or 'no arguments'}")
    if operator.takes_amount:
        field = _field(arguments[0], operator.views, table) if columns else NONE
        return Step(index, field, _amount(arguments[-1], operator, table))
    if operator.literals - PLACES:
        literal = _literal(arguments[0], arguments[1], operator, table)
        if literal.kind not in operator.literals:
            raise ProgramError(f"{name} takes a number or a date")
        return Step(index, literal.field, literal)
    field, other, *_ = *map(_field, arguments, columns, [table] * 2), NONE, NONE
    is_pair = other != NONE and operator.views == operator.other_views
    if is_pair and table.fields[field].view is not table.fields[other].view:
        raise ProgramError(f"{name} takes two columns of numbers, or two of dates")
    return Step(index, field, _places(arguments[-1], table) if operator.literals else None, other)


def _field(node: ast.expr, views: View, table: Table) -> int:
    """The field of the named column that has one of the views."""
    match node:
        case ast.Call(ast.Name(view), [ast.Constant(str(name))], []) if view in _VIEW_NAMES:
            views &= _VIEW_NAMES[view]
        case ast.Constant(str(name)):
            views &= View.TEXT | View.NUMBER | View.DATE
        case _:
            raise ProgramError('a column is written "Name", or within a view, as year("Name")')
    if name not in table.names:
        raise ProgramError(f"the table has no column {name!r}; it has {list(table.names)}")
    for view_of_column in views:
        if (field := Field(table.names.index(name), view_of_column)) in table.fields:
            return table.fields.index(field)
    raise ProgramError(f"column {name!r} does not hold the kind of value that this step needs")


def _literal(column: ast.expr, node: ast.expr, operator: Operator, table: Table) -> Literal:
    numeric = operator.views & ~(TEXTS | View.DATE)
    match node:
        case ast.Constant(str(text)) if _is_weekday(column):
            if text.lower() not in words.DAYS_NAMED:
                raise ProgramError(f"a weekday is one of {', '.join(words.DAYS_NAMED)}")
            return weekday_literal(table, _field(column, operator.views, table), text.lower())
        case ast.Call(ast.Name(name), [ast.Constant(str(text))], []) if name in _LETTER_NAMES:
            return letters_literal(
                table, _field(column, View.TEXT, table), _LETTER_NAMES[name], text
            )
        case ast.Constant(str(text)) | ast.Call(ast.Name("words"), [ast.Constant(str(text))], []):
            field = _field(column, operator.views & View.TEXT, table)
            if not words.split(text):
                raise ProgramError("a text needs a word or a number; an empty cell is blank()")
            return text_literal(
                table, field, words.split(text), whole=isinstance(node, ast.Constant)
            )
        case ast.Call(ast.Name(name), [], []) if name in _STATE_NAMES:
            return state_literal(table, _field(column, View.TEXT, table), _STATE_NAMES[name])
        case ast.Call(ast.Name(test), [_, *_] as cells, []) if test in ON_TEXTS:
            condition = Condition(test, tuple(map(_text, cells)))
            return condition_literal(table, _field(column, View.TEXT, table), condition)
        case ast.Call(ast.Name(test), [bound], []) if test in ON_QUANTITIES:
            is_date = isinstance(bound, ast.Call)
            condition = Condition(test, (_date(bound) if is_date else _number(bound),))
            field = _field(column, View.DATE if is_date else numeric, table)
            return condition_literal(table, field, condition)
        case ast.Call(ast.Name("date")):
            return quantity_literal(table, _field(column, View.DATE, table), _date(node))
        case ast.Call(ast.Name("between"), [ast.Call() as first, last], []):
            period = _date(first), _date(last)
            if bool(period[0].year) != bool(period[1].year):
                raise ProgramError("both dates of a period have a year, or neither has")
            return quantity_literal(table, _field(column, View.DATE, table), period)
        case ast.Call(ast.Name("between"), [low, high], []):
            return quantity_literal(
                table, _field(column, numeric, table), (_number(low), _number(high))
            )
    return quantity_literal(table, _field(column, numeric, table), _number(node))


def _is_weekday(column: ast.expr) -> bool:
    return isinstance(column, ast.Call) and getattr(column.func, "id", None) == "weekday"


def _amount(node: ast.expr, operator: Operator, table: Table) -> Literal:
    match node:
        case ast.Call(ast.Name("between"), [low, high], []) if Kind.RANGE in operator.literals:
            return amount_literal(table, (_number(low), _number(high)))
    return amount_literal(table, _number(node))


def _places(node: ast.expr, table: Table) -> Literal:
    kind = Kind.COUNT
    match node:
        case ast.Call(ast.Name("place"), [node], []):
            kind = Kind.PLACE
    if not (number := _number(node)).is_integer() or not 1 <= number < 2**31:
        raise ProgramError(
            "rows are counted, as 3, or placed, as place(3), in whole numbers from 1"
        )
    return place_literal(table, kind, number)


def _text(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
    raise ProgramError('cells are listed as texts, as in any_of("DE", "FR")')


def _date(node: ast.expr) -> Date:
    match node:
        case ast.Call(ast.Name("date"), [ast.Constant(str(text))], []):
            if parts := _DATE.fullmatch(text):
                date = Date(*(int(part) if part.isdecimal() else 0 for part in parts.groups()))
                if date.month or (date.year and not date.day):
                    return date
    raise ProgramError(
        'a date is written date("1995-11-30"), date("1995-11-xx") or date("1995-xx-xx"); '
        "with a month, the year may be xxxx"
    )


def _number(node: ast.expr) -> float:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant() as magnitude):
            return -_number(magnitude)
        case ast.Constant(int(value) | float(value)) if value < 2**1023 and math.isfinite(value):
            return float(value)
    raise ProgramError(
        'a literal is "a cell", words("in a cell"), a number, between(1, 9) or date(...)'
    )
