"""A question's amounts with their units, such as 1500 g or 1.2M, in the unit of a column."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.linking.quantities import QuantitySpan, find_quantities, is_range, number_of
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.dates import Date, full_year
from rlsys.envs.tables.table.cells.units import MONEY, MULTIPLE, SHARE, Unit
from rlsys.envs.tables.table.cells.versions import read_version
from rlsys.envs.tables.table.columns.numbers.headers import header_unit
from rlsys.envs.tables.table.views import View

# A question's words lack its signs, so these are looked for in its text.
_SIGNED = re.compile(
    rf"([a-z]{{0,2}}[^\w\s(),.<>=~+-]) ?({words.NUMERAL})|({words.NUMERAL})([^\w\s(),.?!+-])"
)
_AFTER_INCHES = ("tall", "long", "wide", "high", "and", "or", "to")
_BEFORE_UNIT = ("degrees", "degree", "deg")
_COUNTED = ("days", "weeks", "months", "years")
_LONGEST_UNIT = 3
_YEARS_AHEAD = 10
_MOST_SHARE = 3


class Summand(NamedTuple):
    value: float
    spelling: str


class Measure(NamedTuple):
    """The words `start:end` as an amount: 5 ft 11 in has two terms, and 2 million has a multiple.

    Attributes:
        multiple: The spelling of what may be one. The `m` of 2 m may also be a unit.
    """

    terms: tuple[Summand, ...]
    multiple: str
    start: int
    end: int


def find_measures(question: list[str], text: str) -> list[Measure]:
    """`question` is the words of `text`. A bare number is a measure whose unit is empty."""
    signs = {
        first or second: before or after
        for before, first, second, after in _SIGNED.findall(words.fold(text))
        if units.meanings(before or after)
    }
    found: list[Measure] = []
    for place, word in enumerate(question):
        is_taken = bool(found) and place < found[-1].end
        if is_taken or ":" in word or (value := number_of(word)) is None:
            continue
        after = question[place + 1 : place + 2]
        multiple = after[0] if after and units.meaning_as(after[0], MULTIPLE) else ""
        if _unit_at(question, place + 1)[1] > place + 2:
            multiple = ""  # The m of m² or m/s.
        spelling, end = _unit_at(question, place + 1 + bool(multiple))
        if multiple and not spelling and word not in signs:
            spelling = multiple
        term = Summand(value, spelling or signs.get(word.lstrip("-"), ""))
        last = found[-1] if found else None
        if last and last.end == place and f"({word}" in text:
            # "Three years (36 months)" says one amount twice.
            found[-1] = Measure((term,), multiple, place, end)
        elif last and last.end == place and _goes_on(last.terms[-1], term):
            inches = term._replace(spelling=term.spelling or "in")
            end += not spelling and question[end : end + 1] == ["in"]
            found[-1] = last._replace(terms=(*last.terms, inches), end=end)
        else:
            found.append(Measure((term,), multiple, place, end))
    return list(_sharing_units(question, found))


def _unit_at(question: list[str], start: int) -> tuple[str, int]:
    """The spelling of the longest unit that starts at this word, and the end of it."""
    first = start + (start < len(question) and question[start] in _BEFORE_UNIT)
    for end in range(min(first + _LONGEST_UNIT, len(question)), first, -1):
        run, rest = question[first:end], question[end : end + 1]
        if run == ["a"] or (run == ["in"] and rest and rest[0] not in _AFTER_INCHES):
            break
        slashed = "/".join(word for word in run if word != "per") if run[-1] != "per" else ""
        for spelling in (" ".join(run), slashed, units.with_powers("".join(run)) * (len(run) == 2)):
            if any(unit.dimension != MULTIPLE for unit in units.meanings(spelling)):
                return spelling, end
    return "", start


def _goes_on(last: Summand, term: Summand) -> bool:
    """Whether the term is the smaller part of one amount, as in 1 h 30 min and 5'11."""
    if not term.spelling:
        return last.spelling in ("'", "′", "ft", "foot", "feet") and term.value < 12
    return units.subdivides(last.spelling, term.spelling)


def _sharing_units(question: list[str], found: list[Measure]) -> Iterator[Measure]:
    """In "3 to 4 kg" the unit is that of both, and so is the multiple of "3 to 4 million"."""
    for first, last in pairwise([*found, None]):
        assert first
        if (
            last
            and first.end == first.start + 1
            and is_range(question, first.start, first.end, last.start)
        ):
            (value, spelling), other = first.terms[0], last.terms[0]
            if value < other.value:
                terms = (Summand(value, spelling or other.spelling),)
                first = first._replace(terms=terms, multiple=last.multiple)
        yield first


def spans_for(
    table: Table,
    field: int,
    question: list[str],
    measures: list[Measure],
    spans: list[QuantitySpan],
) -> list[QuantitySpan]:
    """The question's quantities, with those that a field of numbers counts otherwise converted."""
    column, view = table.fields[field]
    if view is View.DATE:
        return _as_months(table.values[field], spans)
    if view is not View.NUMBER:
        return spans
    if table.kinds[column] == "version":
        return list(_versions(question))
    converted = {m: value for m in measures if (value := _value(table, field, m)) is not None}
    if not converted:
        return spans
    taken = {place for measure in converted for place in range(measure.start, measure.end)}
    found = [span for span in spans if taken.isdisjoint(range(span.start, span.end))]
    for measure, value in converted.items():
        is_as_written = value == measure.terms[0].value
        found.append(
            QuantitySpan(value, measure.start, measure.start + 1 if is_as_written else measure.end)
        )
    for first, last in pairwise(measures):
        low, high = (converted.get(measure, measure.terms[0].value) for measure in (first, last))
        if (
            {first, last} & converted.keys()
            and low < high
            and is_range(question, first.start, first.end, last.start)
        ):
            found.append(QuantitySpan((low, high), first.start, last.end))
    return found


def amounts_for(
    table: Table, named: list[int], question: list[str], text: str
) -> list[QuantitySpan]:
    """The quantities to compare a figure with, in the units of the columns that are named."""
    if not (spans := find_quantities(question, table.date_order)):
        return []
    measures = find_measures(question, text)
    found = [
        converted
        for field, (column, view) in enumerate(table.fields)
        if view is View.NUMBER and column in named and table.kinds[column] != "version"
        if (converted := spans_for(table, field, question, measures, spans)) is not spans
    ]
    # A figure may itself be a percentage, whatever its column holds.
    is_share = any(units.meaning_as(measure.terms[0].spelling, SHARE) for measure in measures)
    return list(chain(*found, spans if is_share or not found else ()))


def other_currency(table: Table, column: int, question: list[str], text: str) -> Unit | None:
    """That of an amount in the question, if it cannot be converted to the column's."""
    target, rates = table.measures[column], table.conventions.currency_rates
    for measure in find_measures(question, text) if target.dimension == MONEY else ():
        source = next(iter(units.meanings(measure.terms[0].spelling)), units.NO_UNIT)
        if source.dimension == MONEY and not units.is_convertible(source, target, rates):
            return source
    return None


def _as_months(dates: Floats, spans: list[QuantitySpan]) -> list[QuantitySpan]:
    """Of a column of months and years, Feb-24 is no day."""
    days = [s for s in spans if isinstance(s.value, Date) and s.value.day and not s.value.year]
    if not days or (dates % 100 > 0).any() or not (dates > 10_000).any():
        return spans
    last_year = int(np.nanmax(dates)) // 10_000 + _YEARS_AHEAD
    return [span for span in spans if span not in days] + [
        QuantitySpan(Date(full_year(str(date.day), last_year), date.month, 0), start, end)
        for date, start, end in days
        if isinstance(date, Date)
    ]


def _versions(question: list[str]) -> Iterator[QuantitySpan]:
    """The words of 4.10.3 are 4.10 and 3."""
    end = 0
    for place, word in enumerate(question):
        if place >= end and word[0].isdecimal():
            end = (
                place
                + 1
                + ("." in word and "".join(question[place + 1 : place + 2])[:1].isdecimal())
            )
            if not np.isnan(value := read_version(".".join(question[place:end]))):
                yield QuantitySpan(value, place, end)


def _value(table: Table, field: int, measure: Measure) -> float | None:
    """The measure in the field's unit, or None if nothing shows what it would be."""
    target, (number, spelling) = table.measures[table.fields[field].column], measure.terms[0]
    if (source := units.meaning_as(spelling, SHARE)) or target.dimension == SHARE:
        return None if spelling and not source else _share(table, field, number, bool(source))
    terms = [units.meaning_as(term.spelling, target.dimension) for term in measure.terms]
    multiple = units.meaning_as(measure.multiple, MULTIPLE)
    is_in_units = all(terms) and target.dimension != MULTIPLE
    if multiple and not (is_in_units and spelling == measure.multiple):
        number *= multiple.scale
    rates = table.conventions.currency_rates
    if is_in_units and (known := list(filter(None, terms))):
        if not units.is_convertible(known[0], target, rates):
            return None
        amount = np.array([[number], *([term.value] for term in measure.terms[1:])])
        value = units.convert(units.add_terms(amount, known), known[0], target, rates)[0]
        is_unscaled = target.scale > 1 and not multiple
        value = _in_scale(table, field, value * target.scale) if is_unscaled else value
    elif target.scale > 1 and (multiple or not spelling or units.meaning_as(spelling, MONEY)):
        value = number / target.scale if multiple else _in_scale(table, field, number)
    elif multiple and number / 10 <= _sizes(table, field).max(initial=0):
        value = number
    else:
        return None
    value = float(units.without_residue(np.array(value)))
    return None if np.isnan(value) else value


def _sizes(table: Table, field: int) -> Floats:
    sizes = abs(table.values[field])
    return sizes[sizes > 0]


def _in_scale(table: Table, field: int, number: float) -> float:
    """Of a column in thousands, people ask both for 500 and for 500,000. The nearer is meant."""
    scale, sizes = table.measures[table.fields[field].column].scale, _sizes(table, field)
    if not len(sizes) or abs(number) <= sizes.max():
        return number
    is_in_full = abs(number) / float(sizes.max()) > float(np.median(sizes)) / abs(number) * scale
    return number / scale if is_in_full else number


def _share(table: Table, field: int, number: float, is_percent: bool) -> float | None:
    """25% of a column that holds 0.25, and 0.25 of one that holds 25%."""
    column, sizes = table.fields[field].column, _sizes(table, field)
    if not len(sizes):
        return None
    says_percent = table.measures[column].dimension == SHARE
    has_signs = (
        says_percent and "%" in table.columns[column][int(np.nanargmax(table.values[field]))]
    )
    if not is_percent:
        return round(100 * number, 10) if 0 < abs(number) < 1 < sizes.min() else None
    is_fraction = sizes.max() <= 1 or (
        sizes.max() <= _MOST_SHARE and np.median(sizes) < 1 and not says_percent
    )
    is_as_written = abs(number) <= sizes.max() and (says_percent or abs(number) / 100 < sizes.min())
    return round(number / 100, 12) if is_fraction and not (has_signs or is_as_written) else None


def asked_unit(table: Table, question: list[str]) -> tuple[Unit | None, list[str]]:
    """The unit of "the total weight in grams", and the question without those words.

    None if no column could be in that unit, or the words are needed to name a column or a cell.
    """
    for place in (place for place, word in enumerate(question) if word in ("in", "many")):
        spelling, end = _unit_at(question, place + 1)
        phrase, is_count = question[place + 1 : end], question[place] == "many"
        for unit in () if is_count and spelling in _COUNTED else units.meanings(spelling):
            if table.convertible_to(unit) and not _is_spelled(table, phrase, unit):
                # "How many grams" is "how much".
                return unit, [*question[:place], *["much"] * is_count, *question[end:]] or question
    return None, question


def _is_spelled(table: Table, phrase: list[str], unit: Unit) -> bool:
    """Whether a whole cell has these words, or a column says throughout that it is in this unit."""
    if (table.words.longest_matches(phrase)[1, :, 0] == len(phrase)).any():
        return True
    return any(
        units.is_same(header_unit(table.names[column]), unit)
        or (table.words.rows_with(column, phrase)[0] | table.blank[column]).all()
        for column, own in enumerate(table.measures)
        if units.is_same(own, unit)
    )
