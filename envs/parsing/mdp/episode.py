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


class Board(NamedTuple):
    """The state, and room to work.

    Attributes:
        peaks: [span] the best priority of its items.
        unpaid: [span, label] gold brackets that no pop has yet been paid for.
        account: The number of gold brackets, and how many are paid for.
    """

    rules: RuleIndex
    root: int
    chart: Chart
    agenda: Floats
    peaks: Floats
    seen: Floats
    unpaid: Ints
    account: Ints


class Episode(NamedTuple):
    """A sentence on a board. The agenda is ordered by `weights · features`."""

    board: Board
    sentence: Sentence
    terms: Terms
    weights: Floats
    soft: bool


class World:
    """A grammar and a feature set, ready for episodes. Not for several threads at once."""

    def __init__(self, grammar: Grammar, describer: Describer, lexicon: Lexicon) -> None:
        self.grammar, self.describer, self.lexicon = grammar, describer, lexicon
        self.index = RuleIndex.of(grammar.phrasal, grammar.symbol_labels)
        self._board, self._longest = self._new_board(1), 1

    def pose(self, words: Sequence[str], advice: GuideScores | None = None) -> Sentence:
        emissions = self.lexicon.emissions(words)
        return Sentence(emissions, self.describer.tables(words, emissions, advice), golds.NO_GOLD)

    def pose_gold(self, tree: Tree, advice: GuideScores | None = None) -> Sentence:
        sentence = self.pose(tree.words, advice)
        gold = golds.encode_gold(tree, self.grammar, self.index, sentence.emissions)
        return sentence._replace(gold=gold)

    def episode(self, sentence: Sentence, terms: Terms, weights: Floats, soft: bool) -> Episode:
        """It takes over the board from the last episode, once `begin` is called on it."""
        if len(sentence.emissions) > self._longest:
            self._longest = -(-len(sentence.emissions) // 20) * 20
            self._board = self._new_board(self._longest)
        return Episode(self._board, sentence, terms, weights, soft)

    def _new_board(self, longest: int) -> Board:
        chart, spans = Chart.for_sentences(self.index, longest), span_count(longest)
        return Board(
            self.index,
            self.grammar.root,
            chart,
            new_agenda(len(chart.items)),
            peaks=np.empty(spans),
            seen=np.empty(len(NAMES[self.describer.kind])),
            unpaid=np.empty((spans, len(self.grammar.labels)), np.int32),
            account=np.zeros(2, np.int64),
        )


@leaf
def begin(episode: Episode) -> None:
    """Put the words' tags on the agenda."""
    board, sentence = episode.board, episode.sentence
    clear(board.agenda, board.chart.counts[ITEMS])
    charts.start(board.chart, sentence.emissions)
    board.peaks[: span_index(0, len(sentence.emissions) + 1)] = ABSENT
    _open_account(board, sentence)
    _push_changes(episode)


@leaf
def step(episode: Episode, item: int) -> tuple[float, bool]:
    """Pop an item of the agenda. Returns the shaped reward, and whether the episode has ended.

    A gold bracket is paid for when it is first popped, under whichever substate. The last step
    takes back what was paid for brackets that the tree lacks, so the sum is the episode's reward.
    """
    board, terms, chart = episode.board, episode.terms, episode.board.chart
    applied, paid = chart.counts[charts.RULE_APPLICATIONS], board.account[1]
    put(board.agenda, item, ABSENT, episode.soft)
    charts.pop(chart, board.rules, item)
    _push_changes(episode)
    ended = _is_parse(board, item) or chart.counts[POPS] >= terms.max_pops
    ended = ended or not _has_choice(episode)
    if board.account[0] and ended:
        _open_account(board, episode.sentence)
        for node in chart.derivation[: derive_parse(board)]:
            _pay(board, node[0], node[1], node[2])
    elif board.account[0]:
        label = board.rules.labels[chart.items[item, SYMBOL]]
        _pay(board, label, chart.items[item, START], chart.items[item, END])
    time = chart.counts[charts.RULE_APPLICATIONS] - applied if terms.charges_rules else 1
    return (board.account[1] - paid) / max(board.account[0], 1) - terms.price * time, ended


@leaf
def derive_parse(board: Board) -> int:
    """Write the chart's `derivation` of the parse that was popped. Returns its size, or 0."""
    chart = board.chart
    top = charts.find(chart, board.root, 0, chart.counts[LENGTH])
    if top != NONE and chart.items[top, charts.STATE] != charts.POPPED:
        top = NONE
    return charts.derive(chart, board.rules, top)


@inlined
def see(episode: Episode, item: int) -> None:
    """Write the item's features into the board's `seen`."""
    board = episode.board
    describe(episode.sentence.features, board.chart, board.rules, item, board.seen)


@leaf
def _push_changes(episode: Episode) -> None:
    board, chart = episode.board, episode.board.chart
    while True:
        item = charts.next_change(chart)
        if item == NONE:
            return
        if chart.items[item, SYMBOL] == board.root and not _is_parse(board, item):
            continue
        see(episode, item)
        priority = 0.0
        for feature in range(len(board.seen)):
            priority += episode.weights[feature] * board.seen[feature]
        span = span_index(chart.items[item, START], chart.items[item, END])
        board.peaks[span] = max(board.peaks[span], priority)
        if not _is_pruned(episode, item, priority):
            put(board.agenda, item, priority, episode.soft)
            chart.counts[charts.PUSHES] += 1


@inlined
def _has_choice(episode: Episode) -> bool:
    """Whether an item is waiting, once those at the top that the beam has left behind are gone."""
    agenda = episode.board.agenda
    while agenda[1] != ABSENT and episode.terms.beam < np.inf:
        item = choose(agenda, False)
        if not _is_pruned(episode, item, priority_of(agenda, item)):
            break
        put(agenda, item, ABSENT, episode.soft)
    return agenda[1] != ABSENT


@inlined
def _is_pruned(episode: Episode, item: int, priority: float) -> bool:
    board, items = episode.board, episode.board.chart.items
    peak = board.peaks[span_index(items[item, START], items[item, END])]
    return priority < peak - episode.terms.beam and items[item, SYMBOL] != board.root


@inlined
def _is_parse(board: Board, item: int) -> bool:
    items = board.chart.items
    width = items[item, END] - items[item, START]
    return items[item, SYMBOL] == board.root and width == board.chart.counts[LENGTH]


@leaf
def _open_account(board: Board, sentence: Sentence) -> None:
    board.account[:] = 0
    if len(sentence.gold):
        board.unpaid[: span_index(0, len(sentence.emissions) + 1)] = 0
    for node in range(len(sentence.gold)):
        gold = sentence.gold[node]
        if gold[golds.IS_BRACKET]:
            board.account[0] += 1
            board.unpaid[span_index(gold[golds.START], gold[golds.END]), gold[golds.LABEL]] += 1


@inlined
def _pay(board: Board, label: int, first: int, last: int) -> None:
    if board.unpaid[span_index(first, last), label]:
        board.unpaid[span_index(first, last), label] -= 1
        board.account[1] += 1
