"""`qa ask` on a series of questions, what it hands on, and what it lets reach a terminal."""

import csv
import io
import json
import os
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.cli import main
from rlsys.console import aligned, escaped, one_line
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.qa.answering.spreadsheets import csv_text
from rlsys.qa.model import Model

PLANETS = EXAMPLE_SET / "tables" / "planets.csv"
MOST, KINDS = "Which planet has the most moons?", "How many planets are there of each kind?"
FOREIGN = "Who won the World Cup?"
HOSTILE = "\x1b]0;title\x07\x9b2J\u202e[bold]"


def drives_a_terminal(text):
    return any(
        unicodedata.category(character) in ("Cc", "Zl", "Zp")
        or unicodedata.bidirectional(character) in "LRE RLE LRO RLO PDF LRI RLI FSI PDI".split()
        for character in text
    )


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_a_series_answers_each_line_as_if_alone_whatever_the_others_are(rlsys, pipe):
    pipe(f"\ufeff{MOST}\r\n?\n\n{FOREIGN}\n{'why ' * 9000}\n".encode() + b"\xff\n" + KINDS.encode())
    replies = list(map(json.loads, rlsys("qa", "ask", PLANETS, "--json").splitlines()))
    assert [reply["declined"] for reply in replies] == [False, True, True, True, True, False]
    for reply, question in zip(
        (replies[0], replies[2], replies[5]), (MOST, FOREIGN, KINDS), strict=True
    ):
        alone = json.loads(rlsys("qa", "ask", PLANETS, "--json", question))
        for key in ("question", "rows", "program", "reason"):
            assert reply[key] == alone[key]
    assert all(reply.keys() == alone.keys() for reply in replies)


def test_lines_that_are_waiting_are_answered_together(rlsys, pipe, monkeypatch):
    sizes, answer = [], Model.answer
    monkeypatch.setattr(Model, "answer", lambda s, p, *a: sizes.append(len(p)) or answer(s, p, *a))
    pipe(f"{MOST}\n".encode() * 40)
    assert rlsys("qa", "ask", PLANETS).count(f"question:   {MOST}\nanswer:     Saturn\n") == 40
    assert list(filter(None, sizes)) == [32, 8]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")
@pytest.mark.parametrize("is_typed", [False, True], ids=["from a program", "from a terminal"])
def test_each_answer_comes_before_the_next_question_is_asked(is_typed):
    ours, theirs = os.openpty() if is_typed else os.pipe()[::-1]
    command = [sys.executable, "-m", "rlsys", "qa", "ask", PLANETS, "--json"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, stdin=theirs, text=True, **streams) as asking:
        os.close(theirs)
        with os.fdopen(ours, "wb", buffering=0) as keyboard:
            for text, first in ((f"{MOST}\n{KINDS[:9]}", "Saturn"), (f"{KINDS[9:]}\n", "Rocky")):
                keyboard.write(text.encode())
                assert json.loads(asking.stdout.readline())["answer"][0] == first
            keyboard.write(b"\x04") if is_typed else keyboard.close()
            rest, prompts = asking.communicate()
    assert (asking.returncode, rest, prompts.count("> ")) == (0, "", 3 * is_typed)


def test_a_series_is_one_csv_table_and_has_a_page_for_each_question(rlsys, pipe, tmp_path):
    pipe(f"{MOST}\n?\n{FOREIGN}\n{KINDS}\n".encode())
    printed = rlsys("qa", "ask", PLANETS, "--csv", "--html", tmp_path / "why.html")
    lines = list(csv.DictReader(io.StringIO(printed)))
    assert [line["question"] for line in lines] == [MOST, "?", FOREIGN, *[KINDS] * 6]
    assert [bool(line["declined"]) for line in lines] == [not line["value"] for line in lines]
    assert [lines[-1][key] for key in ("row", "column", "value")] == ["3", "count", "2"]
    assert sorted(page.name for page in tmp_path.iterdir()) == [
        f"why-{n}.html" for n in range(1, 5)
    ]
    assert KINDS in (tmp_path / "why-4.html").read_text("utf-8")


def test_csv_is_the_answer_under_its_header_and_a_declined_question_is_a_failure(rlsys, capsys):
    printed = rlsys("qa", "ask", PLANETS, KINDS, "--csv")
    assert printed == "Kind,count\nRocky,4\nGas,2\nIce,2\n"
    assert main(["qa", "ask", str(PLANETS), FOREIGN, "--csv"]) == 1
    out, err = capsys.readouterr()
    assert (out, "declined" in err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-"], "both the table and the questions"),
        ([PLANETS, MOST, "--csv", "--json"], "either --json or --csv"),
        ([PLANETS, "--threshold", "2"], "from 0 to 1"),
        ([PLANETS, ""], "a question needs"),
    ],
)
def test_flags_that_cannot_work_get_one_message(rlsys, arguments, message):
    assert message in rlsys("qa", "ask", *arguments, status=1)


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-2+3", "-1+cmd|' /C calc'!A0", "@SUM(A1)", " =A1", "\t1", "＝A1"]
)
def test_a_cell_that_a_spreadsheet_would_run_stays_text(cell):
    assert rows_of(csv_text([[cell, "x"]])) == [[f"'{cell}", "x"]]


@given(
    st.floats(allow_nan=False, allow_infinity=False).map(str)
    | st.sampled_from(["-1,200.50", "-.5", "+3%", "-$5", "-300,25 €", 'a "b",\nc\t=d'])
)
def test_numbers_and_ordinary_text_come_back_from_csv_as_they_were(cell):
    assert rows_of(csv_text([[cell, "x"]])) == [[cell, "x"]]


@given(
    st.text(
        st.characters(max_codepoint=0xFF)
        | st.characters(min_codepoint=0x2000, max_codepoint=0x206F)
    )
)
def test_no_text_can_drive_a_terminal_and_harmless_text_is_unchanged(text):
    for shown in (one_line(text), escaped(text)):
        assert not drives_a_terminal(shown)
        assert shown == text or drives_a_terminal(text)


def test_wide_letters_keep_the_columns_in_line():
    assert aligned([["東京", "1"], ["Rome", "2"]]) == ["東京 | 1", "Rome | 2"]


def test_no_command_passes_on_the_codes_in_a_table_or_in_its_name(tmp_path, capsys):
    table, questions = tmp_path / f"{HOSTILE}.csv", tmp_path / "questions.jsonl"
    rows = [f"Team{HOSTILE},Wins", f"Ash{HOSTILE},9", "Elm,1", "Oak,2", f"Total {HOSTILE},12"]
    table.write_text("\n".join(rows), "utf-8")
    question = "Which team has the fewest wins?"
    asked = [
        {"id": f"a\t\n{HOSTILE}{n}", "table": table.name + n, "question": question}
        for n in ("", "x")
    ]
    questions.write_text("\n".join(map(json.dumps, asked)))
    for arguments in (
        ["ask", table, "List the teams", "--always-answer"],
        ["ask", table, "List the teams", "--always-answer", "--csv"],
        ["ask", f"{table}x", question],
        ["describe", table],
        ["predict", questions, "--threshold", 1],
    ):
        main(["qa", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert "[bold]" in out + err
        assert not drives_a_terminal((out + err).replace("\n", ""))
    assert len(set(out.splitlines())) == 2

    with pytest.raises(SystemExit):
        main(["qa", "describe", str(table), str(table)])
    assert "\u202e" not in "".join(capsys.readouterr())


def test_ask_predict_and_evaluate_take_a_glossary_and_definitions(rlsys, tmp_path):
    rows = ["cust,st,amt_x,amt_y", "Ash,C,5,70", "Elm,A,7,10", "Oak,C,9,20", "Yew,A,1,40"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    (tmp_path / "words.txt").write_text("revenue = amt_y\n")
    question = "What is the total revenue of churned clients?"
    (tmp_path / "q.csv").write_text(f"question,table,answer\n{question},t.csv,90\n")
    flags = ["--glossary", tmp_path / "words.txt"]
    flags += ["--define", "churned = st = C", "--define", "client = cust"]
    assert rlsys("qa", "ask", tmp_path / "t.csv", *flags, question).startswith("answer:     90\n")
    assert rlsys("qa", "predict", tmp_path / "q.csv", *flags).split()[1:] == ["90"]
    assert "100.00% right" in rlsys("qa", "evaluate", "--data", tmp_path / "q.csv", *flags)


def test_a_lone_figure_is_printed_with_its_unit(rlsys, tmp_path):
    (path := tmp_path / "parcels.csv").write_text(
        "Parcel,Weight\nLamp,900 g\nDesk,2 kg\nRug,3 kg\n"
    )
    assert "answer:     5.9 kg\n" in rlsys("qa", "ask", path, "What is the total weight?")
