import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rlsys.actors.parsing.decoders import new_search
from rlsys.actors.parsing.pruned_cky import PrunedCky, Pruning
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.mdp.guide_scores import GuideScores, span_count
from rlsys.envs.parsing.treebank.trees import NONE, Node
from tests.support.grammars import (
    LABELS,
    TAGS,
    WORDS,
    bracket_posteriors,
    random_grammar,
    seeds,
    sentences,
    tree_probability,
    viterbi,
)


def search(grammar, words, kind, threshold=None):
    return new_search(grammar, Lexicon(grammar), kind, threshold, 0, None)(words, None)


def best_score(grammar, words, derivation):
    """The log probability of the best derivation with these labels, which come parents first."""
    nodes, stack = [], []
    for label, start, end in derivation.tolist()[::-1]:
        children = []
        while label >= TAGS and (not children or nodes[children[-1]].end < end):
            children.append(stack.pop())
        stack.append(len(nodes))
        nodes.append(Node(LABELS[label], start, end, *[*children, NONE, NONE][:2]))
    return math.log(tree_probability(grammar, words, nodes, max)) if nodes else -math.inf


@pytest.mark.parametrize(
    ("kind", "threshold"),
    [("cky", None), ("uniform", None), ("hastar", None), ("pruned", 1000), ("ctf", 1000)],
)
@settings(max_examples=40)
@given(seeds, sentences, st.sampled_from([0.05, 0.5]))
def test_exact_searches_find_the_best_score(kind, threshold, seed, words, density):
    grammar = random_grammar(seed, density)
    found = search(grammar, words, kind, threshold)
    assert best_score(grammar, words, found.nodes) == pytest.approx(
        viterbi(grammar, words), abs=1e-4
    )


@settings(max_examples=40)
@given(seeds, sentences)
def test_retrying_finds_a_parse_whenever_there_is_one(seed, words):
    grammar = random_grammar(seed, density=0.05)
    pruned, retried = (search(grammar, words, kind, 0) for kind in ("pruned", "retry"))
    assert (len(retried.nodes) > 0) == (viterbi(grammar, words) > -math.inf)
    assert (retried.costs[0] == pruned.costs[0]) == (len(pruned.nodes) > 0)


@settings(max_examples=40)
@given(seeds, sentences)
def test_uniform_cost_pops_no_more_than_cky(seed, words):
    grammar = random_grammar(seed)
    uniform, cky = (search(grammar, words, kind).costs[0] for kind in ("uniform", "cky"))
    assert uniform <= cky


@settings(max_examples=12)
@given(seeds, st.lists(st.sampled_from(WORDS), min_size=1, max_size=3))
def test_an_unpruned_chart_has_the_exact_posteriors(seed, words):
    grammar = random_grammar(seed, cyclic=False)
    expected = bracket_posteriors(grammar, words)
    assume(expected)
    spans = np.zeros((span_count(len(words)), len(LABELS) - TAGS), np.float32)
    guide_scores = GuideScores(np.zeros((len(words), TAGS), np.float32), spans)
    decoder = PrunedCky(grammar, len(words))
    decoding = decoder.decode(Lexicon(grammar).emissions(words), guide_scores, Pruning(-1.0, 0.0))
    assert best_score(grammar, words, decoding.nodes) > -math.inf
    forest = decoder._forest
    posteriors = (forest.inside * forest.outside).reshape(-1, forest.stride).sum(1)
    found = {
        (LABELS[label], start, end): posteriors[node]
        for node, (label, start, end) in enumerate(decoder._scratch.nodes[: decoding.items + 1])
    }
    for span, share in expected.items():
        assert found.get(span, 0) == pytest.approx(share, abs=1e-4)


def test_the_chart_widens_its_threshold_until_it_has_a_parse():
    grammar, words = random_grammar(1, cyclic=False), ["p", "q", "r"]
    spans = np.full((span_count(3), len(LABELS) - TAGS), -12, np.float32)
    guide_scores = GuideScores(np.zeros((3, TAGS), np.float32), spans)
    emissions = Lexicon(grammar).emissions(words)
    assert len(PrunedCky(grammar, 3).decode(emissions, guide_scores, Pruning(-2.0, 0.5)).nodes)
