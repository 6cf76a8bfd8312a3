"""The chart of an agenda parser, and the one transition that changes it.

An item is a symbol over a span, with the best derivation found for it so far. A better derivation
replaces a worse one. If the item is already popped it takes the better one too, but it is not
reopened, so nothing is popped twice.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, leaf
from rlsys.envs.parsing.grammar.pcfg import Rules, offsets_of
from rlsys.envs.parsing.mdp.guide_scores import span_count, span_index
from rlsys.envs.parsing.treebank.trees import NONE

# Bounds one sentence's memory. Forty words can have a fifth as many under 475 symbols.
MAX_ITEMS = 1 << 21

SYMBOL, START, END, LEFT, RIGHT, STATE = range(6)
WAITING, CHANGED, POPPED = range(3)
LENGTH, ITEMS, ROWS, CHANGES, POPS, PUSHES, RULE_APPLICATIONS = range(7)
ENDING, STARTING = range(2)


class RuleIndex(NamedTuple):
    """Rules by their children. `pairs[pair_of(...)]` begins a run of parents and log probabilities.

    Attributes:
        layers: [symbol] symbols of different layers share no rule. A lone grammar has one layer.
    """

    pairs: Ints
    parents: Ints
    scores: Floats
    labels: Ints
    layers: Ints

    @classmethod
    def of(cls, rules: Rules, labels: Ints, layers: Ints | None = None) -> "RuleIndex":
        rules, count = rules.select(np.argsort(rules.keys())), len(labels)
        return cls(
            offsets_of(rules.left * (count + 1) + rules.right + 1, count * (count + 1)),
            rules.parent.astype(np.int32),
            # Rounding may pass 1, and a cycle of unary rules must never gain.
            np.log(rules.probability.clip(max=1)).astype(np.float32),
            labels.astype(np.int32),
            np.zeros(count, np.int32) if layers is None else layers.astype(np.int32),
        )


class Chart(NamedTuple):
    """Room for any sentence up to some length, used again and again.

    Attributes:
        counts: LENGTH of the sentence, and so on.
        rows: [span] its row of `best` and `ids`, or NONE while it has no item.
        best: [row, symbol] the item's inside score.
        items: [item, 6] SYMBOL, START, END, its LEFT and RIGHT children or NONE, and its STATE.
        popped: [ENDING or STARTING, layer, fence, place, 2] an item there, and its symbol.
        changes: The items that the last transition made or improved.
        derivation: [node, 3] a label, start and end; parents first.
    """

    counts: Ints
    rows: Ints
    best: Floats
    ids: Ints
    items: Ints
    inside: Floats
    popped: Ints
    popped_counts: Ints
    changes: Ints
    derivation: Ints

    @classmethod
    def for_sentences(cls, index: RuleIndex, longest: int) -> "Chart":
        spans, symbols = span_count(longest), len(index.labels)
        capacity, widest = min(spans * symbols, MAX_ITEMS), np.bincount(index.layers).max()
        fences = (2, index.layers.max() + 1, longest + 1)
        return cls(
            counts=np.zeros(7, np.int64),
            rows=np.empty(spans, np.int32),
            best=np.empty((spans, symbols), np.float32),
            ids=np.empty((spans, symbols), np.int32),
            items=np.empty((capacity, 6), np.int32),
            inside=np.empty(capacity, np.float32),
            popped=np.empty((*fences, longest * widest, 2), np.int32),
            popped_counts=np.empty(fences, np.int32),
            changes=np.empty(capacity, np.int32),
            derivation=np.empty((capacity, 3), np.int32),
        )


@leaf
def start(chart: Chart, emissions: Floats) -> None:
    """Empty the chart, and make an item for each [word, symbol] with a probability."""
    chart.counts[:] = 0
    chart.counts[LENGTH] = len(emissions)
    chart.rows[: span_index(0, len(emissions) + 1)] = NONE
    chart.popped_counts[:] = 0
    for word in range(len(emissions)):
        row = _row(chart, word, word + 1)
        for symbol in range(emissions.shape[1]):
            if emissions[word, symbol] > 0:
                score = math.log(emissions[word, symbol])
                _improve(chart, row, symbol, word, word + 1, score, NONE, NONE)


@leaf
def pop(chart: Chart, index: RuleIndex, item: int) -> None:
    """Put an item into the chart, and build all that it can with the items already there."""
    symbol, first, last = (
        chart.items[item, SYMBOL],
        chart.items[item, START],
        chart.items[item, END],
    )
    layer = index.layers[symbol]
    chart.items[item, STATE] = POPPED
    chart.counts[POPS] += 1
    for side, fence in ((ENDING, last), (STARTING, first)):
        place = chart.popped_counts[side, layer, fence]
        chart.popped[side, layer, fence, place, 0] = item
        chart.popped[side, layer, fence, place, 1] = symbol
        chart.popped_counts[side, layer, fence] += 1
    _combine(chart, index, item, NONE, pair_of(index, symbol, NONE))
    before, after = chart.popped[ENDING, layer, first], chart.popped[STARTING, layer, last]
    for place in range(chart.popped_counts[ENDING, layer, first]):
        _combine(chart, index, before[place, 0], item, pair_of(index, before[place, 1], symbol))
    for place in range(chart.popped_counts[STARTING, layer, last]):
        _combine(chart, index, item, after[place, 0], pair_of(index, symbol, after[place, 1]))


@inlined
def pair_of(index: RuleIndex, left: int, right: int) -> int:
    return left * (len(index.labels) + 1) + right + 1


@inlined
def find(chart: Chart, symbol: int, first: int, last: int) -> int:
    """The item, or NONE."""
    row = chart.rows[span_index(first, last)]
    return NONE if row == NONE or chart.best[row, symbol] == -np.inf else chart.ids[row, symbol]


@inlined
def next_change(chart: Chart) -> int:
    """Take one of the items whose priorities are out of date, or NONE."""
    if chart.counts[CHANGES] == 0:
        return NONE
    chart.counts[CHANGES] -= 1
    item = chart.changes[chart.counts[CHANGES]]
    chart.items[item, STATE] = WAITING
    return item


@inlined
def _combine(chart: Chart, index: RuleIndex, left: int, right: int, pair: int) -> None:
    begin, stop = index.pairs[np.uint64(pair)], index.pairs[np.uint64(pair + 1)]
    if begin == stop:
        return
    chart.counts[RULE_APPLICATIONS] += stop - begin
    first, last, below = chart.items[left, START], chart.items[left, END], chart.inside[left]
    if right != NONE:
        last, below = chart.items[right, END], below + chart.inside[right]
    row = _row(chart, first, last)
    for rule in range(np.uint64(begin), np.uint64(stop)):
        parent, score = index.parents[rule], below + index.scores[rule]
        if score > chart.best[np.uint64(row), np.uint32(parent)]:
            _improve(chart, row, parent, first, last, score, left, right)


@inlined
def _row(chart: Chart, first: int, last: int) -> int:
    span = span_index(first, last)
    if chart.rows[span] == NONE:
        chart.rows[span] = chart.counts[ROWS]
        chart.best[chart.counts[ROWS]] = -np.inf
        chart.counts[ROWS] += 1
    return chart.rows[span]


@inlined
def _improve(
    chart: Chart, row: int, symbol: int, first: int, last: int, score: float, left: int, right: int
) -> None:
    items = chart.items
    if chart.best[row, symbol] == -np.inf:
        item = chart.counts[ITEMS]
        if item == len(items):
            return
        chart.ids[row, symbol], chart.counts[ITEMS] = item, item + 1
        items[item, SYMBOL], items[item, START], items[item, END] = symbol, first, last
        items[item, STATE] = WAITING
    item = chart.ids[row, symbol]
    chart.best[row, symbol] = chart.inside[item] = score
    items[item, LEFT], items[item, RIGHT] = left, right
    if items[item, STATE] == WAITING:
        items[item, STATE], chart.changes[chart.counts[CHANGES]] = CHANGED, item
        chart.counts[CHANGES] += 1


@leaf
def derive(chart: Chart, index: RuleIndex, top: int) -> int:
    """Write the item and all below it into `derivation`, and return their number."""
    # A derivation is read between transitions, when there are no changes.
    stack, depth, count = chart.changes, int(top != NONE), 0
    stack[0] = top
    while depth:
        depth -= 1
        item = stack[depth]
        chart.derivation[count, 0] = index.labels[chart.items[item, SYMBOL]]
        chart.derivation[count, 1] = chart.items[item, START]
        chart.derivation[count, 2] = chart.items[item, END]
        count += 1
        for child in (chart.items[item, RIGHT], chart.items[item, LEFT]):
            if child != NONE:
                stack[depth], depth = child, depth + 1
    return count
