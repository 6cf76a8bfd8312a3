"""The executor and the action mask: the programs of one question, expanded on demand.

Equal row sets are stored once, and each action runs once on each, however many programs reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.jit import kernel, leaf, subroutine
from rlsys.envs.tables.language.declaration import Gives, Role
from rlsys.envs.tables.language.grammar import FORBIDDEN, MAX_LENGTH
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import OPERATORS, distinct_texts, run_operator
from rlsys.envs.tables.table import rowsets
from rlsys.envs.tables.table.rowsets import RowSet

# The columns of `TableWorld.actions`. A part that an action lacks is NONE.
# OPERATOR is the index in `OPERATORS`, which the executor needs, and which moves as operators are
# declared. Networks see only LANGUAGE_INDEX, the operator's place in the question's language.
OPERATOR, LANGUAGE_INDEX, FIELD, COLUMN, OTHER, LITERAL, SPAN_START, SPAN_END = range(8)
NONE = -1
NOT_RUN = -2
ALL_ROWS = 0
MARKED_WORDS = 62

ROLES = np.array([operator.role for operator in OPERATORS], np.int32)
GIVES = np.array([operator.gives for operator in OPERATORS], np.int32)
TRUTH, ROWS = int(Gives.TRUTH), int(Gives.ROWS)
FILTER, UNION, STEP, OUTPUT = map(int, Role)
_ROW_COUNTS = np.array([(op.row_counts.start, op.row_counts.stop) for op in OPERATORS])
TOLERANCE = 1e-6


class TableWorld(NamedTuple):
    """A table and the actions that one question allows on it."""

    values: Floats  # [field, row]
    actions: Ints  # [action, part]
    matches: RowSet  # [literal, word], with a last row for NONE
    bounds: Floats  # [literal, 3], likewise
    series: tuple[int, int]  # The first field of the table's series, and the one after its last.
    next_stages: Ints  # [stage, role] of the language
    operator_count: int  # Of the language.
    linked_words: int = 0  # A bit for each word of the question that is in a cell or a quantity.


class Target(NamedTuple):
    """An answer, as kernels check it. Only training has one."""

    item_count: int
    values: tuple[float, float, float]  # As a number, a truth and a header; NaN where it is none.
    tolerance: float
    cells: Ints  # [match, 3]: the field and row of a text, and the item that it matches


NO_TARGET = Target(0, (math.nan,) * 3, TOLERANCE, np.empty((0, 3), np.int32))


class Space(NamedTuple):
    """What has been worked out in one world. A state is a program's prefix and its row set."""

    world: TableWorld
    target: Target
    items: Ints  # [field, row] the item of the target that each cell matches
    enabled: Flags  # [action]
    sets: RowSet  # [set, word]
    sizes: Ints  # [set]
    slots: Ints  # The hash table over `sets`.
    entries: Ints  # [set] its entry in the next three, once it has one
    results: Ints  # [entry, action] the next set, or the answer's size; else NONE or NOT_RUN
    rewarded: Flags  # [entry, action]
    roles_run: Ints  # [entry] one bit for each role
    counts: Ints  # Sets and entries in use.
    scratch: Ints  # [3, row] incoming rows, all rows, outgoing rows
    tally: Floats
    out: RowSet


@subroutine
def open_space(world: TableWorld, target: Target, max_states: int, max_sets: int) -> Space:
    """A space with room to expand `max_states` states, and to find `max_sets` row sets."""
    height, action_count = world.values.shape[1], len(world.actions)
    words = rowsets.words_for(height)
    slot_count = 4
    while slot_count < 2 * max_sets:
        slot_count *= 2
    items = np.full((len(world.values), height if target.item_count else 0), NONE, np.int32)
    for match in target.cells:
        items[match[0], match[1]] = match[2]
    space = Space(
        world,
        target,
        items,
        np.full(action_count, True),
        np.empty((max_sets, words), np.uint64),
        np.empty(max_sets, np.int32),
        np.full(slot_count, NONE, np.int32),
        np.empty(max_sets, np.int32),
        np.empty((max_states, action_count), np.int32),
        np.empty((max_states, action_count), np.bool_),
        np.empty(max_states, np.int32),
        np.full(2, 0, np.int32),
        np.full((3, height), 0, np.int32),
        np.zeros(2 * height, np.float64),
        np.zeros(words, np.uint64),
    )
    for row in range(height):
        space.scratch[1, row] = row
        rowsets.add(space.out, row)
    _store(space.out, space.sets, space.sizes, space.slots, space.entries, space.counts)
    return space


@leaf
def _store(
    rows: RowSet, sets: RowSet, sizes: Ints, slots: Ints, entries: Ints, counts: Ints
) -> int:
    index = rowsets.intern(rows, sets, counts[0], slots)
    if index == counts[0]:
        sizes[index], entries[index] = rowsets.size(rows), NONE
        counts[0] += 1
    return index


@leaf
def _execute(
    world: TableWorld,
    action: int,
    before: RowSet,
    rows: Ints,
    all_rows: Ints,
    tally: Floats,
    out: RowSet,
) -> float:
    """Run an action on a row set, given also as a list. NaN means that it has no result."""
    operator, literal = world.actions[action, OPERATOR], world.actions[action, LITERAL]
    if not _ROW_COUNTS[operator, 0] <= len(rows) < _ROW_COUNTS[operator, 1]:
        return math.nan
    joins = ROLES[operator] == UNION
    for word in range(len(out)):
        out[word] = before[word] if joins else np.uint64(0)
    value = run_operator(
        operator,
        all_rows if joins else rows,
        world.values[world.actions[action, FIELD]],
        world.values[world.actions[action, OTHER]],
        world.matches[literal],
        Bounds(world.bounds[literal, 0], world.bounds[literal, 1], world.bounds[literal, 2]),
        world.values[world.series[0] : world.series[1]],
        len(all_rows),
        tally,
        out,
    )
    if GIVES[operator] != ROWS or ROLES[operator] == FILTER:
        return value if math.isfinite(value) else math.nan
    for word in range(len(out)):
        if out[word]:
            return value
    return math.nan


@leaf
def _covers_target(rows: Ints, items: Ints, item_count: int, tally: Floats) -> bool:
    """Whether each of these cells matches an item of the target, and each item has a cell."""
    if not 0 < item_count <= len(rows):
        return False
    for row in rows:
        if items[row] == NONE:
            return False
    covered = 0
    for row in rows:
        covered += tally[items[row]] == 0
        tally[items[row]] = 1
    for row in rows:
        tally[items[row]] = 0
    return covered == item_count


@leaf
def entry_of(space: Space, row_set: int) -> int:
    """Where the results of actions on a row set are kept."""
    if space.entries[row_set] == NONE:
        entry = space.entries[row_set] = space.counts[1]
        space.roles_run[entry] = 0
        space.counts[1] += 1
        for action in range(len(space.world.actions)):
            space.results[entry, action], space.rewarded[entry, action] = NOT_RUN, False
    return space.entries[row_set]


@leaf
def run_actions(space: Space, row_set: int, rows: Ints, role: int, first: int, end: int) -> None:
    """Run those of the actions `first:end` that have a role, on a set with an entry and `rows`."""
    world, scratch, out, entry = space.world, space.scratch, space.out, space.entries[row_set]
    before = space.sets[row_set]
    for action in range(first, end):
        operator = world.actions[action, OPERATOR]
        if ROLES[operator] != role:
            continue
        space.results[entry, action] = NONE
        if not space.enabled[action]:
            continue
        value = _execute(world, action, before, rows, scratch[1], space.tally, out)
        if math.isnan(value):
            continue
        if role != OUTPUT:
            after = _store(out, space.sets, space.sizes, space.slots, space.entries, space.counts)
            if after != row_set and after != ALL_ROWS:
                space.results[entry, action] = after
        elif GIVES[operator] != ROWS:
            error = abs(value - space.target.values[GIVES[operator]])
            # A count of texts that only repeats that of the rows says nothing about its column.
            space.results[entry, action] = 2 if value == len(rows) else 0 if value == 0 else 1
            space.rewarded[entry, action] = error < space.target.tolerance
        else:
            cells = scratch[2][: rowsets.unpack(out, scratch[2])]
            field = world.actions[action, FIELD]
            space.results[entry, action] = distinct_texts(cells, world.values[field], space.tally)
            space.rewarded[entry, action] = _covers_target(
                cells, space.items[field], space.target.item_count, space.tally
            )


@leaf
def run_role(space: Space, row_set: int, role: int) -> int:
    """Run all actions of one role on a row set, unless that is done; return the set's entry."""
    entry = entry_of(space, row_set)
    if not space.roles_run[entry] >> role & 1:
        space.roles_run[entry] |= 1 << role
        rows = space.scratch[0][: rowsets.unpack(space.sets[row_set], space.scratch[0])]
        run_actions(space, row_set, rows, role, 0, len(space.world.actions))
    return entry


@leaf
def stage_of(actions: Ints, next_stages: Ints, prefix: Ints) -> int:
    stage = 0
    for action in prefix:
        stage = next_stages[stage, ROLES[actions[action, OPERATOR]]]
    return stage


@leaf
def _may_follow(actions: Ints, prefix: Ints, action: int) -> bool:
    """Each literal takes its own words, and adjacent conditions keep their order."""
    operator, start, end = (
        actions[action, OPERATOR],
        actions[action, SPAN_START],
        actions[action, SPAN_END],
    )
    if actions[action, LITERAL] == NONE or GIVES[operator] == TRUTH:
        return True
    last = prefix[-1] if len(prefix) else NONE
    follows = last != NONE and ROLES[actions[last, OPERATOR]] <= UNION
    follows = follows and actions[last, LITERAL] != NONE
    if ROLES[operator] == UNION and follows and actions[last, SPAN_START] == start:
        # The same words in a later column, as for a team at home or away.
        return actions[last, COLUMN] < actions[action, COLUMN]
    for earlier in prefix:
        if actions[earlier, SPAN_START] < end and start < actions[earlier, SPAN_END]:
            return False
    # A condition on alternatives can only come after them, as in "which is red, A or B?".
    if ROLES[operator] == STEP or (
        follows and ROLES[operator] == FILTER and ROLES[actions[last, OPERATOR]] == UNION
    ):
        return True
    if follows and actions[last, SPAN_START] > start:
        return False
    # An alternative to a condition, or a count to compare with it, is on the same column.
    return ROLES[operator] == FILTER or (
        follows and actions[last, COLUMN] == actions[action, COLUMN]
    )


@leaf
def _next_roles(actions: Ints, next_stages: Ints, prefix: Ints) -> int:
    """One bit for each role that may follow."""
    stage, roles = stage_of(actions, next_stages, prefix), 1 << OUTPUT
    for role in range(OUTPUT):
        roles |= (next_stages[stage, role] != FORBIDDEN) << role
    return roles


@leaf
def propose(space: Space, prefix: Ints, row_set: int, proposed: Ints) -> int:
    """Write the actions that may follow `prefix` if they prove to have a result; run none."""
    actions, count = space.world.actions, 0
    roles = _next_roles(actions, space.world.next_stages, prefix)
    results = space.results[entry_of(space, row_set)]
    for action in range(len(actions)):
        possible = roles >> ROLES[actions[action, OPERATOR]] & 1 and results[action] != NONE
        if possible and _may_follow(actions, prefix, action):
            proposed[count] = action
            count += 1
    return count


@leaf
def offer(space: Space, prefix: Ints, row_set: int, offered: Ints) -> int:
    """Write the actions that may follow `prefix`, whose rows are `row_set`; return how many.

    Each has a result, and changes the rows. `count` accepts any rows, so none is a dead end.
    """
    roles = _next_roles(space.world.actions, space.world.next_stages, prefix)
    for role in range(OUTPUT + 1):
        if roles >> role & 1:
            run_role(space, row_set, role)
    return propose(space, prefix, row_set, offered)


@kernel
def look_ahead(world: TableWorld, target: Target, prefix: Ints) -> tuple[int, Ints, Flags]:
    """After a prefix of offered actions: the number of rows, and the next actions and rewards."""
    space = open_space(world, target, MAX_LENGTH, 1 + MAX_LENGTH * len(world.actions))
    row_set = ALL_ROWS
    for action in prefix:
        entry = run_role(space, row_set, ROLES[world.actions[action, OPERATOR]])
        row_set = space.results[entry, action]
    offered = np.empty(len(world.actions), np.int32)
    count = offer(space, prefix, row_set, offered)
    return space.sizes[row_set], offered[:count], space.rewarded[space.entries[row_set]]


@kernel
def trace(world: TableWorld, programs: Ints) -> tuple[RowSet, Floats]:
    """Run well-typed programs, offered or not.

    Args:
        programs: [program, step] actions, padded with NONE.

    Returns:
        [program, step, word] the rows after each step, and [program] the last step's value: 0 if
        it gives rows, and NaN if some step had no result.
    """
    space = open_space(world, Target(0, (0.0, 0.0, 0.0), 0.0, np.empty((0, 3), np.int32)), 1, 1)
    sets = np.zeros((len(programs), programs.shape[1], len(space.out)), np.uint64)
    values = np.empty(len(programs), np.float64)
    for index in range(len(programs)):
        before = space.sets[ALL_ROWS]
        for step in range(programs.shape[1]):
            if programs[index, step] == NONE:
                break
            rows = space.scratch[0][: rowsets.unpack(before, space.scratch[0])]
            out = sets[index, step]
            values[index] = _execute(
                world, programs[index, step], before, rows, space.scratch[1], space.tally, out
            )
            if math.isnan(values[index]):
                break
            before = out
    return sets, values
