"""The views of a column of dates, and what about them is unclear."""

import math
import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, tzinfo
from itertools import filterfalse

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells.calendar import day_numbers
from rlsys.envs.tables.table.cells.dates import (
    LAST_YEAR,
    Date,
    DateOrder,
    may_start_with_years,
    only_order,
    read_year,
    unclear_date,
)
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.columns.dates.centuries import last_years
from rlsys.envs.tables.table.columns.dates.compact import QUARTER
from rlsys.envs.tables.table.columns.dates.days import Days, read_date
from rlsys.envs.tables.table.columns.dates.zones import in_one_zone, zones_of
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.views import CALENDAR, LAST_INSTANT, WITHIN_A_YEAR, Reading, View

_ALL_FIGURES = re.compile(r"\d+([-/.])\d+\1\d+")
_WEEKDAY_OF_DAY_ZERO = 1
_MONTH_NAMES = ("", *map(str.title, words.MONTH_NAMES))
_OF_THE_YEAR = View.DATE | View.YEAR | View.YEAR_NAME | View.YEARS | View.DAYS | CALENDAR
_OF_THE_DAY = View.DATE | View.YEAR | View.YEAR_NAME | View.MONTH_NAME | CALENDAR
# Read with this as the last year, those of two digits stand out from the rest.
_TELLTALE_YEAR = 199


def read_dates(column: Column, days: Days, order: DateOrder, conventions: Conventions) -> Meaning:
    """Where a column can be read in two ways, its views are those of the likelier."""
    order, other_order, unclear = _orders(days, order, conventions)
    last_year, other_year = _last_years(column, days, order, conventions)
    instants, ambiguities = _instants(days, order, last_year), []
    if unclear:
        first, second = sorted((order.value, other_order.value))
        reason = (
            f"In the column {column.name!r}, dates such as {unclear} could be "
            f"{f'{first} or {second}'.replace('-', ' ')}. Say which with --date-order {first} or "
            f"--date-order {second}."
        )
        views = WITHIN_A_YEAR | (_OF_THE_YEAR if other_order is DateOrder.YEAR_FIRST else View(0))
        other = list(_views(column, _instants(days, other_order, last_year)))
        ambiguities.append(
            Ambiguity(column.place, views, reason, other_reading=other, has_guess=False)
        )
    if other_year != last_year:
        others = _instants(days, order, other_year)
        ambiguities += _unclear_century(column, instants, others, min(last_year, other_year))
    instants, of_zones = _with_zones(column, days, instants, conventions)
    meaning = Meaning("date", list(_views(column, instants)), ambiguities=ambiguities + of_zones)
    meaning.left_out += column.unread(meaning.readings[0].values, "not a date")
    return meaning


def _orders(
    days: Days, order: DateOrder, conventions: Conventions
) -> tuple[DateOrder, DateOrder, str]:
    """The likelier order, another, and a date that could be in either, if there is one."""
    if order is DateOrder.YEAR_FIRST and all(map(read_year, filter(None, days.texts))):
        order = only_order(days.orders)
    if order is DateOrder.UNKNOWN and (unclear := unclear_date(days.texts)):
        orders = DateOrder.DAY_FIRST, DateOrder.MONTH_FIRST
        return *(orders if "." in unclear else orders[::-1]), unclear
    is_settled = conventions.date_order or order is DateOrder.YEAR_FIRST
    unclear = "" if is_settled else may_start_with_years(days.texts)
    return order, DateOrder.YEAR_FIRST, unclear


def _unclear_century(
    column: Column, instants: Floats, others: Floats, last_year: int
) -> list[Ambiguity]:
    if not (differs := abs(others - instants) > 0).any():
        return []
    early, late = sorted(int(dates[differs][0] // 10_000) for dates in (instants, others))
    reason = (
        f"In the column {column.name!r}, the year of {column.example(differs[column.codes])} could "
        f"be {early} or {late}. Give the latest year that two digits may stand for, as with "
        f"--last-year {last_year}."
    )
    return [
        Ambiguity(column.place, _OF_THE_YEAR, reason, other_reading=list(_views(column, others)))
    ]


def _last_years(
    column: Column, days: Days, order: DateOrder, conventions: Conventions
) -> tuple[int, int]:
    if conventions.last_year:
        return conventions.last_year, conventions.last_year
    texts = filterfalse(read_year, days.texts)
    dates = filter(None, (read_date(text, order, _TELLTALE_YEAR) for text in texts))
    short = {date.year for date in dates if 0 < date.year <= _TELLTALE_YEAR}
    return last_years(short, column.title) if short else (LAST_YEAR, LAST_YEAR)


def _instants(days: Days, order: DateOrder, last_year: int) -> Floats:
    """For each distinct text, its date's ordinal plus the share of the day that has passed."""
    dates = [read_date(t, order, last_year) or Date(_lone_year(t), 0, 0) for t in days.texts]
    ordinals = np.array([date.ordinal or math.nan for date in dates])[days.codes]
    return ordinals + np.minimum(days.times, LAST_INSTANT) * (ordinals % 100 > 0)


def _lone_year(text: str) -> int:
    """That of `1999` or `spring 1999`, but not of 2024-13-45, which is a slip."""
    return 0 if _ALL_FIGURES.match(text) else read_year(text)


def _with_zones(
    column: Column, days: Days, instants: Floats, conventions: Conventions
) -> tuple[Floats, list[Ambiguity]]:
    """Times in several zones are brought into one, unless that leaves their order as it is."""
    zones = zones_of(days.shapes)
    if len(zones.zones) < (1 if conventions.time_zone else 2):
        return instants, []
    if None in zones.zones:
        rows = (zones.codes == zones.zones.index(None))[column.codes]
        reason = (
            f"In the column {column.name!r}, the time zone of {column.example(rows)} is unclear. "
            "Write it as an offset, such as +05:30."
        )
        return instants, [Ambiguity(column.place, View.DATE, reason, zones.codes[column.codes])]
    if conventions.time_zone:
        return in_one_zone(instants, zones, zoneinfo.ZoneInfo(conventions.time_zone)), []
    counts = np.bincount(zones.codes + 1, column.counts)[1:]
    is_tied = (counts == counts.max()).sum() > 1
    target: tzinfo = (None if is_tied else zones.zones[counts.argmax()]) or UTC
    moved = in_one_zone(instants, zones, target)
    by_time = np.argsort(moved)
    steps, as_written = (
        np.sign(np.nan_to_num(np.diff(times[by_time]))) for times in (moved, instants)
    )
    if np.array_equal(steps, as_written):
        return instants, []
    if not (abs(np.floor(moved) - np.floor(instants)) > 0).any():
        return moved, []
    reason = (
        f"The column {column.name!r} holds times in several zones, so the day of some depends on "
        "the zone. Say which is meant, as with --time-zone UTC."
    )
    other = list(_views(column, instants))
    return moved, [
        Ambiguity(column.place, _OF_THE_DAY, reason, other_reading=other, is_ordered=True)
    ]


def _views(column: Column, instants: Floats) -> Iterator[Reading]:
    """The first is the date's."""
    ordinals = column.spread(instants)
    has_years = 2 * (ordinals >= 10_000).sum() >= (ordinals > 0).sum()
    # Among dates with years, one without a year has no place in the order; and the reverse.
    ordinals = np.where(ordinals < 10_000, np.nan, ordinals) if has_years else ordinals % 10_000
    yield Reading(View.DATE, np.where(ordinals > 0, ordinals, np.nan))
    days, codes = np.unique(np.nan_to_num(instants).astype(np.int32), return_inverse=True)
    years, months = (days // 10_000).tolist(), (days // 100 % 100).tolist()
    has_months = not column.mostly(QUARTER)
    if has_months:
        yield column.named(View.MONTH_NAME, [_MONTH_NAMES[month] for month in months], codes)
    if not has_years:
        return
    yield Reading(View.YEAR, np.floor(ordinals / 10_000))
    yield column.named(View.YEAR_NAME, [str(year or "") for year in years], codes)
    if has_months and len(set(years) - {0}) > 1:
        names = [f"{y}-{m:02}" if y and m else "" for y, m in zip(years, months, strict=True)]
        yield column.named(View.YEAR_MONTH, names, codes)
    numbers = day_numbers(np.where(days > 10_000, days, 0.0))
    if not np.isnan(numbers).all():
        weekdays = np.nan_to_num((numbers + _WEEKDAY_OF_DAY_ZERO) % 7, nan=7).astype(np.intp)
        yield column.named(View.WEEKDAY, [*words.WEEKDAYS, ""], weekdays[codes])
