"""A table, a question's actions and the operators' declarations, as arrays that kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import Gives, Role
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.literals import Literal
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.rowsets import RowSet
from rlsys.envs.tables.table.views import View

# The columns of `TableWorld.actions`. A part that an action lacks is NONE.
# OPERATOR is the index in `OPERATORS`, which the executor needs, and which moves as operators are
# declared. Networks see only LANGUAGE_INDEX, the operator's place in the question's language.
OPERATOR, LANGUAGE_INDEX, FIELD, COLUMN, OTHER, LITERAL, SPAN_START, SPAN_END = range(8)
NONE = -1
# So many words of a question, or columns of a table, fit the bits of one integer.
MARKED = 62

FILTER, UNION, STEP, OUTPUT, CELLS, FIGURE, EACH_ROW, SORT, GROUP, AMONG = range(Role.CONSTANT)
CONSTANT, OPERAND, ARITHMETIC, COMPARISON, SUMMARY = range(Role.CONSTANT, Role.HAVING)
HAVING, RANK, SHOW, VERSUS, END = range(Role.HAVING, len(Role))
NUMBER, TRUTH, HEADER, ROWS = map(int, Gives)

ROLES = np.array([operator.role for operator in OPERATORS], np.int32)
GIVES = np.array([operator.gives for operator in OPERATORS], np.int32)
SORTS_TEXT = np.array([op.role is Role.SORT and op.views == View.TEXT for op in OPERATORS])


class TableWorld(NamedTuple):
    """A table and the actions that one question allows on it."""

    values: Floats  # [field, row]
    alphabetical: Floats  # [column, row] for the columns that an action sorts by text
    columns: Ints  # [field]
    actions: Ints  # [action, part]
    matches: RowSet  # [literal, word], with a last row for NONE
    bounds: Floats  # [literal, 3], likewise
    series: tuple[int, int]  # The first field of the table's series, and the one after its last.
    next_stages: Ints  # This and the next four are the language's.
    next_phases: Ints
    operator_count: int
    max_length: int
    composes: bool
    linked_words: int = 0  # A bit for each word of the question that is in a cell or a quantity.
    or_words: int = 0  # A bit for each "or", across which alternatives may change their column.
    named_columns: int = 0  # A bit for each column whose header the question spells.


def make_world(
    table: Table, actions: Ints, literals: Sequence[Literal | None], language: Language = LANGUAGE
) -> TableWorld:
    matches = np.zeros((len(literals) + 1, -(-table.row_count // 64)), np.uint64)
    bounds = np.zeros((len(literals) + 1, 3))
    for index, literal in enumerate(literals):
        if literal is not None:
            matches[index], bounds[index] = literal.rows, literal.bounds
    return TableWorld(
        values=table.values,
        alphabetical=table.alphabetical(actions[SORTS_TEXT[actions[:, OPERATOR]], FIELD].tolist()),
        columns=table.field_columns,
        actions=actions,
        matches=matches,
        bounds=bounds,
        series=(table.series.start, table.series.stop),
        next_stages=language.next_stages,
        next_phases=language.next_phases,
        operator_count=len(language.names),
        max_length=language.max_length,
        composes=language.composes,
    )


@leaf
def role_of(actions: Ints, action: int) -> int:
    return ROLES[actions[action, OPERATOR]]


@leaf
def columns_of(world: TableWorld, action: int) -> int:
    """A bit for each column that the action reads."""
    bits = 0
    for field in (world.actions[action, FIELD], world.actions[action, OTHER]):
        if field != NONE:
            bits |= 1 << min(world.columns[field], MARKED)
    return bits
