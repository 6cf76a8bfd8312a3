"""What a cell writes around its number: a currency, a unit, a fraction or a second term."""

import math
import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.numerals import MAGNITUDES, numeral_value, with_decimal_point

MOST_TERMS = 4

_LONGEST_AMOUNT = 60
_NUMERAL = r"(?:\d+(?:[.,:]\d+|[ ']\d{3}(?!\d))*(?:e[-+]?\d{1,3}\b)?|[.,]\d+)"
_FRACTION = r"(?:(\d+)[ +-])?(\d+)[/⁄](\d+)(?![\d/])"
_UNIT = (
    r"(?:(?:sq|square|cu|cubic|fl|nautical)\.? )?°?[^\W\d_]+(?:/(?:s|hr?)\b)?|''|′′|[^\w\s().,/+-]"
)
_LEAD = r"(?:[-+(~<>≈≤≥= ]|(?:approx|about|ca|est|over|under|up to)\b\.?|c\.)*"
_AMOUNT = re.compile(
    rf"(?P<lead>{_LEAD})(?P<before>[a-z]{{0,2}}[^\w\s().,+-]|[a-z]{{1,3}}\.?)?(?P<sign>[-+( ]*)"
    rf"(?:(?P<fraction>{_FRACTION})|(?P<numeral>{_NUMERAL}))(?P<rest>.*)"
)
_REMARK = re.compile(r" ?[(\[;]|, | / ?(?=\d)")
_UPPER_END = re.compile(rf"(?: ?({_UNIT}))? ?(?:-|to) ?[^\w\s]?{_NUMERAL}(.*)")
_RESTATED = re.compile(rf" ?({_UNIT}) {_NUMERAL} ?({_UNIT}).*")
_PERIOD = re.compile(r"(?: ?/ ?| per | an? )([a-z]+)$")
_TOKEN = re.compile(rf"{_UNIT}|\d")
_TERM = re.compile(rf"(?:{_FRACTION}|({_NUMERAL})) ?({_UNIT})?(?:[.,]? ?(?:and )?)")
_SIDES = ("cr", "dr")
# The unit that the last term of 5'11 or 1h30 leaves out.
_NEXT_UNIT = {"'": "''", "′": "''", "ft": "in", "feet": "in", "foot": "in", "h": "min"}


class Form(Enum):
    PLAIN = auto()
    CLOCK = auto()  # 1:30
    FRACTION = auto()  # 3/4, which may also be 3 out of 4
    TERMS = auto()  # 1 1/2, ½ and 5 ft 11 in
    RANGE = auto()


class Notation(NamedTuple):
    """How an amount is written, apart from its digits.

    Attributes:
        suffixes: The words after the number, such as `k` and `km`; of terms, the unit of each.
        magnitude: A word such as `million`, which `numbers_in` has already multiplied by.
        period: The `hr` of $25/hr.
        side: `cr` or `dr`.
    """

    form: Form = Form.PLAIN
    currency: str = ""
    suffixes: tuple[str, ...] = ()
    magnitude: str = ""
    is_negative: bool = False
    period: str = ""
    side: str = ""

    @property
    def is_sum(self) -> bool:
        """Whether it has several terms, each with its unit."""
        has_terms = self.form is Form.TERMS and len(self.suffixes) > 1
        return has_terms and units.subdivides(*self.suffixes[:2])


BARE = Notation()


@lru_cache(maxsize=1 << 14)
def _notation_of(text: str) -> Notation | None:
    if not (amount := _AMOUNT.fullmatch(text)):
        return None
    before, side = (amount["before"] or "").rstrip("."), ""
    if before in _SIDES:
        before, side = "", before
    is_bracketed = "(" in amount["lead"] + amount["sign"] and amount["rest"].endswith(")")
    is_negative = "-" in amount["lead"] + amount["sign"] or is_bracketed
    if before and before != "pt" and not _is_currency(before):
        return None
    if amount["rest"] and len(terms := _terms(text)) > 1:
        suffixes = tuple(unit for *_, unit in terms)
        return Notation(Form.TERMS, "", suffixes, is_negative=is_negative)
    form, rest = Form.PLAIN, _REMARK.split(amount["rest"])[0]
    if amount["fraction"]:
        form = Form.FRACTION if re.fullmatch(r"\d+/\d+", amount["fraction"]) else Form.TERMS
    elif ":" in amount["numeral"]:
        form, rest = Form.CLOCK, rest.replace(".", "")
    elif (upper := _UPPER_END.fullmatch(rest)) and (upper[1] or "") in upper[2]:
        form, rest = Form.RANGE, upper[2]
    elif (again := _RESTATED.fullmatch(rest)) and all(map(units.meanings, again.groups())):
        rest = again[1]
    period = ""
    if (per := _PERIOD.search(rest)) and not units.meanings(rest.strip()):
        rest, period = rest[: per.start()], per[1]
    tokens = [token.replace(".", "") for token in _TOKEN.findall(rest)]
    magnitude = tokens.pop(0) if tokens[:1] and tokens[0] in MAGNITUDES else ""
    if tokens[-1:] and tokens[-1] in _SIDES:
        side = tokens.pop()
    currency = "" if before == "pt" else before
    if tokens[-1:] and _is_currency(tokens[-1]):
        currency = tokens.pop()
    if len(tokens) > 2 or any(map(str.isdecimal, tokens)):
        return None
    return Notation(form, currency, tuple(tokens), magnitude, is_negative, period, side)


def notation_of(text: str) -> Notation | None:
    """That of a folded text, if it is an amount, and not a text such as `room 12`."""
    if text.isdecimal():
        return BARE
    return _notation_of(text) if len(text) <= _LONGEST_AMOUNT else None


def is_amount(text: str) -> bool:
    return text.isdecimal() or bool(notation_of(units.with_powers(text[: _LONGEST_AMOUNT + 1])))


def _is_currency(spelling: str) -> bool:
    """Pounds and cents are left to their column, which may hold weights or temperatures."""
    found = units.meanings(spelling)
    return bool(found) and all(unit.dimension == units.MONEY and unit.scale == 1 for unit in found)


def _terms(text: str) -> list[tuple[str, ...]]:
    """The whole part, numerator, denominator, numeral and unit of each term of `5 ft 11½ in`."""
    text = re.sub(r"^[^\d.]*| ?[(\[].*", "", text.removeprefix("("))
    terms = _TERM.findall(text)
    if len(terms) < 2 or _TERM.sub("", text):
        return terms[:1]
    if not terms[-1][-1]:
        implied = "s" if terms[-1][3].count(":") == 2 else _NEXT_UNIT.get(terms[-2][-1], "")
        terms[-1] = (*terms[-1][:-1], implied)
    goes_on = (units.subdivides(first[-1], second[-1]) for first, second in pairwise(terms))
    return terms[: min(1 + len(list(takewhile(bool, goes_on))), MOST_TERMS)]


def terms_in(decimal_comma: bool, text: str, parse: Callable[[str], Any]) -> Sequence[Any]:
    """The value of each term, and 0 for those that it lacks. A rule for `Shapes`."""
    values: list[Any] = [0.0] * MOST_TERMS
    terms = _terms(with_decimal_point(text[:_LONGEST_AMOUNT], decimal_comma))
    for place, (whole, over, under, numeral, _) in enumerate(terms):
        if over:
            values[place] = (parse(whole) if whole else 0) + _ratio(parse(over), parse(under))
        elif numeral.count(".") < 2:
            values[place] = numeral_value(re.sub("[ ']", "", numeral), parse)
    return values


def _ratio(over: Any, under: Any) -> Any:
    try:
        return over / under
    except ZeroDivisionError:
        return math.nan
