"""Bringing a column's numbers into one unit, or saying why they cannot be."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.units import MONEY, MULTIPLE, NO_UNIT, Unit
from rlsys.envs.tables.table.columns.numbers.spellings import UNKNOWN


class Conversion:
    """From the units of a column's rows to that of its header, or else the commonest.

    Args:
        written: Units, and for each row in `codes`, which of them it is in; -1 for any.
        stated: The unit of the header, which is also that of bare numbers.

    Attributes:
        unit: That of the converted numbers.
        groups: [row] if the rows cannot all be brought into one unit, which of them can be
            compared. Each then stays in its own unit.
        is_money: Whether rates would do away with the groups.
    """

    def __init__(
        self, written: Sequence[Unit], codes: Ints, stated: Unit, rates: Mapping[str, float]
    ) -> None:
        self._codes, self._rates = codes, rates
        counts: Counter[Unit] = Counter()
        for unit, rows in zip(written, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[unit] += rows
        known = [unit for unit, _ in (+counts).most_common() if _is_known(unit)]
        self.unit = self._target(known, stated)
        # Among several units, nothing shows which of them a bare number is in.
        is_mixed = len({unit.name for unit in known}) > 1
        bare = stated if stated.name else NO_UNIT if is_mixed else self.unit
        # A word that is no unit is a remark, unless most cells have a unit in its place.
        has_units = 2 * sum(map(counts.__getitem__, known)) > counts.total()
        self._sources = [
            unit
            if _is_known(unit) or (has_units and unit.dimension == UNKNOWN)
            else bare._replace(scale=unit.scale if unit.dimension == MULTIPLE else self.unit.scale)
            for unit in written
        ]
        used = [source for unit, source in zip(written, self._sources, strict=True) if counts[unit]]
        self.is_money = any(source.dimension == MONEY for source in used)
        self._targets = [self.unit if self._reaches(s, known) else s for s in self._sources]
        self.groups: Ints | None = None
        if not all(self._reaches(source, known) for source in used):
            self._targets = [source._replace(scale=1.0) for source in self._sources]
            names = [source.name for source in self._sources]
            self.groups = np.array([*map(names.index, names), -1])[codes]
            self.unit = NO_UNIT

    def _target(self, known: list[Unit], stated: Unit) -> Unit:
        if self._rates and any(unit.dimension == MONEY for unit in known):
            worth = [unit for unit in known if (units.rate_of(unit, self._rates) or 1) == 1]
            bases = [Unit(code, MONEY, code) for code, rate in self._rates.items() if rate == 1]
            known = [
                *(unit for unit in worth if units.rate_of(unit, self._rates)),
                *bases,
                *worth,
                *known,
            ]
        if not known or (stated.dimension == known[0].dimension and stated.dimension != MONEY):
            return stated
        if stated.dimension == MONEY and units.is_same_currency(stated, known[0]):
            return stated._replace(name=known[0].name)
        # Cents are the unit only of a column that has no dollars.
        whole = next((unit for unit in known if unit.scale >= 1), None)
        scale = stated.scale if stated.dimension == MULTIPLE else 1.0
        return whole._replace(scale=scale) if whole else known[0]

    def _reaches(self, source: Unit, known: list[Unit]) -> bool:
        if source.name == self.unit.name:
            return True
        if source.dimension != self.unit.dimension:
            return False
        unrated = {u.name for u in (*known, self.unit) if not units.rate_of(u, self._rates)}
        # One currency may go without a rate, as that in which the others are given.
        return source.dimension != MONEY or len(unrated) <= (1 not in self._rates.values())

    def __call__(self, values: Floats) -> Floats:
        """[row] the values, converted."""
        for code, (source, target) in enumerate(zip(self._sources, self._targets, strict=True)):
            if (source.name, source.scale) != (target.name, target.scale):
                values, rows = values.copy(), self._codes == code
                values[rows] = units.convert(values[rows], source, target, self._rates)
        return values


def _is_known(unit: Unit) -> bool:
    return unit.dimension not in ("", MULTIPLE, UNKNOWN)
