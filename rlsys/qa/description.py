"""How a table was read, for its user to check. Nothing here needs a model."""

from dataclasses import dataclass
from itertools import compress, islice
from typing import Any

import numpy as np

from rlsys.console import aligned, one_line
from rlsys.envs.tables.reading.reader import TableSource, read_table
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.table import Field
from rlsys.envs.tables.table.views import View
from rlsys.qa.answering.omissions import shortened

_EXAMPLES = 3
_CELLS_SEARCHED = 1000
_MOST_LEFT_OUT_SHOWN = 20
_ORDERED_KINDS = ("number", "duration", "time", "version", "date")


@dataclass(frozen=True)
class ColumnDescription:
    """One column.

    Attributes:
        missing: How many of its cells are empty, or stand for a missing value.
        examples: Its first different cells.
        range: The cells with its lowest and highest values, if its kind has an order.
        ambiguities: Why questions that depend on it may be declined.
    """

    name: str
    kind: str
    unit: str
    missing: int
    examples: tuple[str, ...]
    range: tuple[str, str] | None
    ambiguities: tuple[str, ...]


@dataclass(frozen=True)
class OmissionDescription:
    """A part of the file that is not among the rows, and the columns on which it could bear."""

    place: str
    reason: str
    cells: tuple[str, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Description:
    """A table as rlsys has read it. It prints as `rlsys qa describe` does."""

    row_count: int
    header: tuple[str, ...]
    columns: tuple[ColumnDescription, ...]
    left_out: tuple[OmissionDescription, ...]

    def __repr__(self) -> str:
        titles = ("column", "kind", "unit", "missing", "cells")
        shown, more = self.left_out[:_MOST_LEFT_OUT_SHOWN], self.left_out[_MOST_LEFT_OUT_SHOWN:]
        ambiguities = dict.fromkeys(reason for c in self.columns for reason in c.ambiguities)
        lines = [
            f"{counted(self.row_count, 'row')}, {counted(len(self.columns), 'column')}",
            "",
            *aligned([titles, *map(_row, self.columns)]),
            *[""] * bool(ambiguities or shown),
            *(f"ambiguous: {reason}" for reason in ambiguities),
            *(f"left out:  {_omission_line(omission)}" for omission in shown),
            *[f"left out:  {len(more):,} more"] * bool(more),
        ]
        return "\n".join(map(one_line, lines))


def describe(source: TableSource, **options: Any) -> Description:
    """How a table is read. The arguments are those of `read_table`."""
    table = read_table(source, **options)
    columns = tuple(_describe_column(table, column) for column in range(len(table.names)))
    left_out = tuple(
        OmissionDescription(
            part.place, part.reason, tuple(part.cells), tuple(table.names[c] for c in part.columns)
        )
        for part in table.left_out
    )
    return Description(table.row_count, table.header, columns, left_out)


def _describe_column(table: Table, column: int) -> ColumnDescription:
    cells, kind, is_blank = table.columns[column], table.kinds[column], table.blank[column]
    filled = dict.fromkeys(map(str.strip, islice(compress(cells, ~is_blank), _CELLS_SEARCHED)))
    extremes = None
    field = Field(column, View.DATE if kind == "date" else View.NUMBER)
    if kind in _ORDERED_KINDS and field in table.fields:
        values = table.values[table.fields.index(field)]
        extremes = cells[np.nanargmin(values)].strip(), cells[np.nanargmax(values)].strip()
    return ColumnDescription(
        name=table.names[column],
        kind=kind,
        unit=table.units[column],
        missing=int(is_blank.sum()),
        examples=tuple(islice(filled, _EXAMPLES)),
        range=extremes,
        ambiguities=tuple(a.reason for a in table.ambiguities if a.column == column),
    )


def _row(column: ColumnDescription) -> tuple[str, ...]:
    cells = (" to " if column.range else ", ").join(map(shortened, column.range or column.examples))
    return column.name, column.kind, column.unit, f"{column.missing:,}", cells


def _omission_line(omission: OmissionDescription) -> str:
    cells = shortened(" | ".join(filter(str.strip, omission.cells)), 60)
    return f"{omission.place}, as {omission.reason}" + f": {cells}" * bool(cells)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
