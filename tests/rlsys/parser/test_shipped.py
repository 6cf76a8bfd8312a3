"""The parser inside the package, on text as people have it."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, parse_trees, read_treebank
from rlsys.envs.parsing.treebank.trees import unescape
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.storage import SHIPPED


@pytest.fixture(scope="module")
def parser():
    return Parser.load()


def test_it_is_small():
    assert sum(file.stat().st_size for file in (SHIPPED / "parser").iterdir()) <= 10_000_000


def test_the_commands_need_no_model(rlsys, tmp_path):
    (tmp_path / "text").write_bytes(b"We waited.\r\n\r\nWe waited.\r\n")
    tree = "(ROOT (S (NP (PRP We)) (VP (VBD waited)) (. .)))"
    assert rlsys("parser", "parse", tmp_path / "text") == f"{tree}\n\n{tree}\n"
    assert "F1 9" in rlsys("parser", "evaluate", "--treebank", EXAMPLE_TREEBANK)


def test_it_has_the_figure_of_its_card(parser, shared):
    trees = [t for t in read_treebank(shared / "data" / "craft", "dev") if len(t.words) <= 40]
    card = (SHIPPED / "parser" / "README.md").read_text("utf-8")
    assert f"{100 * evaluate(parser, trees).f1:.1f}" in card


@pytest.mark.parametrize(
    "tagged",
    [
        "I/PRP do/VBP n't/RB think/VB she/PRP 's/VBZ coming/VBG !/.",
        "He/PRP ca/MD n't/RB find/VB my/PRP$ keys/NNS ./.",
        "Can/MD you/PRP see/VB me/PRP ?/.",
        "They/PRP 're/VBP late/JJ ,/, and/CC we/PRP 'll/MD wait/VB ./.",
        "Type/NN I/CD collagen/NN was/VBD absent/JJ ./.",
    ],
)
def test_everyday_words_that_the_treebank_lacks_get_their_tags(parser, tagged):
    words, tags = zip(*(pair.split("/") for pair in tagged.split()), strict=True)
    assert parser.parse(words).tags == tags


@pytest.mark.parametrize(
    "typed",
    [
        lambda text: text.replace("'", "’").replace(' "', " “").replace('"', "”"),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("fi", "\ufb01"),
        lambda text: text.replace("ir", "i\u00adr").replace(" a ", " \u200b a\u200e "),
        lambda text: text.replace(" ", "\n\t\u00a0"),
        lambda text: text.replace("?", "????????????"),
        str.upper,
    ],
    ids=["curly", "decomposed", "ligatures", "invisible", "spaces", "repeated", "capitals"],
)
@pytest.mark.parametrize(
    "text",
    ["We don't think that the café's first owner found a \"naïve\" buyer.", "How are you?"],
)
def test_the_way_that_a_sentence_is_typed_does_not_change_its_tree(parser, text, typed):
    clean, tree = parser.parse(text), parser.parse(typed(text))
    assert (tree.tags, tree.brackets, tree.fallback) == (clean.tags, clean.brackets, False)
    assert all(word in typed(text) for word in tree.words)


def test_a_capital_does_not_lose_the_parse(parser):
    tree = parser.parse("May the odds be ever in your favor")
    assert not tree.fallback
    assert {("NP", 1, 3), ("PP", 5, 8)} <= set(tree.brackets)


@given(st.lists(st.sampled_from("I i ca n't 's \" ( ) HE ?! 👍 ﬁ".split()) | st.text(), max_size=8))
def test_any_text_gives_a_tree_that_reads_back(parser, parts):
    for tree in (parser.parse(" ".join(parts)), parser.parse(parts)):
        read = [word for reread in parse_trees(str(tree)) for word in reread.words]
        assert read == list(map(unescape, tree.words))
