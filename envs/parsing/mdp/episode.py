"""The MDP. A state is a chart and an agenda, an action pops an item, and a parse ends it.

The reward of an episode is its labelled recall less `price` times its time. An episode whose
agenda runs dry, or that reaches `max_pops`, returns no tree and has no recall.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined, leaf
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp import chart as charts
from rlsys.envs.parsing.mdp import gold as golds
from rlsys.envs.parsing.mdp.agenda import ABSENT, choose, clear, new_agenda, priority_of, put
from rlsys.envs.parsing.mdp.chart import END, ITEMS, LENGTH, POPS, START, SYMBOL, Chart, RuleIndex
from rlsys.envs.parsing.mdp.features import NAMES, Describer, Features, describe
from rlsys.envs.parsing.mdp.guide_scores import GuideScores, span_count, span_index
from rlsys.envs.parsing.treebank.trees import NONE, Tree

Clock = Literal["pops", "rules"]


class Sentence(NamedTuple):
    """All that an episode needs of one sentence. `gold` only ever decides rewards."""

    emissions: Floats
    features: Features
    gold: Ints


class Terms(NamedTuple):
    """
    Attributes:
        price: λ, for each pop or, if `charges_rules`, for each rule application.
        beam: An item is dropped if its priority is this far below the best on its span.
    """

    price: float = 0.0
    charges_rules: bool = False
    max_pops: int = 2**62
    beam: float = np.inf


class ParserState(NamedTuple):
    """The state, and room to work.

    Attributes:
        peaks: [span] the best priority of its items.
        unmatched: [span, label] gold brackets that no pop has yet matched.
        recall_counts: The number of gold brackets, and how many are matched.
    """

    rules: RuleIndex
    root: int
    chart: Chart
    agenda: Floats
    peaks: Floats
    item_features: Floats
    unmatched: Ints
    recall_counts: Ints


class Episode(NamedTuple):
    """A sentence, and the state of its parse. The agenda is ordered by `weights · features`."""

    state: ParserState
    sentence: Sentence
    terms: Terms
    weights: Floats
    soft: bool


class World:
    """A grammar and a feature set, ready for episodes. Not for several threads at once."""

    def __init__(self, grammar: Grammar, describer: Describer, lexicon: Lexicon) -> None:
        self.grammar, self.describer, self.lexicon = grammar, describer, lexicon
        self.index = RuleIndex.of(grammar.phrasal, grammar.symbol_labels)
        self._state, self._longest = self._new_state(1), 1

    def pose(self, words: Sequence[str], guide_scores: GuideScores | None = None) -> Sentence:
        emissions = self.lexicon.emissions(words)
        features = self.describer.tables(words, emissions, guide_scores)
        return Sentence(emissions, features, golds.NO_GOLD)

    def pose_gold(self, tree: Tree, guide_scores: GuideScores | None = None) -> Sentence:
        sentence = self.pose(tree.words, guide_scores)
        gold = golds.encode_gold(tree, self.grammar, self.index, sentence.emissions)
        return sentence._replace(gold=gold)

    def episode(self, sentence: Sentence, terms: Terms, weights: Floats, soft: bool) -> Episode:
        """It reuses the arrays of the last episode's state, once `begin` is called on it."""
        if len(sentence.emissions) > self._longest:
            self._longest = -(-len(sentence.emissions) // 20) * 20
            self._state = self._new_state(self._longest)
        return Episode(self._state, sentence, terms, weights, soft)

    def _new_state(self, longest: int) -> ParserState:
        chart, spans = Chart.for_sentences(self.index, longest), span_count(longest)
        return ParserState(
            self.index,
            self.grammar.root,
            chart,
            new_agenda(len(chart.items)),
            peaks=np.empty(spans),
            item_features=np.empty(len(NAMES[self.describer.kind])),
            unmatched=np.empty((spans, len(self.grammar.labels)), np.int32),
            recall_counts=np.zeros(2, np.int64),
        )


@leaf
def begin(episode: Episode) -> None:
    """Put the words' tags on the agenda."""
    state, sentence = episode.state, episode.sentence
    clear(state.agenda, state.chart.counts[ITEMS])
    charts.start(state.chart, sentence.emissions)
    state.peaks[: span_index(0, len(sentence.emissions) + 1)] = ABSENT
    _reset_recall(state, sentence)
    _push_changes(episode)


@leaf
def step(episode: Episode, item: int) -> tuple[float, bool]:
    """Pop an item of the agenda. Returns the shaped reward, and whether the episode has ended.

    A gold bracket is rewarded when it is first popped, under whichever substate. The last step
    takes that back for the brackets that the tree lacks, so the sum is the episode's reward.
    """
    state, terms, chart = episode.state, episode.terms, episode.state.chart
    applied, matched = chart.counts[charts.RULE_APPLICATIONS], state.recall_counts[1]
    put(state.agenda, item, ABSENT, episode.soft)
    charts.pop(chart, state.rules, item)
    _push_changes(episode)
    ended = _is_parse(state, item) or chart.counts[POPS] >= terms.max_pops
    ended = ended or not _has_choice(episode)
    if state.recall_counts[0] and ended:
        _reset_recall(state, episode.sentence)
        for node in chart.derivation[: derive_parse(state)]:
            _match_bracket(state, node[0], node[1], node[2])
    elif state.recall_counts[0]:
        label = state.rules.labels[chart.items[item, SYMBOL]]
        _match_bracket(state, label, chart.items[item, START], chart.items[item, END])
    time = chart.counts[charts.RULE_APPLICATIONS] - applied if terms.charges_rules else 1
    recall = (state.recall_counts[1] - matched) / max(state.recall_counts[0], 1)
    return recall - terms.price * time, ended


@leaf
def derive_parse(state: ParserState) -> int:
    """Write the chart's `derivation` of the parse that was popped. Returns its size, or 0."""
    chart = state.chart
    top = charts.find(chart, state.root, 0, chart.counts[LENGTH])
    if top != NONE and chart.items[top, charts.STATE] != charts.POPPED:
        top = NONE
    return charts.derive(chart, state.rules, top)


@inlined
def write_features(episode: Episode, item: int) -> None:
    """Write the item's features into the state's `item_features`."""
    state = episode.state
    describe(episode.sentence.features, state.chart, state.rules, item, state.item_features)


@leaf
def _push_changes(episode: Episode) -> None:
    state, chart = episode.state, episode.state.chart
    while True:
        item = charts.next_change(chart)
        if item == NONE:
            return
        if chart.items[item, SYMBOL] == state.root and not _is_parse(state, item):
            continue
        write_features(episode, item)
        priority = 0.0
        for feature in range(len(state.item_features)):
            priority += episode.weights[feature] * state.item_features[feature]
        span = span_index(chart.items[item, START], chart.items[item, END])
        state.peaks[span] = max(state.peaks[span], priority)
        if not _is_pruned(episode, item, priority):
            put(state.agenda, item, priority, episode.soft)
            chart.counts[charts.PUSHES] += 1


@inlined
def _has_choice(episode: Episode) -> bool:
    """Whether an item is waiting, once those at the top that the beam has left behind are gone."""
    agenda = episode.state.agenda
    while agenda[1] != ABSENT and episode.terms.beam < np.inf:
        item = choose(agenda, False)
        if not _is_pruned(episode, item, priority_of(agenda, item)):
            break
        put(agenda, item, ABSENT, episode.soft)
    return agenda[1] != ABSENT


@inlined
def _is_pruned(episode: Episode, item: int, priority: float) -> bool:
    state, items = episode.state, episode.state.chart.items
    peak = state.peaks[span_index(items[item, START], items[item, END])]
    return priority < peak - episode.terms.beam and items[item, SYMBOL] != state.root


@inlined
def _is_parse(state: ParserState, item: int) -> bool:
    items = state.chart.items
    width = items[item, END] - items[item, START]
    return items[item, SYMBOL] == state.root and width == state.chart.counts[LENGTH]


@leaf
def _reset_recall(state: ParserState, sentence: Sentence) -> None:
    state.recall_counts[:] = 0
    if len(sentence.gold):
        state.unmatched[: span_index(0, len(sentence.emissions) + 1)] = 0
    for node in range(len(sentence.gold)):
        gold = sentence.gold[node]
        if gold[golds.IS_BRACKET]:
            state.recall_counts[0] += 1
            state.unmatched[span_index(gold[golds.START], gold[golds.END]), gold[golds.LABEL]] += 1


@inlined
def _match_bracket(state: ParserState, label: int, first: int, last: int) -> None:
    if state.unmatched[span_index(first, last), label]:
        state.unmatched[span_index(first, last), label] -= 1
        state.recall_counts[1] += 1
