from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.parsing.treebank.trees import Tree
from tests.support.grammars import trees


def texts(tree):
    picture = ElementTree.fromstring(tree._repr_svg_().encode())
    assert {node.tag.partition("}")[2] for node in picture} == {"rect", "path", "text"}
    return [node for node in picture if node.text]


@given(trees(st.lists(st.sampled_from(["<script>", "a&b", '"', "東京"]), min_size=1, max_size=6)))
def test_a_picture_has_the_words_in_order_as_text_and_every_label(tree):
    nodes = sorted(texts(tree), key=lambda node: (-int(node.get("y")), int(node.get("x"))))
    shown, count = [node.text for node in nodes], len(tree.words)
    assert shown[: 2 * count] == [*tree.words, *tree.tags]
    assert sorted(shown[2 * count : -1]) == sorted(label for label, _, _ in tree.brackets)
    assert shown[-1] == "ROOT"


def test_a_huge_tree_is_cut_short_and_says_so():
    count = 20_000
    brackets = tuple(("X", 0, end) for end in range(count, 0, -1))
    tree = Tree(("\0\ud800" + "long" * 50,) * count, ("A",) * count, brackets)
    assert len(tree._repr_svg_()) + len(repr(tree)) < 50_000
    assert "19,900 more words" in texts(tree)[-1].text


def test_the_empty_tree_has_no_picture():
    assert Tree((), (), ())._repr_svg_() is None
