"""The agenda: a binary tree with a leaf for each item, in one flat array of priorities.

A node holds the best priority below it or, if `soft`, the log of the sum of their exponentials.
Either way a push, a removal and a choice cost O(log n). Each node is computed from its children,
in logs, because a running total would cancel badly over the hundreds of nats that priorities span.
"""

import math

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.jit import inlined, leaf
from rlsys.envs.parsing.treebank.trees import NONE

ABSENT = -np.inf
# What is this many nats below its sibling changes no sum by more than one part in 10⁷.
_UNSEEN = 16.0


def new_agenda(capacity: int) -> Floats:
    return np.full(2 << max(capacity - 1, 1).bit_length(), ABSENT)


@inlined
def priority_of(agenda: Floats, item: int) -> float:
    return agenda[len(agenda) // 2 + item]


@leaf
def put(agenda: Floats, item: int, priority: float, soft: bool) -> None:
    """Push an item, change its priority, or remove it with ABSENT."""
    node = np.uint64(len(agenda) // 2 + item)
    # NaN, from a damaged model, would lead `choose` to a leaf that has no item.
    priority = ABSENT if math.isnan(priority) else priority
    while agenda[node] != priority:
        agenda[node] = priority
        if node == 1:
            return
        sibling, node = agenda[node ^ np.uint64(1)], node >> np.uint64(1)
        gap, priority = abs(priority - sibling), max(priority, sibling)
        if soft and gap < _UNSEEN:
            priority += math.log(1 + math.exp(-gap))


@leaf
def choose(agenda: Floats, soft: bool) -> int:
    """The best item, or if `soft` a draw from the Boltzmann distribution; NONE if there is none."""
    if agenda[1] == ABSENT:
        return NONE
    node, leaves = 1, len(agenda) // 2
    while node < leaves:
        lead = agenda[2 * node + 1] - agenda[2 * node]
        if soft and abs(lead) < _UNSEEN:
            node = 2 * node + (np.random.random() * (1 + math.exp(-lead)) < 1)
        else:
            node = 2 * node + (lead > 0)
    return node - leaves


@leaf
def clear(agenda: Floats, items: int) -> None:
    """Remove the first so many items, at a cost that does not depend on the capacity."""
    first = len(agenda) // 2
    while first:
        agenda[first : first + items] = ABSENT
        first, items = first // 2, (items + 1) // 2
