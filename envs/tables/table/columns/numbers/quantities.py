"""A column of amounts: their fractions, terms, signs and units."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.amounts import BARE, Form, Notation, notation_of, terms_in
from rlsys.envs.tables.table.cells.numerals import numbers_in
from rlsys.envs.tables.table.cells.units import MULTIPLE, NO_UNIT, SHARE, Unit
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.columns.numbers.conversion import Conversion
from rlsys.envs.tables.table.columns.numbers.headers import dimensions_named, header_unit
from rlsys.envs.tables.table.columns.numbers.spellings import UNKNOWN, UnitChooser, Usage
from rlsys.envs.tables.table.columns.shapes import Shapes, has_letters
from rlsys.envs.tables.table.views import Reading, View

_POWER = re.compile(r"[mtnid][23]\b")
_DENOMINATORS = (2, 3, 4, 8, 16, 32, 64)
_TIMES_OF_DAY = frozenset("start end departure arrival depart arrive kickoff open close at".split())
_ASK_ABOUT_ONE = "Ask about the rows that are in one of them."
_HALVES_OF_DAY = {("am",), ("pm",)}


class Quantities:
    """The first number of each row with all that is written around it taken into account.

    Attributes:
        values: [row] in the row's own unit.
        seconds: [row] the second number.
        is_amount: [row] whether the cell is written as one.
    """

    def __init__(self, column: Column, decimal_comma: bool) -> None:
        self._column, self._decimal_comma = column, decimal_comma
        self._shapes = _with_words(column)
        numbers = self._shapes.read(partial(numbers_in, decimal_comma))
        self.values, self.seconds = column.spread(numbers[:, 0]), column.spread(numbers[:, 1])
        notations, codes = self._shapes.classify(notation_of)
        self._codes = codes[column.codes]
        self.is_amount: Flags = np.array([n is not None for n in notations])[self._codes]
        counts = np.bincount(self._codes, ~column.blank).tolist()
        examples = np.empty(len(notations), np.intp)
        examples[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
        self._usages = [
            Usage(notation or BARE, int(count), column.distinct[example])
            for notation, count, example in zip(notations, counts, examples.tolist(), strict=True)
        ]

    def meaning(self, rates: Mapping[str, float]) -> Meaning:
        column, stated = self._column, header_unit(self._column.name)
        if 2 * self._rows(lambda n: n.form is Form.CLOCK).sum() > (~column.blank).sum():
            return self._clock(stated)
        named = [stated.dimension, *dimensions_named(column.title)]
        chooser = UnitChooser(self._usages, named)
        terms = list(map(chooser.units_of, self._usages))
        self._add_up_terms(terms)
        self._apply_signs(chooser.has_crores)
        written = [
            self._whole_unit(u.notation, own[0], stated)
            for u, own in zip(self._usages, terms, strict=True)
        ]
        self._read_bare_shares(written)
        # Nothing is nothing in any unit, except on a thermometer.
        is_nothing = (self.values == 0) & self._rows(lambda n: not n.suffixes)
        codes = np.where(np.isnan(self.values) | is_nothing, -1, self._codes)
        convert = Conversion(written, codes, stated, rates)
        ambiguities = [*mixed_units(column, convert), *self._mixed_periods()]
        is_range = self._rows(lambda n: n.form is Form.RANGE) & (self.seconds > self.values)
        # Without a unit, 3-4 may as well be a score, a span of years or a shared rank.
        is_range &= np.array([own[0].dimension not in ("", UNKNOWN) for own in terms])[self._codes]
        if is_range.any():
            upper = Reading(View.NUMBER, convert(np.where(is_range, self.seconds, self.values)))
            reason = (
                f"The column {column.name!r} holds ranges such as {column.example(is_range)}, and "
                "the answer depends on which end is taken. Give each end a column of its own."
            )
            ambiguities.append(Ambiguity(column.place, View.NUMBER, reason, other_reading=[upper]))
        readings = [Reading(View.NUMBER, convert(self.values))]
        return Meaning("number", readings, convert.unit, ambiguities=ambiguities)

    def _rows(self, holds: Callable[[Notation], object]) -> Flags:
        passed = [bool(holds(usage.notation)) for usage in self._usages]
        return np.array(passed)[self._codes] if any(passed) else np.zeros(len(self._codes), bool)

    def _clock(self, stated: Unit) -> Meaning:
        """Times such as 1:30 count in their last part, which may be minutes or seconds."""
        column, values = self._column, self.values
        is_long = column.share(lambda text: text.count(":") > 1)
        is_of_day = any(usage.notation.suffixes in _HALVES_OF_DAY for usage in self._usages)
        is_padded = column.share(re.compile(r"([01]\d|2[0-3]):\d\d(:\d\d)?").fullmatch) == 1
        if is_of_day or (is_padded and _TIMES_OF_DAY.union({"time"}).intersection(column.title)):
            if 0 < is_long < 1:
                is_short = column.spread([text.count(":") == 1 for text in column.folded])
                values = np.where(is_short, 60 * values, values)
            return Meaning("time", [Reading(View.NUMBER, values)])
        unit = NO_UNIT
        if is_long or stated.name == "minute" or "." in column.lines:
            unit = units.meanings("sec")[0]
        elif stated.name == "hour":
            unit = units.meanings("min")[0]
        return Meaning("duration", [Reading(View.NUMBER, values)], unit)

    def _add_up_terms(self, terms: list[list[Unit]]) -> None:
        forms = {Form.TERMS, Form.FRACTION} if self._holds_fractions() else {Form.TERMS}
        if not (codes := [c for c, u in enumerate(self._usages) if u.notation.form in forms]):
            return
        parts = self._shapes.read(partial(terms_in, self._decimal_comma))[self._column.codes]
        for code in codes:
            rows, own = self._codes == code, terms[code]
            if len(own) == 1 or {unit.dimension for unit in own} == {own[0].dimension} - {UNKNOWN}:
                self.values[rows] = units.add_terms(parts[rows].T, own)
            if not self._usages[code].notation.is_sum:
                self.seconds[rows] = np.nan

    def _holds_fractions(self) -> bool:
        """Whether 3/4 is a fraction, and not a score: all are as a ruler or a recipe has them."""
        if not (rows := self._rows(lambda n: n.form is Form.FRACTION)).any():
            return False
        over, under = abs(self.values[rows]), self.seconds[rows]
        if self._rows(lambda n: n.form is Form.TERMS and not n.is_sum).any():
            return bool((over < under).all())
        is_reduced = (over % 2 == 1) | (under == 3)
        return bool(((over < under) & is_reduced & np.isin(under, _DENOMINATORS)).all())

    def _apply_signs(self, has_crores: bool) -> None:
        """A debit is negative, and so is a credit in a column that marks nothing else."""
        sides = {usage.notation.side for usage in self._usages if usage.rows}
        against = "cr" if sides == {"cr", ""} and not has_crores else "dr"
        negative = self._rows(lambda n: n.side == against or n.is_negative)
        self.values[negative] = -abs(self.values[negative])

    def _whole_unit(self, notation: Notation, unit: Unit, stated: Unit) -> Unit:
        """The unit of a row's value, given that it may have a magnitude, or its header one."""
        if notation.magnitude:
            return unit if unit.name else Unit("", MULTIPLE)
        takes_multiple = unit.scale == 1 and stated.scale > 1 and unit.dimension != MULTIPLE
        return unit._replace(scale=stated.scale) if takes_multiple else unit

    def _read_bare_shares(self, written: list[Unit]) -> None:
        """Beside 25%, 0.3 is 30%."""
        is_percent = np.array([unit.dimension == SHARE for unit in written])
        if is_percent.any():
            is_percent, sizes = is_percent[self._codes], abs(self.values)
            bare = ~is_percent & (sizes > 0)
            if bare.any() and sizes[bare].max() < 1 < np.median(sizes[is_percent]):
                self.values[bare] = units.without_residue(100 * self.values[bare])

    def _mixed_periods(self) -> list[Ambiguity]:
        """$25/hr and $52,000/yr."""
        spelled = [usage.notation.period for usage in self._usages]
        periods = [(units.meanings(period) or [Unit(name=period)])[0].name for period in spelled]
        if len(set(periods) - {""}) < 2:
            return []
        groups = np.array(list(map(periods.index, periods)))[self._codes]
        groups[np.isnan(self.values)] = -1
        return [
            Ambiguity(
                self._column.place,
                View.NUMBER,
                f"{_mixes(self._column, groups)} {_ASK_ABOUT_ONE}",
                groups,
            )
        ]


def mixed_units(
    column: Column, conversion: Conversion, named_in: Column | None = None
) -> list[Ambiguity]:
    """The ambiguity of a column whose units, in its own cells or another's, do not convert."""
    if (groups := conversion.groups) is None:
        return []
    way_out = units.HOW_TO_GIVE_RATES if conversion.is_money else _ASK_ABOUT_ONE
    reason = f"{_mixes(column, groups, named_in)} {way_out}"
    return [Ambiguity(column.place, View.NUMBER, reason, groups)]


def _mixes(column: Column, groups: Ints, named_in: Column | None = None) -> str:
    is_first = groups == groups[(groups >= 0).argmax()]
    first, second = map((named_in or column).example, (is_first, ~is_first & (groups >= 0)))
    return (
        f"The column {column.name!r} mixes units or currencies that cannot be compared or added "
        f"up, as in {first!r} and {second!r}."
    )


def _with_words(column: Column) -> Shapes:
    """The column's shapes, but with their letters, which spell units."""
    lines = column.lines
    if not has_letters(lines):
        return column.shapes
    return Shapes(units.with_powers(lines) if _POWER.search(lines) else lines)
