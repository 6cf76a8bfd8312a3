"""Learning a latent-variable PCFG by split, EM, merge and smoothing (Petrov et al. 2006)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import Field

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import TreebankError
from rlsys.envs.jit import kernel
from rlsys.envs.parsing.grammar.forest import (
    BLOCK,
    LEFT,
    PARENT,
    RIGHT,
    UNIT,
    Forest,
    add_gradient,
    new_forest,
    pack,
    run_inside,
    run_outside,
    shapes_of,
)
from rlsys.envs.parsing.grammar.lexicon import word_class
from rlsys.envs.parsing.grammar.pcfg import MAX_SYMBOLS, Grammar, Rules, word_code
from rlsys.envs.parsing.treebank.trees import NONE, Tree
from rlsys.learners.settings import Settings

MAX_LABELS = 500
_LEAST_PROBABILITY = 1e-12


class InductionSettings(Settings):
    cycles: int = Field(default=4, ge=0, le=6)
    """Rounds of splitting every symbol in two and merging back the least useful."""
    merged_share: float = Field(default=0.5, ge=0, le=1)
    split_iterations: int = Field(default=30, ge=1)
    """Of EM, after a split."""
    merge_iterations: int = Field(default=10, ge=1)
    noise: float = Field(default=0.1, gt=0, lt=1)
    """Relative size of the random change that tells a split's halves apart."""
    rule_smoothing: float = Field(default=0.01, ge=0, le=1)
    """Share of a rule's probability that is the mean over its parent's substates."""
    word_smoothing: float = Field(default=0.1, ge=0, le=1)
    rare: int = Field(default=5, ge=0)
    """Words seen at most this often stand for the unknown words of their class."""


class GoldTrees(NamedTuple):
    """Binarised trees, end to end. A node's children are counted from 1 within its tree.

    Attributes:
        starts: [tree + 1] where its nodes begin.
        rules: [node] the labels of the node's rule.
    """

    starts: Ints
    left: Ints
    right: Ints
    rules: Rules


class Inducer:
    """Holds the trees in the form that EM reads. `grammar` starts as the plain treebank grammar."""

    def __init__(self, trees: Sequence[Tree], settings: InductionSettings) -> None:
        self.settings = settings
        seen = Counter(chain.from_iterable(tree.words for tree in trees))
        # However small the treebank, some word has to teach what an unknown one is like.
        rare = max(settings.rare, min(seen.values()))
        classed = [
            word_class(word, place == 0, seen) if seen[word] <= rare else word
            for tree in trees
            for place, word in enumerate(tree.words)
        ]
        words = {word: index for index, word in enumerate(sorted({*seen, *classed}))}
        labels, tag_count, self._gold = _encode(trees, np.array([words[w] for w in classed]))
        if len(labels) > MAX_LABELS:
            raise TreebankError(f"the trees use {len(labels)} labels; the limit is {MAX_LABELS}")
        self._true_words = np.array([words[word] for tree in trees for word in tree.words])

        rules = self._gold.rules
        _, first, counts = np.unique(rules.keys(), return_index=True, return_counts=True)
        rules = rules.select(first)
        shares = counts / np.bincount(rules.parent, counts)[rules.parent]
        ancestry = np.arange(len(labels))[None]
        rules = rules._replace(probability=shares.astype(np.float32))
        self.grammar = Grammar(labels, tag_count, tuple(words), ancestry, rules)

    def cycle(self, random: np.random.Generator) -> float:
        """Refine `grammar` by one cycle, and return the log likelihood of a tree."""
        self._split(random)
        self.train(self.settings.split_iterations)
        self._merge()
        return self.train(self.settings.merge_iterations)[-1]

    def train(self, iterations: int) -> list[float]:
        """Run EM, and return the mean log likelihood before each iteration."""
        grammar, settings = self.grammar, self.settings
        em = _Workspace(grammar, self._gold)
        is_tag = np.arange(len(grammar.labels)) < grammar.tag_count
        smoothing = np.where(is_tag, settings.word_smoothing, settings.rule_smoothing)
        likelihoods = []
        for _ in range(iterations):
            likelihood, gradient, _, _ = em.expect()
            likelihoods.append(likelihood)
            blocks = em.blocks
            layout = (blocks.starts, blocks.labels.parent, em.depths, grammar.label_starts)
            _maximise(blocks.weights, gradient, *layout, smoothing)
        self.grammar = replace(grammar, rules=em.rules())
        return likelihoods

    def finished(self) -> Grammar:
        """`grammar`, with each rare word given its share of its class's probability."""
        grammar, gold = self.grammar, self._gold.rules
        tokens = gold.select(gold.left < NONE)
        is_rare = word_code(tokens.left) != self._true_words
        tokens, words = tokens.select(is_rare), self._true_words[is_rare]
        _, groups, sizes = np.unique(tokens.keys(), return_inverse=True, return_counts=True)
        em = _Workspace(grammar, self._gold)
        starts = em.blocks.starts[np.searchsorted(em.blocks.labels.keys(), tokens.keys())]
        owners, substates = _runs(np.diff(grammar.label_starts)[tokens.parent])
        added = Rules(
            grammar.label_starts[tokens.parent[owners]] + substates,
            word_code(words[owners]),
            tokens.right[owners],
            em.blocks.weights[starts[owners] + substates] / sizes[groups[owners]],
        )
        rules = Rules.joined(grammar.rules, added)
        rules = rules.select(rules.probability > _LEAST_PROBABILITY)
        _, first, same = np.unique(rules.keys(), return_index=True, return_inverse=True)
        sums = np.minimum(np.bincount(same, rules.probability), 1).astype(np.float32)
        return replace(grammar, rules=rules.select(first)._replace(probability=sums))

    def _split(self, random: np.random.Generator) -> None:
        grammar = self.grammar
        halves = np.where(np.arange(grammar.symbol_count) == grammar.root, 1, 2)
        if halves.sum() > 2 * MAX_SYMBOLS:
            raise TreebankError(
                f"the grammar would pass {MAX_SYMBOLS} symbols; ask for fewer cycles"
            )
        firsts, rules = halves.cumsum() - halves, grammar.rules
        for field in ("parent", "left", "right"):
            symbols = getattr(rules, field)
            copies = np.where(symbols >= 0, halves[np.maximum(symbols, 0)], 1)
            owners, half = _runs(copies)
            symbols = np.where(symbols >= 0, firsts[np.maximum(symbols, 0)], symbols)[owners] + half
            shares = rules.probability / (1 if field == "parent" else copies)
            rules = rules.select(owners)._replace(**{field: symbols}, probability=shares[owners])
        shaken = rules.probability * (1 + self.settings.noise * random.uniform(-1, 1, len(owners)))
        shaken /= np.bincount(rules.parent, shaken)[rules.parent]
        origins = _runs(halves)[0]
        ancestry = np.vstack([grammar.ancestry[:, origins], np.arange(len(origins))])
        rules = rules._replace(probability=shaken.astype(np.float32))
        self.grammar = replace(grammar, ancestry=ancestry, rules=rules)

    def _merge(self) -> None:
        """Undo the splits whose loss would cost the least likelihood."""
        grammar = self.grammar
        em = _Workspace(grammar, self._gold)
        frequencies = em.expect(np.ones(grammar.symbol_count))[2] + 1e-12
        losses = em.expect(frequencies)[3]
        seconds = np.flatnonzero(np.diff(grammar.ancestry[-2]) == 0) + 1
        count = int(self.settings.merged_share * len(seconds))
        stays = np.ones(grammar.symbol_count, np.int64)
        stays[seconds[np.argsort(losses[seconds], kind="stable")[:count]]] = 0
        ancestry = np.vstack([grammar.ancestry[:-1], stays.cumsum() - 1])
        self.grammar = grammar.merged(ancestry, frequencies)
        if self.grammar.symbol_count > MAX_SYMBOLS:
            raise TreebankError(
                f"the grammar has passed {MAX_SYMBOLS} symbols; ask for fewer cycles"
            )


class _Workspace:
    """A grammar's rules as blocks, and the gold trees as edges that point at them."""

    def __init__(self, grammar: Grammar, gold: GoldTrees) -> None:
        self._grammar, self._gold = grammar, gold
        # A rule that EM has let fall to nothing must still have a block.
        unique = gold.rules.select(np.unique(gold.rules.keys(), return_index=True)[1])
        anchors = unique.renamed(grammar.label_starts)
        listed = Rules.joined(anchors, grammar.rules)
        self.blocks = pack(grammar, listed)
        self._rows, self._columns, self.depths = shapes_of(grammar, self.blocks.labels)
        blocks = np.searchsorted(self.blocks.labels.keys(), gold.rules.keys())
        self._block_starts = self.blocks.starts[blocks]
        longest = int(np.diff(gold.starts).max())
        self._forest = new_forest(grammar, longest + 1, longest)

    def expect(self, frequencies: Floats | None = None) -> tuple[float, Floats, Floats, Floats]:
        """See `_expect`."""
        given = np.empty(0) if frequencies is None else frequencies
        layout = (self._block_starts, self._grammar.label_starts)
        return _expect(self._forest, self._gold, *layout, self.blocks.weights, given)

    def rules(self) -> Rules:
        blocks, firsts = self.blocks, self._grammar.label_starts
        places = np.flatnonzero(blocks.weights > _LEAST_PROBABILITY)
        owners = np.searchsorted(blocks.starts, places, side="right") - 1
        pair, parent = np.divmod(places - blocks.starts[owners], self.depths[owners])
        left, right = np.divmod(pair, self._columns[owners])
        base = blocks.labels.select(owners).renamed(firsts)
        return Rules(
            base.parent + parent, base.left + left, base.right + right, blocks.weights[places]
        )


def _runs(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of these lengths laid end to end, each element's run and its place in it."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]


def _encode(trees: Sequence[Tree], words: Ints) -> tuple[tuple[str, ...], int, GoldTrees]:
    binarised = [tree.binarised() for tree in trees]
    counts = np.array([len(nodes) for nodes in binarised])
    starts = np.concatenate([[0], counts.cumsum()])
    names, _, _, *children = zip(*chain.from_iterable(binarised), strict=True)
    left, right = np.array(children)
    kinds = list(zip((left != NONE).tolist(), names, strict=True))
    indices = {kind: index for index, kind in enumerate(sorted(set(kinds)))}
    labels = np.array([indices[kind] for kind in kinds])
    bases = np.repeat(starts[:-1], counts)
    left_labels, right_labels = (
        np.where(c == NONE, NONE, labels[bases + c]) for c in (left, right)
    )
    left_labels[left == NONE] = word_code(words)
    rules = Rules(labels, left_labels, right_labels, np.zeros(len(labels), np.float32))
    tag_count = sum(not is_phrase for is_phrase, _ in indices)
    gold = GoldTrees(starts, left + 1 + UNIT, right + 1 + UNIT, rules)
    return tuple(name for _, name in indices), tag_count, gold


@kernel
def _expect(
    forest: Forest,
    gold: GoldTrees,
    block_starts: Ints,
    label_starts: Ints,
    weights: Floats,
    frequencies: Floats,
) -> tuple[float, Floats, Floats, Floats]:
    """The mean log likelihood of the trees, and its gradient summed over them.

    Given the symbols' frequencies, it finds in place of the gradient their expected counts, and
    the log likelihood lost by merging each odd substate with the one before it.
    """
    gradient, likelihood = np.zeros_like(weights), 0.0
    counts, losses = np.zeros(label_starts[-1]), np.zeros(label_starts[-1])
    bonuses, shares = np.zeros(len(forest.sizes)), np.zeros(len(forest.edges))
    for tree in range(len(gold.starts) - 1):
        first, size = gold.starts[tree], gold.starts[tree + 1] - gold.starts[tree]
        for edge in range(size):
            label = gold.rules.parent[first + edge]
            forest.sizes[edge + 1] = label_starts[label + 1] - label_starts[label]
            forest.edges[edge, PARENT] = edge + 1
            forest.edges[edge, LEFT] = gold.left[first + edge]
            forest.edges[edge, RIGHT] = gold.right[first + edge]
            forest.edges[edge, BLOCK] = block_starts[first + edge]
        log_probability = run_inside(forest, size, weights, bonuses)
        if log_probability < -1e29:
            continue
        likelihood += log_probability
        run_outside(forest, size, weights, bonuses, shares)
        if not len(frequencies):
            add_gradient(forest, size, gradient)
            continue
        for node in range(1, size + 1):
            inside = forest.inside[node * forest.stride :]
            outside = forest.outside[node * forest.stride :]
            base = label_starts[gold.rules.parent[first + node - 1]]
            for state in range(forest.sizes[node]):
                counts[base + state] += inside[state] * outside[state]
            for state in range(1, forest.sizes[node], 2):
                share = frequencies[base + state] / frequencies[base + state - 1 :][:2].sum()
                joined = share * inside[state] + (1 - share) * inside[state - 1]
                change = (joined - inside[state]) * outside[state]
                change += (joined - inside[state - 1]) * outside[state - 1]
                losses[base + state] -= np.log(max(1 + change, 1e-30))
    return likelihood / (len(gold.starts) - 1), gradient, counts, losses


@kernel
def _maximise(
    weights: Floats,
    gradient: Floats,
    starts: Ints,
    parents: Ints,
    depths: Ints,
    label_starts: Ints,
    smoothing: Floats,
) -> None:
    """Set the weights to their expected counts, normalised for each parent and then smoothed."""
    counts, totals = weights * gradient, np.full(label_starts[-1], 1e-30)
    for block, label in enumerate(parents):
        parent_totals = totals[label_starts[label] : label_starts[label + 1]]
        for row in range(starts[block], starts[block + 1], depths[block]):
            for state in range(len(parent_totals)):
                parent_totals[state] += counts[row + state]
    inverses = 1 / totals
    for block, label in enumerate(parents):
        scales = inverses[label_starts[label] : label_starts[label + 1]]
        for row in range(starts[block], starts[block + 1], depths[block]):
            mean = 0.0
            for state in range(len(scales)):
                mean += counts[row + state] * scales[state] / len(scales)
            for state in range(len(scales)):
                share = counts[row + state] * scales[state]
                share += smoothing[label] * (mean - share)
                weights[row + state] = share if share > _LEAST_PROBABILITY else 0
