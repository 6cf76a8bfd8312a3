import math
from datetime import date

import numpy as np
import pytest

from rlsys.envs.tables.table.table import Field, Table
from rlsys.envs.tables.table.views import View

NAN = math.nan
PLACES = ["Lyon, France", "Graz (Styria, Austria)", "", "Nice\nFRANCE", "Bonn"]


def read(view, *columns):
    """The values and texts of a view of the last column; None if it has no such view."""
    table = Table(list("abc"[: len(columns)]), columns)
    if (field := Field(len(columns) - 1, view)) not in table.fields:
        return None
    index = table.fields.index(field)
    return table.values[index], table.texts.get(index)


@pytest.mark.parametrize(
    ("view", "cells", "values"),
    [
        (View.TEXT, ["Zoë", "b", "ZOE[1]", "", " b "], [0, 1, 0, NAN, 1]),
        (View.TEXT, ["A+", "A", "A-", "C++", "C#", "a+"], [0, 1, 2, 3, 4, 0]),
        (View.MARGIN, ["W 21–3", "L 7-10", "bye"], [18, 3, NAN]),
        (View.COMBINED, ["W 21–3", "L 7-10", "bye"], [24, 17, NAN]),
        (View.YEAR, ["3 May 1990", "1991-07-05 23:59", "May 4"], [1990, 1991, NAN]),
        (View.YEARS, ["1981–87", "1998-02", "1950 to 1975", "1999"], [6, 4, 25, NAN]),
        (View.FREQUENCY, ["a", "b", "A", "-", "a"], [3, 1, 3, NAN, 3]),
        (View.ITEMS, PLACES, [2, 3, 0, 2, 1]),
        (View.TAIL, PLACES, [0, 1, NAN, 0, 4]),
    ],
)
def test_values(view, cells, values):
    np.testing.assert_array_equal(read(view, cells)[0], values)


@pytest.mark.parametrize(
    ("view", "cells", "texts"),
    [
        (View.HEAD, PLACES, ["Lyon", "Graz", "", "Nice", "Bonn"]),
        (View.TAIL, PLACES, ["France", "Austria", "", "FRANCE", "Bonn"]),
        (View.MONTH_NAME, ["2024-02-29", "1 Dec 2023", "?"], ["February", "December", ""]),
        (View.YEAR_NAME, ["2024-02-29", "1 Dec 2023", "?"], ["2024", "2023", ""]),
    ],
)
def test_texts(view, cells, texts):
    assert read(view, cells)[1] == texts


def test_durations_run_from_the_column_of_dates_before():
    starts, ends = [date(1999, 12, 31), date(2024, 2, 1)], [date(2001, 3, 1), date(2024, 3, 1)]
    columns = list(map(str, starts)), list(map(str, ends))
    days = [(end - start).days for start, end in zip(starts, ends, strict=True)]
    assert read(View.DAYS, *columns)[0].tolist() == days
    assert read(View.YEARS, *columns)[0].tolist() == [2, 0]
    assert read(View.DAYS, *reversed(columns)) is None


@pytest.mark.parametrize("view", [View.NUMBER, View.DATE, View.HEAD, View.FREQUENCY])
def test_distinct_names_have_no_further_view(view):
    assert read(view, ["Ann", "Bob", "Cy", "Unit 7"]) is None


def test_a_column_whose_days_could_be_months_is_listed():
    unclear, clear = ["01/02/2024", "03/03/2024"], ["13/02/2024", "01/02/2024"]
    assert "01/02/2024" in Table(["a"], [unclear]).ambiguities[0].reason
    assert not Table(["a", "b"], [unclear, clear]).ambiguities


def test_a_column_that_proves_both_orders_of_dates_is_unclear():
    mixed, clear = ["13/01/2024", "01/15/2024", "01/02/2024"], ["20/01/2024"] * 3
    assert "01/02/2024" in Table(["a"], [mixed]).ambiguities[0].reason
    assert "01/02/2024" in Table(["a", "b"], [mixed, clear]).ambiguities[0].reason


def test_a_bare_year_has_no_place_among_dates_without_one():
    table = Table(["Day"], [["3 May", "4 June", "5 July", "1998"]])
    dates = table.values[table.fields.index((0, View.DATE))]
    np.testing.assert_array_equal(dates, [503, 604, 705, np.nan])


@pytest.mark.parametrize(
    ("name", "cells", "view", "values"),
    [
        ("Conversion rate", "0.25 0.08 0.41", View.NUMBER, [0.25, 0.08, 0.41]),
        ("Candidate", "45000 45100 45200", View.NUMBER, [45000, 45100, 45200]),
        ("Budget", "20240215 19991231 20100101", View.NUMBER, [20240215, 19991231, 20100101]),
        ("Temperature", "12.5 -9999 9 11", View.NUMBER, [12.5, np.nan, 9, 11]),
        ("Change", "1200 -999 -400 80", View.NUMBER, [1200, -999, -400, 80]),
        ("Opened", "2023年10月5日 2024年1月8日", View.DATE, [20231005, 20240108]),
    ],
)
def test_a_column_is_told_from_those_that_look_like_it(name, cells, view, values):
    table = Table([name], [cells.split()])
    np.testing.assert_array_equal(table.values[table.fields.index((0, view))], values)
