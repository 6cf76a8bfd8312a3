"""The executor. It runs a program one step at a time, and keeps what each step made.

Step i writes only to slot i of a frame, and slot 0 holds the whole table. A step's status points at
the slots of the rows, groups, order and figures that are in force after it. So trying another last
step costs only that step.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, leaf, slicing, subroutine
from rlsys.envs.tables.language.declaration import Binding
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS, run_on_figures, run_on_rows
from rlsys.envs.tables.language.operators.figures import COUNT, GROUPABLE, SUM, by_group
from rlsys.envs.tables.language.operators.loops import clear_tally, group_at, split
from rlsys.envs.tables.language.world import (
    AMONG,
    ARITHMETIC,
    CELLS,
    COLUMN,
    COMPARISON,
    CONSTANT,
    EACH_ROW,
    FIELD,
    FIGURE,
    FILTER,
    GIVES,
    GROUP,
    HAVING,
    LITERAL,
    NONE,
    OPERAND,
    OPERATOR,
    OTHER,
    OUTPUT,
    RANK,
    ROLES,
    ROWS,
    SHOW,
    SORT,
    SORTS_TEXT,
    STEP,
    SUMMARY,
    UNION,
    VERSUS,
    TableWorld,
    role_of,
)
from rlsys.envs.tables.table import rowsets
from rlsys.envs.tables.table.rowsets import RowSet

# The parts of a status. The first three are the step's own: its action, what its figure is one
# for, and the entry of the answer that lies under its own.
ACTION, GRAIN, UNDER = range(3)
# The others are slots: of the rows that it read and that it leaves, the base, the groups' keys,
# the order, the figure that rows were last chosen by, and the answer's last entry.
GIVEN, CURRENT, BASE, KEYS, ORDER, CHOSEN_BY, LAST_ENTRY = range(3, 10)
WHOLE, PER_GROUP, PER_ROW = range(3)
# The lines of `Frame.lists`.
INCOMING, EVERY_ROW, OUTGOING, SPARE = range(4)

_ROW_COUNTS = np.array([(op.row_counts.start, op.row_counts.stop) for op in OPERATORS])
_BINDINGS = np.array([operator.binding for operator in OPERATORS], np.int32)
_DIRECTIONS = np.array([operator.direction for operator in OPERATORS], np.float64)
_TAKES_PLACES = np.array(["places" in operator.parameters for operator in OPERATORS])
_IS_GROUPABLE = np.array([operator.name in GROUPABLE for operator in OPERATORS])
_AS_VALUES, _AS_OTHERS = int(Binding.VALUES), int(Binding.OTHERS)
_WHERE, _INSTEAD, _REST, _UNFILTERED = map(OPCODES.get, ("where", "instead", "rest", "unfiltered"))
_COUNT_DISTINCT = OPCODES["count_distinct"]


class Frame(NamedTuple):
    status: Ints  # [slot, part]
    sets: RowSet  # [slot, word] and a spare one; empty for a step that gives no rows
    vectors: Floats  # [slot, row] a figure, the keys of groups, or those of an order; and a spare
    loaded: Ints  # [1] the last slot that follows from those before it
    entries: Ints  # Room for the slots of an answer's columns.
    lists: Ints  # [4, row]
    tally: Floats
    buckets: Ints


@subroutine
def new_frame(height: int, length: int) -> Frame:
    """With room for programs of this length, on a table of this height."""
    frame = Frame(
        np.full((length + 1, LAST_ENTRY + 1), NONE, np.int32),
        np.zeros((length + 2, rowsets.words_for(height)), np.uint64),
        np.empty((length + 2, height), np.float64),
        np.full(1, 0, np.int32),
        np.empty(length, np.int32),
        np.full((4, height), 0, np.int32),
        np.zeros(2 * height, np.float64),
        np.full((3, height + 1), 0, np.int32),
    )
    for row in range(height):
        frame.lists[EVERY_ROW, row] = row
        rowsets.add(frame.sets[0], row)
    frame.status[0, CURRENT] = frame.status[0, BASE] = 0
    return frame


@inlined
def _bounds_of(world: TableWorld, action: int) -> Bounds:
    literal = world.actions[action, LITERAL]
    return Bounds(world.bounds[literal, 0], world.bounds[literal, 1], world.bounds[literal, 2])


@slicing
def listed(frame: Frame, rows: RowSet) -> Ints:
    return frame.lists[INCOMING][: rowsets.unpack(rows, frame.lists[INCOMING])]


@leaf
def _copy(source: RowSet, into: RowSet) -> None:
    for word in range(len(into)):
        into[word] = source[word]


@leaf
def _fill(vector: Floats, value: float) -> None:
    for row in range(len(vector)):
        vector[row] = value


@leaf
def execute(
    world: TableWorld, frame: Frame, action: int, rows: Ints, figure: int, height: int, out: RowSet
) -> float:
    """Call an action's operator on some rows. NaN means that it has no result.

    Args:
        figure: The slot of the figure, for an operator that is bound to one.
    """
    operator = world.actions[action, OPERATOR]
    role, fewest = ROLES[operator], _ROW_COUNTS[operator, 0]
    # A figure of one row is seldom asked for, but a composition cannot know its rows beforehand.
    fewest = min(fewest, 1) if world.composes and role >= FIGURE else fewest
    if not fewest <= len(rows) < _ROW_COUNTS[operator, 1]:
        return math.nan
    for word in range(len(out)):
        out[word] = 0
    values = world.values[world.actions[action, FIELD]]
    others = world.values[world.actions[action, OTHER]]
    if _BINDINGS[operator] == _AS_VALUES:
        values, others = frame.vectors[figure], values
    elif _BINDINGS[operator] == _AS_OTHERS:
        others = frame.vectors[figure]
    for row in rows[: len(rows) * (role == UNION)]:
        rowsets.add(out, row)
    value = run_on_rows(
        operator,
        frame.lists[EVERY_ROW] if role == UNION else rows,
        values,
        others,
        world.matches[world.actions[action, LITERAL]],
        _bounds_of(world, action),
        world.values[world.series[0] : world.series[1]],
        height,
        frame.tally,
        frame.buckets,
        frame.vectors[-1],
        out,
    )
    if GIVES[operator] != ROWS or role == FILTER or role >= OPERAND:
        return value if math.isfinite(value) else math.nan
    for word in range(len(out)):
        if out[word]:
            return value
    return math.nan


@leaf
def first_of_each(rows: Ints, keys: Floats, tally: Floats) -> int:
    """Move the first row with each key to the front of the list, and return how many those are."""
    count = 0
    for index in range(len(rows)):
        if not math.isnan(keys[rows[index]]) and not tally[int(keys[rows[index]])]:
            tally[int(keys[rows[index]])], rows[count] = 1, rows[index]
            count += 1
    clear_tally(rows[:count], keys, tally)
    return count


@leaf
def _push(status: Ints, slot: int, grain: int) -> None:
    status[GRAIN], status[UNDER], status[LAST_ENTRY] = grain, status[LAST_ENTRY], slot


@leaf
def _is_figure(world: TableWorld, frame: Frame, slot: int) -> bool:
    return slot != NONE and role_of(world.actions, frame.status[slot, ACTION]) >= FIGURE


@leaf
def _holds_any(frame: Frame, slot: int) -> float:
    """0 if the slot's figure is known for the whole, or for some current row; else NaN."""
    if frame.status[slot, GRAIN] == WHOLE:
        return frame.vectors[slot, 0]
    for row in listed(frame, frame.sets[frame.status[slot, CURRENT]]):
        if not math.isnan(frame.vectors[slot, row]):
            return 0.0
    return math.nan


@leaf
def _compute(
    world: TableWorld, frame: Frame, slot: int, action: int, rows: Ints, is_grouped: bool
) -> float:
    """Add the figure of a `FIGURE` action on these rows to the answer."""
    status, figures = frame.status[slot], frame.vectors[slot]
    operator = world.actions[action, OPERATOR]
    if not is_grouped:
        _fill(figures, execute(world, frame, action, rows, NONE, len(figures), frame.sets[-1]))
    elif _IS_GROUPABLE[operator]:
        keys = frame.vectors[status[KEYS]]
        # A group that the filters have emptied still has its counts and a sum.
        _fill(figures, 0.0 if operator in (COUNT, _COUNT_DISTINCT, SUM) else math.nan)
        values = world.values[world.actions[action, FIELD]]
        others, bounds = world.values[world.actions[action, OTHER]], _bounds_of(world, action)
        by_group(operator, rows, keys, values, others, bounds, frame.tally, frame.buckets, figures)
        for row in range(len(keys)):
            figures[row] = math.nan if math.isnan(keys[row]) else figures[int(keys[row])]
    else:
        return math.nan
    if status[KEYS] != NONE:
        status[CURRENT] = status[BASE]
    _push(status, slot, PER_GROUP if is_grouped else WHOLE)
    return _holds_any(frame, slot)


@leaf
def _with_other_literal(world: TableWorld, frame: Frame, slot: int, action: int) -> bool:
    """Choose the last figure's rows again, with `action` for the `where` on its column."""
    actions, out, replaced = world.actions, frame.sets[slot], NONE
    for earlier in range(1, slot - 1):
        taken = frame.status[earlier, ACTION]
        if actions[taken, OPERATOR] == _WHERE and actions[taken, COLUMN] == actions[action, COLUMN]:
            replaced = earlier
    if replaced == NONE:
        return False
    _copy(frame.sets[frame.status[replaced, GIVEN]], out)
    for earlier in range(replaced, slot - 1):
        taken = action if earlier == replaced else frame.status[earlier, ACTION]
        role = role_of(actions, taken)
        if earlier == replaced or role <= STEP:
            rows, height = listed(frame, out), world.values.shape[1]
            if math.isnan(execute(world, frame, taken, rows, NONE, height, out)):
                return False
        elif not SORT <= role <= AMONG:
            return False
    return True


@leaf
def _compute_again(world: TableWorld, frame: Frame, slot: int, action: int) -> float:
    """An `OPERAND`: the figure of the step before, from other rows."""
    status, before, out = frame.status[slot], frame.status[slot - 1], frame.sets[slot]
    operator, is_grouped = world.actions[action, OPERATOR], status[KEYS] != NONE
    if slot == 1 or role_of(world.actions, before[ACTION]) != FIGURE:
        return math.nan
    given = frame.sets[before[GIVEN]]
    _copy(frame.sets[status[BASE]], out)
    if operator == _INSTEAD and not _with_other_literal(world, frame, slot, action):
        return math.nan
    for word in range(len(out) * (operator == _REST)):
        out[word] &= ~given[word]
    stays_grouped = is_grouped and operator in (_INSTEAD, _REST, _UNFILTERED)
    # With no step between the base and the figure, these would give the same figure again.
    is_idle = before[GIVEN] == status[BASE] and operator != _INSTEAD and stays_grouped == is_grouped
    if is_idle or (operator == _UNFILTERED and not is_grouped):
        return math.nan
    status[GIVEN] = slot
    return _compute(world, frame, slot, before[ACTION], listed(frame, out), stays_grouped)


@leaf
def _combine(world: TableWorld, frame: Frame, slot: int, operator: int) -> float:
    """An operator on the last two figures, which it takes out of the answer."""
    status, figures = frame.status[slot], frame.vectors[slot]
    second = status[LAST_ENTRY]
    if not _is_figure(world, frame, second):
        return math.nan
    first = frame.status[second, UNDER]
    if not _is_figure(world, frame, first):
        return math.nan
    grain = max(frame.status[first, GRAIN], frame.status[second, GRAIN])
    if grain != WHOLE and ROLES[operator] == COMPARISON:
        return math.nan
    for row in range(len(figures)):
        if row and (grain == WHOLE):
            figures[row] = figures[0]
            continue
        value = run_on_figures(operator, frame.vectors[first, row], frame.vectors[second, row])
        figures[row] = value if math.isfinite(value) else math.nan
    status[LAST_ENTRY] = NONE if ROLES[operator] == COMPARISON else frame.status[first, UNDER]
    _push(status, slot, grain)
    return _holds_any(frame, slot)


@leaf
def _group(world: TableWorld, frame: Frame, slot: int, action: int) -> None:
    """The key of a row is the first row of the table that is in its group."""
    status, keys = frame.status[slot], frame.vectors[slot]
    texts = world.values[world.actions[action, FIELD]]
    for row in range(len(keys)):
        keys[row] = texts[row] if status[KEYS] == NONE else math.nan
    if status[KEYS] != NONE:
        outer = frame.vectors[status[KEYS]]
        for group in range(split(frame.lists[EVERY_ROW], outer, frame.buckets)):
            members = group_at(frame.buckets, group)
            for row in members:
                if not math.isnan(texts[row]):
                    if not frame.tally[int(texts[row])]:
                        frame.tally[int(texts[row])] = row + 1
                    keys[row] = frame.tally[int(texts[row])] - 1
            clear_tally(members, texts, frame.tally)
    for row in listed(frame, frame.sets[status[CURRENT]]):
        if not math.isnan(keys[row]):
            rowsets.add(frame.sets[slot], row)
    status[UNDER], status[KEYS] = status[KEYS], slot
    status[CURRENT] = status[BASE] = slot


@leaf
def _set_order(world: TableWorld, frame: Frame, slot: int, action: int) -> None:
    """After a sort, or a step that takes so many rows, the answer lists each row in turn."""
    status, operator = frame.status[slot], world.actions[action, OPERATOR]
    places, role = _bounds_of(world, action), ROLES[operator]
    if role in (SORT, RANK) or (_TAKES_PLACES[operator] and places.low < places.high):
        field, direction = world.actions[action, FIELD], _DIRECTIONS[operator]
        keys = world.alphabetical[field] if SORTS_TEXT[operator] else world.values[field]
        keys = frame.vectors[status[CHOSEN_BY]] if _BINDINGS[operator] else keys
        for row in range(len(keys)):
            key = direction * keys[row] if direction else 0.0
            frame.vectors[slot, row] = math.inf if math.isnan(key) else key
        status[ORDER] = slot


@leaf
def _use_figure(world: TableWorld, frame: Frame, slot: int, action: int) -> float:
    """An operator that is bound to the last figure, which it takes out of the answer."""
    status, out, operator = frame.status[slot], frame.sets[slot], world.actions[action, OPERATOR]
    if _is_figure(world, frame, status[LAST_ENTRY]):
        status[CHOSEN_BY], status[LAST_ENTRY] = status[LAST_ENTRY], NONE
        status[GIVEN] = status[CURRENT] = status[BASE]
    figure, reads_field = status[CHOSEN_BY], world.actions[action, FIELD] != NONE
    if figure == NONE or (frame.status[figure, GRAIN] == WHOLE and not reads_field):
        return math.nan
    rows = listed(frame, frame.sets[status[CURRENT]])
    on_groups = frame.status[figure, GRAIN] == PER_GROUP and not reads_field
    if on_groups:
        rows = rows[: first_of_each(rows, frame.vectors[status[KEYS]], frame.tally)]
    value = execute(world, frame, action, rows, figure, world.values.shape[1], out)
    if ROLES[operator] == SUMMARY:
        _fill(frame.vectors[slot], value)
        status[KEYS] = NONE
        _push(status, slot, WHOLE)
        return value
    if ROLES[operator] == HAVING:
        if on_groups:
            keys, chosen = frame.vectors[status[KEYS]], listed(frame, out)
            for row in chosen:
                frame.tally[int(keys[row])] = 1
            for row in listed(frame, frame.sets[status[CURRENT]]):
                if frame.tally[int(keys[row])]:
                    rowsets.add(out, row)
            clear_tally(listed(frame, out), keys, frame.tally)
        status[CURRENT] = slot
        status[BASE] = slot if status[KEYS] != NONE else status[BASE]
    _set_order(world, frame, slot, action)
    return value


@leaf
def _take_step(world: TableWorld, frame: Frame, slot: int, action: int) -> float:
    status, operator = frame.status[slot], world.actions[action, OPERATOR]
    role, is_grouped = ROLES[operator], status[KEYS] != NONE
    if _BINDINGS[operator]:
        return _use_figure(world, frame, slot, action)
    if role == OPERAND:
        return _compute_again(world, frame, slot, action)
    if role in (ARITHMETIC, COMPARISON):
        return _combine(world, frame, slot, operator)
    if role == SHOW:
        figure = status[CHOSEN_BY]
        if figure == NONE or frame.status[figure, GRAIN] == WHOLE:
            return math.nan
        _copy(frame.vectors[figure], frame.vectors[slot])
        _push(status, slot, frame.status[figure, GRAIN])
        return _holds_any(frame, slot)
    if role > SHOW:
        status[CURRENT] = status[BASE] if role == VERSUS else status[CURRENT]
        return 0.0

    rows = listed(frame, frame.sets[status[CURRENT]])
    if role == FIGURE:
        return _compute(world, frame, slot, action, rows, is_grouped)
    height = rowsets.size(frame.sets[status[BASE] if role == OUTPUT else 0])
    value = execute(world, frame, action, rows, NONE, height, frame.sets[slot])
    if role <= STEP:
        status[CURRENT] = slot
        _set_order(world, frame, slot, action)
    elif role == SORT:
        _set_order(world, frame, slot, action)
    elif role == GROUP:
        _group(world, frame, slot, action)
    elif role == AMONG:
        status[BASE] = status[CURRENT]
    elif role == EACH_ROW:
        _copy(world.values[world.actions[action, FIELD]], frame.vectors[slot])
        status[BASE] = status[CURRENT]
        _push(status, slot, PER_ROW)
    elif role == CELLS:
        # Beside other columns, one may be empty.
        value = value if status[LAST_ENTRY] == NONE else 0.0
        _push(status, slot, PER_ROW)
    else:
        if role == OUTPUT:
            status[LAST_ENTRY] = status[KEYS] = status[ORDER] = NONE
        if GIVES[operator] == ROWS:
            status[CURRENT] = slot
        _fill(frame.vectors[slot][: len(frame.vectors[slot]) if role == CONSTANT else 1], value)
        _push(status, slot, PER_ROW if GIVES[operator] == ROWS else WHOLE)
    return value


@leaf
def take_step(world: TableWorld, frame: Frame, slot: int, action: int) -> float:
    """Run an action after the steps in the slots before this one. NaN means it has no result."""
    status = frame.status[slot]
    for part in range(GIVEN, len(status)):
        status[part] = frame.status[slot - 1, part]
    status[ACTION], status[GIVEN] = action, status[CURRENT]
    for word in range(frame.sets.shape[1]):
        frame.sets[slot, word] = 0
    value = _take_step(world, frame, slot, action)
    frame.loaded[0] = slot - math.isnan(value)
    return value


@leaf
def load(world: TableWorld, frame: Frame, program: Ints) -> bool:
    """Run those steps of a program that the frame does not hold yet; say if all have a result."""
    for slot in range(1, len(program) + 1):
        is_held = slot <= frame.loaded[0] and frame.status[slot, ACTION] == program[slot - 1]
        if not is_held and math.isnan(take_step(world, frame, slot, program[slot - 1])):
            return False
    return True
