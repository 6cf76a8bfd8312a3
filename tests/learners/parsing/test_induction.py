import math
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, parse_trees, read_treebank
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from tests.support.grammars import WORDS, seeds, tree_probability, trees

UNSMOOTHED = InductionSettings(
    rule_smoothing=0, word_smoothing=0, split_iterations=2, merge_iterations=1, rare=0
)
treebanks = st.lists(trees(), min_size=1, max_size=6)


@settings(max_examples=30)
@given(treebanks, seeds, st.integers(1, 4))
def test_em_never_lowers_the_likelihood(treebank, seed, cycles):
    inducer, random = Inducer(treebank, UNSMOOTHED), np.random.default_rng(seed)
    for _ in range(cycles):
        inducer.cycle(random)
    assert (np.diff(inducer.train(12)) > -1e-4).all()


@settings(max_examples=20)
@given(treebanks, seeds)
def test_the_likelihood_is_the_sum_over_substates(treebank, seed):
    # The rarest word stands for its class, so that the others stand for themselves.
    known, rare = 2 * treebank, next(parse_trees("(X (A z))"))
    inducer, random = Inducer([*known, rare], UNSMOOTHED), np.random.default_rng(seed)
    for _ in range(2):
        inducer.cycle(random)
    grammar = inducer.grammar
    expected = fmean(
        math.log(tree_probability(grammar, words, tree.binarised()))
        for tree in (*known, rare)
        for words in [tree.words if tree.words[0] in WORDS else ["UNK-LC"]]
    )
    assert inducer.train(1)[0] == pytest.approx(expected, abs=1e-4)


def test_cycles_keep_a_distribution_and_its_hierarchy():
    inducer = Inducer(read_treebank(EXAMPLE_TREEBANK, "train"), InductionSettings())
    random = np.random.default_rng(0)
    likelihoods = [inducer.cycle(random) for _ in range(5)]
    grammar = inducer.grammar
    assert likelihoods == sorted(likelihoods)
    assert np.diff(grammar.label_starts).max() > 8
    sums = np.bincount(grammar.rules.parent, grammar.rules.probability)
    np.testing.assert_allclose(sums, 1, atol=1e-4)
    for coarse, fine in zip(grammar.ancestry, grammar.ancestry[1:], strict=False):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))
        assert len(set(fine)) == len(set(coarse)) + math.ceil((len(set(coarse)) - 1) / 2)


def test_merging_keeps_the_split_that_matters():
    """Subjects are always `he` and objects always `him`; nothing else depends on anything."""
    text = "(S (PRP he) (VP (VB saw) (PRP him)))" * 40 + "(S (PRP he) (VP (VB z)))"
    inducer = Inducer(list(parse_trees(text)), InductionSettings(merged_share=0.75))
    inducer.cycle(np.random.default_rng(0))
    sizes = dict(zip(inducer.grammar.labels, np.diff(inducer.grammar.label_starts), strict=True))
    assert {label for label, size in sizes.items() if size > 1} == {"PRP"}
