"""Units that stand in a column of their own, as a Currency does beside an Amount."""

from collections.abc import Sequence

import numpy as np

from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.units import MONEY, MULTIPLE, NO_UNIT, Unit
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.columns.numbers.conversion import Conversion
from rlsys.envs.tables.table.columns.numbers.headers import dimensions_named
from rlsys.envs.tables.table.columns.numbers.quantities import mixed_units
from rlsys.envs.tables.table.columns.numbers.spellings import UNKNOWN
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.views import Reading, View

_OF_CURRENCIES = frozenset({"currency", "ccy", "cur", "curr"})
_OF_UNITS = frozenset({"unit", "units", "uom"})
_MOST_UNITS = 200


def apply_unit_columns(
    columns: Sequence[Column], meanings: list[Meaning], conventions: Conventions
) -> None:
    """Convert the numbers that such a column speaks of, and give them its unit."""
    for naming, named in zip(columns, meanings, strict=True):
        is_currency = not _OF_CURRENCIES.isdisjoint(naming.title)
        is_unit = is_currency or not _OF_UNITS.isdisjoint(naming.title)
        if not is_unit or named.kind != "text" or len(naming.distinct) > _MOST_UNITS:
            continue
        written = [
            _unit(*pair, is_currency) for pair in zip(naming.folded, naming.distinct, strict=True)
        ]
        if all(unit.dimension == UNKNOWN for unit in written):
            continue
        bare = [
            column
            for column, meaning in zip(columns, meanings, strict=True)
            if meaning.kind == "number" and meaning.unit == NO_UNIT and not meaning.ambiguities
        ]
        for column in _spoken_of(naming, bare, is_currency):
            meaning = meanings[column.place]
            values = meaning.readings[0].values
            codes = np.where(np.isnan(values) | naming.blank, -1, naming.codes)
            convert = Conversion(written, codes, NO_UNIT, conventions.currency_rates)
            meaning.readings[0], meaning.unit = Reading(View.NUMBER, convert(values)), convert.unit
            meaning.ambiguities += mixed_units(column, convert, naming)


def _unit(folded: str, written: str, is_currency: bool) -> Unit:
    choices = units.meanings(units.with_powers(folded), written)
    fitting = [
        u for u in choices if u.dimension != MULTIPLE and (u.dimension == MONEY) == is_currency
    ]
    is_code = is_currency and len(folded) == 3 and folded.isalpha()
    other = Unit(folded.upper(), MONEY, folded.upper()) if is_code else Unit("", UNKNOWN, folded)
    return next(iter(fitting), other)


def _spoken_of(naming: Column, numbers: list[Column], is_currency: bool) -> list[Column]:
    """Those that share a word with its name; else all the money, or else its neighbour."""
    own = set(naming.title) - _OF_CURRENCIES - _OF_UNITS - {"of", "code", "measure"}
    if sharing := [column for column in numbers if own.intersection(column.title)]:
        return sharing
    money = [column for column in numbers if MONEY in dimensions_named(column.title)[:1]]
    if is_currency and money:
        return money
    beside = [c for c in numbers if abs(c.place - naming.place) == 1 and c not in money]
    return [column for column in beside if not is_currency or column.title == ["value"]][:1]
