"""Dates in their many forms, against the standard library's calendar and zones."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.table import Field, Table, View

LAW = settings(max_examples=15, deadline=None, derandomize=True)
DAYS = st.lists(st.dates(date(1975, 1, 1), date(2035, 12, 31)), min_size=1, max_size=5)
INSTANTS = st.integers(10**9, 2 * 10**9).map(lambda s: datetime.fromtimestamp(s, UTC))
OFFSETS = st.integers(-24, 28).map(lambda halves: timezone(timedelta(minutes=30 * halves)))


def column(header, cells, **stated):
    return Table([header], [list(cells)], conventions=Conventions(totals="keep", **stated))


def dates(table):
    return table.values[table.fields.index(Field(0, View.DATE))].tolist()


def ordinal(day):
    return int(f"{day:%Y%m%d}")


@pytest.mark.parametrize(
    "spell",
    [
        "{:%Y%m%d}".format,
        "{:%d%b%Y}".format,
        "{:%Y-%b-%d}".format,
        "{:%A, %B %d, %Y}".format,
        lambda day: str((day - date(1899, 12, 30)).days),
        lambda day: str((day - date(1970, 1, 1)).days * 86_400),
        lambda day: str((day - date(1970, 1, 1)).days * 86_400_000),
    ],
)
@LAW
@given(DAYS)
def test_a_day_is_read_back(spell, days):
    assert dates(column("Order date", map(spell, days))) == list(map(ordinal, days))


@pytest.mark.parametrize("form", ["%Y/%m", "%m/%Y", "%b-%y", "%b '%y", "%Y%m", "%YM%m", "%Y-%b"])
@LAW
@given(DAYS)
def test_a_month_is_read_back(form, days):
    days = [*days, date(2024, 3, 1)]
    table = column("Month", (day.strftime(form) for day in days), last_year=2040)
    assert dates(table) == [ordinal(day) - day.day for day in days]


@pytest.mark.parametrize(
    ("form", "order"),
    [("%d/%m/%y", "day-first"), ("%m-%d-%y", "month-first"), ("%y/%m/%d", "year-first")],
)
@LAW
@given(DAYS)
def test_conventions_settle_the_order_and_the_century(form, order, days):
    table = column("Date", (d.strftime(form) for d in days), date_order=order, last_year=2040)
    assert (dates(table), table.ambiguities) == (list(map(ordinal, days)), [])


@LAW
@given(st.lists(st.dates(date(1930, 1, 1), date(2020, 12, 31)), min_size=1, max_size=6))
def test_years_of_birth_are_right_or_unclear(days):
    table = column("Born", (f"{day:%d-%b-%y}" for day in days))
    assert table.ambiguities or dates(table) == list(map(ordinal, days))


@LAW
@given(INSTANTS, st.lists(st.tuples(st.integers(0, 3000), OFFSETS), min_size=2, max_size=6))
def test_times_in_any_zones_sort_as_their_instants(start, pairs):
    times = [(start + timedelta(minutes=after)).astimezone(zone) for after, zone in pairs]
    values = np.array(dates(column("Time", (time.isoformat() for time in times))))
    assert (values[:, None] < values).tolist() == [[a < b for b in times] for a in times]


@LAW
@given(st.lists(st.tuples(INSTANTS, OFFSETS), min_size=1, max_size=4))
def test_a_stated_zone_decides_the_day(pairs):
    cells = (time.astimezone(zone).isoformat() for time, zone in pairs)
    days = np.floor(dates(column("Time", cells, time_zone="Europe/Berlin"))).tolist()
    assert days == [ordinal(time.astimezone(ZoneInfo("Europe/Berlin"))) for time, _ in pairs]


def test_zones_may_be_named():
    times = ["09:00 EDT", "5:30 am PT", "14:00 Europe/Berlin", "12:45Z"]
    table = column("Time", (f"2024-07-01 {time}" for time in times))
    assert np.argsort(dates(table)).tolist() == [2, 1, 3, 0]
    assert (
        "IST"
        in column("Time", ["2024-07-01 09:00 IST", "2024-07-01 09:00 UTC"]).ambiguities[0].reason
    )


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("x", "2023-12|2024-01", [20231200, 20240100]),
        ("x", "Nov-23|Dec-23|Jan-24", [20231100, 20231200, 20240100]),
        ("x", "Feb-01|Feb-02|Feb-03", [201, 202, 203]),
        ("x", "2024Q1|Q2 2024|Q3-24", [20240100, 20240400, 20240700]),
        ("x", "2024-W05|2025-W01", [20240129, 20241230]),
        ("Born", "15-Mar-38|20-Jun-65|30-Jan-99", [19380315, 19650620, 19990130]),
        ("Expiry", "15-Mar-30|20-Jun-45", [20300315, 20450620]),
        ("Date", "45366|45384.5|2024-01-02", [20240315, 20240402.5, 20240102]),
    ],
)
def test_clear_columns(header, cells, values):
    table = column(header, cells.split("|"))
    assert (dates(table), table.ambiguities) == (values, [])


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Season", "2001-02|2002-03"),
        ("Tenure", "2001-05|2003-08"),
        ("Salary", "45366|45384"),
        ("Sales to date", "45366|45384"),
        ("Order id", "20240115|20240116|20240117"),
        ("Lap time", "45|52"),
    ],
)
def test_numbers_that_only_look_like_dates(header, cells):
    assert column(header, cells.split("|")).kinds != ("date",)


def test_dates_that_may_start_with_their_year_are_unclear():
    table = column("Date", ["24/02/15", "24/02/27", "24/03/09", "23/11/30"])
    assert "year-first" in table.ambiguities[0].reason


def test_a_day_that_does_not_exist_is_listed():
    table = column("Day", ["2024-01-02", "2024-02-30", "2024-01-03"])
    assert table.left_out == [("a cell of 'Day'", "not a date", ["2024-02-30"], [0])]
