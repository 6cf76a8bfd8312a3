"""Dates that only their column shows to be dates, rewritten as yyyy-mm-dd."""

import datetime
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rlsys.envs.tables.table.columns.column import Column
from rlsys.envs.tables.table.words import MONTHS

QUARTER = re.compile(r"^(?:(\d{4})[- /]?q([1-4])|q([1-4])[- /']{0,2}(\d{4}|\d\d))$", re.M)

_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_RUN_TOGETHER = re.compile(rf"^{_YEAR}{_MONTH}{_DAY}(?:[t ]?(\d\d)(\d\d)(\d\d)?(z?))?$", re.M)
_MONTH_RUN_TOGETHER = re.compile(rf"^{_YEAR}{_MONTH}$", re.M)
_YEAR_AND_MONTH = re.compile(rf"^{_YEAR}([-/]|-?m){_MONTH}$", re.M)
_MONTH_AND_YEAR = re.compile(rf"^(0?[1-9]|1[0-2])[-/]{_YEAR}$", re.M)
_NAMED_MONTH = re.compile(rf"^({'|'.join(MONTHS)})\.?([-/]| ?'| |)(\d\d)$", re.M)
_YEAR_AND_NAME = re.compile(rf"^{_YEAR}[-/ ]({'|'.join(MONTHS)})(?:[-/ ](\d\d?))?$", re.M)
_WITHOUT_SPACES = re.compile(rf"^(\d\d?)({'|'.join(MONTHS)})(\d{{4}}|\d\d)\b", re.M)
_WEEK = re.compile(rf"^{_YEAR}-?w(\d\d)$", re.M)
_HYPHENATED = re.compile(r"^(\d\d?)-(\d\d?)-(\d\d)\b", re.M)
_COUNT = re.compile(r"\d{4,19}(?:\.\d+)?")

_OF_DAYS = frozenset(
    "date dates dob born birthday birthdate dt timestamp datetime ts epoch".split()
)
_OF_EVENTS = frozenset("at on time day created updated modified joined hired".split())
_NOT_DATES = frozenset("update candidate mandate validate consolidate".split())
_OF_MONTHS = frozenset("month period yearmonth yyyymm".split())
_OF_OTHER_NUMBERS = frozenset(
    """id no number code sku amount total count phone ref budget revenue sales price cost salary
    income value population views balance""".split()
)
_MOST = 0.9
_LONGEST_SPAN = 15
# A spreadsheet counts days, here from 1913 to 2119; Unix counts seconds, from 1973 to 2100.
_SERIAL_EPOCH, _SERIALS, _LIKELY_SERIALS = np.datetime64("1899-12-30"), (5e3, 8e4), (3.6e4, 5.1e4)
_UNIX_SECONDS = 1e8, 4.1e9


def as_plain_dates(column: Column) -> str:
    """The column's lines, in which a date that lacks its day has the day 00."""
    lines, title = column.lines, column.title
    is_rate = "per" in title or title[-2:] == ["to", "date"]
    ends = {*title[:1], *title[-1:]} if not is_rate else set()
    of_days = bool(ends & _OF_DAYS) or any(e.endswith("date") and e not in _NOT_DATES for e in ends)
    of_months = bool(ends & _OF_MONTHS)
    of_time = of_days or of_months or not (is_rate or _OF_EVENTS.isdisjoint(title[-1:]))

    def all_are(pattern: re.Pattern[str]) -> bool:
        return column.share(pattern.fullmatch) >= _MOST

    is_varied = len(column.distinct) > 2 and _OF_OTHER_NUMBERS.isdisjoint(title)
    if (of_time or is_varied) and all_are(_RUN_TOGETHER):
        return _RUN_TOGETHER.sub(_with_separators, lines)
    if of_time and all_are(_MONTH_RUN_TOGETHER):
        return _MONTH_RUN_TOGETHER.sub(r"\1-\2-00", lines)
    if of_time and column.share(_COUNT.fullmatch):
        lines = _from_counts(column, _SERIALS if of_days else _LIKELY_SERIALS)
    if column.is_whole or not column.mostly(_ANY_FORM):
        return lines
    if column.mostly(_YEAR_AND_MONTH) and _are_months(column, of_days or of_months):
        lines = _YEAR_AND_MONTH.sub(r"\1-\3-00", lines)
    if column.mostly(_NAMED_MONTH) and _are_years(column, of_months):
        lines = _NAMED_MONTH.sub(r"00-\1-\3", lines)
    if of_days and column.mostly(_HYPHENATED):
        lines = _HYPHENATED.sub(r"\1/\2/\3", lines)
    for pattern, plain in _PLAIN_FORMS.items():
        if column.mostly(pattern):
            lines = pattern.sub(plain, lines)
    return lines


def _with_separators(found: re.Match[str]) -> str:
    day = "-".join(found.groups()[:3])
    return f"{day} {found[4]}:{found[5]}:{found[6] or '00'}{found[7]}" if found[4] else day


def _first_month(quarter: re.Match[str]) -> str:
    month = 3 * int(quarter[2] or quarter[3]) - 2
    return f"00-{list(MONTHS)[list(MONTHS.values()).index(month)]}-{quarter[1] or quarter[4]}"


def _monday(week: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(datetime.date.fromisocalendar(int(week[1]), int(week[2]), 1))
    return ""


_PLAIN_FORMS: dict[re.Pattern[str], str | Callable[[re.Match[str]], str]] = {
    QUARTER: _first_month,
    _WEEK: _monday,
    _MONTH_AND_YEAR: r"\2-\1-00",
    _YEAR_AND_NAME: r"\2 \3 \1",
    _WITHOUT_SPACES: r"\1-\2-\3",
}
_ANY_FORM = re.compile(
    "|".join(form.pattern for form in (_YEAR_AND_MONTH, _NAMED_MONTH, _HYPHENATED, *_PLAIN_FORMS))
)


def _are_months(column: Column, is_named: bool) -> bool:
    """2001-02 may also be a season, and 2001-05 a span of years."""
    found = list(filter(None, map(_YEAR_AND_MONTH.fullmatch, column.sample)))
    spans = {(int(month[3]) - int(month[1])) % 100 for month in found}
    if len(found) < _MOST * len(column.sample) and not is_named:
        return False
    is_marked = "m" in found[0][2]
    return is_marked or (spans != {1} and is_named) or not spans <= set(range(1, _LONGEST_SPAN))


def _are_years(column: Column, of_months: bool) -> bool:
    """Whether the 24 of Feb-24 is a year. A spreadsheet writes a day first, as in 24-Feb."""
    found = list(filter(None, map(_NAMED_MONTH.fullmatch, column.sample)))
    months, numbers = {date[1] for date in found}, {int(date[3]) for date in found}
    if of_months or "'" in found[0][2] or not 0 < min(numbers) <= max(numbers) <= 31:
        return True
    is_run = max(numbers) - min(numbers) < len(numbers) < max(len(months), 2)
    return is_run and (found[0][2] != " " or len(months) > 2 * len(numbers))


def _from_counts(column: Column, serials: tuple[float, float]) -> str:
    """A spreadsheet's serial numbers and Unix timestamps, if nearly all the numbers are such."""
    counts = np.array([float(t) if _COUNT.fullmatch(t) else np.nan for t in column.folded])
    is_serial = (serials[0] < counts) & (counts < serials[1])
    seconds = counts.copy()
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        seconds[seconds > _UNIX_SECONDS[1]] /= 1000
    is_unix = (_UNIX_SECONDS[0] < seconds) & (seconds < _UNIX_SECONDS[1])
    numerals = sum(
        text[:1].isdecimal() and text.replace(".", "", 1).isdecimal() for text in column.folded
    )
    if max(is_serial.sum(), is_unix.sum()) < _MOST * numerals:
        return column.lines
    rows, epoch = is_unix, np.datetime64("1970-01-01")
    if is_serial.sum() > is_unix.sum():
        rows, epoch, seconds = is_serial, _SERIAL_EPOCH, np.rint(86_400 * counts)
    texts = np.array(column.folded, object)
    texts[rows] = np.datetime_as_string(epoch + np.rint(1000 * seconds[rows]).astype("m8[ms]"))
    return "\n".join(texts).lower()
