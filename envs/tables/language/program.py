"""Programs as people see them: printed, put into English, and run for their answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.language.declaration import Gives, Role
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS
from rlsys.envs.tables.language.operators.loops import SIGNIFICANT_DIGITS
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.printing import Step, format_number, quote
from rlsys.envs.tables.language.results import Traces, trace
from rlsys.envs.tables.language.world import NONE, make_world
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.rowsets import members
from rlsys.envs.tables.table.views import NAMED_VIEWS

__all__ = [
    "READING_ROLES",
    "Program",
    "Result",
    "Step",
    "StepTrace",
    "format_number",
    "render_answer",
]

# The roles of the steps that read an answer's cells, or the numbers behind its figures.
READING_ROLES = (Role.OUTPUT, Role.CELLS, Role.FIGURE, Role.COLUMN, Role.OPERAND)
# Those of the steps that choose or order rows, and of the steps that may do so for groups.
_GROUP_ROLES = (Role.GROUP, Role.SORT, Role.HAVING, Role.RANK)
_ROW_ROLES = (Role.FILTER, Role.UNION, Role.STEP, Role.AMONG, Role.VERSUS, *_GROUP_ROLES)


class Result(NamedTuple):
    """What a program returned: a small table.

    Attributes:
        answer: Its cells, row by row. Each is a number, a word, a header, or a cell as written.
        cells: The row and column of each cell of the table that went into it.
        columns: The names of its columns.
        fields: The field of each column that holds cells; NONE for one that was computed.
        places: The step of the program that gave each column.
        table_rows: The row of the table that each of its rows shows.
    """

    answer: tuple[str, ...]
    cells: list[tuple[int, int]]
    columns: tuple[str, ...]
    fields: tuple[int, ...]
    places: tuple[int, ...]
    table_rows: list[int]

    @classmethod
    def nothing(cls) -> "Result":
        return cls((), [], (), (), (), [])

    @property
    def rows(self) -> tuple[tuple[str, ...], ...]:
        return tuple(zip(*[iter(self.answer)] * len(self.columns), strict=True))


class StepTrace(NamedTuple):
    """What one step of a program did.

    Attributes:
        rows: Those that it kept or read, in their order; None for a step on figures alone.
        groups: The first row of each group that it kept, if it chooses or orders groups.
        columns: The columns that it names or reads.
        used: Those of them whose cells, in its rows, are among the `Result.cells`.
    """

    rows: Ints | None
    groups: Ints | None
    columns: list[int]
    used: list[int]


@dataclass(frozen=True, slots=True, repr=False)
class Program:
    """Steps on a table, and the words for true and false should the last give a truth."""

    table: Table
    steps: tuple[Step, ...]
    truth_words: tuple[str, str] = YES_OR_NO

    def __str__(self) -> str:
        return " | ".join(self.tokens())

    def __repr__(self) -> str:
        return f"<Program {self}>"

    def tokens(self) -> list[str]:
        """Each step in the form that `syntax.parse_program` reads."""
        tokens = [step.printed(self.table) for step in self.steps]
        if self._names_its_truths:
            tokens[-1] += f" | say({', '.join(map(quote, self.truth_words))})"
        return tokens

    @property
    def _names_its_truths(self) -> bool:
        last = self.steps[-1:]
        return self.truth_words != YES_OR_NO and any(
            OPERATORS[step.operator].gives is Gives.TRUTH for step in last
        )

    def in_english(self) -> str:
        sentence = ", then ".join(step.in_english(self.table) for step in self.steps)
        if self._names_its_truths:
            sentence += ": {} if so, else {}".format(*map(quote, self.truth_words))
        return sentence and f"{sentence[0].upper()}{sentence[1:]}."

    def run(self, with_cells: bool = True) -> Result:
        """Execute the program on its table. The `cells` behind one number may be millions."""
        traces = self._trace()
        if not traces.heights[0]:
            raise ProgramError(f"{self} has no result on this table")
        places = _entries(traces)
        shown = [self.steps[place][:2] for place in places]
        answer, _ = render_answer(self.table, self.truth_words, shown, traces, 0)
        named = [(*column, place) for place in places for column in self._columns(place)]
        names, fields, sources = zip(*named, strict=True)
        rows = traces.rows[0, : traces.heights[0]].tolist()
        cells = self._cells_read(traces) if with_cells else []
        return Result(answer, cells, names, fields, sources, rows)

    def up_to(self, end: int, *steps: Step) -> "Program":
        """The steps before the place `end`, and then these."""
        return replace(self, steps=(*self.steps[:end], *steps))

    def trace_steps(self) -> list[StepTrace]:
        """What each step did, for a program that has a result."""
        traces = self._trace()
        return [self._trace_step(traces, place) for place in range(len(self.steps))]

    def _trace(self) -> Traces:
        table, columns = self.table, [*self.table.field_columns.tolist(), NONE]
        actions = [
            (step.operator, NONE, step.field, columns[step.field], step.other, place, NONE, NONE)
            for place, step in enumerate(self.steps)
        ]
        world = make_world(table, np.array(actions, np.int32), [s.literal for s in self.steps])
        return trace(world, np.arange(len(actions), dtype=np.int32)[None], table.row_count)

    def _trace_step(self, traces: Traces, place: int) -> StepTrace:
        step, rows, groups = self.steps[place], None, None
        role = OPERATORS[step.operator].role
        if role in _ROW_ROLES:
            rows = self._rows_after(place)
        elif role is Role.CELLS:
            listed = self._rows_after(place)
            rows = listed[np.isin(listed, self._rows_read(traces, place))]
        elif role in READING_ROLES:
            rows = self._rows_read(traces, place)
        if role in _GROUP_ROLES:
            # Groups have a count each, and their keys come before it in the answer.
            counted = self.up_to(place + 1, Step(OPCODES["count"]))._trace()
            groups = counted.rows[0, : counted.heights[0]] if len(_entries(counted)) > 1 else None
        used = [] if rows is None else self._columns_read(traces, place)
        named = [self.table.fields[f].column for f in (step.field, step.other) if f != NONE]
        return StepTrace(rows, groups, list(dict.fromkeys(named + used)), used)

    def _rows_after(self, place: int) -> Ints:
        """The current rows, in the order in which an answer would list them."""
        listed = self.up_to(place + 1, Step(OPCODES["all_cells"]))._trace()
        return listed.rows[0, : listed.heights[0]]

    def _columns(self, place: int) -> list[tuple[str, int]]:
        """The name of each column that a step adds to the answer, and the field of its cells."""
        step, table = self.steps[place], self.table
        operator = OPERATORS[step.operator]
        if operator.role is Role.SHOW:
            figures = (Role.FIGURE, Role.ARITHMETIC)
            earlier = [i for i in range(place) if OPERATORS[self.steps[i].operator].role in figures]
            return self._columns(earlier[-1] if earlier else 0)
        if operator.gives in (Gives.TRUTH, Gives.HEADER):
            return [("answer", NONE)]
        if operator.gives_cells and step.field == NONE:
            return [(name, column) for column, name in enumerate(table.names)]
        titles = []
        for column, view in (table.fields[f] for f in (step.field, step.other) if f != NONE):
            title = table.names[column]
            titles.append(f"{NAMED_VIEWS[view].printed}({title})" if view in NAMED_VIEWS else title)
        if operator.gives_cells or operator.name in ("number", "value"):
            return [(titles[0], step.field if operator.gives_cells else NONE)]
        return [(f"{operator.printed}({', '.join(titles)})".removesuffix("()"), NONE)]

    def _cells_read(self, traces: Traces) -> list[tuple[int, int]]:
        read = dict[tuple[int, int], None]()
        for place in range(len(self.steps)):
            if columns := self._columns_read(traces, place):
                read |= dict.fromkeys(product(self._rows_read(traces, place).tolist(), columns))
        return list(read)

    def _rows_read(self, traces: Traces, place: int) -> Ints:
        is_cells = OPERATORS[self.steps[place].operator].gives_cells
        return members((traces.sets if is_cells else traces.given)[0, place])

    def _columns_read(self, traces: Traces, place: int) -> list[int]:
        table, step = self.table, self.steps[place]
        operator = OPERATORS[step.operator]
        if operator.role not in READING_ROLES and place not in _entries(traces):
            return []
        if operator.gives_cells and step.field == NONE:
            return list(range(len(table.columns)))
        # An operand reads what the figure before it did. A count reads no column of its own;
        # it stands on the last one that chose its rows.
        source = self.steps[: place + (operator.role is not Role.OPERAND)]
        field = next((s.field for s in reversed(source) if s.field != NONE), 0)
        if operator.gives is Gives.HEADER:
            field = table.series[int(traces.figures[0, 0, 0])]
        return [table.fields[f].column for f in (field, source[-1].other) if f != NONE]


def _entries(traces: Traces) -> list[int]:
    """The step behind each column of the first program's answer."""
    return [place for place in traces.entries[0].tolist() if place != NONE]


def render_answer(
    table: Table,
    truth_words: tuple[str, str],
    shown: Sequence[Sequence[int]],
    traces: Traces,
    program: int,
) -> tuple[tuple[str, ...], int]:
    """The cells of a traced program's answer, row by row, and its width.

    Args:
        shown: The operator and the field of each of its entries.
    """
    rows = traces.rows[program, : traces.heights[program]].tolist()
    columns: list[list[str]] = []
    for entry, (opcode, field) in enumerate(shown):
        if OPERATORS[opcode].gives_cells:
            for texts in table.columns if field == NONE else [table.texts[field]]:
                columns.append([texts[row].strip() for row in rows])
            continue
        gives, values = (
            OPERATORS[opcode].gives,
            traces.figures[program, entry, : len(rows)].tolist(),
        )
        if gives is Gives.TRUTH:
            columns.append([truth_words[not values[0]]])
        elif gives is Gives.HEADER:
            columns.append(
                [table.header[table.fields[table.series[int(values[0])]].column].strip()]
            )
        else:
            columns.append(list(map(_rendered, values)))
    cells = columns[0] if len(columns) == 1 else chain.from_iterable(zip(*columns, strict=True))
    return tuple(cells), len(columns)


def _rendered(value: float) -> str:
    if math.isnan(value):
        return ""
    return format_number(value if value.is_integer() else float(f"{value:.{SIGNIFICANT_DIGITS}g}"))
