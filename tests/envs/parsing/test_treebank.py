import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.treebank.reader import parse_trees, read_treebank
from rlsys.envs.parsing.treebank.scoring import score
from rlsys.envs.parsing.treebank.trees import NONE
from tests.support.grammars import trees

awkward_words = st.lists(
    st.sampled_from(["Solano(r)", ":)", "(713)853-7041", "[", "a\u00a0b", "\\", "é"]),
    min_size=1,
    max_size=6,
)


def one(text):
    (tree,) = parse_trees(text)
    return tree


@given(trees(awkward_words))
def test_a_tree_survives_writing_and_reading(tree):
    assert one(str(tree)) == tree


@given(trees())
def test_nltk_reads_the_text_as_the_tree_that_we_convert(tree):
    assert nltk.Tree.fromstring(str(tree)) == tree.to_nltk()


@given(trees())
def test_binarising_keeps_the_brackets_and_tiles_each_span(tree):
    nodes = tree.binarised()
    phrases = [node for node in nodes if node.left != NONE]
    shown = [node[:3] for node in phrases[:-1] if not node.label.startswith("@")]
    assert sorted(shown) == sorted(tree.brackets)
    assert nodes[-1][:3] == ("ROOT", 0, len(tree.words))
    for node in phrases:
        left, right = nodes[node.left], nodes[node.right if node.right != NONE else node.left]
        assert (left.start, right.end) == (node.start, node.end)
        assert left is right or left.end == right.start


@pytest.mark.parametrize(
    ("text", "prepared"),
    [
        ("( (S (NN a)) )", "(ROOT (S (NN a)))"),
        ("( (S (NN a)) (. .) )", "(ROOT (S (NN a)) (. .))"),
        ("(S (NN a))", "(ROOT (S (NN a)))"),
        ("(TOP\r\n  (S-TPC=2\t(NN a)))", "(ROOT (S (NN a)))"),
        ("((S (NP-SBJ-1 (-NONE- *)) (VP (VB go))))", "(ROOT (S (VP (VB go))))"),
        ("((NP (NP (NN a)) (SBAR (-NONE- 0))))", "(ROOT (NP (NN a)))"),
        ("((TITLE (NP (NN a))))", "(ROOT (NP (NN a)))"),
        ("((HEADING (NN a)))", "(ROOT (FRAG (NN a)))"),
        ("((NP (-LRB- -LSB-) (NN a)))", "(ROOT (NP (-LRB- [) (NN a)))"),
    ],
)
def test_trees_are_prepared(text, prepared):
    assert str(one(text)) == prepared


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("( (NP Pierre Vinken))", "'Pierre' has no tag"),
        ("( (S (NN a))\n( (S (NN b)))", "lacks a closing bracket"),
        ("( (S (NN a))", "lacks a closing bracket"),
        ("( (S (NN a))))", "no opening one"),
        ("Plain text.", "has no tag"),
    ],
)
def test_a_malformed_treebank_is_refused_with_its_file_and_line(tmp_path, second, message):
    (tmp_path / "bank.mrg").write_text(f"( (S (NN fine)))\n{second}\n")
    with pytest.raises(TreebankError, match=rf"bank\.mrg:2: .*{message}"):
        read_treebank(tmp_path, "train")


@given(st.lists(st.sampled_from(["(", ")", " ", "\n", "NP", "a", "-NONE-", "@", "=", "ROOT"])))
def test_any_text_gives_well_formed_trees_or_our_error(pieces):
    try:
        found = list(parse_trees("".join(pieces)))
    except TreebankError:
        return
    for tree in found:
        assert all(label and not label.startswith("@") for label, _, _ in tree.brackets)
        assert tree.binarised()[-1].end == len(tree.words)


def test_no_depth_of_nesting_is_too_deep():
    tree = one("(X (A a) (Y " * 5000 + "(A a)" + "))" * 5000)
    assert one(str(tree)) == tree


def test_penn_sections_are_picked_by_split_or_by_setting(tmp_path):
    for section in range(25):
        folder = tmp_path / "parsed" / "mrg" / "wsj" / f"{section:02}"
        folder.mkdir(parents=True)
        (folder / f"wsj_{section:02}01.mrg").write_text(f"( (NP (CD {section})) )")

    def sections(*arguments):
        return [int(tree.words[0]) for tree in read_treebank(tmp_path, *arguments)]

    assert sections("train") == list(range(2, 22))
    assert (sections("dev"), sections("test")) == ([22], [23])
    assert sections("dev", "0,23-24") == [0, 23, 24]
    with pytest.raises(TreebankError, match="no section 25"):
        sections("dev", "24-25")


def test_a_missing_split_is_never_replaced_by_another(tmp_path):
    (tmp_path / "train.mrg").write_text("( (NP (NN a)) )")
    with pytest.raises(TreebankError, match="no dev part"):
        read_treebank(tmp_path, "dev")


def test_scores_pass_over_punctuation_and_take_a_particle_for_an_adverb():
    gold = one("((S (NP (NN a) (, ,)) (VP (VB b) (PRT (RP c))) (. .)))")
    guess = one("((S (NP (NN a)) (X (NN ,) (VP (VB b) (ADVP (RB c)))) (. .)))")
    scores = score([gold], [guess])
    assert (scores.recall, scores.precision, scores.tag_accuracy) == (1, 4 / 5, 2 / 3)


def test_scores_are_evalbs(shared):
    gold, guessed = (
        read_treebank(shared / "conformance" / f"craft-dev40.{name}.mrg", "dev")
        for name in ("gold", "berkeley")
    )
    scores = score(gold, guessed)
    shares = (scores.precision, scores.recall, scores.f1, scores.complete_match)
    assert [round(100 * share, 2) for share in shares] == [84.85, 84.27, 84.56, 37.36]
    dev = read_treebank(shared / "data" / "craft", "dev")
    assert [tree for tree in dev if len(tree.words) <= 40] == gold
