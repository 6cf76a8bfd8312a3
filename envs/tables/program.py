"""Programs as people see them: printed, put into English, and run for their answer."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import ProgramError
from rlsys.envs.jit import kernel
from rlsys.envs.tables.literals import Kind, Literal
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.rowsets import RowSet, unpack
from rlsys.envs.tables.space import NONE, World, trace
from rlsys.envs.tables.table import Table, View

# Views that a column's bare name does not imply: their printed and their English form.
NAMED_VIEWS = {View.SECOND: ("second", "the second number of"), View.YEAR: ("year", "the year of")}
_SIGNIFICANT_DIGITS = 15


class Step(NamedTuple):
    """One operator, by its index in `OPERATORS`, and its arguments."""

    operator: int
    field: int = NONE
    literal: Literal | None = None


class Result(NamedTuple):
    """What a program returned.

    Attributes:
        answer: One number, or distinct cells as they are written.
        cells: The row and column of each cell that the output read.
    """

    answer: tuple[str, ...]
    cells: list[tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Program:
    table: Table
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return " | ".join(self.tokens())

    def tokens(self) -> list[str]:
        """Each step in the form that `syntax.parse_program` reads."""
        return [self._print(step) for step in self.steps]

    def in_english(self) -> str:
        sentence = ", then ".join(self._describe(step) for step in self.steps)
        return f"{sentence[0].upper()}{sentence[1:]}."

    def run(self) -> Result:
        """Execute the program on its table."""
        actions = [
            (step.operator, step.field, self.table.fields[step.field].column, place, NONE, NONE)
            for place, step in enumerate(self.steps)
        ]
        world = make_world(self.table, np.array(actions, np.int32), [s.literal for s in self.steps])
        sets, values = trace(world, np.arange(len(actions), dtype=np.int32)[None])
        if math.isnan(values[0]):
            raise ProgramError(f"{self} has no result on this table")
        output = self.steps[-1]
        answer = render_answer(self.table, output.operator, output.field, sets[0, -1], values[0])
        if not OPERATORS[output.operator].gives_number:
            rows = members(sets[0, -1]).tolist()
        elif len(actions) > 1:
            rows = members(sets[0, -2]).tolist()
        else:
            rows = list(range(self.table.row_count))
        # A count reads no column of its own; it stands on the last one that chose its rows.
        field = next((step.field for step in reversed(self.steps) if step.field != NONE), 0)
        return Result(answer, [(row, self.table.fields[field].column) for row in rows])

    def _print(self, step: Step) -> str:
        arguments = []
        if step.field != NONE:
            column, view = self.table.fields[step.field]
            name = _quote(self.table.names[column])
            arguments.append(f"{NAMED_VIEWS[view][0]}({name})" if view in NAMED_VIEWS else name)
        if step.literal is not None:
            arguments.append(_print_literal(step.literal))
        return f"{OPERATORS[step.operator].name}({', '.join(arguments)})"

    def _describe(self, step: Step) -> str:
        parts = {}
        if step.field != NONE:
            column, view = self.table.fields[step.field]
            name = _quote(self.table.names[column])
            parts["field"] = f"{NAMED_VIEWS[view][1]} {name}" if view in NAMED_VIEWS else name
        if step.literal is not None:
            verb = {Kind.WORDS: "contains", Kind.RANGE: "is in"}.get(step.literal.kind, "is")
            parts["literal"] = _describe_literal(step.literal)
            parts["matches"] = f"{verb} {parts['literal']}"
        return OPERATORS[step.operator].english.format(**parts)


def make_world(table: Table, actions: Ints, literals: Sequence[Literal | None]) -> World:
    matches = np.zeros((len(literals) + 1, -(-table.row_count // 64)), np.uint64)
    bounds = np.zeros((len(literals) + 1, 3))
    for index, literal in enumerate(literals):
        if literal is not None:
            matches[index], bounds[index] = literal.rows, literal.bounds
    return World(table.values, actions, matches, bounds)


def members(rows: RowSet) -> Ints:
    return np.unpackbits(rows.view(np.uint8), bitorder="little").nonzero()[0]


def render_answer(
    table: Table, operator: int, field: int, rows: RowSet, value: float
) -> tuple[str, ...]:
    """The text of an output's result: its `value`, or else its field's cells in `rows`."""
    if OPERATORS[operator].gives_number:
        if value != round(value) and field != NONE:
            # Digits finer than the operands' precision are the residue of binary fractions.
            scale = max(abs(value), np.nanmax(np.abs(table.values[field])))
            value = round(value, _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(scale)))
        return (format_number(value),)
    cells = table.columns[field]
    return tuple([cells[row].strip() for row in _first_of_each(table.values[field], rows).tolist()])


@kernel
def _first_of_each(texts: Floats, rows: RowSet) -> Ints:
    """The first of these rows to hold each distinct text."""
    chosen, seen, count = np.empty(len(texts), np.int32), np.full(len(texts), False), 0
    for row in chosen[: unpack(rows, chosen)]:
        if not seen[int(texts[row])]:
            seen[int(texts[row])] = True
            chosen[count] = row
            count += 1
    return chosen[:count]


def format_number(value: float) -> str:
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return np.format_float_positional(value, trim="-")


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _print_literal(literal: Literal) -> str:
    match literal.kind:
        case Kind.WORDS:
            return f"words({_describe_literal(literal)})"
        case Kind.RANGE:
            low, high, _ = literal.bounds
            return f"between({format_number(low)}, {format_number(high)})"
        case Kind.DATE:
            return f'date("{literal.value}")'
    return _describe_literal(literal)


def _describe_literal(literal: Literal) -> str:
    match literal.kind:
        case Kind.NUMBER:
            return format_number(literal.bounds.low)
        case Kind.RANGE:
            return f"{format_number(literal.bounds.low)} to {format_number(literal.bounds.high)}"
        case Kind.DATE:
            return str(literal.value)
    return _quote(str(literal.value))
