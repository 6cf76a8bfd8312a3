"""Small random grammars, and slow, obvious parsers to check the fast ones against."""

import math
from collections import Counter
from functools import cache

import numpy as np
from hypothesis import strategies as st

from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar, Rules, word_code
from rlsys.envs.parsing.mdp.episode import World
from rlsys.envs.parsing.mdp.features import Describer
from rlsys.envs.parsing.treebank.trees import NONE, Tree

LABELS = ("A", "B", "@X", "ROOT", "X", "Y")
WORDS = ("p", "q", "r")
TAGS, ROOT = 2, 3

seeds = st.integers(0, 2**32 - 1)
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5)


def random_grammar(seed, density=0.5, cyclic=True):
    """Two cycles deep. Unless `cyclic`, a unary rule's child comes before its parent in LABELS."""
    random = np.random.default_rng(seed)
    lineages = []
    for label in range(len(LABELS)):
        for half in range(1 if label == ROOT else random.integers(1, 3)):
            quarters = range(1 if label == ROOT else random.integers(1, 3))
            lineages += [(label, 2 * label + half, 4 * label + 2 * half + q) for q in quarters]
    ancestry = np.array([np.unique(row, return_inverse=True)[1] for row in np.array(lineages).T])
    labels = ancestry[0]
    children = np.flatnonzero(labels != ROOT).tolist()
    rows = []
    for parent, label in enumerate(labels):
        if label < TAGS:
            options = [(word_code(word), NONE, 1) for word in range(len(WORDS))]
        else:
            pairs = [(a, b) for a in children for b in children if label != ROOT]
            alone = [a for a in children if label == ROOT or cyclic or labels[a] < label]
            options = [(a, b, 0.3 ** (labels[[a, b]] >= TAGS).sum()) for a, b in pairs]
            options += [(a, NONE, 1) for a in alone if labels[a] != label]
            kept = random.random(len(options)) < density
            options = [options[0], *(o for o, keep in zip(options[1:], kept, strict=False) if keep)]
        weights = random.random(len(options)) ** 3 * [weight for *_, weight in options] + 1e-4
        shares = weights / weights.sum()
        rows += [(parent, a, b, share) for (a, b, _), share in zip(options, shares, strict=True)]
    *symbols, shares = map(np.array, zip(*rows, strict=True))
    return Grammar(LABELS, TAGS, WORDS, ancestry, Rules(*symbols, shares.astype(np.float32)))


def world_of(grammar, features="inside"):
    return World(grammar, Describer(grammar, features), Lexicon(grammar))


def rules_of(grammar):
    return [
        tuple(rule) for rule in zip(*(column.tolist() for column in grammar.rules), strict=True)
    ]


def viterbi(grammar, words):
    """The log probability of the best derivation, by exhaustive CKY over dictionaries."""
    rules, chart = rules_of(grammar), {}
    for width in range(1, len(words) + 1):
        for start in range(len(words) - width + 1):
            end, code = start + width, word_code(grammar.words.index(words[start]))
            cell = chart[start, end] = Counter()
            for parent, left, right, p in rules:
                if width == 1 and left == code:
                    cell[parent] = p
                for middle in range(start + 1, end if right != NONE else 0):
                    built = p * chart[start, middle][left] * chart[middle, end][right]
                    cell[parent] = max(cell[parent], built)
            for _ in range(grammar.symbol_count):
                for parent, left, right, p in rules:
                    if left >= 0 and right == NONE:
                        cell[parent] = max(cell[parent], p * cell[left])
    best = chart[0, len(words)][grammar.root]
    return math.log(best) if best else -math.inf


def tree_probability(grammar, words, nodes, combine=sum):
    """Of one binarised tree, summed or maximised over its substates."""
    by_labels = {}
    for parent, left, right, p in rules_of(grammar):
        names = [s if s < 0 else grammar.labels[grammar.symbol_labels[s]] for s in (left, right)]
        key = (grammar.labels[grammar.symbol_labels[parent]], *names)
        by_labels.setdefault(key, []).append((parent, left, right, p))
    vectors = []
    for label, start, _, left, right in nodes:
        names = [NONE if child == NONE else nodes[child].label for child in (left, right)]
        if left == NONE:
            names[0] = word_code(grammar.words.index(words[start]))
        terms = {}
        for parent, one, other, p in by_labels.get((label, *names), []):
            for child, symbol in ((left, one), (right, other)):
                p *= 1 if child == NONE else vectors[child].get(symbol, 0)
            terms.setdefault(parent, []).append(p)
        vectors.append({parent: combine(parent_terms) for parent, parent_terms in terms.items()})
    return vectors[-1].get(grammar.root, 0)


def bracket_posteriors(grammar, words):
    """Of an acyclic grammar: each labelled span's posterior, as a derivative of the total."""
    rules = rules_of(grammar)

    def total(boosted):
        @cache
        def inside(start, end):
            cell, code = Counter(), word_code(grammar.words.index(words[start]))
            for label in (*range(ROOT), *range(ROOT + 1, len(LABELS)), ROOT):
                boost = 2 if (LABELS[label], start, end) == boosted else 1
                for parent, left, right, p in rules:
                    if grammar.symbol_labels[parent] != label:
                        continue
                    if right == NONE:
                        below = (left == code and end - start == 1) if left < 0 else cell[left]
                    else:
                        middles = range(start + 1, end)
                        below = sum(inside(start, m)[left] * inside(m, end)[right] for m in middles)
                    cell[parent] += boost * p * below
            return cell

        return inside(0, len(words))[grammar.root]

    plain, fences = total(None), range(len(words) + 1)
    spans = [(label, a, b) for label in "ABXY" for a in fences for b in fences if a < b]
    return {span: total(span) / plain - 1 for span in spans} if plain else {}


@st.composite
def trees(draw, words=None, labels=("X", "Y")):
    words = draw(sentences if words is None else words)
    brackets = []

    def grow(start, end, parent, depth):
        label = draw(st.sampled_from([None, *(other for other in labels if other != parent)]))
        if label and depth < 2:
            brackets.append((label, start, end))
            grow(start, end, label, depth + 1)
        elif end - start > 1:
            middle = draw(st.integers(start + 1, end - 1))
            grow(start, middle, None, 0)
            grow(middle, end, None, 0)

    grow(0, len(words), None, 0)
    tags = [draw(st.sampled_from(LABELS[:TAGS])) for _ in words]
    return Tree(tuple(words), tuple(tags), tuple(brackets))
