"""The views of a column that holds numbers."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells.amounts import is_amount
from rlsys.envs.tables.table.cells.numerals import numbers_in
from rlsys.envs.tables.table.cells.units import TIME
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.columns.numbers.headers import header_unit
from rlsys.envs.tables.table.columns.numbers.labels import (
    holds_padded_codes,
    is_mixed_code,
    loses_codes_as_numbers,
)
from rlsys.envs.tables.table.columns.numbers.marks import unclear_dot
from rlsys.envs.tables.table.columns.numbers.quantities import Quantities
from rlsys.envs.tables.table.conventions import Conventions, DecimalMark
from rlsys.envs.tables.table.views import Reading, View

_NUMBER_SHARE = 0.4
_DIGIT = re.compile(r"\d")
_IN_BARE_NUMBERS = b"0123456789.-\n"
_SCORE = re.compile(r"(?<![\d-])(\d{1,3}) ?[-:] ?(\d{1,3})(?![\d:.]|-\d)")
_SENTINEL = re.compile(r"-9{3,}\.[09]")
_LONE_COMMA = re.compile(r"\D{0,4}\d+,\d\d?\D{0,4}")


def read_numbers(
    column: Column, mark: DecimalMark | None, conventions: Conventions
) -> Meaning | None:
    """None if too few of its cells hold a number."""
    if not column.has_digits:
        return None
    if loses_codes_as_numbers(column):
        return Meaning("code")
    read = partial(_first_numbers, column)
    amounts = column.share(is_amount)
    if amounts >= _NUMBER_SHARE and (amounts > 0.5 or 2 * amounts > column.share(_DIGIT.search)):
        read = partial(_amounts, column, conventions)
    meaning, seconds = read(mark == "comma")
    if not _is_enough(meaning.readings[0].values, column.blank):
        return None
    if mark is None and (unclear := unclear_dot(column)):
        reason = (
            f"In the column {column.name!r}, the dot of {unclear} could be a decimal point or "
            "could group thousands. Say which with --decimal point or --decimal comma."
        )
        other = read(True)[0].readings
        meaning.ambiguities.append(
            Ambiguity(column.place, View.NUMBER, reason, other_reading=other)
        )
    if _is_enough(seconds, column.blank):
        meaning.readings.append(Reading(View.SECOND, seconds))
        if column.mostly(_SCORE):
            scores = column.spread(column.shapes.read(_score_of))
            meaning.readings.append(Reading(View.MARGIN, abs(scores[:, 0] - scores[:, 1])))
            meaning.readings.append(Reading(View.COMBINED, scores.sum(axis=1)))
    return meaning


def _is_enough(values: Floats, blank: Flags) -> bool:
    present = len(values) - np.count_nonzero(np.isnan(values))
    return bool(present >= max(_NUMBER_SHARE * (len(blank) - np.count_nonzero(blank)), 1))


def _amounts(
    column: Column, conventions: Conventions, decimal_comma: bool
) -> tuple[Meaning, Floats]:
    if column.lines.encode(errors="replace").translate(None, _IN_BARE_NUMBERS):
        meaning, seconds = _with_units(column, conventions, decimal_comma)
    else:
        meaning, seconds = _first_numbers(column, decimal_comma)
        meaning.kind, meaning.unit = "number", header_unit(column.name)
    if meaning.unit.dimension == TIME:
        meaning.kind = "duration"
    elif holds_padded_codes(column):
        meaning.kind = "code"
    values = meaning.readings[0].values
    meaning.left_out += column.unread(values, "not a number")
    if (rows := _sentinels(values)).any():
        meaning.left_out += column.unread(np.where(rows, np.nan, 0), "a mark for a missing value")
        values[rows] = np.nan
    return meaning, seconds


def _sentinels(values: Floats) -> Flags:
    """Where a number such as -999 lies far below all the others, as loggers mark a gap."""
    lowest = np.fmin.reduce(values)
    if not (lowest <= -999 and _SENTINEL.fullmatch(f"{lowest:.1f}")):
        return np.zeros(len(values), np.bool_)
    others = values[values > lowest]
    # Among sums of money that run into the hundreds, -999 is a refund.
    is_apart = len(others) > 2 and others.min() > lowest / 2 and others.max() < -lowest / 2
    return (values == lowest) & is_apart


def _with_units(
    column: Column, conventions: Conventions, decimal_comma: bool
) -> tuple[Meaning, Floats]:
    quantities = Quantities(column, decimal_comma)
    # The first number of these would be no reading of them at all.
    garbled = set(filter(is_mixed_code, _others(column, quantities.is_amount)))
    if not decimal_comma and _has_stray_commas(column):
        garbled.update(filter(_LONE_COMMA.fullmatch, column.folded))
    if garbled:
        quantities.values[column.spread([text in garbled for text in column.folded]) > 0] = np.nan
    quantities.values[column.blank] = np.nan
    return quantities.meaning(conventions.currency_rates), quantities.seconds


def _others(column: Column, amounts: Flags) -> list[str]:
    codes = np.unique(column.codes[~(amounts | column.blank)]).tolist()
    return [column.folded[code] for code in codes]


def _has_stray_commas(column: Column) -> bool:
    """Whether a few cells are as 12,34. Where most are, they are lists."""
    examples = column.shapes.examples() if "," in column.lines else []
    has_any = any(_LONE_COMMA.fullmatch(text) for text, _ in examples)
    return has_any and column.share(_LONE_COMMA.fullmatch) < 0.5


def _first_numbers(column: Column, decimal_comma: bool) -> tuple[Meaning, Floats]:
    """Those of texts such as `W 21-3`, `Room 12` and `A-007`."""
    numbers = column.spread(column.shapes.read(partial(numbers_in, decimal_comma)))
    if column.blank.any():
        numbers[column.blank] = np.nan
    kind = "text" if " " in column.lines else "code"
    return Meaning(kind, [Reading(View.NUMBER, numbers[:, 0])]), numbers[:, 1]


def _score_of(text: str, parse: Callable[[str], Any]) -> tuple[Any, ...]:
    return (parse(match[1]), parse(match[2])) if (match := _SCORE.search(text)) else (math.nan,) * 2
