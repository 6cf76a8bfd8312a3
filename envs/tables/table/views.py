"""The ways to read a column beyond its text: as numbers, dates, durations or parts of cells."""

from collections.abc import Sequence
from enum import IntFlag, auto
from typing import NamedTuple

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.table import words

LAST_INSTANT = 1 - 1e-8  # Of a day, as late as still adds to an ordinal without carrying.


class View(IntFlag):
    """A way to read the cells of a column."""

    TEXT = auto()
    NUMBER = auto()  # The first number of a cell; a time counts in seconds.
    SECOND = auto()
    DATE = auto()
    YEAR = auto()
    MARGIN = auto()
    COMBINED = auto()
    YEARS = auto()
    DAYS = auto()
    ITEMS = auto()
    FREQUENCY = auto()
    MONTH_NAME = auto()
    YEAR_NAME = auto()
    HEAD = auto()
    TAIL = auto()
    WEEKDAY = auto()
    YEAR_MONTH = auto()


CALENDAR = View.WEEKDAY | View.YEAR_MONTH
WITHIN_A_YEAR = View.DATE | View.MONTH_NAME | View.DAYS | CALENDAR
TEXTS = View.TEXT | View.MONTH_NAME | View.YEAR_NAME | View.HEAD | View.TAIL | CALENDAR
AMOUNTS = View.NUMBER | View.SECOND | View.MARGIN | View.COMBINED | View.YEARS | View.DAYS


class Naming(NamedTuple):
    """A view in programs and in English, and the words of which a question needs one, if any."""

    printed: str
    english: str
    cues: str = ""


_PLACES = "country nation nationality state province city town"
_LASTING = "long longer longest short shorter shortest duration span tenure served lasted"
# The views that a column's bare name does not imply.
NAMED_VIEWS = {
    View.SECOND: Naming("second", "the second number of"),
    View.YEAR: Naming("year", "the year of"),
    View.MARGIN: Naming(
        "margin", "the margin of", "margin difference differential by gap deficit closest spread"
    ),
    View.COMBINED: Naming("combined", "both numbers of", "total combined both sum together"),
    View.YEARS: Naming("years", "the years that end at", f"{_LASTING} years time"),
    View.DAYS: Naming("days", "the days that end at", f"{_LASTING} days time took take"),
    View.ITEMS: Naming("items", "the number of items in", "many most number least multiple"),
    View.FREQUENCY: Naming(
        "frequency", "the frequency of", "once twice times multiple than least only repeated"
    ),
    View.MONTH_NAME: Naming("month", "the month of", "month"),
    View.YEAR_NAME: Naming("year", "the year of", "year"),
    View.HEAD: Naming("first_part", "the first part of", _PLACES),
    View.TAIL: Naming("last_part", "the last part of", _PLACES),
    View.WEEKDAY: Naming("weekday", "the weekday of", f"week {' '.join(words.DAYS_NAMED)}"),
    View.YEAR_MONTH: Naming("year_month", "the year and month of", "month"),
}


class Reading(NamedTuple):
    """One view's value in each row, NaN for none. A text's value is the first row to hold it."""

    view: View
    values: Floats
    texts: Sequence[str] = ()
