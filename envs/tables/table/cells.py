"""Numbers, times and partial dates in the text of a cell."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from rlsys.envs.tables.table.words import MONTHS, NUMERAL

MAGNITUDES = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}

_MERIDIEM = r" ?([ap])\.?m\b"
_CURRENCY_CODE = "(?:chf|kr|usd|eur|gbp|sek|nok|dkk|zl|rs)"
_CURRENCY = rf"(?:[$€£¥₹₩₽₺]|(?:r|us|a|c|hk)\$|{_CURRENCY_CODE}\.?)"
_NUMBER = re.compile(
    rf"((?<![\w)%])-(?:{_CURRENCY} ?)?|(?<=[$€£¥₹₩₽₺])-)?({NUMERAL})"
    rf"(?:(?<=:\d\d){_MERIDIEM}|(e[-+]\d{{1,3}}\b))?(?: ?({'|'.join(MAGNITUDES)}))?"
)
_BARE_EXPONENT = re.compile(r"-?\d+(?:\.\d+)?e\d{1,3}")
_LEADING_CURRENCY = re.compile(rf"{_CURRENCY} ?(?=[-(])")
TIME = re.compile(rf"(?<![\d:+])(\d\d?(?::\d\d){{1,2}}(?:\.\d+)?)(?:{_MERIDIEM})?")
# Each starts with a fixed character, which a search skips to quickly.
_WORDED = [
    re.compile(pattern)
    for pattern in (
        "illion",
        "thousand",
        "#div/",
        rf":\d\d{_MERIDIEM}",
        r"\$(?<=[a-z]\$)",
        rf"\n[-(]?{_CURRENCY_CODE}\.? ?[-(\d]",
        rf"-{_CURRENCY_CODE}\.? ?\d",
        rf"\)(?: ?{_CURRENCY_CODE}|(?<=[a-z.]\))\n)",
        rf"- ?{_CURRENCY_CODE}\.?\n",
    )
]
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,:])(?<!\d[ '])\d{1,3}(?:[ ']\d{3})+(?![\d:])")
# (12.50) and 12.50-, as accounts write them; but 1999- is a span that has not ended.
_DEBIT = re.compile(
    rf"{_CURRENCY}? ?(?:\({_CURRENCY}? ?(\d[\d.,' ]*|\.\d+)(?:%|{_CURRENCY})?\)"
    rf"|(?!(?:1\d|20)\d\d-)([\d.,]+)-)(?: ?{_CURRENCY})?"
)
_LAKHS = re.compile(r"(?<![\d,.])\d\d?(?:,\d\d)+,\d{3}(?![\d,])")
# 1,5 and 1,2345; 0,125 and 1.000,125; 1.000.000. But 1,234 and 1.234 prove nothing.
_DECIMAL_COMMA = re.compile(
    r"\D{0,4}(?:\d+(?:[. ]\d{3})*,(?:\d\d?|\d{4,})|(?:0|\d+(?:\.\d{3})+),\d+"
    r"|\d{1,3}(?:\.\d{3}){2,})\D{0,4}"
)
_DECIMAL_POINT = re.compile(r"\D{0,4}(?:\d+\.(?:\d\d?|\d{4,})(?![\d.])|\d+,\d{3}[,.]\d|0\.\d)")
_SWAP_SEPARATORS = str.maketrans(",.", ".,")

_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_NAMED_DATE = re.compile(
    rf"(?:\b{_DAY}(?: ?- ?\d\d?)?(?: of |[-. /]+))?\b({'|'.join(MONTHS)})\b\.?"
    rf"(?:[-, /]*{_DAY}\b(?!:\d\d)(?: ?- ?\d\d?\b)?)?(?:[-,. /]+(\d{{4}})\b)?"
)
_ISO_DATE = re.compile(r"\b(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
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

    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"
    UNKNOWN = "unknown"


def numeral_value(numeral: str, parse: Callable[[str], Any] = float) -> Any:
    """The value of `1,234.5`, or the seconds in `m:ss.xx` and `h:mm:ss`."""
    value = 0.0
    for part in numeral.replace(",", "").split(":"):
        value = 60 * value + parse(part)
    return value


def on_the_clock(value: Any, numeral: str, meridiem: str | None) -> Any:
    """The value of a numeral such as 7:05 on a clock of 24 hours, given `a` or `p` for am or pm."""
    if not meridiem:
        return value
    noon = 12 * 60 ** min(numeral.count(":"), 2)
    return value % noon + noon * (meridiem == "p")


def time_of_day(text: str, parse: Callable[[str], Any] = float) -> tuple[Any]:
    """The share of a day that has passed at the first time in a text; 0 if there is none."""
    if ":" not in text or not (time := TIME.search(text)):
        return (0.0,)
    value = on_the_clock(numeral_value(time[1], parse), time[1], time[2])
    return (value / (24 * 60 ** time[1].count(":")) % 1,)


def needs_words(lines: str) -> bool:
    """Whether reading the numbers in these lines takes any letter but the `e` of an exponent."""
    text = f"\n{lines}\n"
    return any(pattern.search(text) for pattern in _WORDED)


def decimal_commas(columns: Iterable[Iterable[tuple[str, int]]]) -> list[bool]:
    """Whether each column writes a decimal comma, given its texts and how many each stands for.

    A column whose own cells do not tell, such as one of 1.500 and 7, follows the rest of its table.
    """
    marked = [{text: n for text, n in texts if "," in text or "." in text} for texts in columns]
    # One slip, such as 12,34 among many like 12,345, is no proof.
    commas = [
        3 * sum(texts[text] for text in filter(_DECIMAL_COMMA.fullmatch, texts))
        > sum(texts.values())
        for texts in marked
    ]
    if not any(commas):
        return commas
    points = [any(map(_DECIMAL_POINT.match, texts)) for texts in marked]
    return [
        not point if comma else not any(points) for comma, point in zip(commas, points, strict=True)
    ]


def read_numbers(text: str, decimal_comma: bool = False) -> tuple[float, float]:
    """The first and second number of a folded text, NaN where there is none."""
    first, second = (n if math.isfinite(n) else math.nan for n in numbers_in(decimal_comma, text))
    return first, second


def numbers_in(
    decimal_comma: bool, text: str, parse: Callable[[str], Any] = float
) -> Sequence[Any]:
    """`read_numbers` as a rule for `Shapes`."""
    if text.isdecimal():
        return parse(text), math.nan
    if text.startswith("#div/"):
        return math.nan, math.nan
    if decimal_comma:
        text = text.translate(_SWAP_SEPARATORS).replace("kr,", "kr")
    if ")" in text or "-" in text:
        if currency := _LEADING_CURRENCY.match(text):
            text = text[currency.end() :]
        if debit := _DEBIT.fullmatch(text):
            text = "-" + (debit[1] or debit[2])
    if " " in text or "'" in text:
        text = _SPACED_THOUSANDS.sub(lambda match: re.sub("[ ']", "", match[0]), text)
    if text.count(",") > 1:
        text = _LAKHS.sub(lambda match: match[0].replace(",", ""), text)
    if "e" in text and _BARE_EXPONENT.fullmatch(text):
        text = text.replace("e", "e+")
    numbers = [math.nan, math.nan]
    for place, (sign, numeral, meridiem, power, magnitude) in enumerate(_NUMBER.findall(text)[:2]):
        value = on_the_clock(numeral_value(numeral + power, parse), numeral, meridiem)
        numbers[place] = value * MAGNITUDES.get(magnitude, 1) * (-1 if sign and place == 0 else 1)
    return numbers


def proven_orders(texts: Iterable[str]) -> set[DateOrder]:
    """The orders that a column's own dates prove, by a part above 12."""
    dates = filter(None, map(_NUMERIC_DATE.search, texts))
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


def read_date(text: str, order: DateOrder = DateOrder.UNKNOWN) -> Date | None:
    """The first date in a folded text that gives at least a month.

    Of a date such as 01/02/2024 in unknown order only the year is kept.
    """
    if match := _ISO_DATE.search(text):
        year, month, day = map(int, match.groups())
    elif match := _NAMED_DATE.search(text):
        before, name, after, digits = match.groups()
        year, month, day = int(digits or read_year(text)), MONTHS[name], int(before or after or 0)
        if not year and after and len(after) == 2 and (before or day > 31):
            year, day = _full_year(after), int(before or 0)
    elif match := _NUMERIC_DATE.search(text):
        year, month, day = _full_year(match[4]), int(match[1]), int(match[3])
        if month > 12 or (order is DateOrder.DAY_FIRST and day <= 12):
            month, day = day, month
        elif order is DateOrder.UNKNOWN and day <= 12 and day != month:
            return Date(year, 0, 0)
    else:
        return None
    return Date(year, month, day) if 1 <= month <= 12 and day <= 31 else None


def read_year(text: str) -> int:
    """The first year in a text, or 0."""
    return int(match[1]) if (match := _YEAR.search(text)) else 0


def _full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 40 else 1900)
