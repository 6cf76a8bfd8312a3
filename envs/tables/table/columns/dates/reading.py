"""The views of a column of dates, and what about them is unclear."""

import math
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, tzinfo

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells.calendar import day_numbers
from rlsys.envs.tables.table.cells.dates import LAST_YEAR, Date, DateOrder, read_year, unclear_date
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.columns.dates.centuries import last_years
from rlsys.envs.tables.table.columns.dates.compact import QUARTER
from rlsys.envs.tables.table.columns.dates.days import Days, read_date
from rlsys.envs.tables.table.columns.dates.zones import in_one_zone, zones_of
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.views import CALENDAR, LAST_INSTANT, WITHIN_A_YEAR, Reading, View

_WEEKDAY_OF_DAY_ZERO = 1
_MONTH_NAMES = ("", *map(str.title, words.MONTH_NAMES))
_OF_THE_YEAR = View.DATE | View.YEAR | View.YEAR_NAME | View.YEARS | View.DAYS | CALENDAR
_OF_THE_DAY = View.DATE | View.YEAR | View.YEAR_NAME | View.MONTH_NAME | CALENDAR
# Read with this as the last year, those of two digits stand out from the rest.
_TELLTALE_YEAR = 199


def read_dates(column: Column, days: Days, order: DateOrder, conventions: Conventions) -> Meaning:
    """Where a column can be read in two ways, its views are those of the likelier."""
    ambiguities, name = [], repr(column.name)
    unclear = unclear_date(days.texts) if order is DateOrder.UNKNOWN else ""
    other_order = DateOrder.MONTH_FIRST if "." in unclear else DateOrder.DAY_FIRST
    if unclear:
        order = DateOrder.DAY_FIRST if "." in unclear else DateOrder.MONTH_FIRST
    last_year, other_year = _last_years(column, days, order, conventions)
    instants = _instants(days, order, last_year)
    if unclear:
        reason = (
            f"In the column {name}, dates such as {unclear} could be day first or month first. "
            "Say which with --date-order day-first or --date-order month-first."
        )
        other = list(_views(column, _instants(days, other_order, last_year)))
        ambiguities.append(Ambiguity(column.place, WITHIN_A_YEAR, reason, None, other, False))
    if other_year != last_year:
        others = _instants(days, order, other_year)
        if (differs := abs(others - instants) > 0).any():
            years = sorted(int(dates[differs][0] // 10_000) for dates in (instants, others))
            reason = (
                f"In the column {name}, the year of {column.example(differs[column.codes])} could "
                f"be {years[0]} or {years[1]}. Give the latest year that two digits may stand "
                f"for, as with --last-year {min(last_year, other_year)}."
            )
            other = list(_views(column, others))
            ambiguities.append(Ambiguity(column.place, _OF_THE_YEAR, reason, other_reading=other))
    instants, of_zones = _with_zones(column, days, instants, conventions)
    meaning = Meaning("date", list(_views(column, instants)), ambiguities=ambiguities + of_zones)
    meaning.left_out += column.unread(meaning.readings[0].values, "not a date")
    return meaning


def _last_years(
    column: Column, days: Days, order: DateOrder, conventions: Conventions
) -> tuple[int, int]:
    if conventions.last_year:
        return conventions.last_year, conventions.last_year
    dates = filter(None, (read_date(text, order, _TELLTALE_YEAR) for text in days.texts))
    short = {date.year for date in dates if 0 < date.year <= _TELLTALE_YEAR}
    return last_years(short, column.title) if short else (LAST_YEAR, LAST_YEAR)


def _instants(days: Days, order: DateOrder, last_year: int) -> Floats:
    """For each distinct text, its date's ordinal plus the share of the day that has passed."""
    dates = [read_date(t, order, last_year) or Date(_lone_year(t), 0, 0) for t in days.texts]
    ordinals = np.array([date.ordinal or math.nan for date in dates])[days.codes]
    return ordinals + np.minimum(days.times, LAST_INSTANT) * (ordinals % 100 > 0)


def _lone_year(text: str) -> int:
    """That of `1999` or `spring 1999`, but not of 2024-13-45, which is a slip."""
    return read_year(text) if sum(map(str.isdecimal, text)) != len("20241345") or " " in text else 0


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
    steps = (np.sign(np.nan_to_num(np.diff(times[by_time]))) for times in (moved, instants))
    if np.array_equal(*steps):
        return instants, []
    if not (abs(np.floor(moved) - np.floor(instants)) > 0).any():
        return moved, []
    reason = (
        f"The column {column.name!r} holds times in several zones, so the day of some depends on "
        "the zone. Say which is meant, as with --time-zone UTC."
    )
    other = list(_views(column, instants))
    return moved, [Ambiguity(column.place, _OF_THE_DAY, reason, None, other, is_ordered=True)]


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
