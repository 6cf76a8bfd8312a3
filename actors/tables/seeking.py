"""A search for rewarded programs that the policy guides, and that the answer prunes."""

import heapq
import math

from rlsys.actors.tables.enumeration import strays_from_columns
from rlsys.actors.tables.tree import (
    ACTION,
    CHILD,
    END_EDGE,
    FIRST_EDGE,
    ROOT,
    STATE,
    PrefixTree,
    earns_reward,
    expand,
    is_last,
)
from rlsys.envs.jit import leaf, subroutine
from rlsys.envs.tables.language.frames import listed
from rlsys.envs.tables.language.results import UNMATCHED, item_of_cell
from rlsys.envs.tables.language.space import Space
from rlsys.envs.tables.language.world import CELLS, FIELD, NONE, role_of

# In nats. The search goes on for programs that cost this much more than the best rewarded one.
_MARGIN = 2.0
_COST_OF_FITTING_CELLS = 0.5


@leaf
def _cells_fit(space: Space, state: int, field: int) -> bool:
    """Whether the target has each cell of the field in the state's rows."""
    for row in listed(space.frame, space.sets[space.row_sets[state]]):
        if item_of_cell(space.world, space.items, field, row) == UNMATCHED:
            return False
    return True


@subroutine
def seek(
    tree: PrefixTree, space: Space, known: set[int], count: int, most_expanded: int
) -> list[int]:
    """The last edges of up to `count` rewarded programs whose keys are not `known`, best first.

    A step costs minus its log-probability. Where the policy already favours a known program, the
    search soon ends; otherwise it goes on until it has expanded `most_expanded` prefixes.
    """
    actions, found = space.world.actions, list(range(0))
    queue, most_cost = [(0.0, NONE)], math.inf
    while queue and len(found) < count:
        cost, via = heapq.heappop(queue)
        if cost > most_cost:
            break
        decision, before = ROOT, 0.0
        if via != NONE:
            if is_last(tree, space.world, via):
                most_cost = min(most_cost, cost + _MARGIN)
                if tree.keys[via] not in known:
                    found.append(via)
                continue
            if tree.edges[via, CHILD] == NONE and tree.counts[0] > most_expanded:
                continue
            decision, before = expand(tree, space, via), tree.log_probs[via]
        made = tree.decisions[decision]
        for edge in range(made[FIRST_EDGE], made[END_EDGE]):
            action, step = tree.edges[edge, ACTION], before - tree.log_probs[edge]
            if strays_from_columns(space, action):
                continue
            if role_of(actions, action) == CELLS and actions[action, FIELD] != NONE:
                if not _cells_fit(space, made[STATE], actions[action, FIELD]):
                    continue
                # A table's cells vouch for their column, whatever the policy thinks of it.
                step = min(step, _COST_OF_FITTING_CELLS) if space.target.item_count > 2 else step
            is_live = not is_last(tree, space.world, edge) or earns_reward(tree, space, edge)
            if is_live and cost + step <= most_cost:
                heapq.heappush(queue, (cost + step, edge))
    return found
