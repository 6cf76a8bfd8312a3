"""Which unit a column means by a spelling: whether `m` is metres, minutes or millions."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.amounts import Notation
from rlsys.envs.tables.table.cells.units import MONEY, MULTIPLE, NO_UNIT, Unit

UNKNOWN = "unknown"

# These end ordinals, decades and labels such as 12A too, so they need some other sign of a unit.
_DOUBTFUL = frozenset("st a b c d f g j p s t v w y ' ′ pa ti gi ki".split())
_RUPEES = ("₹", "rs", "inr")
_MEASURED = re.compile(r"\d\.\d|\d [^\W\d]|\dg")
_MOST_UNEXPLAINED = 0.25


class Usage(NamedTuple):
    """A notation, how many rows use it, and the first of their cells as it is written."""

    notation: Notation
    rows: int
    example: str


class UnitChooser:
    """Reads each spelling in the dimension that explains most of a column.

    Args:
        named: The dimensions that the header speaks of.
    """

    def __init__(self, usages: Sequence[Usage], named: Sequence[str]) -> None:
        self._named = [*named, MULTIPLE] if MONEY in named else list(named)
        self._spellings = {suffix for usage in usages for suffix in usage.notation.suffixes}
        currencies = [self._currency(usage.notation.currency) for usage in usages]
        self._currencies = [currency for currency in currencies if currency]
        explained: Counter[str] = Counter()
        likeliest: Counter[str] = Counter()
        for (notation, rows, example), currency in zip(usages, currencies, strict=True):
            explained[MONEY] += rows * bool(currency)
            explained[MULTIPLE] += rows * bool(notation.magnitude)
            for suffix in () if currency else notation.suffixes:
                choices = units.meanings(suffix, example)
                explained.update(dict.fromkeys((unit.dimension for unit in choices), rows))
                likeliest.update({unit.dimension: rows for unit in choices[:1]})
        self._order = sorted(
            +explained, key=lambda d: (-explained[d], d not in self._named, -likeliest[d])
        )
        suffixed = [usage for usage in usages if usage.notation.suffixes]
        self._is_measured = any(u.notation.is_sum or _MEASURED.search(u.example) for u in suffixed)
        rows = sum(usage.rows for usage in suffixed)
        unexplained = rows - max(explained.values(), default=0)
        is_lettered = max(map(len, self._spellings), default=0) == 1 and not self._is_measured
        self._are_letters_labels = is_lettered and unexplained > _MOST_UNEXPLAINED * rows
        self.has_crores = not any(usage.notation.side == "dr" for usage in usages) and (
            any(usage.notation.currency in _RUPEES for usage in usages)
            or not self._spellings.isdisjoint(("lakh", "lakhs", "lac"))
        )

    def units_of(self, usage: Usage) -> list[Unit]:
        """The unit of each term. That of a single term includes its multiple."""
        notation, example = usage.notation, usage.example
        suffixes = notation.suffixes + ("cr",) * (self.has_crores and notation.side == "cr")
        if currency := self._currency(notation.currency):
            multiple = units.meaning_as(suffixes[0], MULTIPLE) if suffixes else None
            return [self._specific(currency)._replace(scale=(multiple or NO_UNIT).scale)]
        if len(suffixes) == 2 and not usage.notation.is_sum:
            multiple = units.meaning_as(suffixes[0], MULTIPLE)
            unit = self._unit(suffixes[bool(multiple)], example)
            return [unit._replace(scale=unit.scale * (multiple or NO_UNIT).scale)]
        shared = set.intersection(*map(_dimensions, suffixes)) if notation.is_sum else None
        return [self._unit(suffix, example, shared) for suffix in suffixes] or [NO_UNIT]

    @staticmethod
    def _currency(spelling: str) -> Unit | None:
        return units.meaning_as(spelling, MONEY)

    def _specific(self, currency: Unit) -> Unit:
        """$ is USD in a column that has USD, and ¥ or kr the one such currency that it names."""
        users = units.SHARED_SIGNS.get(currency.name, ())
        users = users[:1] if currency.name == "$" else users
        named = {other.name for other in self._currencies}.intersection(users)
        return currency._replace(name=named.pop()) if len(named) == 1 else currency

    def _unit(self, suffix: str, example: str, among: set[str] | None = None) -> Unit:
        choices = [u for u in units.meanings(suffix, example) if not among or u.dimension in among]
        if suffix == "k" and self._order[0] == MULTIPLE and "length" in self._named:
            return self._unit("km", example)
        if suffix == "m" and self._order[0] == MULTIPLE and "length" in self._named:
            return self._unit("metre", example)
        if suffix == "m" and among and not self._spellings.isdisjoint(("y", "yr", "yrs")):
            return self._unit("month", example)
        unit = min(choices, key=lambda unit: self._rank(unit.dimension), default=None)
        is_doubtful = suffix in _DOUBTFUL or self._are_letters_labels
        if unit is None or (is_doubtful and not self._bears_out(unit)):
            return Unit("", UNKNOWN, suffix)
        if unit.dimension != MONEY or not self._currencies:
            return unit
        # Cents are those of the column's own currency.
        is_cents = unit.name == "$" and len({other.name for other in self._currencies}) == 1
        return self._specific(unit._replace(name=self._currencies[0].name) if is_cents else unit)

    def _rank(self, dimension: str) -> int:
        return self._order.index(dimension) if dimension in self._order else len(self._order)

    def _bears_out(self, unit: Unit) -> bool:
        peers = {s for s in self._spellings - _DOUBTFUL if unit.dimension in _dimensions(s)}
        is_beside_money = unit.dimension == MONEY and bool(self._currencies)
        is_measured = self._is_measured or unit.dimension in self._named
        return not self._are_letters_labels and (bool(peers) or is_beside_money or is_measured)


def _dimensions(spelling: str) -> set[str]:
    return {unit.dimension for unit in units.meanings(spelling)}
