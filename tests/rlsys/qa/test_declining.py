"""When a question is declined, what is said of it, and how a user overrides that."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from rlsys import Model, RlsysError, Table
from rlsys.cli import main
from rlsys.envs.tables.datasets.questions import CAUSES, EXAMPLE_SET
from rlsys.learners.ranker.calibration import Calibration
from rlsys.qa.answering.declining import THRESHOLD, judged
from tests.support.answers import STAFF, answer_of

PLANETS = EXAMPLE_SET / "tables" / "planets.csv"
MOST_MOONS = "Which planet has the most moons?"
DATED = "Team,Date,Wins\nOtters,01/02/2024,3\nHerons,03/04/2024,5\nMoles,05/06/2024,9\n"
IN_MARCH, MOST_WINS = "Which team played in March?", "Which team has the most wins?"
TOTAL = 'sum("Salary")'
DOUBT = THRESHOLD - 0.1


def doubtful(question, chances, cause="value", **blame):
    """Judged with a low confidence, and the chance that each of these words has this cause."""
    answer = answer_of(STAFF, question, chances)
    causes = np.zeros((len(answer.problem.words), len(CAUSES)))
    for word, chance in blame.items():
        causes[answer.problem.words.index(word), CAUSES.index(cause)] = chance
    return judged(replace(answer, confidence=DOUBT, causes=causes), THRESHOLD)


def test_a_question_is_declined_just_where_the_confidence_is_below_the_threshold():
    answer = replace(answer_of(STAFF, "total salary", TOTAL), confidence=0.5)
    assert [judged(answer, threshold).declined for threshold in (0, 0.5, 0.51)] == [0, 0, 1]


def test_a_missing_value_is_named_as_it_was_typed_with_the_nearest_cell():
    answer = doubtful("Total salary in Desing?", TOTAL, desing=0.9)
    assert answer.reason == (
        'No cell of the table holds "Desing"; the nearest is "Design" in the column "Team".'
    )
    assert answer.guess.items == ("5300.75",)


def test_a_missing_column_is_named_with_the_nearest_header():
    assert doubtful("What is the total wage of Ada?", TOTAL, "column", wage=0.9).reason == (
        'The table has no column for "wage"; the nearest is "Salary".'
    )


def test_a_missing_operation_is_named_by_all_the_words_that_are_much_to_blame():
    blame = {"the": 0.3, "geometric": 0.8, "mean": 0.5, "salary": 0.1}
    assert doubtful("What is the Geometric-Mean salary?", TOTAL, "operation", **blame).reason == (
        'The question asks for "Geometric-Mean", which is not an operation that rlsys can do.'
    )


def test_two_readings_are_both_given_unless_a_word_is_more_to_blame():
    chances = {TOTAL: 0.55, 'sum("Age")': 0.45}
    first, second = (answer_of(STAFF, "total", printed).english for printed in chances)
    reason = doubtful("total salary in Peru", chances, peru=0.3).reason
    assert reason.startswith("The question has two readings")
    assert f"{first[1:-1]}; or {second.lower()[0]}{second[1:]}" in reason
    assert doubtful("total salary in Peru", chances, peru=0.6).reason.startswith("No cell")


def test_a_second_program_with_the_same_answer_is_no_second_reading():
    chances = {'maximum("Age")': 0.5, 'argmax("Age") | cells("Age")': 0.4, "count()": 0.1}
    assert doubtful("the highest age", chances).reason.startswith("No program fits")


def test_a_second_reading_may_be_the_likelier_when_its_programs_are_taken_together():
    chances = {"count()": 0.4, 'maximum("Age")': 0.35, 'argmax("Age") | cells("Age")': 0.25}
    assert doubtful("the highest age", chances).reason.startswith("The question has two readings")


def test_with_no_word_to_blame_and_no_rival_the_nearest_reading_is_given():
    answer = doubtful("total salary", {TOTAL: 0.9, "count()": 0.1}, salary=0.1)
    assert answer.reason.startswith("No program fits the question")
    assert answer.reason.endswith(answer.english[1:])
    unlearned = replace(answer.guess, causes=np.empty((0, 0)))
    assert judged(unlearned, THRESHOLD).reason == answer.reason


def test_a_question_that_names_nothing_in_its_table_is_declined_however_sure_the_network():
    answer = answer_of(STAFF, "How many oceans are there?", "count()")
    assert judged(answer, THRESHOLD).declined
    assert not judged(answer_of(STAFF, "How many rows are there?", "count()"), THRESHOLD).declined


def test_a_day_that_may_be_a_month_gets_no_guess_at_any_threshold():
    table = Table(["Day"], [["01/02/2024", "03/01/2024"]])
    answer = judged(answer_of(table, "the latest day", 'argmax("Day") | cells("Day")'), 0)
    assert (answer.declined, answer.guess, answer.items) == (True, None, ())
    assert answer.reason.startswith("In the column 'Day', dates such as 01/02/2024 could be")


@pytest.fixture(scope="module")
def unsure(run, tmp_path_factory):
    """The folder of a model whose confidence is always `DOUBT`."""
    folder, offset = tmp_path_factory.mktemp("unsure"), math.log(DOUBT / (1 - DOUBT))
    replace(Model.load(run), calibration=Calibration(0, 0, offset)).save(folder)
    return folder


def write_questions(folder, *records):
    shutil.copy(PLANETS, folder)
    (folder / "dated.csv").write_text(DATED)
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "q.jsonl"


@pytest.mark.parametrize(
    ("options", "flags", "items"),
    [
        ({}, [], []),
        ({"always_answer": True}, ["--always-answer"], ["Saturn"]),
        ({"threshold": DOUBT - 0.01}, ["--threshold", DOUBT - 0.01], ["Saturn"]),
        ({"threshold": DOUBT + 0.01}, ["--threshold", DOUBT + 0.01], []),
        (
            {"always_answer": True, "threshold": 1},
            ["--always-answer", "--threshold", 1],
            ["Saturn"],
        ),
    ],
)
def test_python_and_the_commands_decline_alike(rlsys, unsure, tmp_path, options, flags, items):
    model, flags = Model.load(unsure), ["--model", unsure, *flags]
    (among_many,) = model.ask_many(PLANETS, [MOST_MOONS], **options)
    for answer in (model.ask(PLANETS, MOST_MOONS, **options), among_many):
        assert (list(answer.items), answer.declined) == (items, not items)
    printed = rlsys("qa", "ask", PLANETS, MOST_MOONS, *flags).splitlines()
    assert printed[0] == ("answer:     Saturn" if items else f"declined:   {answer.reason}")
    record = {"id": "a", "table": "planets.csv", "question": MOST_MOONS, "answer": "Saturn"}
    data = write_questions(tmp_path, record)
    assert rlsys("qa", "predict", data, *flags) == "\t".join(["a", *items]) + "\n"
    if "always_answer" not in options:
        grades = json.loads(rlsys("qa", "evaluate", "--data", data, "--json", *flags))
        shares = [grades[name] for name in ("accuracy", "right", "wrong", "declined")]
        assert shares == [1, bool(items), 0, not items]


@pytest.mark.parametrize("threshold", [-0.1, 65, math.nan])
def test_a_threshold_is_a_confidence(rlsys, unsure, threshold):
    with pytest.raises(RlsysError, match="from 0 to 1"):
        Model.load(unsure).ask(PLANETS, MOST_MOONS, threshold=threshold)
    for command in [
        ("ask", PLANETS, MOST_MOONS),
        ("predict", EXAMPLE_SET / "dev.tsv"),
        ("evaluate", "--data", EXAMPLE_SET),
    ]:
        flags = "--model", unsure, f"--threshold={threshold}"
        assert "from 0 to 1" in rlsys("qa", *command, *flags, status=1)


def test_json_has_the_same_keys_for_an_answer_a_declined_one_and_its_guess(rlsys, unsure):
    command = ("qa", "ask", PLANETS, MOST_MOONS, "--model", unsure, "--json")
    declined, given = json.loads(rlsys(*command)), json.loads(rlsys(*command, "--always-answer"))
    keys = """question answer columns rows units program english confidence warnings cells declined
        reason guess"""
    assert list(declined) == list(given) == keys.split()
    assert (declined["declined"], declined["guess"]) == (True, given)
    assert declined["reason"] == Model.load(unsure).ask(PLANETS, MOST_MOONS).reason
    assert [declined[key] for key in ("answer", "columns", "rows", "cells")] == [[]] * 4
    assert (given["declined"], given["reason"], given["guess"]) == (False, None, None)
    assert (given["columns"], given["rows"]) == (["Planet"], [["Saturn"]])


def test_ask_prints_a_table_in_aligned_columns(rlsys, unsure, monkeypatch):
    answer = answer_of(STAFF, "legal", 'where("Team", "legal") | cells("Name") | cells("Age")')
    monkeypatch.setattr(Model, "ask", lambda *_, **__: answer)
    assert rlsys("qa", "ask", PLANETS, "legal", "--model", unsure).splitlines()[:3] == [
        "answer:     Name | Age",
        "            Ada  | 31",
        "            Cy   | 28",
    ]


def test_a_declined_question_leaves_the_rest_of_its_batch_answered(run, tmp_path, capsys):
    asked = {"a": MOST_WINS, "b": IN_MARCH, "c": MOST_WINS}
    records = [{"id": id_, "table": "dated.csv", "question": text} for id_, text in asked.items()]
    data = write_questions(tmp_path, *records)
    answers = Model.load(run).ask_many(tmp_path / "dated.csv", asked.values(), always_answer=True)
    assert [answer.items for answer in answers] == [("Moles",), (), ("Moles",)]
    assert main(["qa", "predict", str(data), "--model", str(run), "--always-answer"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "a\tMoles\nb\nc\tMoles\n"
    assert f"question b: {answers[1].reason}" in " ".join(printed.err.split())


@pytest.mark.parametrize(("threshold", "counts"), [(0, [2, 3, 2]), (1, [3, 0, 4])])
def test_right_wrong_and_declined_sum_to_one(rlsys, unsure, tmp_path, threshold, counts):
    moons = {"table": "planets.csv", "question": MOST_MOONS}
    dated = {"table": "dated.csv", "question": IN_MARCH, "answer": "Herons"}
    data = write_questions(
        tmp_path,
        moons | {"answer": "Saturn"},
        moons | {"answer": "Mars"},
        moons | {"answer": "Mars", "may_decline": True},
        moons | {"answer": None},
        dated,
        dated | {"may_decline": True},
        dated | {"table": "gone.csv"},
    )
    command = ("qa", "evaluate", "--data", data, "--model", unsure, "--threshold", threshold)
    grades = json.loads(rlsys(*command, "--json"))
    assert [7 * grades[name] for name in ("right", "wrong", "declined")] == pytest.approx(counts)
    assert (grades["accuracy"], grades["unanswered"]) == (1 / 7, 3)
    assert f"{counts[0] / 7:.2%} right, {counts[1] / 7:.2%} wrong" in rlsys(*command)
