import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.tables.problem import ProblemMaker
from rlsys.envs.tables.table import Field, Table, View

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
        (["12,345", "9,100", "12,34", "7,000"], [12345, 9100, 12, 7000]),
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
        (["October 12", "1 Nov"], [1012, 1101]),
        (["01/02/2024", "13/02/2024"], [20240201, 20240213]),
        (["01/02/2024", "02/13/2024"], [20240102, 20240213]),
        (["01/02/2024", "03/04/2023"], [20240000, 20230000]),
    ],
)
def test_dates_and_that_a_day_is_never_guessed_to_be_a_month(cells, dates):
    np.testing.assert_array_equal(view(cells, View.DATE), dates)


def test_a_last_row_of_totals_is_not_data():
    assert Table.from_rows(["a", "b"], [["x", "1"], ["Total", "1"]]).row_count == 1
    assert Table.from_rows(["a", "b"], [["Total", "1"], ["x", "1"]]).row_count == 2
    assert Table.from_rows(["Film", "b"], [["x", "1"], ["Total Recall", "7"]]).row_count == 2


CELL = st.text(st.sampled_from("0123456789 ,.:-/e+()$may²٣") | st.characters(), max_size=12)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), CELL)
def test_any_cells_and_question_give_a_problem(rows, question):
    problem = ProblemMaker(Table.from_rows(["a", question], rows)).pose(f"above {question}")
    assert not np.isinf(problem.table.values).any()
    assert np.isfinite(problem.features.columns.numbers).all()
