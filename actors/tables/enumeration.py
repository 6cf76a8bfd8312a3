"""Exhaustive search for a question's rewarded programs, shortest first, within a budget."""

import math

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.jit import kernel, leaf
from rlsys.envs.tables.language.grammar import MAX_LENGTH
from rlsys.envs.tables.language.space import (
    ALL_ROWS,
    FIELD,
    GIVES,
    NONE,
    OPERATOR,
    OUTPUT,
    ROLES,
    ROWS,
    Space,
    TableWorld,
    Target,
    offer,
    open_space,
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
def _disable_hopeless_outputs(space: Space) -> None:
    actions = space.world.actions
    for action in range(len(actions)):
        if ROLES[actions[action, OPERATOR]] != OUTPUT:
            continue
        gives = GIVES[actions[action, OPERATOR]]
        possible = gives != ROWS and not math.isnan(space.target.values[gives])
        if gives == ROWS:
            for match in range(len(space.target.cells)):
                possible |= space.target.cells[match, 0] == actions[action, FIELD]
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
    _disable_hopeless_outputs(space)
    prefixes = np.empty((budget + 1, MAX_LENGTH), np.int32)
    row_sets = np.empty(budget + 1, np.int32)
    found = np.empty((limit, MAX_LENGTH), np.int32)
    offered = np.empty(action_count, np.int32)
    for step in range(MAX_LENGTH):
        prefixes[0, step] = NONE
    row_sets[0] = ALL_ROWS

    head, tail, found_count = 0, 1, 0
    while head < min(tail, budget) and space.counts[0] + action_count <= len(space.sets):
        prefix, row_set, found_before = prefixes[head], row_sets[head], found_count
        length = length_of(prefix)
        for index in range(offer(space, prefix[:length], row_set, offered)):
            action, entry = offered[index], space.entries[row_set]
            if space.rewarded[entry, action]:
                if found_count == limit:
                    return found[:found_before].copy(), prefix.copy()
                _extend(prefix, length, action, found[found_count])
                found_count += 1
            elif ROLES[world.actions[action, OPERATOR]] != OUTPUT and tail <= budget:
                _extend(prefix, length, action, prefixes[tail])
                row_sets[tail] = space.results[entry, action]
                tail += 1
        head += 1
    frontier = prefixes[head].copy() if head < tail else np.full(MAX_LENGTH, 0, np.int32)
    return found[:found_count].copy(), frontier


@leaf
def _extend(prefix: Ints, length: int, action: int, out: Ints) -> None:
    for step in range(MAX_LENGTH):
        out[step] = action if step == length else prefix[step]
