"""The tree of a question's program prefixes, with the policy's probability on each edge."""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, leaf, subroutine
from rlsys.envs.tables.features.contexts import highest_logit, logit_of, lookup_count, write_lookups
from rlsys.envs.tables.language.grammar import FINISHED
from rlsys.envs.tables.language.results import Target
from rlsys.envs.tables.language.space import (
    ALL_ROWS,
    NOT_RUN,
    Space,
    follow,
    is_rewarded,
    offer,
    open_space,
    place_of,
    propose,
    run_actions,
)
from rlsys.envs.tables.language.world import END, FIGURE, NONE, OUTPUT, STEP, TableWorld, role_of

ROOT = 0
# A lazy tree runs, in each decision, the actions whose programs could be more probable than
# this, and in any case the few best. Of those it runs a number that grows with the probability.
_LEAST_LOG_PROB = -9.0
_FEWEST_RUN = 4
_MOST_RUN = 256
# The columns of `PrefixTree.decisions` and of `PrefixTree.edges`.
DEPTH, STATE, PHASE, FIRST_EDGE, END_EDGE, VIA = range(6)
ACTION, PARENT, CHILD = range(3)


class PrefixTree(NamedTuple):
    """A decision is an expanded prefix; its edges are the actions offered after it."""

    scores: Floats  # The policy's [action, context] scores, flattened.
    decisions: Ints  # [decision, 6]
    prefixes: Ints  # [decision, step]
    edges: Ints  # [edge, 3]
    keys: Ints  # [edge] identifies the sequence of actions that ends in this edge
    log_probs: Floats  # [edge] of that sequence
    lookups: Ints  # [edge, lookup]
    counts: Ints  # Decisions and edges in use.
    offered: Ints
    lazy: bool  # Whether improbable actions are left out, and never run.


@leaf
def extend_key(key: int, action: int) -> int:
    """A 64-bit hash of a sequence of actions, from that of its prefix; the empty one has 0."""
    return key * 0x2545F4914F6CDD1D + action + 1


@subroutine
def new_tree(
    world: TableWorld, target: Target, scores: Floats, max_decisions: int, lazy: bool
) -> tuple[PrefixTree, Space]:
    """A tree with its root expanded, and the space under it."""
    max_edges = max_decisions * len(world.actions)
    row_operators = 0
    for action in range(len(world.actions)):
        row_operators += role_of(world.actions, action) <= STEP
    new_sets = min(row_operators, _FEWEST_RUN + _MOST_RUN) if lazy else row_operators
    space = open_space(world, target, max_decisions, 1 + max_decisions * new_sets)
    tree = PrefixTree(
        scores,
        np.empty((max_decisions, 6), np.int64),
        np.empty((max_decisions, world.max_length), np.int32),
        np.empty((max_edges, 3), np.int32),
        np.empty(max_edges, np.int64),
        np.empty(max_edges, np.float64),
        np.empty((max_edges, lookup_count(world)), np.int32),
        np.full(2, 0, np.int32),
        np.empty(len(world.actions), np.int32),
        lazy,
    )
    expand(tree, space, NONE)
    return tree, space


@leaf
def _leads_to_an_end(role: int) -> bool:
    return OUTPUT <= role <= FIGURE or role == END


@leaf
def _offer_probable(
    tree: PrefixTree, space: Space, prefix: Ints, state: int, log_prob: float
) -> int:
    """`offer`, but it runs actions from the most promising down, until the rest cannot matter."""
    actions, offered = space.world.actions, tree.offered
    count = propose(space, prefix, state, offered)
    # The edges to come lend their room.
    lookups, upper_bounds = tree.lookups[tree.counts[1] :], tree.log_probs[tree.counts[1] :]
    write_lookups(space, prefix, state, offered[:count], lookups)
    for index in range(count):
        upper_bounds[index] = highest_logit(tree.scores, lookups[index])

    results = space.results[space.entries[state]]
    most = _FEWEST_RUN + int(_MOST_RUN * min(math.exp(log_prob / 2), 1.0))
    kept, best, can_end = 0, -math.inf, False
    while kept < count:
        pick = NONE
        for index in range(kept, count):
            wanted = kept < _FEWEST_RUN or (
                kept < most and log_prob + upper_bounds[index] - best > _LEAST_LOG_PROB
            )
            wanted |= not can_end and _leads_to_an_end(role_of(actions, offered[index]))
            if wanted and (pick == NONE or upper_bounds[index] > upper_bounds[pick]):
                pick = index
        if pick == NONE:
            break
        action = offered[pick]
        if results[action] == NOT_RUN:
            run_actions(space, len(prefix), state, offered[pick : pick + 1])
        if results[action] == NONE:
            count -= 1
            offered[pick], upper_bounds[pick] = offered[count], upper_bounds[count]
            continue
        offered[pick], upper_bounds[pick], offered[kept] = offered[kept], upper_bounds[kept], action
        write_lookups(space, prefix, state, offered[kept : kept + 1], lookups)
        best = max(best, logit_of(tree.scores, lookups[0]))
        can_end |= _leads_to_an_end(role_of(actions, action))
        kept += 1
    return kept


@leaf
def expand(tree: PrefixTree, space: Space, via: int) -> int:
    """The decision that the edge `via` leads to (NONE for the root), made on first use."""
    if via != NONE and tree.edges[via, CHILD] != NONE:
        return tree.edges[via, CHILD]
    decision, first = tree.counts[0], tree.counts[1]
    depth, state, key, log_prob = 0, ALL_ROWS, 0, 0.0
    if via != NONE:
        parent = tree.decisions[tree.edges[via, PARENT]]
        depth, key, log_prob = parent[DEPTH] + 1, tree.keys[via], tree.log_probs[via]
        write_program(tree, via, tree.prefixes[decision])
        state = follow(space, tree.prefixes[decision][:depth], parent[STATE])
        tree.edges[via, CHILD] = decision

    prefix = tree.prefixes[decision][:depth]
    if tree.lazy:
        end = first + _offer_probable(tree, space, prefix, state, log_prob)
    else:
        end = first + offer(space, prefix, state, tree.offered)
    write_lookups(space, prefix, state, tree.offered[: end - first], tree.lookups[first:end])
    highest, total = -math.inf, 0.0
    for edge in range(first, end):
        action = tree.offered[edge - first]
        tree.edges[edge, ACTION], tree.edges[edge, PARENT] = action, decision
        tree.edges[edge, CHILD], tree.keys[edge] = NONE, extend_key(key, action)
        tree.log_probs[edge] = logit_of(tree.scores, tree.lookups[edge])
        highest = max(highest, tree.log_probs[edge])
    for edge in range(first, end):
        total += math.exp(tree.log_probs[edge] - highest)
    shift = log_prob - highest - math.log(total)
    for edge in range(first, end):
        tree.log_probs[edge] += shift

    made = tree.decisions[decision]
    made[DEPTH], made[STATE], made[FIRST_EDGE], made[END_EDGE] = depth, state, first, end
    made[PHASE], made[VIA] = place_of(space.world, prefix)[1], via
    tree.counts[0], tree.counts[1] = decision + 1, end
    return decision


@inlined
def is_last(tree: PrefixTree, world: TableWorld, edge: int) -> bool:
    """Whether the edge finishes a program."""
    phase = tree.decisions[tree.edges[edge, PARENT], PHASE]
    return world.next_phases[phase, role_of(world.actions, tree.edges[edge, ACTION])] == FINISHED


@leaf
def earns_reward(tree: PrefixTree, space: Space, edge: int) -> bool:
    """Of an edge that finishes a program."""
    parent, action = tree.edges[edge, PARENT], tree.edges[edge, ACTION]
    prefix = tree.prefixes[parent][: tree.decisions[parent, DEPTH]]
    return is_rewarded(space, prefix, tree.decisions[parent, STATE], action)


@leaf
def write_program(tree: PrefixTree, edge: int, program: Ints) -> None:
    """Write the actions that lead to and include `edge`, padded with NONE."""
    parent = tree.edges[edge, PARENT]
    depth = tree.decisions[parent, DEPTH]
    for step in range(len(program)):
        program[step] = tree.prefixes[parent, step] if step < depth else NONE
    program[depth] = tree.edges[edge, ACTION]


@leaf
def write_path(tree: PrefixTree, edge: int, path: Ints) -> None:
    """Write the edges that lead to and include `edge`, padded with NONE."""
    for step in range(len(path)):
        path[step] = NONE
    while edge != NONE:
        decision = tree.decisions[tree.edges[edge, PARENT]]
        path[decision[DEPTH]] = edge
        edge = decision[VIA]
