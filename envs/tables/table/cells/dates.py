"""The date in the text of a cell, of which some parts may be unknown."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from rlsys.envs.tables.table.words import MONTHS

# Unless a column shows otherwise, the two digits of a year stand for 1940 to 2039.
LAST_YEAR = 2039

_YEARS_OF_DOUBT = 8
_DAYS_OF_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_NAMED_DATE = re.compile(
    rf"(?:\b{_DAY}(?: ?- ?\d\d?)?(?: of |[-. /]+))?\b({'|'.join(MONTHS)})\b\.?"
    rf"(?:[-, /]*{_DAY}\b(?!:\d\d)(?: ?- ?\d\d?\b)?)?(?:[-,. /]+(\d{{4}})\b)?"
)
_ISO_DATE = re.compile(r"\b(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)")
_NUMERIC_DATE = re.compile(r"\b(\d\d?)([/.]|-(?=\d\d?-\d{4}))(\d\d?)\2(\d{4}|\d\d)\b")
_YEAR = re.compile(r"\b(1\d{3}|20\d\d)\b")


class Date(NamedTuple):
    """A date whose unknown parts are 0."""

    year: int
    month: int
    day: int

    @property
    def ordinal(self) -> int:
        """The digits yyyymmdd, which sort as the dates do."""
        return self.year * 10_000 + self.month * 100 + self.day

    def __str__(self) -> str:
        widths = zip(self, (4, 2, 2), strict=True)
        return "-".join(str(part).zfill(width) if part else "x" * width for part, width in widths)


class DateOrder(Enum):
    """How a column writes dates such as 01/02/2024."""

    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    UNKNOWN = "unknown"
    YEAR_FIRST = "year-first"


def proven_orders(texts: Iterable[str]) -> set[DateOrder]:
    """The orders that a column's own dates prove, by a part above 12, or a first one above 31."""
    dates = list(filter(None, map(_NUMERIC_DATE.search, texts)))
    if any(int(date[1]) > 31 and len(date[4]) == 2 for date in dates):
        return {DateOrder.YEAR_FIRST}
    return {
        DateOrder.DAY_FIRST if int(date[1]) > 12 else DateOrder.MONTH_FIRST
        for date in dates
        if (int(date[1]) > 12) != (int(date[3]) > 12)
    }


def only_order(proven: set[DateOrder]) -> DateOrder:
    return next(iter(proven)) if len(proven) == 1 else DateOrder.UNKNOWN


def unclear_date(texts: Iterable[str]) -> str:
    """The first date whose day could be its month, if any."""
    dates = filter(None, map(_NUMERIC_DATE.search, texts))
    return next((d[0] for d in dates if 12 >= int(d[1]) != int(d[3]) <= 12), "")


def may_start_with_years(texts: Iterable[str]) -> str:
    """The first of some dates such as 24/02/15, if their first parts vary less than their last."""
    dates = list(filter(None, map(_NUMERIC_DATE.search, texts)))
    if not dates or any(len(d[1]) < 2 or int(d[3]) > 12 or int(d[4]) > 31 for d in dates):
        return ""
    firsts, lasts = ([int(date[part]) for date in dates] for part in (1, 4))
    # The same day in several years is as likely, unless those would span many.
    is_likelier = max(lasts) - min(lasts) > max(firsts) - min(firsts) + _YEARS_OF_DOUBT
    return dates[0][0] if is_likelier and min(firsts) > 12 else ""


def read_date(
    text: str, order: DateOrder = DateOrder.UNKNOWN, last_year: int = LAST_YEAR
) -> Date | None:
    """The first date in a folded text that gives at least a month.

    Of a date such as 01/02/2024 in unknown order only the year is kept. A year of two digits is
    the latest that is not after `last_year`.
    """
    if match := _ISO_DATE.search(text):
        year, month, day = map(int, match.groups())
    elif match := _NAMED_DATE.search(text):
        before, name, after, digits = match.groups()
        year, month, day = int(digits or read_year(text)), MONTHS[name], int(before or after or 0)
        if not year and after and len(after) == 2 and (before or day > 31):
            year, day = full_year(after, last_year), int(before or 0)
    elif match := _NUMERIC_DATE.search(text):
        year, month, day = full_year(match[4], last_year), int(match[1]), int(match[3])
        if (order is DateOrder.YEAR_FIRST or month > 31) and len(match[4]) == 2:
            year, month, day = full_year(match[1], last_year), day, int(match[4])
        elif month > 12 or (order is DateOrder.DAY_FIRST and day <= 12):
            month, day = day, month
        elif order in (DateOrder.UNKNOWN, DateOrder.YEAR_FIRST) and day <= 12 and day != month:
            return Date(year, 0, 0)
    else:
        return None
    return Date(year, month, day) if 1 <= month <= 12 and day <= _DAYS_OF_MONTH[month - 1] else None


def read_year(text: str) -> int:
    """The first year in a text, or 0."""
    return int(match[1]) if (match := _YEAR.search(text)) else 0


def full_year(digits: str, last_year: int) -> int:
    return int(digits) if len(digits) == 4 else last_year - (last_year - int(digits)) % 100
