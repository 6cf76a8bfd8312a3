"""The fast decoder: CKY over the labelled spans that the guide finds likely.

The forest that is left gets exact inside and outside scores over its substates, with the guide's
log odds added, and the tree returned has the most expected brackets net of the wrong ones.
"""

from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.jit import inlined, kernel, leaf, subroutine
from rlsys.envs.parsing.grammar.forest import (
    BLOCK,
    LEFT,
    PARENT,
    RIGHT,
    UNIT,
    Forest,
    new_forest,
    normalise,
    pack,
    posterior,
    run_inside,
    run_outside,
)
from rlsys.envs.parsing.grammar.pcfg import Grammar, offsets_of
from rlsys.envs.parsing.mdp.guide_scores import GuideScores, span_count, span_index
from rlsys.envs.parsing.treebank.trees import NONE

# These bound the time and memory of one sentence.
_MAX_NODES = 20_000
_MAX_EDGES = 200_000
_RETRIES = 6
_LOOSENING = 2.0
_FULL = -2
# A bracket pays its way in F1 if its posterior is above about half of F1.
_BRACKET_COST = 0.45
LABEL, START, END = range(3)


class Pruning(NamedTuple):
    """
    Attributes:
        threshold: Least log odds of a labelled span, and log probability of a tag beside the best.
        guide_weight: Of the guide's scores beside the grammar's. With 0, the guide only prunes.
    """

    threshold: float
    guide_weight: float


class _Tables(NamedTuple):
    """The grammar by labels. `pairs[left * (labels + 1) + right + 1]` begins a run of blocks.

    Attributes:
        order: The phrase labels, each after those that it may have as an only child.
    """

    pairs: Ints
    parents: Ints
    block_starts: Ints
    weights: Floats
    label_starts: Ints
    order: Ints
    is_bracket: Flags
    root: int


class _Scratch(NamedTuple):
    """
    Attributes:
        nodes: [node, 3] its LABEL, START and END.
        cells: [span, 2] the range of its nodes.
    """

    nodes: Ints
    cells: Ints
    bonuses: Floats
    pending: Ints


class Decoding(NamedTuple):
    """Each node's LABEL, START and END, parents first; none if the sentence has no parse."""

    nodes: Ints
    items: int
    rule_applications: int


class PrunedCky:
    """Not for several threads at once."""

    def __init__(self, grammar: Grammar, longest: int) -> None:
        blocks = pack(grammar, grammar.phrasal)
        count, labels = len(grammar.labels), blocks.labels
        self._tables = _Tables(
            offsets_of(labels.left * (count + 1) + labels.right + 1, count * (count + 1)),
            labels.parent.astype(np.int32),
            blocks.starts.astype(np.int32),
            blocks.weights,
            grammar.label_starts,
            _unary_order(grammar),
            grammar.is_bracket,
            grammar.root_label,
        )
        self._forest = new_forest(grammar, _MAX_NODES, _MAX_EDGES)
        self._scratch = _Scratch(
            np.zeros((_MAX_NODES, 3), np.int32),
            np.zeros((span_count(longest), 2), np.int32),
            np.zeros(_MAX_NODES),
            np.zeros((_MAX_EDGES, 5), np.int32),
        )

    def decode(self, emissions: Floats, guide_scores: GuideScores, pruning: Pruning) -> Decoding:
        arrays = (self._tables, self._forest, self._scratch)
        return Decoding(*_decode(*arrays, emissions, guide_scores, pruning))


def _unary_order(grammar: Grammar) -> Ints:
    """An order that few uses of unary rules go against; the decoder does without those."""
    rules, count = grammar.phrasal.select(grammar.phrasal.right == NONE), len(grammar.labels)
    uses, by_label = np.zeros((count, count)), rules.renamed(grammar.symbol_labels)
    weights = rules.probability * grammar.frequencies[rules.parent]
    np.add.at(uses, (by_label.parent, by_label.left), weights)
    np.fill_diagonal(uses, 0)
    waiting, order = set(range(grammar.tag_count, count)) - {grammar.root_label}, []
    while waiting:
        labels = sorted(waiting)
        among = uses[np.ix_(labels, labels)]
        order.append(labels[np.argmin(among.sum(1) / (among.sum(0) + 1e-12))])
        waiting.remove(order[-1])
    return np.array([*order, grammar.root_label])


@kernel
def _decode(
    tables: _Tables,
    forest: Forest,
    scratch: _Scratch,
    emissions: Floats,
    guide_scores: GuideScores,
    pruning: Pruning,
) -> tuple[Ints, int, int]:
    tag_scores = _score_tags(tables, emissions, guide_scores.tags)
    peaks = np.empty(len(guide_scores.spans), np.float32)
    for span in range(len(peaks)):
        peak = guide_scores.spans[span, 0]
        for phrase in range(guide_scores.spans.shape[1]):
            peak = max(peak, guide_scores.spans[span, phrase])
        peaks[span] = peak
    items = 0
    for retry in range(_RETRIES):
        threshold = pruning.threshold - _LOOSENING * retry * (retry + 1) / 2
        nodes, edges = _grow(
            tables, forest, scratch, tag_scores, guide_scores.spans, peaks, threshold
        )
        if nodes == _FULL:
            break
        items += nodes - 1
        if scratch.nodes[nodes - 1, LABEL] != tables.root:
            continue
        edges = _drop_unreachable(forest, nodes, edges)
        _start_nodes(
            tables, forest, scratch, nodes, emissions, tag_scores, guide_scores.spans, pruning
        )
        if run_inside(forest, edges, tables.weights, scratch.bonuses) > -1e29:
            shares = np.empty(edges)
            run_outside(forest, edges, tables.weights, scratch.bonuses, shares)
            tree = _best_tree(tables, forest, scratch, nodes, shares)
            return tree, items, _rule_applications(forest, edges)
    return np.empty((0, 3), np.int32), items, 0


@subroutine
def _score_tags(tables: _Tables, emissions: Floats, tags: Floats) -> Floats:
    """[word, tag] the guide's log probability beside the best that the lexicon allows."""
    scores = np.full(tags.shape, -np.inf, np.float32)
    for word in range(len(tags)):
        best = -np.inf
        for tag in range(tags.shape[1]):
            for symbol in range(tables.label_starts[tag], tables.label_starts[tag + 1]):
                if emissions[word, symbol] > 0:
                    scores[word, tag], best = tags[word, tag], max(best, tags[word, tag])
                    break
        for tag in range(tags.shape[1]):
            scores[word, tag] -= best
    return scores


@subroutine
def _grow(
    tables: _Tables,
    forest: Forest,
    scratch: _Scratch,
    tag_scores: Floats,
    spans: Floats,
    peaks: Floats,
    threshold: float,
) -> tuple[int, int]:
    """Build the forest of labels from the bottom up. Returns its numbers of nodes and edges."""
    length, tag_count = tag_scores.shape
    label_count = len(tables.is_bracket)
    # For each label that the present span may have, its latest edge in `pending`, or NONE.
    latest, closed = np.full(label_count, NONE, np.int32), np.ones(label_count, np.bool_)
    nodes, edges = UNIT + 1, 0
    for end in range(1, length + 1):
        for start in range(end - 1, -1, -1):
            span, waiting = span_index(start, end), 0
            scratch.cells[span] = nodes
            if peaks[span] < threshold and 1 < end - start < length:
                continue
            if nodes + label_count > len(scratch.nodes):
                return _FULL, 0
            for label in tables.order:
                closed[label] = spans[span, label - tag_count] < threshold
            closed[tables.root] = end - start < length
            for tag in range(tag_count if end - start == 1 else 0):
                if tag_scores[start, tag] >= threshold:
                    _add_node(tables, forest, scratch, nodes, tag, start, end)
                    waiting = _propose(tables, scratch, latest, closed, waiting, nodes, UNIT)
                    nodes += 1
            for middle in range(start + 1, end):
                lefts, rights = span_index(start, middle), span_index(middle, end)
                for left in range(scratch.cells[lefts, 0], scratch.cells[lefts, 1]):
                    for right in range(scratch.cells[rights, 0], scratch.cells[rights, 1]):
                        waiting = _propose(tables, scratch, latest, closed, waiting, left, right)
            for label in tables.order:
                proposal, latest[label], closed[label] = latest[label], NONE, True
                if proposal == NONE:
                    continue
                if edges + waiting >= len(forest.edges):
                    return _FULL, 0
                _add_node(tables, forest, scratch, nodes, label, start, end)
                while proposal != NONE:
                    for field in range(4):
                        forest.edges[edges, field] = scratch.pending[proposal, field]
                    forest.edges[edges, PARENT] = nodes
                    proposal, edges = scratch.pending[proposal, 4], edges + 1
                waiting = _propose(tables, scratch, latest, closed, waiting, nodes, UNIT)
                nodes += 1
            scratch.cells[span, 1] = nodes
    return nodes, edges


@inlined
def _add_node(
    tables: _Tables, forest: Forest, scratch: _Scratch, node: int, label: int, start: int, end: int
) -> None:
    scratch.nodes[node, LABEL], scratch.nodes[node, START] = label, start
    scratch.nodes[node, END] = end
    forest.sizes[node] = tables.label_starts[label + 1] - tables.label_starts[label]


@inlined
def _propose(
    tables: _Tables,
    scratch: _Scratch,
    latest: Ints,
    closed: Flags,
    waiting: int,
    left: int,
    right: int,
) -> int:
    """Note an edge from these children to each open label. Returns how many are now waiting."""
    right_label = NONE if right == UNIT else scratch.nodes[right, LABEL]
    pair = scratch.nodes[left, LABEL] * (len(closed) + 1) + right_label + 1
    for block in range(tables.pairs[pair], tables.pairs[pair + 1]):
        parent = tables.parents[block]
        if not closed[parent] and waiting < len(scratch.pending):
            scratch.pending[waiting, LEFT], scratch.pending[waiting, RIGHT] = left, right
            scratch.pending[waiting, BLOCK] = tables.block_starts[block]
            scratch.pending[waiting, 4], latest[parent] = latest[parent], waiting
            waiting += 1
    return waiting


@subroutine
def _drop_unreachable(forest: Forest, nodes: int, edges: int) -> int:
    reached = np.zeros(nodes, np.bool_)
    reached[nodes - 1] = True
    for edge in range(edges - 1, -1, -1):
        if reached[forest.edges[edge, PARENT]]:
            reached[forest.edges[edge, LEFT]] = reached[forest.edges[edge, RIGHT]] = True
    kept = 0
    for edge in range(edges):
        if reached[forest.edges[edge, PARENT]]:
            for field in range(4):
                forest.edges[kept, field] = forest.edges[edge, field]
            kept += 1
    return kept


@leaf
def _start_nodes(
    tables: _Tables,
    forest: Forest,
    scratch: _Scratch,
    nodes: int,
    emissions: Floats,
    tag_scores: Floats,
    spans: Floats,
    pruning: Pruning,
) -> None:
    """Give each tag its inside vector, and each phrase its bonus."""
    tag_count = tag_scores.shape[1]
    for node in range(UNIT + 1, nodes):
        label, start = scratch.nodes[node, LABEL], scratch.nodes[node, START]
        if label >= tag_count:
            odds = spans[span_index(start, scratch.nodes[node, END]), label - tag_count]
            scratch.bonuses[node] = pruning.guide_weight * odds
            continue
        first = tables.label_starts[label]
        forest.inside[node * forest.stride : (node + 1) * forest.stride] = 0
        for state in range(forest.sizes[node]):
            forest.inside[node * forest.stride + state] = emissions[start, first + state]
        normalise(forest, node, pruning.guide_weight * tag_scores[start, label])


@subroutine
def _best_tree(
    tables: _Tables, forest: Forest, scratch: _Scratch, nodes: int, shares: Floats
) -> Ints:
    gains, choices = np.zeros(nodes), np.full(nodes, NONE)
    for node in range(UNIT + 1, nodes):
        label = scratch.nodes[node, LABEL]
        if tables.is_bracket[label]:
            gains[node] = posterior(forest, node) - _BRACKET_COST
        elif label < len(tables.is_bracket) - len(tables.order):
            gains[node] = posterior(forest, node)
    values = gains.copy()
    for edge in range(len(shares)):
        parent = forest.edges[edge, PARENT]
        value = gains[parent] + values[forest.edges[edge, LEFT]] + values[forest.edges[edge, RIGHT]]
        # Of the binarisations of one tree, the likeliest.
        value += 1e-3 * shares[edge]
        if choices[parent] == NONE or value > values[parent]:
            values[parent], choices[parent] = value, edge
    tree, stack, count, depth = np.empty((nodes, 3), np.int32), np.empty(nodes, np.int64), 0, 1
    stack[0] = nodes - 1
    while depth:
        depth -= 1
        node = stack[depth]
        for field in range(3):
            tree[count, field] = scratch.nodes[node, field]
        count += 1
        for side in (RIGHT, LEFT):
            if choices[node] != NONE and forest.edges[choices[node], side] != UNIT:
                stack[depth], depth = forest.edges[choices[node], side], depth + 1
    return tree[:count]


@leaf
def _rule_applications(forest: Forest, edges: int) -> int:
    count, sizes = 0, forest.sizes
    for edge in range(edges):
        children = sizes[forest.edges[edge, LEFT]] * sizes[forest.edges[edge, RIGHT]]
        count += sizes[forest.edges[edge, PARENT]] * children
    return count
