"""What a glossary's entries mean on one table."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz import fuzz

from rlsys.envs.errors import GlossaryError, first_few
from rlsys.envs.tables.language.conditions import condition_literal, plain_text
from rlsys.envs.tables.language.literals import Condition, Literal, text_literal
from rlsys.envs.tables.language.printing import quote
from rlsys.envs.tables.linking.glossary.entries import QUOTED, Entry, Glossary, unquoted
from rlsys.envs.tables.linking.measures import find_measures, spans_for
from rlsys.envs.tables.linking.phrases import without_symbols
from rlsys.envs.tables.linking.quantities import find_quantities
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.cells import Date
from rlsys.envs.tables.table.table import Field
from rlsys.envs.tables.table.views import View

_TESTS = {
    ">=": "at_least",
    "≥": "at_least",
    "<=": "at_most",
    "≤": "at_most",
    "!=": "none_of",
    "<>": "none_of",
    "≠": "none_of",
    ">": "above",
    "<": "below",
} | dict.fromkeys(["==", "=", " is ", ",", ";", "\t"], "any_of")
_SIGN = re.compile("|".join(_TESTS))
_VALUE = re.compile(rf"\s*({QUOTED}|.+?)\s*(?:[,;|\t]| or |$)")


class Term(NamedTuple):
    """Words that name a column, or the rows that a literal matches in it."""

    words: tuple[str, ...]
    column: int
    literal: Literal | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(words.key, self.words))


class Misfit(NamedTuple):
    """Why an entry does not fit a table. Of several tables, the highest likeness is the nearest."""

    likeness: float
    message: str


def terms_on(table: Table, glossary: Glossary) -> tuple[list[Term], dict[Entry, Misfit]]:
    """The terms that fit the table, and the user's own entries that do not.

    A learned entry holds where the table has most of the columns that it was learned on, and the
    user has not defined its term.
    """
    given: list[Term] = []
    learned: list[Term] = []
    misfits, names = {}, set(map(plain_text, table.names))
    for entry in glossary:
        if 2 * sum(plain_text(name) not in names for name in entry.header) > len(entry.header):
            continue
        if isinstance(term := _term(table, entry), Term):
            (learned if entry.header else given).append(term)
        elif not entry.header:
            misfits[entry] = term
    defined = {term.keys for term in given}
    return given + [term for term in learned if term.keys not in defined], misfits


def described(misfits: dict[Entry, Misfit]) -> GlossaryError:
    messages = (
        f"{entry.place or 'glossary'}: in `{str(entry)[:100]}`, {misfit.message}"
        for entry, misfit in misfits.items()
    )
    return GlossaryError(first_few(messages, len(misfits), "; "))


def _term(table: Table, entry: Entry) -> Term | Misfit:
    meaning = unquoted(entry.meaning)
    if (column := _column(table, meaning)) is not None:
        return Term(tuple(entry.words), column)
    # A header may hold signs of its own, so the longest name that the table has is the column's.
    signs = list(_SIGN.finditer(meaning))
    for sign in reversed(signs):
        if (column := _column(table, unquoted(meaning[: sign.start()]))) is not None:
            test, value = _TESTS[sign[0]], meaning[sign.end() :].strip()
            make = _cells if test in ("any_of", "none_of") else _comparison
            literal = make(table, column, test, value)
            if isinstance(literal, Misfit):
                return literal
            return Term(tuple(entry.words), column, literal)
    name = unquoted(meaning[: signs[0].start()] if signs else meaning)
    nearest, likeness = _nearest(name, table.names)
    return Misfit(likeness, f"the table has no column {quote(name)}; the nearest is {nearest}")


def _column(table: Table, name: str) -> int | None:
    if name in table.names:
        return table.names.index(name)
    plain = plain_text(name)
    return next((i for i, other in enumerate(table.names) if plain_text(other) == plain), None)


def _cells(table: Table, column: int, test: str, value: str) -> Literal | Misfit:
    held = {plain_text(cell): cell.strip() for cell in dict.fromkeys(table.columns[column])}
    is_one = plain_text(unquoted(value)) in held or not value
    values = [unquoted(text) for text in ([value] if is_one else _VALUE.findall(value))]
    for text in values:
        if plain_text(text) not in held:
            nearest, likeness = _nearest(text, held.values())
            name = quote(table.names[column])
            return Misfit(
                100 + likeness, f"no cell of {name} holds {quote(text)}; the nearest is {nearest}"
            )
    cells = tuple(held[plain_text(text)] for text in values)
    literal = condition_literal(table, column, Condition(test, cells))
    if test == "any_of" and len(cells) == 1 and (spelled := words.split(cells[0])):
        by_words = text_literal(table, column, spelled, whole=True)
        if (by_words.rows == literal.rows).all():
            return literal._replace(value=Condition("exactly", cells))
    return literal


def _comparison(table: Table, column: int, test: str, value: str) -> Literal | Misfit:
    text = unquoted(value)
    spelled = words.split(without_symbols(text))
    quantities, measures = find_quantities(spelled, table.date_order), find_measures(spelled, text)
    for view in (View.NUMBER, View.DATE, View.YEAR):
        if (column, view) not in table.fields:
            continue
        field = table.fields.index(Field(column, view))
        spans = spans_for(table, field, spelled, measures, quantities)
        # A unit that the column has too is in no span.
        is_measure = spans is not quantities and [m.end for m in measures] == [len(spelled)]
        for bound, start, end in spans:
            is_whole = start == 0 and (end == len(spelled) or is_measure)
            is_suited = isinstance(bound, Date) == (view is View.DATE)
            if is_whole and is_suited and isinstance(bound, float | Date):
                return condition_literal(table, field, Condition(test, (bound,)))
    return Misfit(
        100,
        f"{quote(table.names[column])} cannot be compared with {quote(value)}; give a number "
        "for a column of numbers, or a date such as 2024-02-01 for one of dates",
    )


def _nearest(text: str, choices: Iterable[str]) -> tuple[str, float]:
    likeness, nearest = max((fuzz.ratio(text, c, processor=words.fold), c) for c in choices)
    return quote(nearest), likeness
