"""Reading a printed program back. The syntax is a small part of Python's, never evaluated."""

import ast
import math
import re
import warnings

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables import words
from rlsys.envs.tables.cells import Date
from rlsys.envs.tables.language import Operator, Role
from rlsys.envs.tables.literals import Literal, quantity_literal, text_literal
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.program import NAMED_VIEWS, Program, Step
from rlsys.envs.tables.table import Field, Table, View

MAX_CHARACTERS = 100_000

_OPERATOR_INDEX = {operator.name: index for index, operator in enumerate(OPERATORS)}
_VIEW_NAMES = {name: view for view, (name, _) in NAMED_VIEWS.items()}
_DATE = re.compile(r"([0-9]{4}|xxxx)-([0-9]{2}|xx)-([0-9]{2}|xx)")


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
    steps = tuple(_step(call, table) for call in [node, *reversed(calls)])
    outputs = [OPERATORS[step.operator].role is Role.OUTPUT for step in steps]
    if any(outputs[:-1]) or not outputs[-1]:
        raise ProgramError("a program has one output, such as cells or count, and it comes last")
    return Program(table, steps)


def _step(node: ast.expr, table: Table) -> Step:
    match node:
        case ast.Call(ast.Name(name), arguments, []) if name in _OPERATOR_INDEX:
            index = _OPERATOR_INDEX[name]
        case _:
            raise ProgramError(f"each step must call one of {', '.join(_OPERATOR_INDEX)}")
    operator = OPERATORS[index]
    expected = ["a column"] * bool(operator.views) + ["a literal"] * operator.takes_literal
    if len(arguments) != len(expected):
        raise ProgramError(f"{name} takes {' and '.join(expected) or 'no arguments'}")
    if operator.takes_literal:
        literal = _literal(arguments[0], arguments[1], operator, table)
        return Step(index, literal.field, literal)
    return Step(index, _field(arguments[0], operator.views, table)) if arguments else Step(index)


def _field(node: ast.expr, views: View, table: Table) -> int:
    """The field of the named column that has one of the views."""
    match node:
        case ast.Call(ast.Name(view), [ast.Constant(str(name))], []) if view in _VIEW_NAMES:
            views &= _VIEW_NAMES[view]
        case ast.Constant(str(name)):
            views &= View.TEXT | View.NUMBER | View.DATE
        case _:
            raise ProgramError('a column is written "Name", second("Name") or year("Name")')
    if name not in table.names:
        raise ProgramError(f"the table has no column {name!r}; it has {list(table.names)}")
    for view_of_column in views:
        if (field := Field(table.names.index(name), view_of_column)) in table.fields:
            return table.fields.index(field)
    raise ProgramError(f"column {name!r} does not hold the kind of value that this step needs")


def _literal(column: ast.expr, node: ast.expr, operator: Operator, table: Table) -> Literal:
    numeric = operator.views & ~(View.TEXT | View.DATE)
    match node:
        case ast.Constant(str(text)) | ast.Call(ast.Name("words"), [ast.Constant(str(text))], []):
            field = _field(column, operator.views & View.TEXT, table)
            return text_literal(
                table, field, words.split(text), whole=isinstance(node, ast.Constant)
            )
        case ast.Call(ast.Name("date"), [ast.Constant(str(text))], []):
            if not (date := _DATE.fullmatch(text)):
                raise ProgramError(
                    'a date is written date("1995-11-xx"), with x for what is unknown'
                )
            value = Date(*(int(part) if part.isdecimal() else 0 for part in date.groups()))
            return quantity_literal(table, _field(column, View.DATE, table), value)
        case ast.Call(ast.Name("between"), [low, high], []):
            return quantity_literal(
                table, _field(column, numeric, table), (_number(low), _number(high))
            )
    return quantity_literal(table, _field(column, numeric, table), _number(node))


def _number(node: ast.expr) -> float:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant() as magnitude):
            return -_number(magnitude)
        case ast.Constant(int(value) | float(value)) if value < 2**1023 and math.isfinite(value):
            return float(value)
    raise ProgramError(
        'a literal is "a cell", words("in a cell"), a number, between(1, 9) or date(...)'
    )
