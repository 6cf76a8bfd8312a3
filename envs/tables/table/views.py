"""The ways to read a column beyond its text: as numbers, dates, durations or parts of cells."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntFlag, auto
from functools import cached_property, lru_cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.table import cells, words
from rlsys.envs.tables.table.dates import day_numbers
from rlsys.envs.tables.table.interning import number_lines
from rlsys.envs.tables.table.shapes import FEWEST_CELLS, Shapes

LAST_INSTANT = 1 - 1e-8  # Of a day, as late as still adds to an ordinal without carrying.
_WEEKDAY_OF_DAY_ZERO = 1
_DATE_SHARE = 0.5
_DISTINCT_SHARE = 0.995
_NUMBER_SHARE = 0.4
_SAMPLED_CELLS = 200
_LONGEST_LIST = 200
_FOOTNOTE = re.compile(r"(?<=\S)\s?(?:\[\w{1,8}\]|[*†‡]){1,8}$")
_DIGIT = re.compile(r"\d")
_SCORE = re.compile(r"(?<![\d-])(\d{1,3}) ?[-:] ?(\d{1,3})(?![\d:.]|-\d)")
_YEARS = re.compile(r"\b(1\d{3}|20\d\d) ?(?:-|to) ?(?:(\d\d)$|.{0,24}?\b(1\d{3}|20\d\d)\b)")
_SEPARATORS = ("(", ")", ", ", "; ", "/ ", "& ", " and ")
_BETWEEN_PARTS = re.compile("|".join(map(re.escape, ("\n", *_SEPARATORS))))
_CUT = "\1"
_EMPTY_PARTS = re.compile(rf"{_CUT}(?:{_CUT}|[^\S\n])+")
_BLANK = re.compile(r"\n(?=[-?ntu\n])([-?]*|n/?a|none|tb[ad]|unknown)(?=\n)")
_PRINTABLE = bytes([ord("\n"), *range(32, 127)])
_MONTH_NAMES = ("", *map(str.title, words.MONTH_NAMES))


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


class Column:
    """Cells as their distinct texts, so that each is read once.

    A long column whose cells seldom recur is taken as it is.

    Attributes:
        codes: [row] its place in `distinct` and in `folded`.
        lines: `folded`, one to a line.
        sample: Some of the folded cells that are not blank.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.distinct, self.codes = _distinct(texts)
        self.lines = _fold_cells(self.distinct)
        if not (blanks := set(_BLANK.findall(f"\n{self.lines}\n"))):
            self.blank, filled = np.zeros(len(texts), np.bool_), self.codes
        else:
            self.blank = np.fromiter(map(blanks.__contains__, self.folded), np.bool_)[self.codes]
            filled = self.codes[~self.blank]
        sampled = filled[:: 1 + len(filled) // _SAMPLED_CELLS].tolist()
        if len(texts) < FEWEST_CELLS:
            self.sample = [self.folded[code] for code in sampled]
        else:
            self.sample = [_tidy(words.fold(self.distinct[code])) for code in sampled]
        self.has_digits = bool(_DIGIT.search("".join(self.sample)))

    @cached_property
    def folded(self) -> list[str]:
        return self.lines.split("\n")

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.lines, cells.needs_words)

    @cached_property
    def days(self) -> tuple[list[str], Ints, Floats]:
        """A text for each date; for each distinct text, which that is, and its time of day."""
        shapes = Shapes(self.lines)
        stand_ins = np.arange(len(self.distinct))
        for group in shapes.groups:
            if time := cells.TIME.search(group.shape):
                stand_ins[group.members] = group.alike_but_for(
                    group.shape[time.start() : time.end()]
                )
        is_stand_in = stand_ins == np.arange(len(stand_ins))
        texts = shapes.texts(is_stand_in.nonzero()[0].tolist())
        return texts, is_stand_in.cumsum()[stand_ins] - 1, shapes.read(cells.time_of_day)[:, 0]

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """[row] from a value for each distinct text."""
        return np.asarray(values, np.float64)[self.codes]

    def mostly(self, pattern: re.Pattern[str]) -> bool:
        return 0 < 2 * sum(1 for text in self.sample if pattern.search(text)) >= len(self.sample)

    def named(self, view: View, names: Sequence[str], codes: Ints | None = None) -> Reading:
        """From a name for each distinct text, or for each of the `codes` that those have."""
        rows = self.codes if codes is None else codes[self.codes]
        firsts = _first_rows(_fold_cells(names), rows)
        return Reading(view, firsts, np.array(names, object)[rows].tolist())


def _distinct(texts: Sequence[str]) -> tuple[Sequence[str], Ints]:
    """The distinct texts in order, and which of them each text is."""
    if len(texts) > FEWEST_CELLS:
        probe = texts[:: len(texts) // FEWEST_CELLS]
        if len(set(probe)) > _DISTINCT_SHARE * len(probe):
            return texts, np.arange(len(texts), dtype=np.int32)
    places: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))
    return list(places), codes


def _first_rows(lines: str, codes: Ints) -> Floats:
    """[row] the first row whose code picks an equal line; NaN for an empty line."""
    # An empty line is put first, so that it has the number 0.
    numbers, firsts = number_lines(f"\n{lines}".encode(errors="replace"))
    groups, starts = numbers[1:][codes], np.empty(len(firsts))
    starts[groups[::-1]] = np.arange(len(groups) - 1, -1, -1)
    starts[0] = math.nan
    return starts[groups]


def _fold_cells(texts: Sequence[str]) -> str:
    """The texts folded, one to a line."""
    lines = words.fold_long("\n".join(texts))
    if lines.count("\n") >= len(texts):
        return "\n".join([_tidy(words.fold(text)) for text in texts])
    return lines if _is_tidy(f"\n{lines}\n") else "\n".join(map(_tidy, lines.split("\n")))


def _is_tidy(lines: str) -> bool:
    if any(mark in lines and f"{mark}\n" in lines for mark in "]*†‡"):
        return False
    data = lines.encode(errors="replace")
    text = np.frombuffer(data, np.uint8)
    spaces, gaps = text == ord(" "), text <= ord(" ")
    if (spaces[1:-1] & (gaps[2:] | gaps[:-2])).any():
        return False
    return data.translate(None, _PRINTABLE).decode().isprintable()


def _tidy(text: str) -> str:
    folded = " ".join(text.split())
    return _FOOTNOTE.sub("", folded) if folded.endswith(("]", "*", "†", "‡")) else folded


_read_date = lru_cache(maxsize=1 << 16)(cells.read_date)


def holds_dates(column: Column) -> bool:
    sample = column.sample
    # Few columns hold dates, and a short look rules the others out.
    dated = any(map(_read_date, sample[:: 1 + len(sample) // 6]))
    return dated and sum(map(bool, map(_read_date, sample))) >= _DATE_SHARE * len(sample)


def text_views(column: Column, is_wordy: bool) -> Iterator[Reading]:
    firsts = _first_rows(column.lines, column.codes)
    yield Reading(View.TEXT, firsts, column.texts)
    if not is_wordy:
        return
    if 1 < len(set(column.sample)) < len(column.sample):
        groups = np.nan_to_num(firsts, nan=len(firsts)).astype(np.intp)
        yield Reading(View.FREQUENCY, np.where(column.blank, np.nan, np.bincount(groups)[groups]))
    sample = [text for text in column.distinct[:_SAMPLED_CELLS] if len(text) < _LONGEST_LIST]
    if 0 < 3 * sum(1 for text in sample if _BETWEEN_PARTS.search(text)) >= len(sample):
        cut = _cut_into_parts(column.distinct)
        yield column.named(View.HEAD, [text.partition(_CUT)[0].rstrip() for text in cut])
        yield column.named(View.TAIL, [text.rpartition(_CUT)[2] for text in cut])
        counts = column.spread([text.count(_CUT) + 1 for text in cut])
        yield Reading(View.ITEMS, counts * ~column.blank)


def _cut_into_parts(texts: Sequence[str]) -> list[str]:
    """The texts with one `_CUT` between their parts."""
    lines = "\n".join(texts)
    if lines.count("\n") >= len(texts):
        lines = "\n".join([text.replace("\n", _CUT) for text in texts])
    for separator in _SEPARATORS:
        lines = lines.replace(separator, _CUT)
    return [text.strip(f" {_CUT}") for text in _EMPTY_PARTS.sub(_CUT, lines).split("\n")]


def number_views(column: Column, decimal_comma: bool) -> Iterator[Reading]:
    if not column.has_digits:
        return
    numbers = column.spread(column.shapes.read(partial(cells.numbers_in, decimal_comma)))
    enough = (~np.isnan(numbers)).sum(axis=0) >= _NUMBER_SHARE * (~column.blank).sum()
    for place, view in enumerate((View.NUMBER, View.SECOND)):
        if enough[place]:
            yield Reading(view, numbers[:, place])
    if enough[1] and column.mostly(_SCORE):
        scores = column.spread(column.shapes.read(_score_of))
        yield Reading(View.MARGIN, abs(scores[:, 0] - scores[:, 1]))
        yield Reading(View.COMBINED, scores.sum(axis=1))


def _score_of(text: str, parse: Callable[[str], Any]) -> tuple[Any, ...]:
    return (parse(match[1]), parse(match[2])) if (match := _SCORE.search(text)) else (math.nan,) * 2


def date_views(column: Column, order: cells.DateOrder) -> Iterator[Reading]:
    """A date's value is its ordinal, plus the share of the day that has passed."""
    texts, codes, times = column.days
    dates = [_read_date(text, order) or cells.Date(cells.read_year(text), 0, 0) for text in texts]
    days = np.array([date.ordinal or math.nan for date in dates])[codes]
    has_day = np.array([date.day > 0 for date in dates])[codes]
    ordinals = column.spread(days + np.minimum(times, LAST_INSTANT) * has_day)
    yield column.named(View.MONTH_NAME, [_MONTH_NAMES[date.month] for date in dates], codes)
    if 2 * (ordinals >= 10_000).sum() < (ordinals > 0).sum():
        ordinals %= 10_000
        yield Reading(View.DATE, np.where(ordinals > 0, ordinals, np.nan))
        return
    # Among dates with years, one without a year has no place in the order.
    ordinals[ordinals < 10_000] = math.nan
    yield Reading(View.DATE, ordinals)
    yield Reading(View.YEAR, np.floor(ordinals / 10_000))
    yield column.named(View.YEAR_NAME, [str(date.year or "") for date in dates], codes)
    if len({date.year for date in dates} - {0}) > 1:
        months = [f"{year}-{month:02}" if year and month else "" for year, month, _ in dates]
        yield column.named(View.YEAR_MONTH, months, codes)
    numbers = day_numbers(np.array([date.ordinal * bool(date.year) for date in dates], float))
    if not np.isnan(numbers).all():
        weekdays = np.nan_to_num((numbers + _WEEKDAY_OF_DAY_ZERO) % 7, nan=7).astype(np.intp)
        yield column.named(View.WEEKDAY, [*words.WEEKDAYS, ""], weekdays[codes])


def duration_views(
    column: Column, readings: dict[View, Reading], earlier: dict[View, Reading]
) -> Iterator[Reading]:
    """The time that a cell such as 1981-87 spans, or else that since an earlier column's date."""
    if column.mostly(_YEARS):
        yield Reading(View.YEARS, column.spread([_years_within(text) for text in column.folded]))
        return
    if (end := years_of(readings)) is None or (start := years_of(earlier)) is None:
        return
    if _runs_forward(end - start):
        yield Reading(View.YEARS, end - start)
    if View.DATE in readings and View.DATE in earlier:
        days = day_numbers(readings[View.DATE].values) - day_numbers(earlier[View.DATE].values)
        if _runs_forward(days):
            yield Reading(View.DAYS, days)


def years_of(readings: dict[View, Reading]) -> Floats | None:
    """[row] the year, if the column holds dates or years; 0 for dates without one."""
    if View.DATE in readings:
        return np.floor(readings[View.DATE].values / 10_000)
    if View.NUMBER not in readings:
        return None
    numbers = readings[View.NUMBER].values
    is_year = (numbers > 1000) & (numbers < 2100) & (numbers == np.floor(numbers))
    return (
        np.where(is_year, numbers, np.nan) if is_year.sum() > 0.9 * (numbers >= 0).sum() else None
    )


def _runs_forward(gaps: Floats) -> bool:
    return bool((gaps > 0).sum() > 4 * (gaps < 0).sum())


def _years_within(text: str) -> float:
    if not (match := _YEARS.search(text)):
        return math.nan
    return (int(match[2]) - int(match[1])) % 100 if match[2] else int(match[3]) - int(match[1])
