"""The action mask: the programs of one question, expanded on demand.

A state of a program that has only chosen rows is its row set. Equal row sets are stored once, and
each action runs once on each, however many programs reach it. Any other state is a prefix's own.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.jit import inlined, kernel, leaf, subroutine
from rlsys.envs.tables.language.frames import (
    BASE,
    CURRENT,
    KEYS,
    LAST_ENTRY,
    OUTGOING,
    Frame,
    execute,
    listed,
    load,
    new_frame,
    take_step,
)
from rlsys.envs.tables.language.grammar import FINISHED, FORBIDDEN
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS
from rlsys.envs.tables.language.operators.loops import distinct_texts
from rlsys.envs.tables.language.results import Target, digest_rows, is_target
from rlsys.envs.tables.language.world import (
    AMONG,
    CELLS,
    COLUMN,
    COMPARISON,
    EACH_ROW,
    END,
    FIELD,
    FIGURE,
    FILTER,
    GIVES,
    HAVING,
    LITERAL,
    MARKED,
    NONE,
    OPERATOR,
    OUTPUT,
    RANK,
    ROLES,
    ROWS,
    SPAN_END,
    SPAN_START,
    STEP,
    TRUTH,
    UNION,
    VERSUS,
    TableWorld,
    columns_of,
    role_of,
)
from rlsys.envs.tables.table import rowsets
from rlsys.envs.tables.table.rowsets import RowSet

NOT_RUN = -2
ALL_ROWS = 0

_WHERE_NOT, _COUNT_DIFFERENCE = OPCODES["where_not"], OPCODES["count_difference"]
_PERCENTILE = OPCODES["percentile"]
_HAS_CONDITION = np.array([op.role == FILTER and bool(op.literals) for op in OPERATORS])
_EVERY_ROLE = (2 << END) - 1
# In a prefix's own state, these roles need more than its rows.
_ON_FRAME = _EVERY_ROLE & -(2 << AMONG) | 1 << OUTPUT


class Space(NamedTuple):
    """What has been worked out in one world."""

    world: TableWorld
    target: Target
    items: Ints  # [field, row] the item of the target that each cell matches
    digests: Ints  # Of the target's rows.
    enabled: Flags  # [action]
    sets: RowSet  # [state, word]
    sizes: Ints  # [state]
    row_sets: Ints  # [state] the state that has the same rows and nothing more
    slots: Ints  # The hash table over `sets`.
    entries: Ints  # [state] its entry in the next two, once it has one
    results: Ints  # [entry, action] the next row set, or the result's size; else NONE or NOT_RUN
    rewarded: Flags  # [entry, action] the answer would be right, were the program to stop there
    counts: Ints  # States and entries in use.
    frame: Frame


@subroutine
def open_space(world: TableWorld, target: Target, max_expanded: int, max_sets: int) -> Space:
    """A space with room to expand `max_expanded` states, and to find `max_sets` row sets."""
    height, action_count = world.values.shape[1], len(world.actions)
    max_states, max_entries = max_sets + 2 * max_expanded, 2 * max_expanded
    slot_count = 4
    while slot_count < 2 * max_states:
        slot_count *= 2
    items = np.full((len(world.values), height if target.item_count else 0), NONE, np.int32)
    for match in target.cells:
        items[match[0], match[1]] = match[2]
    space = Space(
        world,
        target,
        items,
        np.empty(len(target.rows), np.int64),
        np.full(action_count, True),
        np.empty((max_states, rowsets.words_for(height)), np.uint64),
        np.empty(max_states, np.int32),
        np.empty(max_states, np.int32),
        np.full(slot_count, NONE, np.int32),
        np.empty(max_states, np.int32),
        np.empty((max_entries, action_count), np.int32),
        np.empty((max_entries, action_count), np.bool_),
        np.full(2, 0, np.int32),
        new_frame(height, world.max_length),
    )
    digest_rows(target, space.digests)
    _store(space, space.frame.sets[0])
    return space


@inlined
def _store(space: Space, rows: RowSet) -> int:
    index = rowsets.intern(rows, space.sets, space.counts[0], space.slots)
    if index == space.counts[0]:
        space.sizes[index], space.entries[index] = rowsets.size(rows), NONE
        space.row_sets[index] = index
        space.counts[0] += 1
    return index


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
def entry_of(space: Space, state: int) -> int:
    """Where the results of actions in a state are kept."""
    if space.entries[state] == NONE:
        entry = space.entries[state] = space.counts[1]
        space.counts[1] += 1
        for action in range(len(space.world.actions)):
            space.results[entry, action], space.rewarded[entry, action] = NOT_RUN, False
    return space.entries[state]


@leaf
def _has_partner(world: TableWorld, frame: Frame, action: int, rows: Ints) -> bool:
    """Whether another column can be taken for each of these rows. One alone is a dead end."""
    for other in range(len(world.actions)):
        if other != action and role_of(world.actions, other) == EACH_ROW:
            height = world.values.shape[1]
            if not math.isnan(execute(world, frame, other, rows, NONE, height, frame.sets[-1])):
                return True
    return False


@leaf
def _run_on_rows(space: Space, row_set: int, chosen: Ints, roles: int) -> None:
    """Run those of the chosen actions that have one of the roles and have not been run."""
    world, frame, entry = space.world, space.frame, entry_of(space, row_set)
    out, height = frame.sets[-1], world.values.shape[1]
    rows, is_listed = frame.lists[0], False
    for action in chosen:
        operator = world.actions[action, OPERATOR]
        role, field = ROLES[operator], world.actions[action, FIELD]
        if not roles >> role & 1 or space.results[entry, action] != NOT_RUN:
            continue
        space.results[entry, action] = NONE
        if not space.enabled[action]:
            continue
        if not is_listed:
            rows, is_listed = listed(frame, space.sets[row_set]), True
        value = execute(world, frame, action, rows, NONE, height, out)
        if math.isnan(value) or (role == EACH_ROW and not _has_partner(world, frame, action, rows)):
            continue
        if role <= STEP:
            after = _store(space, out)
            # A condition that all the rows meet still accounts for its words.
            may_stay = world.composes and _HAS_CONDITION[operator] and operator != _WHERE_NOT
            if may_stay or (after != row_set and after != ALL_ROWS):
                space.results[entry, action] = after
        elif role > FIGURE or (GIVES[operator] == ROWS and field == NONE):
            space.results[entry, action] = len(rows)
        elif GIVES[operator] != ROWS:
            error = abs(value - space.target.values[GIVES[operator]])
            # A count of texts that only repeats that of the rows says nothing about its column.
            space.results[entry, action] = 2 if value == len(rows) else 0 if value == 0 else 1
            space.rewarded[entry, action] = error < space.target.tolerance
        else:
            cells = frame.lists[OUTGOING][: rowsets.unpack(out, frame.lists[OUTGOING])]
            space.results[entry, action] = distinct_texts(cells, world.values[field], frame.tally)
            space.rewarded[entry, action] = space.target.rows.shape[1] == 1 and _covers_target(
                cells, space.items[field], space.target.item_count, frame.tally
            )


@leaf
def answers_target(space: Space, slot: int) -> bool:
    """Whether the answer in this slot of the frame is the target."""
    return is_target(space.world, space.frame, slot, space.target, space.items, space.digests)


@leaf
def run_actions(space: Space, depth: int, state: int, chosen: Ints) -> None:
    """Find the results of some actions in a state, which is the one that `follow` last gave."""
    world, frame, row_set = space.world, space.frame, space.row_sets[state]
    on_frame = 0 if row_set == state else _ON_FRAME | (frame.status[depth, KEYS] != NONE) << FIGURE
    _run_on_rows(space, row_set, chosen, ~on_frame)
    entry = entry_of(space, state)
    for action in chosen[: len(chosen) * (row_set != state)]:
        role = role_of(world.actions, action)
        if not on_frame >> role & 1:
            result = space.results[space.entries[row_set], action]
            may_be_empty = role == CELLS and frame.status[depth, LAST_ENTRY] != NONE
            space.results[entry, action] = max(result, 0) if may_be_empty else result
            continue
        value, space.results[entry, action] = take_step(world, frame, depth + 1, action), NONE
        # With no rows chosen, there is nothing to go back from.
        is_idle = role == VERSUS and frame.status[depth, CURRENT] == frame.status[depth, BASE]
        if not (is_idle or math.isnan(value)):
            rows = frame.sets[frame.status[depth + 1, CURRENT]]
            is_truth = GIVES[world.actions[action, OPERATOR]] == TRUTH
            space.results[entry, action] = int(value) if is_truth else rowsets.size(rows)
            if role in (OUTPUT, COMPARISON, END):
                space.rewarded[entry, action] = answers_target(space, depth + 1)


@leaf
def follow(space: Space, prefix: Ints, state: int) -> int:
    """The state after a prefix, whose last action was offered in `state`."""
    if space.row_sets[state] == state and role_of(space.world.actions, prefix[-1]) <= STEP:
        return space.results[space.entries[state], prefix[-1]]
    frame = space.frame
    load(space.world, frame, prefix)
    row_set, new = _store(space, frame.sets[frame.status[len(prefix), CURRENT]]), space.counts[0]
    space.row_sets[new], space.sizes[new], space.entries[new] = row_set, space.sizes[row_set], NONE
    space.counts[0] += 1
    return new


@leaf
def place_of(world: TableWorld, prefix: Ints) -> tuple[int, int]:
    """The stage and the phase after a prefix. The stage stays as it is once the phase has moved."""
    stage = phase = 0
    for action in prefix:
        role = role_of(world.actions, action)
        phase = world.next_phases[phase, role]
        stage = world.next_stages[stage, role] if phase == 0 else stage
    return stage, phase


@leaf
def is_rewarded(space: Space, prefix: Ints, state: int, action: int) -> bool:
    """Whether a last action gives the answer, from the right columns if the target names them."""
    if not space.rewarded[space.entries[state], action]:
        return False
    columns = columns_of(space.world, action)
    for earlier in prefix:
        columns |= columns_of(space.world, earlier)
    return space.target.columns in (0, columns)


@leaf
def _may_follow(actions: Ints, or_words: int, prefix: Ints, action: int) -> bool:
    """Each literal takes its own words, conditions keep their order, and no output repeats."""
    operator, start, end = (
        actions[action, OPERATOR],
        actions[action, SPAN_START],
        actions[action, SPAN_END],
    )
    role, last = ROLES[operator], prefix[-1] if len(prefix) else NONE
    if actions[action, LITERAL] == NONE or GIVES[operator] == TRUTH or operator == _PERCENTILE:
        for step in range(len(prefix) - 1, -1, -1):
            if role < CELLS or role_of(actions, prefix[step]) in (VERSUS, HAVING, RANK):
                break
            if prefix[step] == action:
                return False
        return True
    follows = last != NONE and role_of(actions, last) <= UNION and actions[last, LITERAL] != NONE
    if role == UNION and follows and actions[last, SPAN_START] == start:
        # The same words in a later column, as for a team at home or away.
        return actions[last, COLUMN] < actions[action, COLUMN]
    for step in range(len(prefix) - 1, -1, -1):
        if role_of(actions, prefix[step]) == VERSUS:
            break
        if actions[prefix[step], SPAN_START] < end and start < actions[prefix[step], SPAN_END]:
            return False
    # A condition on alternatives can only come after them, as in "which is red, A or B?".
    if (role > UNION and operator != _COUNT_DIFFERENCE) or (
        follows and role == FILTER and role_of(actions, last) == UNION
    ):
        return True
    if follows and actions[last, SPAN_START] > start:
        return False
    if role == FILTER or not follows:
        return role == FILTER
    # An alternative to a condition, or a count to compare with it, is on the same column.
    between = (
        or_words >> min(actions[last, SPAN_END], MARKED) << min(actions[last, SPAN_END], MARKED)
    )
    is_across_or = role == UNION and between & ((1 << min(start, MARKED)) - 1) != 0
    return is_across_or or actions[last, COLUMN] == actions[action, COLUMN]


@leaf
def _next_roles(world: TableWorld, prefix: Ints) -> int:
    """One bit for each role that may follow, and that leaves room to finish."""
    (stage, phase), roles = place_of(world, prefix), 0
    for role in range(END + 1):
        after = world.next_phases[phase, role]
        if after == FORBIDDEN or (after == 0 and world.next_stages[stage, role] == FORBIDDEN):
            continue
        needed = 0 if after == FINISHED else 1
        needed += needed and world.composes and world.next_phases[after, END] == FORBIDDEN
        roles |= (len(prefix) + needed < world.max_length) << role
    return roles


@leaf
def propose(space: Space, prefix: Ints, state: int, proposed: Ints) -> int:
    """Write the actions that may follow `prefix` if they prove to have a result; run none."""
    actions, count, roles = space.world.actions, 0, _next_roles(space.world, prefix)
    results = space.results[entry_of(space, state)]
    for action in range(len(actions)):
        possible = roles >> role_of(actions, action) & 1 and results[action] != NONE
        if possible and _may_follow(actions, space.world.or_words, prefix, action):
            proposed[count] = action
            count += 1
    return count


@leaf
def offer(space: Space, prefix: Ints, state: int, offered: Ints) -> int:
    """Write the actions that may follow `prefix` and have a result; return how many."""
    proposed, count = offered[: propose(space, prefix, state, offered)], 0
    run_actions(space, len(prefix), state, proposed)
    for action in proposed:
        offered[count] = action
        count += space.results[space.entries[state], action] != NONE
    return count


@kernel
def look_ahead(world: TableWorld, target: Target, prefix: Ints) -> tuple[int, Ints, Flags]:
    """After a prefix of offered actions: the number of rows, and the next actions and rewards."""
    space = open_space(world, target, world.max_length, 1 + world.max_length * len(world.actions))
    state, offered = ALL_ROWS, np.empty(len(world.actions), np.int32)
    for step in range(len(prefix)):
        offered[0] = prefix[step]
        run_actions(space, step, state, offered[:1])
        state = follow(space, prefix[: step + 1], state)
    count, rewarded = offer(space, prefix, state, offered), np.full(len(world.actions), False)
    for action in offered[:count]:
        is_last = world.next_phases[place_of(world, prefix)[1], role_of(world.actions, action)]
        rewarded[action] = is_last == FINISHED and is_rewarded(space, prefix, state, action)
    return space.sizes[state], offered[:count], rewarded
