"""The types of the program language, and how an operator is declared.

A program is a pipeline. It starts from all rows, passes them through filters and row steps, and
ends in one output. An operator is a plain function whose parameters say what it needs:

    rows     the incoming rows in ascending order, typed by how many there may be
    values   one field's value for each row of the table, typed by the views that suit
    others   the same for a second field
    matches  the rows that a literal matches, for an operator that takes any literal of a column
    bounds   the range of a literal, for an operator that takes only quantities
    places   the first and last place that a literal such as "three" or "third" stands for
    series   [field, row] the table's run of like columns
    height   the number of rows in the table
    tally    two zeroed floats for each row, to be left zeroed
    out      the empty set to which it adds its result; without it, it returns the result

The action mask, the executor and the printed form all derive from that declaration.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Annotated, Any, get_args

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.literals import PLACES, QUANTITIES, Kind
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.views import AMOUNTS, TEXTS, View

_UNLIMITED = 2**31 - 1

AnyRows = Annotated[Ints, range(_UNLIMITED)]
Rows = Annotated[Ints, range(1, _UNLIMITED)]
OneRow = Annotated[Ints, range(1, 2)]
SeveralRows = Annotated[Ints, range(2, _UNLIMITED)]

Texts = Annotated[Floats, TEXTS]
Dates = Annotated[Floats, View.DATE]
Measures = Annotated[Floats, View.NUMBER]
Amounts = Annotated[Floats, AMOUNTS]
Numbers = Annotated[Floats, AMOUNTS | View.YEAR | View.ITEMS]
Ordered = Annotated[Floats, AMOUNTS | View.DATE | View.ITEMS]
Ranks = Annotated[Floats, View.NUMBER | View.DATE]
Comparable = Annotated[Floats, ~TEXTS]

# A field of the series, counted from its start.
Header = Annotated[float, "header"]

_PARAMETERS = ("rows", "values", "others", "matches", "bounds", "series", "height", "tally", "out")
_LITERALS = {"matches": frozenset(Kind) - PLACES, "bounds": QUANTITIES, "places": PLACES}


class Gives(IntEnum):
    NUMBER = 0
    TRUTH = 1
    HEADER = 2
    ROWS = 3  # For an output, the cells of its field in those rows.


_GIVES = {float: Gives.NUMBER, bool: Gives.TRUTH, Header: Gives.HEADER, None: Gives.ROWS}


class Role(IntEnum):
    """An operator's place in a program."""

    FILTER = 0  # Keeps the rows that meet a condition, perhaps none.
    UNION = 1  # Adds what an operator finds in the whole table.
    STEP = 2  # Moves to other rows, at least one.
    OUTPUT = 3  # Gives the answer.


@dataclass(frozen=True)
class Operator:
    """What follows from one declaration.

    Attributes:
        english: The operator in words, with `{field}`, `{other}` and `{literal}` to fill in.
        row_counts: How many rows it accepts.
        views: The views that its field may have; none if it takes no field.
        other_views: Likewise for its second field.
        literals: The kinds that its literal may have; none if it takes no literal.
        cues: Stems of which a question must hold one for the operator to be offered, if any.
        hints: Stems that speak for the operator. A network sees them, and learns their worth.
    """

    name: str
    role: Role
    english: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    row_counts: range
    views: View
    other_views: View
    literals: frozenset[Kind]
    gives: Gives
    cues: frozenset[str]
    hints: frozenset[str]


class Registry:
    """The declared operators. Kernels know each by its index here, its opcode."""

    def __init__(self) -> None:
        self.operators: list[Operator] = []

    def operator(
        self, role: Role, english: str, *, cues: str = "", hints: str = ""
    ) -> Callable[[Callable[..., Any]], Operator]:
        """Declare the decorated function as an operator."""

        def declare(function: Callable[..., Any]) -> Operator:
            types = dict(function.__annotations__)
            gives = _GIVES[types.pop("return")]
            any_view = ~View(0) if "matches" in types else View(0)
            self.operators.append(
                Operator(
                    name=function.__name__.rstrip("_"),
                    role=role,
                    english=english,
                    function=leaf(function),
                    parameters=tuple(types),
                    row_counts=get_args(types["rows"])[1],
                    views=get_args(types["values"])[1] if "values" in types else any_view,
                    other_views=get_args(types["others"])[1] if "others" in types else View(0),
                    literals=next((_LITERALS[n] for n in types if n in _LITERALS), frozenset()),
                    gives=gives,
                    cues=words.stems(cues),
                    hints=words.stems(hints),
                )
            )
            return self.operators[-1]

        return declare

    def union(self, operator: Operator, english: str, *, cues: str, hints: str) -> None:
        """Declare `or_<operator>`, which adds the rows that `operator` picks from the table."""
        self.operators.append(
            replace(
                operator,
                name=f"or_{operator.name}",
                role=Role.UNION,
                english=english,
                row_counts=get_args(Rows)[1],
                cues=words.stems(cues),
                hints=words.stems(hints),
            )
        )

    def compile(self) -> Callable[..., float]:
        """One subroutine, `(opcode, *parameters)`, that runs any operator; 0 if it gives rows.

        Numba cannot cache code that calls through a table of functions, so this spells out
        the branches.
        """
        lines = [f"def run_operator(opcode, {', '.join(_PARAMETERS)}):"]
        for opcode, operator in enumerate(self.operators):
            call = f"{operator.name}({', '.join(operator.parameters).replace('places', 'bounds')})"
            action = call if operator.gives is Gives.ROWS else f"return 1.0 * {call}"
            lines.append(f"    {'elif' if opcode else 'if'} opcode == {opcode}: {action}")
        lines.append("    return 0.0")
        namespace: dict[str, Any] = {op.name: op.function for op in self.operators}
        exec("\n".join(lines), namespace)
        return leaf(namespace["run_operator"])
