"""Inside and outside over a forest of labels, each node a vector over its label's substates.

Grammar induction runs these on gold trees, and the parser on the forest that pruning leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import GrammarError
from rlsys.envs.jit import inlined, leaf
from rlsys.envs.parsing.grammar.pcfg import Grammar, Rules
from rlsys.envs.parsing.treebank.trees import NONE
from rlsys.envs.vectors import VECTOR_WIDTH, load, spread, store, total

# Node 0 of every forest has one substate of probability 1. It is the child that a unary rule lacks.
UNIT = 0
PARENT, LEFT, RIGHT, BLOCK = range(4)
# Substates this improbable are passed over, which also keeps denormal numbers out.
_NEGLIGIBLE = 1e-9
_MAX_WEIGHTS = 1 << 29


class Blocks(NamedTuple):
    """Rules grouped by their labels, each group a dense [left, right, parent] array.

    Attributes:
        labels: The labels of each block, in the order of `Rules.keys`.
        starts: [block + 1] where its weights begin. The parent's axis is padded to whole vectors.
    """

    labels: Rules
    starts: Ints
    weights: Floats


class Forest(NamedTuple):
    """Edges are in the order of their parents, children first, and the last parent is the root.

    Attributes:
        sizes: [node] its number of substates.
        edges: [edge, 4] PARENT, LEFT and RIGHT nodes, and where the BLOCK's weights begin.
        inside: [node * stride] inside probabilities, scaled to sum to 1.
        scales: [node] the log of what they were divided by.
        outside: [node * stride] scaled so that `inside * outside` is the posterior.
    """

    sizes: Ints
    edges: Ints
    stride: int
    inside: Floats
    scales: Floats
    outside: Floats


def padded(sizes: Ints) -> Ints:
    return -(-sizes // VECTOR_WIDTH) * VECTOR_WIDTH


def new_forest(grammar: Grammar, nodes: int, edges: int) -> Forest:
    stride = int(padded(np.diff(grammar.label_starts)).max())
    inside, outside = np.zeros((2, nodes * stride), np.float32)
    inside[UNIT] = 1
    sizes, links = np.ones(nodes, np.int32), np.zeros((edges, 4), np.int32)
    return Forest(sizes, links, stride, inside, np.zeros(nodes), outside)


def pack(grammar: Grammar, rules: Rules) -> Blocks:
    by_label = rules.renamed(grammar.symbol_labels)
    _, first, blocks = np.unique(by_label.keys(), return_index=True, return_inverse=True)
    labels = by_label.select(first)
    rows, columns, depths = shapes_of(grammar, labels)
    starts = np.concatenate([[0], (rows * columns * depths).cumsum()])
    if starts[-1] > _MAX_WEIGHTS:
        raise GrammarError("the grammar's labels have too many substates to hold in memory")
    substates = np.arange(grammar.symbol_count) - grammar.label_starts[grammar.symbol_labels]
    parent, left, right = (np.maximum(column, 0) for column in rules.renamed(substates)[:3])
    places = starts[blocks] + (left * columns[blocks] + right) * depths[blocks] + parent
    weights = np.zeros(starts[-1], np.float32)
    weights[places] = rules.probability
    return Blocks(labels, starts, weights)


def shapes_of(grammar: Grammar, labels: Rules) -> tuple[Ints, Ints, Ints]:
    sizes = np.diff(grammar.label_starts)
    left, right = (np.where(c > NONE, sizes[np.maximum(c, 0)], 1) for c in labels[1:3])
    return left, right, padded(sizes[labels.parent])


@inlined
def _mix(weights: Floats, start: int, step: int, shares: Floats, first: int, count: int):  # type: ignore[no-untyped-def]
    """The sum of `count` vectors, `step` apart, each times its share."""
    mixed = spread(0.0)
    for index in range(count):
        share = spread(shares[np.uint64(first + index)])
        mixed = mixed + share * load(weights, start + index * step)
    return mixed


@inlined
def _edge_scale(forest: Forest, edge: int) -> float:
    return forest.scales[forest.edges[edge, LEFT]] + forest.scales[forest.edges[edge, RIGHT]]


@inlined
def _unpack(forest: Forest, edge: int) -> tuple[int, int, int, int, int, int, int]:
    """Where the vectors of parent, left and right begin; and the block's start and shape."""
    edges, sizes, stride = forest.edges, forest.sizes, forest.stride
    parent, left, right = edges[edge, PARENT], edges[edge, LEFT], edges[edge, RIGHT]
    depth = (sizes[parent] + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH
    block = edges[edge, BLOCK]
    return parent * stride, left * stride, right * stride, block, sizes[left], sizes[right], depth


@leaf
def normalise(forest: Forest, node: int, log_scale: float) -> None:
    start, mass = node * forest.stride, 0.0
    for offset in range(start, start + forest.sizes[node], VECTOR_WIDTH):
        mass += total(load(forest.inside, offset))
    if mass < 1e-35:
        forest.inside[start : start + forest.stride] = 0
        forest.scales[node] = -1e30
        return
    for offset in range(start, start + forest.sizes[node], VECTOR_WIDTH):
        store(forest.inside, offset, load(forest.inside, offset) * spread(1 / mass))
    forest.scales[node] = log_scale + math.log(mass)


@leaf
def run_inside(forest: Forest, edge_count: int, weights: Floats, bonuses: Floats) -> float:
    """The root's log inside probability, with each parent's own log bonus counted in."""
    inside, first, node = forest.inside, 0, UNIT
    while first < edge_count:
        node, stop, scale = forest.edges[first, PARENT], first, -math.inf
        while stop < edge_count and forest.edges[stop, PARENT] == node:
            scale = max(scale, _edge_scale(forest, stop))
            stop += 1
        inside[node * forest.stride : (node + 1) * forest.stride] = 0
        for edge in range(first, stop):
            factor = math.exp(_edge_scale(forest, edge) - scale) if stop > first + 1 else 1.0
            parent, left, right, block, rows, columns, depth = _unpack(forest, edge)
            for offset in range(0, depth, VECTOR_WIDTH):
                gathered = load(inside, parent + offset)
                for row in range(rows):
                    share = inside[left + row] * factor
                    if share > _NEGLIGIBLE * _NEGLIGIBLE:
                        start = block + row * columns * depth + offset
                        mixed = _mix(weights, start, depth, inside, right, columns)
                        gathered = gathered + spread(share) * mixed
                store(inside, parent + offset, gathered)
        normalise(forest, node, scale + bonuses[node])
        first = stop
    return forest.scales[node]


@leaf
def run_outside(
    forest: Forest, edge_count: int, weights: Floats, bonuses: Floats, shares: Floats
) -> None:
    """Fill `outside`, and `shares` with each edge's posterior."""
    inside, outside, root = forest.inside, forest.outside, forest.edges[edge_count - 1, PARENT]
    outside[: (root + 1) * forest.stride] = 0
    outside[root * forest.stride] = 1
    for edge in range(edge_count - 1, -1, -1):
        shares[edge] = 0
        node = forest.edges[edge, PARENT]
        if forest.scales[node] < -1e29 or posterior(forest, node) < _NEGLIGIBLE:
            continue
        factor = math.exp(_edge_scale(forest, edge) + bonuses[node] - forest.scales[node])
        parent, left, right, block, rows, columns, depth = _unpack(forest, edge)
        for offset in range(0, depth, VECTOR_WIDTH):
            above = load(outside, parent + offset) * spread(factor)
            for row in range(rows):
                start = block + row * columns * depth + offset
                flow = total(above * _mix(weights, start, depth, inside, right, columns))
                outside[left + row] += flow
                shares[edge] += flow * inside[left + row]
            for column in range(columns if right != UNIT else 0):
                start = block + column * depth + offset
                mixed = _mix(weights, start, columns * depth, inside, left, rows)
                outside[right + column] += total(above * mixed)


@inlined
def posterior(forest: Forest, node: int) -> float:
    start, mass = node * forest.stride, 0.0
    for offset in range(start, start + forest.sizes[node], VECTOR_WIDTH):
        mass += total(load(forest.inside, offset) * load(forest.outside, offset))
    return mass


@leaf
def add_gradient(forest: Forest, edge_count: int, gradient: Floats) -> None:
    """Add the gradient of the log probability; times the weights, it is their expected counts."""
    inside = forest.inside
    for edge in range(edge_count):
        factor = math.exp(_edge_scale(forest, edge) - forest.scales[forest.edges[edge, PARENT]])
        parent, left, right, block, rows, columns, depth = _unpack(forest, edge)
        for offset in range(0, depth, VECTOR_WIDTH):
            above = load(forest.outside, parent + offset) * spread(factor)
            for row in range(rows):
                if inside[left + row] > _NEGLIGIBLE:
                    beside = above * spread(inside[left + row])
                    for column in range(columns):
                        place = block + (row * columns + column) * depth + offset
                        share = spread(inside[np.uint64(right + column)])
                        store(gradient, place, load(gradient, place) + beside * share)
