import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from rlsys.envs.errors import GrammarError
from rlsys.envs.parsing.grammar.berkeley import find_export, read_export
from rlsys.envs.parsing.grammar.boundaries import Boundaries
from rlsys.envs.parsing.grammar.lexicon import Lexicon, word_class
from rlsys.envs.parsing.treebank.trees import NONE
from rlsys.parser.model import Parser
from tests.support.grammars import TAGS, random_grammar, rules_of, seeds, sentences, viterbi

EXPORT = {
    "grammar": "ROOT_0 -> ROOT_0 1.0\nROOT_0 -> NP_0 0.5\nROOT_0 -> NP_1 0.5\nROOT_0 -> NN_0 0.6\n"
    "NP_0 -> NN_0 1.0\nNP_1 -> NN_0 NN_1 1.0E0\n",
    "rawunary": "ROOT_0 -> NP_0 0.5\nROOT_0 -> NP_1 0.5\nNP_0 -> NN_0 1.0\n",
    "lexicon": "NN cell [0.9, 0.1]\nNN -LRB- [0.05, 0.1]\nNN UNK-LC [5.0E-2, 0.8]\n",
    "splits": "NP\t(0 0 1)\nNN\t(0 0 1)\n",
}


def export(folder, **changes):
    for part, text in (EXPORT | changes).items():
        if text is not None:
            (folder / f"g.{part}.gz").write_bytes(gzip.compress(text.encode()))
    return folder


def test_an_export_loads_with_or_without_its_raw_unaries(tmp_path):
    assert str(Parser.load(export(tmp_path)).parse("cell")) == "(ROOT (NP (NN cell)))"
    (tmp_path / "g.rawunary.gz").unlink()
    closed = Parser.load(tmp_path / "g.grammar.gz").using("uniform")
    assert str(closed.parse("cell")) == "(ROOT (NN cell))"
    assert str(closed.parse("( wall")) == "(ROOT (NP (NN -LRB-) (NN wall)))"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lexicon": None}, r"g\.lexicon: No such file"),
        ({"lexicon": "NN cell [1, 1]\nNN wall 0.5"}, r"g\.lexicon\.gz:2: not a line"),
        ({"grammar": "NP_1 -> NN_0 NN_1 7"}, "one whole grammar"),
        ({"splits": "NP\t(0 0 1 2)"}, "one whole grammar"),
        ({"lexicon": ""}, "one whole grammar"),
    ],
)
def test_a_damaged_export_is_refused(tmp_path, changes, message):
    with pytest.raises(GrammarError, match=message):
        Parser.load(export(tmp_path, **changes))


def test_berkeleys_own_grammar_is_a_distribution_with_its_hierarchy(shared):
    grammar = read_export(find_export(shared / "data" / "berkeley-sm4"))
    assert [len(set(level)) for level in grammar.ancestry.tolist()][1:] == [142, 212, 317, 475]
    sums = np.bincount(grammar.phrasal.parent, grammar.phrasal.probability)
    np.testing.assert_allclose(sums[grammar.tag_symbol_count :], 1, atol=1e-3)
    assert Lexicon(grammar).likeliest_tags(["The", "zorblings", "12345.6"]) == ["DT", "NNS", "CD"]


@pytest.mark.parametrize(
    ("word", "is_first", "name"),
    [
        ("Cell", True, "UNK-INITC-KNOWNLC"),
        ("Binding", False, "UNK-CAPS-ing"),
        ("p53-nulls", False, "UNK-LC-NUM-DASH-s"),
        ("glass", False, "UNK-LC"),
        ("1999", True, "UNK-NUM"),
    ],
)
def test_classes_of_unknown_words(word, is_first, name):
    assert word_class(word, is_first, {"cell"}) == name


@settings(max_examples=20)
@given(seeds, sentences)
def test_projections_are_distributions_or_upper_bounds(seed, words):
    grammar = random_grammar(seed)
    for level in range(2):
        rules = grammar.projected(level, "expected").rules
        np.testing.assert_allclose(np.bincount(rules.parent, rules.probability), 1, rtol=1e-4)
        assert viterbi(grammar.projected(level, "best"), words) >= viterbi(grammar, words) - 1e-6


def test_expected_counts_are_those_of_sampled_trees():
    grammar, random, count = random_grammar(3), np.random.default_rng(0), 4000
    options = {}
    for parent, *rule in rules_of(grammar):
        options.setdefault(parent, []).append(rule)
    totals = {parent: np.cumsum([p for *_, p in rules]) for parent, rules in options.items()}
    uses, after, before = Counter(), Counter(), Counter()
    for _ in range(count):
        spans, tags = [], []

        def grow(symbol, spans=spans, tags=tags):
            start, cumulative = len(tags), totals[symbol]
            *children, _ = options[symbol][
                cumulative.searchsorted(random.random() * cumulative[-1])
            ]
            tags += [grammar.symbol_labels[symbol]] * (children[0] < NONE)
            for child in filter(lambda child: child >= 0, children):
                grow(child)
            spans.append((symbol, start, len(tags)))

        grow(grammar.root)
        for symbol, start, end in spans:
            uses[symbol] += 1
            after[[TAGS, *tags][start], symbol] += 1
            before[[*tags, TAGS][end], symbol] += 1
    boundaries = Boundaries(grammar)
    for seen, expected in (
        (uses, grammar.frequencies),
        (after, boundaries.preceding),
        (before, boundaries.following),
    ):
        for place, times in seen.items():
            assert times / count == pytest.approx(expected[place], abs=0.03, rel=0.1)
