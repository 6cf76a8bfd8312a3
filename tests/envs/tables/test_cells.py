import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.literals import NO_FIELD, Kind
from rlsys.envs.tables.table.rowsets import members
from rlsys.envs.tables.table.table import Field, Table, View

NAN = math.nan


def view(cells, kind):
    table = Table.from_rows(["x"], [[cell] for cell in cells])
    return table.values[table.fields.index(Field(0, kind))]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (
            ["1,234.5", "−3", "$-7", "-$8", "12%", ".5", "", "n/a"],
            [1234.5, -3, -7, -8, 12, 0.5, NAN, NAN],
        ),
        (["1:02.5", "1:00:00", "59.9"], [62.5, 3600, 59.9]),
        (["1.234,5", "0,25", "7"], [1234.5, 0.25, 7]),
        (["1 234 567", "12\u00a0000", "1'000"], [1234567, 12000, 1000]),
        (["(1,200)", "300", "$2.5 million", "1.5E+03"], [-1200, 300, 2.5e6, 1500]),
        (["45.00-", "1999-", "#DIV/0!", "2"], [-45, 1999, NAN, 2]),
        (["12,345", "9,100", "12,34", "7,000"], [12345, 9100, NAN, 7000]),
        (["CHF 1'200.50", "CHF -3", "-CHF 4", "CHF-5", "(CHF 6)"], [1200.5, -3, -4, -5, -6]),
        (["1 200,50 kr", "kr. 7,25", "-3,5 kr", "(1 000,5) kr"], [1200.5, 7.25, -3.5, -1000.5]),
        (["R$ 1.200,50", "-R$ 3,00", "R$ (4,00)", "12,5 %"], [1200.5, -3, -4, 12.5]),
        (["5 €", "€5", "-€ 6", "($7.50)", "$ (8)", "(9%)", "(2 €)"], [5, 5, -6, -7.5, -8, -9, -2]),
        (["₹12,34,567", "1,00,000.5", "1\u202f000"], [1234567, 100000.5, 1000]),
        (["1E3", "6.6e-134", "-2E+2", "12E4A", "1e999"], [1000, 6.6e-134, -200, NAN, NAN]),
        (["7:05pm", "11:00 AM", "12:10 a.m.", "12:30 PM", "19:05"], [1145, 660, 10, 750, 1145]),
        (["W 21–3", "B-52", "3rd", "7[1]"], [21, 52, 3, 7]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(view(cells, View.NUMBER), numbers)


def test_a_column_that_proves_no_decimal_mark_follows_its_table():
    assert Table.from_rows(["a", "b"], [["1.500", "0,5"]]).values[2:].tolist() == [[1500], [0.5]]
    assert Table.from_rows(["a", "b"], [["1.500", "0.5"]]).values[2:].tolist() == [[1.5], [0.5]]


def test_the_second_number_of_a_score_is_not_negative():
    np.testing.assert_array_equal(view(["3-1", "0–2", "5"], View.SECOND), [1, 2, NAN])


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (
            ["May 3, 1990", "4th of June 1991", "1992-07-05", "Aug 1993"],
            [19900503, 19910604, 19920705, 19930800],
        ),
        (["3-May-75", "Sept. 9, 2001", "1999"], [19750503, 20010909, 19990000]),
        (["2024/3/9", "31.12.2023", "Tue, 2 Jan 2024"], [20240309, 20231231, 20240102]),
        (["2024-01-02T06:00:00Z", "Jan 2, 2024 6:00 pm"], [20240102.25, 20240102.75]),
        (["13/01/2024 12:00", "2 Jan 2024 12:00am", "2 Jan 18:00"], [20240113.5, 20240102, NAN]),
        (["October 12", "1 Nov"], [1012, 1101]),
        (["01/02/2024", "13/02/2024"], [20240201, 20240213]),
        (["01/02/2024", "02/13/2024"], [20240102, 20240213]),
    ],
)
def test_dates(cells, dates):
    np.testing.assert_array_equal(view(cells, View.DATE), dates)


def matched(cells, question, kind):
    problem = ProblemMaker(Table(["x"], [cells])).pose(question)
    literals = [literal for literal in problem.literals if literal.field != NO_FIELD]
    return [members(literal.rows).tolist() for literal in literals if literal.kind is kind]


def test_a_date_matches_its_whole_day():
    stamps = ["2024-01-01 23:59:59", "2024-01-02", "2024-01-02 23:59:59.9", "2024-01-03 00:00"]
    assert matched(stamps, "on 2 January 2024", Kind.DATE) == [[1, 2]]


def test_a_time_of_day_matches_on_either_clock():
    assert matched(["7:05 am", "19:05", "7:05 pm"], "at 7:05pm", Kind.NUMBER) == [[1, 2]]


@pytest.mark.parametrize("row", range(7))
def test_grades_differ_by_their_marks(row):
    grades = ["A+", "A-", "AB+", "B", "C", "C++", "C#"]
    assert matched(grades, f"who got {grades[row]}?", Kind.CELL) == [[row]]


CELL = st.text(st.sampled_from("0123456789 ,.:-/e+()$may²٣") | st.characters(), max_size=12)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), CELL)
def test_any_cells_and_question_give_a_problem(rows, question):
    problem = ProblemMaker(Table.from_rows(["a", question], rows)).pose(f"above {question}")
    assert not np.isinf(problem.table.values).any()
    assert np.isfinite(problem.features.columns.numbers).all()
