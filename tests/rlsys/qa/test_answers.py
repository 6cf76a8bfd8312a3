"""Choosing an answer, its forms and its grades, on beams that are made by hand."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rlsys.actors.tables.candidates import MOST_ROWS, decode
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.datasets.scoring import gold_answer
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.table import Table
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import BeamScores, RankerSettings
from rlsys.qa.answering.answers import Answer, Candidate
from rlsys.qa.answering.choosing import choose
from rlsys.qa.evaluation import Grades, Mark
from tests.support.answers import STAFF, answer_of, beam_of

BY_TEAM = "the number and average age by team", 'group("Team") | count() | average("Age")'
NO_CAUSES = np.empty((0, 0))


@pytest.mark.parametrize(
    ("ranker", "answer", "confidence"), [("results", "7", 5 / 9), ("paper", "x", 4 / 9)]
)
def test_our_ranker_pools_programs_by_answer_and_the_papers_does_not(ranker, answer, confidence):
    problem = ProblemMaker(Table(["A", "B", "C"], [["x"], ["7"], ["7.0"]])).pose("which?")
    beam = beam_of(problem, {'cells("A")': 4, 'cells("B")': 3, 'cells("C")': 2})
    settings = RankerSettings(kind=ranker, loss="pairwise")
    scores = BeamScores([beam.step_log_probs], NO_CAUSES)
    chosen = choose(problem, [beam], scores, settings, Calibration())
    assert (chosen.items, chosen.confidence) == ((answer,), pytest.approx(confidence))


LEGAL_SHARE = 'where("Team", "legal") | sum("Age") | overall()'


@pytest.mark.parametrize(
    ("first", "second", "is_pooled"),
    [
        ('cells("Name") | cells("Age")', 'cells("Age") | cells("Name")', True),
        ('cells("Name") | cells("Age")', 'cells("Name") | cells("Team")', False),
        (f"{LEGAL_SHARE} | percent()", f"{LEGAL_SHARE} | ratio()", True),
        ('sort_up("Age") | cells("Name")', 'sort_down("Age") | cells("Name")', False),
    ],
    ids=["order of columns", "other columns", "scale of a share", "order of rows"],
)
def test_answers_that_say_the_same_share_their_chance(first, second, is_pooled):
    answer = answer_of(STAFF, "the share of age in legal, sorted", {first: 0.6, second: 0.4})
    assert answer.confidence == pytest.approx(1 if is_pooled else 0.6, abs=1e-4)


def test_a_word_that_is_out_of_reach_lowers_the_confidence_by_its_signs_weight():
    problem = ProblemMaker(STAFF).pose("total age")
    beam = beam_of(problem, {'sum("Age")': 0.5, "count()": 0.25})
    settings = RankerSettings(loss="pairwise")
    scores = BeamScores([beam.step_log_probs], np.array([[0, 0.1, 0], [0.5, 0.25, 0]]))
    plain = choose(problem, [beam], scores, settings, Calibration())
    # Any is right; the policy's chance of the answer, and of the beam; the program's; in reach.
    opinions = [1, 1e-3, 0.5, 0.5, 0.75, 0.25, 2 / 3, 1 / 3, 0.25, 0.75]
    assert plain.signs == pytest.approx([*map(math.log, opinions), 0])
    assert plain.confidence == pytest.approx(2 / 3)
    weighed = Calibration(sign_weights=(0,) * 8 + (1, 0, 0))
    # Odds of 2, times the 1/4 that the question is in reach.
    assert choose(problem, [beam], scores, settings, weighed).confidence == pytest.approx(1 / 3)


def test_a_table_has_columns_and_rows_and_its_items_are_their_cells():
    answer = answer_of(STAFF, "sorted", 'sort_down("Salary") | cells("Name") | cells("Team")')
    assert answer.columns == ("Name", "Team")
    assert answer.rows[:3] == (("Di", ""), ("Ada", "Legal"), ("Ed", "Design"))
    assert answer.items == sum(answer.rows, ())
    assert str(answer).splitlines()[1] == "Ada | Legal"
    assert (answer.declined, answer.reason, answer.guess) == (False, None, None)


def test_a_figure_is_a_table_of_one_cell():
    answer = answer_of(STAFF, "total age", 'sum("Age")')
    assert (answer.columns, answer.rows, answer.items) == (("sum(Age)",), (("195",),), ("195",))
    pd.testing.assert_frame_equal(answer.to_frame(), pd.DataFrame({"sum(Age)": [195]}))


def test_a_frame_types_numbers_and_dates_and_keeps_codes_and_gaps():
    frame = answer_of(STAFF, "all details", "all_cells()").to_frame()
    hired = pd.to_datetime(["2021-05-03", "2019-11-20", None, "2023-01-15", "2022-06-09"])
    expected = {
        "Name": ["Ada", "Bo", "Cy", "Di", "Ed"],
        "Team": ["Legal", "Design", "Legal", None, "Design"],
        "Salary": [1200.5, 300.25, None, 3000, 800],
        "Age": [31, 45, 28, 52, 39],
        "Hired": hired,
        "Badge": ["00417", "00093", "01550", "00008", "00761"],
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_dtype=False)
    assert "".join(dtype.kind for dtype in frame.dtypes) == "OOfiMO"


@pytest.mark.parametrize(
    "cells",
    [("2-1", "0-0", "4-2"), ("12", "7", "closed"), ("May 2021", "June 2021", "July 2022")],
    ids=["scores", "a remark", "months"],
)
def test_cells_that_are_more_or_less_than_a_number_or_a_day_stay_text(cells):
    frame = answer_of(Table(["Result"], [list(cells)]), "results", 'cells("Result")').to_frame()
    assert tuple(frame.Result) == cells


def test_a_code_with_no_zero_in_front_is_text_like_the_rest_of_its_column():
    table = Table(["City", "Code"], [["Leipzig", "Berlin"], ["04109", "10115"]])
    answer = answer_of(table, "code of berlin", 'where("City", "berlin") | cells("Code")')
    assert list(answer.to_frame().Code) == ["10115"]


def test_a_frame_keeps_the_time_of_day():
    cells = ["2024-03-15 08:30:00", "2024-03-15 23:59:59", "2024-12-31 00:00:01"]
    frame = answer_of(Table(["Seen"], [cells]), "when", 'cells("Seen")').to_frame()
    assert list(frame.Seen) == list(map(pd.Timestamp, cells))


def test_the_figures_of_groups_are_numbers_beside_their_keys():
    frame = answer_of(STAFF, *BY_TEAM).to_frame()
    assert list(frame) == ["Team", "count", "average(Age)"]
    assert frame.set_index("Team").loc[["Legal", "Design"]].to_dict("list") == {
        "count": [2, 2],
        "average(Age)": [29.5, 42],
    }


@pytest.mark.parametrize(
    ("question", "printed", "text", "value"),
    [
        ("is there anyone in legal?", 'where("Team", "legal") | any()', "yes", True),
        ("is everyone in legal, all of them?", 'where("Team", "legal") | every()', "no", False),
    ],
)
def test_a_truth_is_a_word_and_in_a_frame_a_bool(question, printed, text, value):
    answer = answer_of(STAFF, question, printed)
    assert answer.items == (text,)
    pd.testing.assert_frame_equal(answer.to_frame(), pd.DataFrame({"answer": [value]}))


def test_a_list_that_is_longer_than_a_beam_writes_out_comes_back_whole():
    names = [f"tree {number}" for number in range(MOST_ROWS + 20)]
    problem = ProblemMaker(Table(["Name"], [names])).pose("names")
    policy = Policy.from_seed(EncoderSettings(width=16), np.arange(2, dtype=np.int32), 0)
    answer = choose(problem, decode(policy, [problem], 64), None, None, Calibration())
    listed = next(c for c in answer.beam if str(problem.program(c.actions)) == 'cells("Name")')
    answer = replace(answer, beam=[listed])
    assert len(listed.answer) == MOST_ROWS
    assert answer.items == tuple(names) == tuple(answer.to_frame().Name)
    assert len(answer.rows) == len(answer.cells) == len(names)


def test_a_declined_answer_is_empty_and_its_guess_is_not():
    given = answer_of(STAFF, *BY_TEAM)
    answer = replace(given, reason="No.")
    assert (answer.declined, answer.warnings, str(answer)) == (True, ("No.",), "")
    assert (answer.columns, answer.rows, answer.items, answer.cells) == ((), (), (), [])
    assert answer.to_frame().empty
    assert repr(answer) == "Answer(declined, reason='No.')"
    guess = answer.guess
    assert (guess.declined, guess.guess) == (False, None)
    assert (guess.columns, guess.rows, guess.items) == (given.columns, given.rows, given.items)
    assert replace(answer, has_guess=False).guess is None


def pages(answer, folder):
    answer.write_html(folder / "why.html")
    return answer._repr_html_(), (folder / "why.html").read_text("utf-8")


def test_html_shows_a_table_as_one_and_keeps_markup_as_text(tmp_path):
    table = Table(["<i>Name</i>", "Size"], [["<b>ash</b>", "elm"], ["2", "1"]])
    for page in pages(answer_of(table, "list", 'cells("<i>Name</i>") | cells("Size")'), tmp_path):
        assert "<tr><th>&lt;i&gt;Name&lt;/i&gt;</th><th>Size</th></tr>" in page
        assert "<tr><td>&lt;b&gt;ash&lt;/b&gt;</td><td>2</td></tr>" in page
        assert "<b>" not in page
        assert "<i>" not in page


def test_html_gives_the_reason_for_declining_once_and_as_text_in_place_of_the_answer(tmp_path):
    answer = replace(answer_of(STAFF, "total age", 'sum("Age")'), reason="No <b>such</b> cell.")
    for page in pages(answer, tmp_path):
        assert page.count("No &lt;b&gt;such&lt;/b&gt; cell.") == 1
        assert "<b>" not in page
        assert "<dt>Answer</dt>" not in page
    assert "195" not in answer._repr_html_()


def test_grades_count_an_unanswered_question_as_wrong():
    def answered(beam, confidence):
        candidates = [Candidate((), (item,), 1, 1, None, None) for item in beam]
        return Mark.of(
            Question("", "", None, gold_answer(["a"])), Answer(None, candidates, confidence)
        )

    grades = Grades.of([answered("a", 0.95), answered("ba", 0.95), answered("b", 0.2)], total=4)
    assert (grades.accuracy, grades.oracle_accuracy, grades.unanswered) == (0.25, 0.5, 1)
    assert grades.calibration_error == pytest.approx(2 / 4 * (0.95 - 0.5) + 1 / 4 * 0.2)
    assert (grades.right, grades.wrong, grades.declined) == (0.25, 0.5, 0.25)


@pytest.mark.parametrize(
    ("gold", "may_decline", "told", "share", "accuracy"),
    [
        ("195", False, "answered", "right", 1),
        ("195", False, "declined", "declined", 1),
        ("195", False, "no guess", "declined", 0),
        ("7", False, "answered", "wrong", 0),
        ("7", False, "declined", "declined", 0),
        ("195", True, "answered", "right", 1),
        ("7", True, "answered", "wrong", 0),
        ("7", True, "declined", "right", 0),
        ("[]", False, "answered", "wrong", 0),
        ("[]", False, "declined", "right", 0),
        ("[]", False, "no guess", "right", 0),
    ],
)
def test_a_question_is_just_one_of_right_wrong_and_declined(
    gold, may_decline, told, share, accuracy
):
    answer = answer_of(STAFF, "total age", 'sum("Age")')
    if told != "answered":
        answer = replace(answer, reason="No.", has_guess=told == "declined")
    question = Question("", "", None, WrittenAnswer.read(gold), may_decline=may_decline).on(STAFF)
    grades = Grades.of([Mark.of(question, answer)], total=1)
    shares = {"right": grades.right, "wrong": grades.wrong, "declined": grades.declined}
    assert shares == dict.fromkeys(shares, 0) | {share: 1}
    assert grades.accuracy == accuracy
