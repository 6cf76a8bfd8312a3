import io
import json
import shutil
import subprocess
import sys

import pytest

from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, parse_trees, read_treebank
from rlsys.parser.model import Parser

SENTENCE = "The old farmer repaired a boat in the harbour."
TREE = (
    "(ROOT (S (NP (DT The) (JJ old) (NN farmer)) (VP (VBD repaired) (NP (DT a) (NN boat)) "
    "(PP (IN in) (NP (DT the) (NN harbour)))) (. .)))"
)


@pytest.fixture
def parse(rlsys, grammar, monkeypatch):
    def call(text, *flags, **options):
        content = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return rlsys("parser", "parse", "--model", grammar, *flags, **options)

    return call


def words(line):
    (tree,) = parse_trees(line)
    return list(tree.words)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_line_gives_a_line_and_a_blank_stays_blank(parse, ending):
    text = "\ufeff" + ending.join([SENTENCE, "", " \t", SENTENCE])
    assert parse(text) == parse(text + ending) == f"{TREE}\n\n\n{TREE}\n"


def test_other_separators_do_not_end_a_line(parse):
    (line,) = parse("a\u2028cat\x0bsat\x85on\u00a0it\x0c.").split("\n")[:-1]
    assert words(line) == ["a", "cat", "sat", "on", "it", "."]


@pytest.mark.parametrize("decoder", ["chart", "merit", "retry", "ctf"])
@pytest.mark.parametrize(
    "text",
    [
        "Solano(r) :) (713)853-7041",
        "May the odds be ever in your favor",
        "How are you ? ? ? ? ? ? ? ? ? ? ? ?",
        "a\u200ab 東京 UNK ( ) @NP",
    ],
)
def test_any_tokens_come_back_unchanged_in_a_tree(parse, text, decoder):
    assert words(parse(text, "--tokenized", "--decoder", decoder)) == text.split(" ")


def test_a_long_or_unparsable_sentence_is_a_counted_fallback(grammar, tmp_path):
    long = " ".join(["the cat sat , and"] * 80)
    (tmp_path / "text").write_text(f"{SENTENCE}\n{long}\n. the\n{SENTENCE}\n")
    command = [
        sys.executable,
        "-m",
        "rlsys",
        "parser",
        "parse",
        tmp_path / "text",
        "--model",
        grammar,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    first, second, third, last = done.stdout.splitlines()
    assert (first, words(second), words(third), last) == (TREE, long.split(), [".", "the"], TREE)
    assert "2 of 4 lines got a fallback" in done.stderr


def test_a_pipe_gets_each_tree_before_it_sends_the_next_sentence(grammar):
    command = [sys.executable, "-m", "rlsys", "parser", "parse", "--model", grammar]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as pipe:
        print(SENTENCE, file=pipe.stdin, flush=True)
        assert pipe.stdout.readline() == TREE + "\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_pipe_that_is_not_utf_8_is_refused(parse, encoding):
    assert "not UTF-8" in parse("The café\n".encode(encoding), status=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_parses_alike_however_it_was_saved(parse, encoding, tmp_path):
    (tmp_path / "text").write_text("The café\r\n\r\nsat", encoding, newline="")
    assert parse("", tmp_path / "text") == parse("The café\n\nsat\n")


def test_threads_keep_the_order_and_the_trees(grammar):
    parser = Parser.load(grammar)
    sentences = [tree.words for tree in read_treebank(EXAMPLE_TREEBANK, "train")]
    expected = [parser.parse(sentence) for sentence in sentences]
    assert list(parser.parse_many(sentences * 12, threads=3)) == expected * 12


def test_a_moved_model_scores_the_same_and_never_sees_the_gold_tags(rlsys, grammar, tmp_path):
    def grades(treebank, model):
        shown = rlsys("parser", "evaluate", "--treebank", treebank, "--model", model, "--json")
        return {name: value for name, value in json.loads(shown).items() if name != "cpu_ms"}

    shutil.copytree(grammar, tmp_path / "moved")
    text = (EXAMPLE_TREEBANK / "dev.mrg").read_text()
    (tmp_path / "retagged.mrg").write_text(text.replace("(NN ", "(VB ").replace("(DT ", "(VB "))
    original, blind = grades(EXAMPLE_TREEBANK, grammar), grades(tmp_path, tmp_path / "moved")
    assert original["f1"] > 0.95
    assert original["sentences"] == 80
    assert original.pop("tag_accuracy") > 0.95 > blind.pop("tag_accuracy")
    assert original == blind


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_either_file_of_a_model_names_it(grammar, name):
    assert Parser.load(grammar / name).fingerprint() == Parser.load(grammar).fingerprint()


def test_a_compact_model_is_smaller_parses_alike_and_is_rounded_only_once(grammar, tmp_path):
    exact, weights = Parser.load(grammar), "weights.safetensors"
    exact.save(tmp_path / "exact")
    exact.save(tmp_path / "once", compact=True)
    compact = Parser.load(tmp_path / "once")
    compact.save(tmp_path / "twice", compact=True)
    assert Parser.load(tmp_path / "exact").fingerprint() == exact.fingerprint()
    assert Parser.load(tmp_path / "twice").fingerprint() == compact.fingerprint()
    assert (tmp_path / "once" / weights).stat().st_size < 0.55 * (grammar / weights).stat().st_size
    sentences = [tree.words for tree in read_treebank(EXAMPLE_TREEBANK, "dev")]
    pairs = zip(exact.parse_many(sentences), compact.parse_many(sentences), strict=True)
    assert sum(one != other for one, other in pairs) <= 1


def test_mistakes_get_a_message(rlsys, grammar, run, tmp_path):
    shutil.copytree(grammar, tmp_path / "cut")
    description = json.loads((grammar / "model.json").read_text())
    del description["grammar"]["words"][5:]
    (tmp_path / "cut" / "model.json").write_text(json.dumps(description))
    (tmp_path / "bad.mrg").write_text("( (S (NN a)))\n( (S (NN a))")
    shutil.make_archive(tmp_path / "model", "zip", grammar)
    evaluate = ("parser", "evaluate", "--treebank", EXAMPLE_TREEBANK, "--model")
    for arguments, message in [
        ((*evaluate, run), "a model for `rlsys qa`"),
        ((*evaluate, tmp_path / "cut"), "do not fit together"),
        ((*evaluate, tmp_path / "none"), "no model at"),
        ((*evaluate, tmp_path / "model.zip"), "give a folder with model.json"),
        ((*evaluate, grammar, "--decoder", "agenda"), "needs a model from"),
        ((*evaluate, grammar, "--threshold", "-1"), "threshold"),
        ((*evaluate, grammar, "--max-words", "1"), "no sentence"),
        (("parser", "parse", tmp_path / "none", "--model", grammar), "No such file"),
        (("parser", "grammar", tmp_path / "bad.mrg", "--out", tmp_path / "g"), "bad.mrg:2"),
        (("parser", "grammar", EXAMPLE_TREEBANK, "--out", grammar), "other settings"),
        (("parser", "pick", grammar, "--out", tmp_path / "m"), "not a finished sweep"),
    ]:
        assert message in rlsys(*arguments, status=1)
