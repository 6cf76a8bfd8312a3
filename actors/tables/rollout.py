"""One rollout of a training question: explore, replay the memory, and sample outside it."""

from typing import NamedTuple

import numpy as np

from rlsys.actors.tables.beam import Scope, decisions_needed, everything_but, no_keys, search
from rlsys.actors.tables.enumeration import has_untried, length_of, was_enumerated
from rlsys.actors.tables.seeking import seek
from rlsys.actors.tables.tree import (
    END_EDGE,
    FIRST_EDGE,
    PARENT,
    PrefixTree,
    earns_reward,
    extend_key,
    new_tree,
    write_path,
    write_program,
)
from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.experience import Budget, Record
from rlsys.envs.jit import kernel, subroutine
from rlsys.envs.tables.language.results import Target
from rlsys.envs.tables.language.space import Space
from rlsys.envs.tables.language.world import NONE, TableWorld

_MAX_EXTRA_WIDTH = 256


class Rollout(NamedTuple):
    """The first five are one question's part of `Trajectories`; the last two, its `NewPrograms`."""

    lookups: Ints
    edge_decisions: Ints
    paths: Ints  # Replayed programs first, and sampled ones from `Budget.replayed` on.
    rewards: Flags
    decision_count: int
    rewarded: Ints
    tried: Ints


@subroutine
def _add_prefixes(program: Ints, keys: set[int]) -> None:
    key = 0
    for action in program[: length_of(program)]:
        key = extend_key(key, action)
        keys.add(key)


@subroutine
def _note_if_new(
    tree: PrefixTree, space: Space, edges: Ints, untried: Scope, memory: set[int], new: list[int]
) -> None:
    program = np.empty(space.world.max_length, np.int32)
    for edge in edges:
        write_program(tree, edge, program)
        prefix = program[: length_of(program) - 1]
        is_old = tree.keys[edge] in untried.keys or tree.keys[edge] in memory
        # Enumeration left out the programs that compose, so there only the memory tells.
        is_open = space.world.composes and space.target.item_count > 0
        if not is_old and (is_open or not was_enumerated(prefix, untried.frontier)):
            untried.keys.add(tree.keys[edge])
            new.append(edge)
            if earns_reward(tree, space, edge):
                _add_prefixes(program, memory)


@kernel
def roll_out(
    world: TableWorld, target: Target, scores: Floats, record: Record, budget: Budget, seed: int
) -> Rollout:
    """Search under the policy's flattened scores.

    The most probable programs of the memory are replayed. Each sample is an independent draw
    from the policy given that it is none of those, which is the stratum that MAPO needs.
    """
    np.random.seed(seed)
    # Wider than the count, because prefixes whose programs were all tried use up places too.
    explore_width = 4 * budget.explored + min(len(record.tried), _MAX_EXTRA_WIDTH)
    replay_width, sample_width = 2 * budget.replayed, budget.replayed + 1
    exploring = budget.sought + 1 if world.composes else 2 * decisions_needed(world, explore_width)
    capacity = exploring + decisions_needed(world, replay_width)
    capacity += budget.sampled * decisions_needed(world, sample_width)
    tree, space = new_tree(world, target, scores, capacity, False)

    memory, untried = no_keys(), Scope(no_keys(), False, record.frontier)
    for index in range(len(record.rewarded)):
        _add_prefixes(record.rewarded[index], memory)
    for key in record.tried:
        untried.keys.add(key)
    new = list(range(0))  # Empty, in a way that tells Numba its type.
    if world.composes and target.item_count:
        for edge in seek(tree, space, memory, budget.explored, budget.sought):
            _note_if_new(tree, space, np.full(1, edge), untried, memory, new)
    elif has_untried(record.frontier):
        for sample in (False, True):
            edges = search(tree, space, untried, budget.explored, explore_width, sample, 0.0)
            _note_if_new(tree, space, edges, untried, memory, new)

    chosen = np.full(budget.replayed + budget.sampled, NONE, np.int32)
    outside = everything_but(no_keys())
    inside = Scope(memory, True, outside.frontier)
    edges = search(tree, space, inside, budget.replayed, replay_width, False, budget.least_share)
    for index in range(len(edges)):
        chosen[index] = edges[index]
        outside.keys.add(tree.keys[edges[index]])
    for index in range(budget.sampled):
        edges = search(tree, space, outside, 1, sample_width, True, 0.0)
        _note_if_new(tree, space, edges, untried, memory, new)
        if len(edges):
            chosen[budget.replayed + index] = edges[0]

    rewarded, rewarded_count = np.empty((len(new), world.max_length), np.int32), 0
    tried = np.empty(len(new), np.int64)
    for index, edge in enumerate(new):
        tried[index] = tree.keys[edge]
        if earns_reward(tree, space, edge):
            write_program(tree, edge, rewarded[rewarded_count])
            rewarded_count += 1
    lookups, decisions, paths, rewards, count = _extract(tree, space, chosen)
    return Rollout(lookups, decisions, paths, rewards, count, rewarded[:rewarded_count], tried)


@subroutine
def _extract(tree: PrefixTree, space: Space, chosen: Ints) -> tuple[Ints, Ints, Ints, Flags, int]:
    """The decisions along the chosen programs, renumbered without the rest of the tree."""
    lookups = np.empty((tree.counts[1], tree.lookups.shape[1]), np.int32)
    edge_decisions = np.empty(tree.counts[1], np.int32)
    paths = np.full((len(chosen), space.world.max_length), NONE, np.int32)
    rewards = np.full(len(chosen), False)
    new_first = np.full(tree.counts[0], NONE, np.int32)
    decision_count = edge_count = 0
    for index in range(len(chosen)):
        if chosen[index] == NONE:
            continue
        rewards[index] = earns_reward(tree, space, chosen[index])
        path = paths[index]
        write_path(tree, chosen[index], path)
        for step in range(length_of(path)):
            decision = tree.edges[path[step], PARENT]
            first = tree.decisions[decision, FIRST_EDGE]
            if new_first[decision] == NONE:
                new_first[decision] = edge_count
                for edge in range(first, tree.decisions[decision, END_EDGE]):
                    for lookup in range(lookups.shape[1]):
                        lookups[edge_count, lookup] = tree.lookups[edge, lookup]
                    edge_decisions[edge_count] = decision_count
                    edge_count += 1
                decision_count += 1
            path[step] += new_first[decision] - first
    return lookups[:edge_count], edge_decisions[:edge_count], paths, rewards, decision_count
