"""Exhaustive search for a question's plain rewarded programs, shortest first, within a budget.

A plain program has some row operators and one output. The others are too many to enumerate.
"""

import math

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.jit import kernel, leaf
from rlsys.envs.tables.language.frames import load
from rlsys.envs.tables.language.results import Target
from rlsys.envs.tables.language.space import (
    ALL_ROWS,
    Space,
    answers_target,
    is_rewarded,
    offer,
    open_space,
)
from rlsys.envs.tables.language.world import (
    END,
    FIELD,
    FIGURE,
    GIVES,
    NONE,
    OPERATOR,
    OUTPUT,
    ROWS,
    STEP,
    TableWorld,
    columns_of,
    role_of,
)


@leaf
def length_of(program: Ints) -> int:
    length = 0
    while length < len(program) and program[length] != NONE:
        length += 1
    return length


@leaf
def was_enumerated(prefix: Ints, frontier: Ints) -> bool:
    """Whether enumeration had tried every output after `prefix` when it stopped at `frontier`."""
    length = length_of(frontier)
    if len(prefix) != length:
        return len(prefix) < length
    for step in range(length):
        if prefix[step] != frontier[step]:
            return prefix[step] < frontier[step]
    return False


@kernel
def has_untried(frontier: Ints) -> bool:
    return frontier[-1] == NONE


@leaf
def strays_from_columns(space: Space, action: int) -> bool:
    """Whether the target names the columns that its program reads, and this reads another."""
    columns = space.target.columns
    return columns != 0 and columns_of(space.world, action) & ~columns != 0


@leaf
def _disable_hopeless(space: Space) -> None:
    actions = space.world.actions
    for action in range(len(actions)):
        role, gives = role_of(actions, action), GIVES[actions[action, OPERATOR]]
        possible = role <= STEP or (gives != ROWS and not math.isnan(space.target.values[gives]))
        if role >= OUTPUT and gives == ROWS:
            for match in range(len(space.target.cells)):
                possible |= space.target.cells[match, 0] == actions[action, FIELD]
        possible &= role <= FIGURE and not strays_from_columns(space, action)
        space.enabled[action] = possible


@kernel
def enumerate_rewarded(
    world: TableWorld, target: Target, budget: int, limit: int
) -> tuple[Ints, Ints]:
    """Try every output after each of the first `budget` prefixes, by length and then by action.

    Returns:
        [program, step] at most `limit` rewarded programs, and the frontier: the first prefix
        that was not tried, or a sequence longer than any prefix if none is left.
    """
    action_count = len(world.actions)
    space = open_space(
        world, target, budget + 1, min(1 + budget * action_count, 8 * budget + action_count + 1)
    )
    _disable_hopeless(space)
    end, length_limit = NONE, world.max_length
    for action in range(action_count):
        end = action if role_of(world.actions, action) == END else end
    prefixes = np.empty((budget + 1, length_limit), np.int32)
    row_sets = np.empty(budget + 1, np.int32)
    found = np.empty((limit + 1, length_limit), np.int32)
    offered = np.empty(action_count, np.int32)
    for step in range(length_limit):
        prefixes[0, step] = NONE
    row_sets[0] = ALL_ROWS

    head, tail, found_count = 0, 1, 0
    while head < min(tail, budget) and space.counts[0] + action_count <= len(space.sets):
        prefix, row_set, found_before = prefixes[head], row_sets[head], found_count
        length = length_of(prefix)
        for index in range(offer(space, prefix[:length], row_set, offered)):
            action, entry = offered[index], space.entries[row_set]
            role = role_of(world.actions, action)
            if is_rewarded(space, prefix[:length], row_set, action):
                program = found[found_count]
                _extend(prefix, length, action, program)
                if world.composes and role != OUTPUT:
                    program[length + 1] = end
                    # Only the whole answer shows whether its rows are in the right order.
                    load(world, space.frame, program[: length + 1])
                    if not answers_target(space, length + 1):
                        continue
                if found_count == limit:
                    return found[:found_before].copy(), prefix.copy()
                found_count += 1
            elif role <= STEP and tail <= budget and space.results[entry, action] != row_set:
                _extend(prefix, length, action, prefixes[tail])
                row_sets[tail] = space.results[entry, action]
                tail += 1
        head += 1
    frontier = prefixes[head].copy() if head < tail else np.full(length_limit, 0, np.int32)
    return found[:found_count].copy(), frontier


@leaf
def _extend(prefix: Ints, length: int, action: int, out: Ints) -> None:
    for step in range(len(out)):
        out[step] = action if step == length else prefix[step]
