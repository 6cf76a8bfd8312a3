"""Parts of a table, a result or a program that are small enough for a page."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.language.program import Program, Result, StepTrace
from rlsys.envs.tables.table import Table
from rlsys.qa.answering.figures import shown_columns
from rlsys.qa.answering.omissions import shortened

_LONGEST_CELL = 120
_LONGEST_NAME = 40
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


class Excerpt(NamedTuple):
    """Some rows and columns of a table.

    Attributes:
        rows: The number of each, from 1, and its cells. A cell's mark is `used` if it went into
            the answer, and `tested` if rows were chosen by it.
    """

    header: list[str]
    rows: list[tuple[int, list[tuple[str, str]]]]


def excerpt(
    table: Table, rows: Sequence[int], columns: Sequence[int], steps: Iterable[StepTrace]
) -> Excerpt:
    """These cells, marked by what the steps did with them."""
    marks: dict[tuple[int, int], str] = {}
    for step in steps:
        for row in [] if step.rows is None else step.rows[np.isin(step.rows, rows)].tolist():
            for column in step.columns:
                if column in step.used:
                    marks[row, column] = "used"
                marks.setdefault((row, column), "tested")
    return Excerpt(
        [clipped(table.names[column]) for column in columns],
        [
            (
                table.source_rows[row] + 1,
                [(clipped(table.columns[c][row]), marks.get((row, c), "")) for c in columns],
            )
            for row in rows
        ],
    )


def first_distinct(count: int, *preferred: Iterable[int]) -> list[int]:
    """So many rows or columns, from each of these lists in turn."""
    found: dict[int, None] = {}
    for index in chain(*preferred):
        found[index] = None
        if len(found) == count:
            break
    return list(found)


def shown_at(result: Result, program: Program, indices: Iterable[int]) -> list[Sequence[str]]:
    """The columns of some rows of a result, as people read them."""
    width = len(result.columns)
    cells = (result.answer[index * width : (index + 1) * width] for index in indices)
    return shown_columns(result._replace(answer=tuple(chain.from_iterable(cells))), program)


def clipped(text: str) -> str:
    return shortened(text, _LONGEST_CELL)


def with_short_names(text: str) -> str:
    """A step's text, in which no long header or literal crowds out the rest."""
    return _QUOTED.sub(lambda quoted: f'"{shortened(quoted[1], _LONGEST_NAME)}"', text)
