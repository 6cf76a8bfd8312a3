"""Two baselines that parse with coarser grammars first, all on one agenda.

Each level of the split hierarchy is a layer of one chart. An item waits until the outside score of
its coarser projection is popped.

Hierarchical A* (Pauls and Klein 2009) takes that score as a heuristic, and lets the layers
interleave. Its coarse rules are upper bounds, so without a beam it is exact.

Coarse-to-fine (Petrov and Klein 2007) has expected rules,
finishes a layer before the next, and drops what is more than a margin below a layer's best parse.
"""

from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, kernel, leaf
from rlsys.envs.parsing.grammar.pcfg import Grammar, Rules, offsets_of
from rlsys.envs.parsing.mdp import chart as charts
from rlsys.envs.parsing.mdp.agenda import ABSENT, choose, clear, new_agenda, priority_of, put
from rlsys.envs.parsing.mdp.chart import END, POPPED, START, STATE, SYMBOL, Chart, RuleIndex, find
from rlsys.envs.parsing.mdp.guide_scores import span_count, span_index
from rlsys.envs.parsing.treebank.trees import NONE

_INSIDE, _OUTSIDE = range(2)
# Larger than any difference of log probabilities.
_LAYER_GAP = 1e5


class _Layers(NamedTuple):
    """`downward` has the rules by parent, and `finer` the symbols by their `coarser` ones."""

    rules: RuleIndex
    roots: Ints
    coarser: Ints
    finer_starts: Ints
    finer: Ints
    downward_starts: Ints
    downward: Rules


class _Search(NamedTuple):
    """The agenda's place for an item is `2 * item`, and for its outside score the next.

    Attributes:
        settled: [item] its outside score once that is popped, and ABSENT until then.
        peaks: [span, layer] the best priority of its items.
        goals: [layer] the score of its parse.
    """

    layers: _Layers
    chart: Chart
    agenda: Floats
    outside: Floats
    settled: Floats
    peaks: Floats
    goals: Floats
    in_turn: bool
    threshold: float


class Hierarchy:
    """Coarse-to-fine if `in_turn`, else hierarchical A*. Not for several threads at once."""

    def __init__(self, grammar: Grammar, in_turn: bool) -> None:
        self._in_turn, self._grammar = in_turn, grammar
        levels = [
            grammar.projected(level, "expected" if in_turn else "best")
            for level in range(len(grammar.ancestry))
        ]
        sizes = [level.symbol_count for level in levels]
        self._firsts = firsts = np.cumsum([0, *sizes])
        shifted = (
            level.phrasal.renamed(np.arange(*firsts[i : i + 2])) for i, level in enumerate(levels)
        )
        rules = Rules.joined(*shifted)
        labels = np.concatenate([level.symbol_labels for level in levels])
        coarser = np.concatenate(
            [np.full(sizes[0], NONE)]
            + [level.ancestry[-2] + first for level, first in zip(levels[1:], firsts, strict=False)]
        )
        downward = rules.select(np.lexsort((rules.left, rules.parent)))
        self._layers = _Layers(
            RuleIndex.of(rules, labels, np.repeat(np.arange(len(levels)), sizes)),
            firsts[:-1] + [level.root for level in levels],
            coarser,
            offsets_of(coarser[sizes[0] :], len(labels)),
            np.argsort(coarser, kind="stable")[sizes[0] :],
            offsets_of(downward.parent, len(labels)),
            downward._replace(probability=np.log(downward.probability)),
        )
        self._make_room(1)

    def parse(self, emissions: Floats, threshold: float) -> tuple[Ints, Ints]:
        """The derivation, which is empty if there is none, and the chart's counts."""
        if len(emissions) > self._longest:
            self._make_room(-(-len(emissions) // 20) * 20)
        search = self._search._replace(threshold=float(threshold))
        return _parse(search, self._in_all_layers(emissions)), search.chart.counts

    def _make_room(self, longest: int) -> None:
        chart, count = Chart.for_sentences(self._layers.rules, longest), len(self._layers.roots)
        scores = np.empty((2, len(chart.items)), np.float32)
        agenda, peaks = new_agenda(2 * len(chart.items)), np.empty((span_count(longest), count))
        self._longest = longest
        self._search = _Search(
            self._layers,
            chart,
            agenda,
            scores[0],
            scores[1],
            peaks,
            np.empty(count),
            self._in_turn,
            0.0,
        )

    def _in_all_layers(self, emissions: Floats) -> Floats:
        spread = np.zeros((self._firsts[-1], len(emissions)), np.float32)
        weights = self._grammar.frequencies[: emissions.shape[1]]
        for first, ancestors in zip(self._firsts, self._grammar.ancestry, strict=False):
            targets = ancestors[: emissions.shape[1]]
            if self._in_turn:
                shares = weights / np.bincount(targets, weights)[targets]
                np.add.at(spread, first + targets, (emissions * shares).T)
            else:
                np.maximum.at(spread, first + targets, emissions.T)
        return spread.T.copy()


@kernel
def _parse(search: _Search, emissions: Floats) -> Ints:
    chart, layers, length = search.chart, search.layers, len(emissions)
    clear(search.agenda, 2 * chart.counts[charts.ITEMS])
    charts.start(chart, emissions)
    search.peaks[: span_index(0, length + 1)] = search.goals[:] = ABSENT
    known = _take_changes(search, 0)
    while search.agenda[1] != ABSENT:
        place = choose(search.agenda, False)
        item, layer = place // 2, layers.rules.layers[chart.items[place // 2, SYMBOL]]
        score = priority_of(search.agenda, place) + _LAYER_GAP * layer * search.in_turn
        put(search.agenda, place, ABSENT, False)
        if _is_pruned(search, item, place % 2, score):
            continue
        if place % 2 == _OUTSIDE:
            _pop_outside(search, item)
            continue
        charts.pop(chart, layers.rules, item)
        known = _take_changes(search, known)
        if item == find(chart, layers.roots[layer], 0, length):
            if layer == len(layers.roots) - 1:
                return chart.derivation[: charts.derive(chart, layers.rules, item)].copy()
            search.goals[layer] = chart.inside[item]
            _offer_outside(search, item, 0.0)
        elif search.goals[layer] != ABSENT:
            _join_late(search, item, layer)
    return chart.derivation[:0].copy()


@leaf
def _take_changes(search: _Search, known: int) -> int:
    """Push what the last transition changed. Returns the number of items."""
    count = search.chart.counts[charts.ITEMS]
    search.outside[known:count] = search.settled[known:count] = ABSENT
    item = charts.next_change(search.chart)
    while item != NONE:
        _offer_inside(search, item)
        item = charts.next_change(search.chart)
    return count


@leaf
def _offer_inside(search: _Search, item: int) -> None:
    chart, heuristic = search.chart, 0.0
    first, last = chart.items[item, START], chart.items[item, END]
    coarser = search.layers.coarser[chart.items[item, SYMBOL]]
    if coarser != NONE:
        projection = find(chart, coarser, first, last)
        if projection == NONE or search.settled[projection] == ABSENT:
            return
        heuristic = 0.0 if search.in_turn else search.settled[projection]
    layer = search.layers.rules.layers[chart.items[item, SYMBOL]]
    span, score = span_index(first, last), chart.inside[item] + heuristic
    search.peaks[span, layer] = max(search.peaks[span, layer], score)
    _push(search, item, _INSIDE, score)


@inlined
def _offer_outside(search: _Search, item: int, score: float) -> None:
    search.chart.counts[charts.RULE_APPLICATIONS] += 1
    if score > search.outside[item] and search.settled[item] == ABSENT:
        search.outside[item] = score
        _push(search, item, _OUTSIDE, search.chart.inside[item] + score)


@leaf
def _push(search: _Search, item: int, kind: int, score: float) -> None:
    if _is_pruned(search, item, kind, score):
        return
    layer = search.layers.rules.layers[search.chart.items[item, SYMBOL]]
    put(search.agenda, 2 * item + kind, score - _LAYER_GAP * layer * search.in_turn, False)
    search.chart.counts[charts.PUSHES] += 1


@inlined
def _is_pruned(search: _Search, item: int, kind: int, score: float) -> bool:
    items = search.chart.items
    layer = search.layers.rules.layers[items[item, SYMBOL]]
    if search.in_turn:
        return score < search.goals[layer] - search.threshold
    peak = search.peaks[span_index(items[item, START], items[item, END]), layer]
    is_exempt = kind == _OUTSIDE or items[item, SYMBOL] == search.layers.roots[layer]
    return score < peak - search.threshold and not is_exempt


@leaf
def _pop_outside(search: _Search, item: int) -> None:
    """Let the item's finer versions onto the agenda, and pass its outside score to its children."""
    chart, layers, rules = search.chart, search.layers, search.layers.downward
    symbol, first, last = (
        chart.items[item, SYMBOL],
        chart.items[item, START],
        chart.items[item, END],
    )
    search.settled[item] = search.outside[item]
    chart.counts[charts.POPS] += 1
    for place in range(layers.finer_starts[symbol], layers.finer_starts[symbol + 1]):
        finer = find(chart, layers.finer[place], first, last)
        if finer != NONE and chart.items[finer, STATE] != POPPED:
            _offer_inside(search, finer)
    for middle in range(first + 1, last + 1):
        for rule in range(layers.downward_starts[symbol], layers.downward_starts[symbol + 1]):
            if (rules.right[rule] == NONE) != (middle == last):
                continue
            left, right = find(chart, rules.left[rule], first, middle), NONE
            if left == NONE or chart.items[left, STATE] != POPPED:
                continue
            if middle < last:
                right = find(chart, rules.right[rule], middle, last)
                if right == NONE or chart.items[right, STATE] != POPPED:
                    continue
            _pass_down(search, item, rules.probability[rule], left, right)


@inlined
def _pass_down(search: _Search, parent: int, rule_score: float, left: int, right: int) -> None:
    above, inside = search.settled[parent] + rule_score, search.chart.inside
    _offer_outside(search, left, above + (0.0 if right == NONE else inside[right]))
    if right != NONE:
        _offer_outside(search, right, above + inside[left])


@leaf
def _join_late(search: _Search, item: int, layer: int) -> None:
    """Pass down the outside scores that were popped before this child of theirs was."""
    chart = search.chart
    first, last = chart.items[item, START], chart.items[item, END]
    _join(search, item, NONE)
    for place in range(chart.popped_counts[charts.ENDING, layer, first]):
        _join(search, chart.popped[charts.ENDING, layer, first, place, 0], item)
    for place in range(chart.popped_counts[charts.STARTING, layer, last]):
        _join(search, item, chart.popped[charts.STARTING, layer, last, place, 0])


@inlined
def _join(search: _Search, left: int, right: int) -> None:
    items, index = search.chart.items, search.layers.rules
    pair = charts.pair_of(
        index, items[left, SYMBOL], NONE if right == NONE else items[right, SYMBOL]
    )
    last = items[left if right == NONE else right, END]
    for rule in range(index.pairs[pair], index.pairs[pair + 1]):
        parent = find(search.chart, index.parents[rule], items[left, START], last)
        if parent != NONE and search.settled[parent] != ABSENT:
            _pass_down(search, parent, index.scores[rule], left, right)
