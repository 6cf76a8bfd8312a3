"""The numbers, dates and ranges that a question's words spell."""

import math
import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from rlsys.envs.tables.language.literals import Quantity
from rlsys.envs.tables.table import cells, words
from rlsys.envs.tables.table.cells import Date, DateOrder, numerals

_IMPLIED_NUMBERS = dict.fromkeys(("no", "none", "any", "never", "without", "not", "out"), 0) | {
    "once": 1,
    "twice": 2,
    "multiple": 1,
    "negative": 0,
    "positive": 0,
}
# Times count in seconds.
_SCALES = {"k": 1e3, "m": 1e6, "minutes": 60, "minute": 60, "hours": 3600, "hour": 3600}
_DOTTED = re.compile(r"\d\d?\.\d\d? \d{4}|\d{4}\.\d\d \d\d")
_RUN_TOGETHER = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)?")
_YEAR_AND_MONTH = re.compile(r"((?:19|20)\d\d) (0[1-9]|1[0-2])")
_DECADE = re.compile(r"(\d\d)?(\d0)'?s")
_MERIDIEM = re.compile(r"([ap]) ?m\b")
_RANGE_WORDS = (["to"], ["through"], ["until"], ["thru"])


class QuantitySpan(NamedTuple):
    """A quantity, and the words `start:end` that spell it."""

    value: Quantity
    start: int
    end: int


def find_quantities(question: list[str], order: DateOrder) -> list[QuantitySpan]:
    """`order` decides a date such as 01/02/2024; if it is unknown, only the year is found."""
    found = list(_find_single(question, order))
    for first, last in combinations(found, 2):
        is_joined = is_range(question, first.start, first.end, last.start)
        match first.value, last.value:
            case float(low), float(high):
                # In "3 to 4 minutes" the unit is that of both.
                if first.end - first.start == 1 < last.end - last.start:
                    scaled = _scaled(low, question[last.end - 1])
                    low = scaled if scaled < high else low
                is_years = first.end == last.start and 1000 < low < high < 2100
                if low < high and (is_joined or is_years):
                    found.append(QuantitySpan((low, high), first.start, last.end))
            case Date() as early, Date() as late if is_joined:
                # A date without a year takes the nearest that keeps the two in order.
                turns = early[1:] > (late.month, late.day or 31)
                if late.year and not early.year:
                    early = early._replace(year=late.year - turns)
                elif early.year and not late.year:
                    late = late._replace(year=early.year + turns)
                if early < late._replace(day=late.day or 31):
                    found.append(QuantitySpan((early, late), first.start, last.end))
    return found


def is_range(question: list[str], start: int, end: int, second: int) -> bool:
    """Whether the words `start:end` and those from `second` are the two ends of a range."""
    joint = question[end:second]
    is_pair = joint == ["and"] and "between" in question[max(start - 4, 0) : start]
    return is_pair or joint in _RANGE_WORDS


def _find_single(question: list[str], order: DateOrder) -> Iterator[QuantitySpan]:
    skipped = 0
    for position, word in enumerate(question):
        end = position + 1
        if position < skipped:
            continue
        if word in words.MONTHS:
            yield _date_around(question, position)
        elif (date := numeric_date(question, position, order)) and date.month:
            yield QuantitySpan(date, position, skipped := position + 3)
        elif month := _year_and_month(question, position):
            yield QuantitySpan(month, position, end + 1)
            yield QuantitySpan(float(month.year), position, end)
        elif quarter := _quarter(question, position):
            yield quarter
        elif decade := _DECADE.fullmatch(word):
            start = float(int(decade[1] or 19) * 100 + int(decade[2]))
            yield QuantitySpan((start, start + 9), position, end)
        elif (value := number_of(word)) is not None or word in _IMPLIED_NUMBERS:
            if value and ":" in word and (meridiem := _MERIDIEM.match(" ".join(question[end:]))):
                yield QuantitySpan(numerals.on_the_clock(value, word, meridiem[1]), position, end)
                continue
            yield QuantitySpan(
                float(_IMPLIED_NUMBERS[word]) if value is None else value, position, end
            )
            if run := _RUN_TOGETHER.fullmatch(word):
                yield QuantitySpan(Date(*map(int, run.groups("0"))), position, end)
            if value and end < len(question):
                if math.isfinite(scaled := _scaled(value, question[end])):
                    yield QuantitySpan(scaled, position, end + 1)
                # The words of 31.12.2024 are 31.12 and 2024, which may also be two numbers.
                pair = f"{word} {question[end]}"
                date = _DOTTED.fullmatch(pair) and cells.read_date(pair.replace(" ", "."), order)
                if date and date.month:
                    yield QuantitySpan(date, position, end + 1)


def _scaled(value: float, unit: str) -> float:
    """The value of `4.1 million`, which is that of such a cell, or of `50 k`; else NaN."""
    if unit in numerals.MAGNITUDES:
        return cells.read_numbers(f"{value} {unit}")[0]
    return round(value * _SCALES.get(unit, math.nan), 6)


def number_of(word: str) -> float | None:
    if words.is_numeral(word):
        value = numerals.numeral_value(words.bare_numeral(word).lstrip("-"))
        return None if value == math.inf else -value if word[0] == "-" else value
    return float(words.NUMBER_WORDS[word]) if word in words.NUMBER_WORDS else None


def numeric_date(question: list[str], position: int, order: DateOrder) -> Date | None:
    """The date that three numerals from `position` spell, if one has the four digits of a year."""
    parts = question[position : position + 3]
    if question[position].isdecimal() and len(parts) == 3 and 4 in (len(parts[0]), len(parts[2])):
        return cells.read_date("/".join(parts), order) if "".join(parts).isdecimal() else None
    return None


def _year_and_month(question: list[str], position: int) -> Date | None:
    """The words of 2024-02."""
    found = _YEAR_AND_MONTH.fullmatch(" ".join(question[position : position + 2]))
    return Date(int(found[1]), int(found[2]), 0) if found else None


def _integer(question: list[str], index: int, low: int, high: int) -> int:
    digits = words.key(question[index]) if 0 <= index < len(question) else ""
    return (
        int(digits) if digits.isdecimal() and len(digits) < 5 and low <= int(digits) <= high else 0
    )


def _past_of(question: list[str], index: int, direction: int) -> int:
    return index + direction if question[index : index + 1] == ["of"] else index


def _with_year(question: list[str], end: int) -> tuple[int, int]:
    """The year that follows at `end`, or 0, and the end after it."""
    year = _integer(question, after := _past_of(question, end, 1), 1000, 2999)
    return year, after + 1 if year else end


def _quarter(question: list[str], position: int) -> QuantitySpan | None:
    """`Q2`, `2024 Q2`, `second quarter of 2024`."""
    is_short = question[position] == "q"
    if not (is_short or question[position + 1 : position + 2] == ["quarter"]):
        return None
    if not (number := _integer(question, position + is_short, 1, 4)):
        return None
    (year, end), start = _with_year(question, position + 2), position
    if not year and is_short and (year := _integer(question, position - 1, 1000, 2999)):
        start -= 1
    return QuantitySpan((Date(year, 3 * number - 2, 0), Date(year, 3 * number, 0)), start, end)


def _date_around(question: list[str], position: int) -> QuantitySpan:
    """The date whose month is at `position`: `May 3, 1990`, `3rd of May`, `May of 1990`."""
    start, end, before = position, position + 1, _past_of(question, position - 1, -1)
    if day := _integer(question, end, 1, 31):
        end += 1
    elif day := _integer(question, before, 1, 31):
        start = before
    year, end = _with_year(question, end)
    return QuantitySpan(Date(year, words.MONTHS[question[position]], day), start, end)
