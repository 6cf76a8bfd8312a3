"""The numbers and times in the text of a cell, and the decimal mark of a column."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rlsys.envs.tables.table.words import NUMERAL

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
# (12.50), 12.50- and - 12.50, as accounts write them; but 1999- is a span that has not ended.
_DEBIT = re.compile(
    rf"{_CURRENCY}? ?(?:\({_CURRENCY}? ?(\d[\d.,' ]*|\.\d+)(?:%|{_CURRENCY})?\)"
    rf"|(?!(?:1\d|20)\d\d-)([\d.,]+)-|- {_CURRENCY}?([\d.,]+)%?)(?: ?{_CURRENCY})?"
)
_LAKHS = re.compile(r"(?<![\d,.])\d\d?(?:,\d\d)+,\d{3}(?![\d,])")
# 1,5 and 1,2345; 0,125 and 1.000,125; 1.000.000. But 1,234 and 1.234 prove nothing.
DECIMAL_COMMA = re.compile(
    r"\D{0,4}(?:\d+(?:[. ]\d{3})*,(?:\d\d?|\d{4,})|(?:0|\d+(?:\.\d{3})+),\d+"
    r"|\d{1,3}(?:\.\d{3}){2,})\D{0,4}"
)
_DECIMAL_POINT = re.compile(
    r"\D{0,4}(?:\d+\.(?:\d\d?|\d{4,})(?![\d.])|\d+,\d{3}[,.]\d|0\.\d|\d{4,}\.\d{3})"
)
_SWAP_SEPARATORS = str.maketrans(",.", ".,")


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


def proves_comma(texts: Iterable[tuple[str, int]]) -> bool:
    """Whether a column has a decimal comma, given its texts and how many each stands for."""
    marked = {text: count for text, count in texts if "," in text or "." in text}
    # One slip, such as 12,34 among many like 12,345, is no proof.
    return 3 * sum(map(marked.__getitem__, filter(DECIMAL_COMMA.fullmatch, marked))) > sum(
        marked.values()
    )


def proves_point(texts: Iterable[tuple[str, int]]) -> bool:
    return any(_DECIMAL_POINT.match(text) for text, _ in texts)


def with_decimal_point(text: str, decimal_comma: bool) -> str:
    return text.translate(_SWAP_SEPARATORS).replace("kr,", "kr") if decimal_comma else text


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
    text = with_decimal_point(text, decimal_comma)
    if ")" in text or "-" in text:
        if currency := _LEADING_CURRENCY.match(text):
            text = text[currency.end() :]
        if debit := _DEBIT.fullmatch(text):
            text = "-" + (debit[1] or debit[2] or debit[3])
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
