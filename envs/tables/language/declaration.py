"""The types of the program language, and how an operator is declared.

A program is a pipeline. It starts from all rows, passes them through filters and row steps, and
gives cells or figures, which later steps may group, combine and filter by. An operator is a plain
function whose parameters say what it needs:

    rows     the incoming rows in ascending order, typed by how many there may be
    values   one field's value for each row of the table, typed by the views that suit
    others   the same for a second field
    matches  the rows that a literal matches, for an operator that takes any literal of a column
    bounds   the range of a literal, for an operator that takes only a column's quantities
    amount   the same for a number that belongs to no column
    places   the first and last place that a literal such as "three" or "third" stands for
    series   [field, row] the table's run of like columns
    height   the number of rows in the table
    tally    two zeroed floats for each row, to be left zeroed
    buckets  room for `by_group`, and `figures`, a float for each row to write to
    out      the empty set to which it adds its result; without it, it returns the result

An operator on two figures takes just `first` and `second`. The action mask, the executor and the
printed form all derive from the declaration.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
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
Spellings = Annotated[Floats, View.TEXT]
Dates = Annotated[Floats, View.DATE]
Measures = Annotated[Floats, View.NUMBER]
Amounts = Annotated[Floats, AMOUNTS]
Numbers = Annotated[Floats, AMOUNTS | View.YEAR | View.ITEMS]
Ordered = Annotated[Floats, AMOUNTS | View.DATE | View.ITEMS]
Ranks = Annotated[Floats, View.NUMBER | View.DATE]
Comparable = Annotated[Floats, ~TEXTS]

# A field of the series, counted from its start.
Header = Annotated[float, "header"]

ON_ROWS = tuple("rows values others matches bounds series height tally buckets figures out".split())
ON_FIGURES = ("first", "second")
_LITERALS = {
    "matches": frozenset(Kind) - PLACES,
    "bounds": QUANTITIES,
    "amount": frozenset({Kind.NUMBER}),
    "places": PLACES,
}


class Gives(IntEnum):
    NUMBER = 0
    TRUTH = 1
    HEADER = 2
    ROWS = 3  # For an output, the cells of its field in those rows.


_GIVES = {float: Gives.NUMBER, bool: Gives.TRUTH, Header: Gives.HEADER, None: Gives.ROWS}


class Role(IntEnum):
    """An operator's place in a program. Up to `AMONG`, the rows alone decide if it has a result."""

    FILTER = 0  # Keeps the rows that meet a condition, perhaps none.
    UNION = 1  # Adds what an operator finds in the whole table.
    STEP = 2  # Moves to other rows, at least one.
    OUTPUT = 3  # Gives the whole answer.
    CELLS = 4  # Adds a column of cells to the answer.
    FIGURE = 5  # Computes a number from the rows, or one for each group.
    COLUMN = 6  # Takes a field as a figure for each row.
    SORT = 7
    GROUP = 8
    AMONG = 9  # Makes these rows the base, to which later steps go back.
    CONSTANT = 10
    OPERAND = 11  # Computes the last figure again, from other rows.
    ARITHMETIC = 12  # Makes one figure of the last two.
    COMPARISON = 13  # Makes a truth of the last two figures.
    SUMMARY = 14  # Computes one number from a figure for each group or row.
    HAVING = 15  # Keeps the rows or groups of the base by their figure.
    RANK = 16  # Sorts them by their figure.
    SHOW = 17  # Adds that figure to the answer.
    VERSUS = 18  # Goes back to the base, for a second figure.
    END = 19


class Binding(IntEnum):
    """Which parameter is given the last figure in place of a field."""

    NEITHER = 0
    VALUES = 1
    OTHERS = 2


@dataclass(frozen=True)
class Operator:
    """What follows from one declaration.

    Attributes:
        printed: Its name in programs, which its variants on a figure share.
        english: The operator in words, with `{field}`, `{other}` and `{literal}` to fill in.
        row_counts: How many rows it accepts.
        views: The views that its field may have; none if it takes no field.
        other_views: Likewise for its second field.
        literals: The kinds that its literal may have; none if it takes no literal.
        takes_amount: Whether that literal is a number that belongs to no field.
        direction: 1 or -1 if its rows are in rising or falling order of its field.
        cues: Stems of which a question must hold one for the operator to be offered, if any.
        further_cues: Those that also count in a language that composes.
        hints: Stems that speak for the operator. A network sees them, and learns their worth.
    """

    name: str
    printed: str
    role: Role
    english: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    row_counts: range
    views: View
    other_views: View
    literals: frozenset[Kind]
    takes_amount: bool
    gives: Gives
    direction: int
    cues: frozenset[str]
    further_cues: frozenset[str]
    hints: frozenset[str]
    binding: Binding = Binding.NEITHER

    @cached_property
    def gives_cells(self) -> bool:
        """Whether a column of an answer that comes from it holds cells, and not a figure."""
        is_listing = self.role in (Role.CELLS, Role.OUTPUT) and self.gives is Gives.ROWS
        return is_listing or self.role is Role.GROUP


class Registry:
    """The declared operators. Kernels know each by its index here, its opcode."""

    def __init__(self) -> None:
        self.operators: list[Operator] = []

    def operator(
        self,
        role: Role,
        english: str,
        *,
        cues: str = "",
        further_cues: str = "",
        hints: str = "",
        direction: int = 0,
    ) -> Callable[[Callable[..., Any]], Operator]:
        """Declare the decorated function as an operator."""

        def declare(function: Callable[..., Any]) -> Operator:
            types = dict(function.__annotations__)
            gives, name = _GIVES[types.pop("return")], function.__name__.rstrip("_")
            any_view = ~View(0) if "matches" in types else View(0)
            return self._add(
                Operator(
                    name=name,
                    printed=name,
                    role=role,
                    english=english,
                    function=leaf(function),
                    parameters=tuple(types),
                    row_counts=get_args(types.get("rows", AnyRows))[1],
                    views=get_args(types["values"])[1] if "values" in types else any_view,
                    other_views=get_args(types["others"])[1] if "others" in types else View(0),
                    literals=next((_LITERALS[n] for n in types if n in _LITERALS), frozenset()),
                    takes_amount="amount" in types,
                    gives=gives,
                    direction=direction,
                    cues=words.stems(cues),
                    further_cues=words.stems(further_cues),
                    hints=words.stems(hints),
                )
            )

        return declare

    def union(self, operator: Operator, english: str, *, cues: str, hints: str) -> Operator:
        """Declare `or_<operator>`, which adds the rows that `operator` picks from the table."""
        name = f"or_{operator.name}"
        variant = self._variant(operator, name, Role.UNION, english, cues, hints)
        return self._add(replace(variant, printed=name, row_counts=get_args(Rows)[1]))

    def on_figure(
        self,
        operator: Operator,
        role: Role,
        english: str,
        *,
        cues: str | None = None,
        hints: str | None = None,
        binding: Binding = Binding.VALUES,
    ) -> Operator:
        """Declare the operator again, with the last figure in place of one of its fields."""
        name = f"figure_{operator.name}" if binding is Binding.VALUES else f"{operator.name}_figure"
        has_bounds = "bounds" in operator.parameters
        return self._add(
            replace(
                self._variant(operator, name, role, english, cues, hints),
                binding=binding,
                views=operator.other_views & View.NUMBER,
                other_views=View(0),
                literals=frozenset({Kind.NUMBER, Kind.RANGE}) if has_bounds else operator.literals,
                takes_amount=has_bounds,
            )
        )

    @staticmethod
    def _variant(
        operator: Operator, name: str, role: Role, english: str, cues: str | None, hints: str | None
    ) -> Operator:
        return replace(
            operator,
            name=name,
            role=role,
            english=english,
            cues=operator.cues if cues is None else words.stems(cues),
            further_cues=operator.further_cues if cues is None else frozenset(),
            hints=operator.hints if hints is None else words.stems(hints),
        )

    def _add(self, operator: Operator) -> Operator:
        self.operators.append(operator)
        return operator

    def compile(self, parameters: tuple[str, ...], roles: Collection[Role]) -> Callable[..., float]:
        """One subroutine, `(opcode, *parameters)`, for the operators of these roles so far.

        It returns 0 for one that gives rows. Numba cannot cache code that calls through a table
        of functions, so this spells out the branches.
        """
        opcodes: dict[Callable[..., Any], list[int]] = {}
        for opcode, operator in enumerate(self.operators):
            if operator.role in roles:
                opcodes.setdefault(operator.function, []).append(opcode)
        lines = [f"def run_operator(opcode, {', '.join(parameters)}):"]
        namespace: dict[str, Any] = {}
        for function, variants in opcodes.items():
            operator, name = self.operators[variants[0]], f"operator_{variants[0]}"
            arguments = ("bounds" if n in ("places", "amount") else n for n in operator.parameters)
            call, namespace[name] = f"{name}({', '.join(arguments)})", function
            action = (
                f"{call}; return 0.0" if operator.gives is Gives.ROWS else f"return 1.0 * {call}"
            )
            lines.append(f"    if {' | '.join(f'(opcode == {v})' for v in variants)}: {action}")
        exec("\n".join([*lines, "    return 0.0"]), namespace)
        return leaf(namespace["run_operator"])


REGISTRY = Registry()
operator = REGISTRY.operator
