"""Beam search and sampling over the tree of programs, as one best-first search."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from rlsys.actors.tables.enumeration import was_enumerated
from rlsys.actors.tables.tree import (
    DEPTH,
    END_EDGE,
    FIRST_EDGE,
    PARENT,
    ROOT,
    PrefixTree,
    expand,
    is_last,
    new_tree,
    write_path,
    write_program,
)
from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel, leaf, subroutine
from rlsys.envs.tables.language.results import NO_TARGET, Target
from rlsys.envs.tables.language.space import Space
from rlsys.envs.tables.language.world import NONE, TableWorld

MOST_WORK = 50_000  # Actions times rows, up to which a search runs every action.
_LOG_OF_LATEST = 700.0


class Scope(NamedTuple):
    """Which programs a search may return.

    Attributes:
        keys: With `inside`, the only prefixes and programs allowed; else programs to pass over.
        frontier: Programs that enumeration tried before this prefix are passed over too.
    """

    keys: set[int]
    inside: bool
    frontier: Ints


class Beam(NamedTuple):
    """The most probable programs of one question, best first."""

    programs: Ints  # [program, step] actions, padded with NONE
    step_log_probs: Floats  # [program, step], 0 on padding


@subroutine
def everything_but(keys: set[int]) -> Scope:
    return Scope(keys, False, np.full(1, NONE, np.int32))


@subroutine
def no_keys() -> set[int]:
    keys = {int(np.int64(0))}  # Numba takes a set's type from its first member.
    keys.clear()
    return keys


@leaf
def decisions_needed(world: TableWorld, width: int) -> int:
    """The most decisions that a search of this width adds to a tree, the root included."""
    return 1 + width * (world.max_length - 1)


@subroutine
def search(
    tree: PrefixTree,
    space: Space,
    scope: Scope,
    count: int,
    width: int,
    sample: bool,
    least_share: float,
) -> Ints:
    """The last edges of `count` programs in scope, expanding at most `width` prefixes a depth.

    Edges are visited in order of arrival. One whose sequence has probability p arrives at 1 / p,
    so the most probable programs come first. With `sample` it arrives after an exponential wait
    of rate p, so the programs are drawn without replacement from the policy within the scope.
    It stops at programs that have less than `least_share` of the first one's probability.
    """
    actions, length, latest = space.world.actions, space.world.max_length, math.inf
    found, found_count = np.empty(count, np.int64), 0
    expanded = np.full(length, 0, np.int32)
    arrivals = np.empty(len(actions), np.float64)
    program = np.empty(length, np.int32)
    queue = [(0.0, NONE)]
    while queue and found_count < count:
        now, via = heapq.heappop(queue)
        if now > latest:
            break
        decision = ROOT
        if via != NONE:
            if is_last(tree, space.world, via):
                latest = min(latest, now / least_share)
                found[found_count] = via
                found_count += 1
                continue
            depth = tree.decisions[tree.edges[via, PARENT], DEPTH]
            if expanded[depth] == width:
                continue
            expanded[depth] += 1
            decision = expand(tree, space, via)

        first, end = tree.decisions[decision, FIRST_EDGE], tree.decisions[decision, END_EDGE]
        earliest = math.inf
        for edge in range(first, end):
            wait = math.exp(min(-tree.log_probs[edge], _LOG_OF_LATEST))
            arrivals[edge - first] = wait * np.random.standard_exponential() if sample else wait
            earliest = min(earliest, arrivals[edge - first])
        depth = tree.decisions[decision, DEPTH]
        outputs_tried = was_enumerated(tree.prefixes[decision][:depth], scope.frontier)
        for edge in range(first, end):
            if scope.inside:
                allowed = tree.keys[edge] in scope.keys
            elif is_last(tree, space.world, edge):
                allowed = not outputs_tried and tree.keys[edge] not in scope.keys
            elif outputs_tried and depth == length - 2:
                write_program(tree, edge, program)
                allowed = not was_enumerated(program[: depth + 1], scope.frontier)
            else:
                allowed = True
            if allowed:
                # A prefix arrives with its first program, and waits are memoryless.
                arrival = arrivals[edge - first]
                heapq.heappush(queue, (now + (arrival - earliest) if sample else arrival, edge))
    return found[:found_count]


def beam_search(world: TableWorld, scores: Floats, width: int, least_share: float = 0.0) -> Beam:
    """The `width` best programs under the policy's [action, context] scores.

    It leaves out those that have less than `least_share` of the best one's probability.
    On a large table, only the actions that the policy gives a chance are run, each on all rows.
    """
    lazy = len(world.actions) * world.values.shape[1] > MOST_WORK
    return Beam(*_beam_search(world, NO_TARGET, scores.ravel(), width, lazy, least_share))


@kernel
def _beam_search(
    world: TableWorld, no_target: Target, scores: Floats, width: int, lazy: bool, least_share: float
) -> tuple[Ints, Floats]:
    tree, space = new_tree(world, no_target, scores, decisions_needed(world, width), lazy)
    edges = search(tree, space, everything_but(no_keys()), width, width, False, least_share)
    programs = np.empty((len(edges), world.max_length), np.int32)
    log_probs = np.zeros((len(edges), world.max_length), np.float64)
    path = np.empty(world.max_length, np.int32)
    for index in range(len(edges)):
        write_program(tree, edges[index], programs[index])
        write_path(tree, edges[index], path)
        before = 0.0
        for step in range(world.max_length):
            if path[step] != NONE:
                log_probs[index, step] = tree.log_probs[path[step]] - before
                before = tree.log_probs[path[step]]
    return programs, log_probs
