"""What each column of a table holds. One that proves no convention follows the others."""

from collections.abc import Sequence
from itertools import repeat

from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.cells.dates import DateOrder, only_order
from rlsys.envs.tables.table.columns.column import Column, Meaning, map_columns
from rlsys.envs.tables.table.columns.dates.days import Days, days_of
from rlsys.envs.tables.table.columns.dates.reading import read_dates
from rlsys.envs.tables.table.columns.numbers.labels import read_versions
from rlsys.envs.tables.table.columns.numbers.marks import decimal_marks
from rlsys.envs.tables.table.columns.numbers.neighbours import apply_unit_columns
from rlsys.envs.tables.table.columns.numbers.reading import read_numbers
from rlsys.envs.tables.table.columns.spans import span_views, years_of
from rlsys.envs.tables.table.columns.texts import text_views
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.views import View

_TRUTHS = frozenset({"yes", "no", "y", "n", "true", "false", "t", "f"})


def read_columns(
    columns: Sequence[Column], conventions: Conventions
) -> tuple[list[Meaning], DateOrder]:
    """The meaning of each, and the order of their dates such as 01/02/2024, if it is known."""
    found = {column: meaning for column in columns if (meaning := read_versions(column))}
    dated: dict[Column, Days] = {c: d for c in columns if c not in found and (d := days_of(c))}
    proven = set[DateOrder]().union(*(days.orders for days in dated.values()))
    if conventions.date_order:
        proven = {DateOrder(conventions.date_order)}
    for column, days in dated.items():
        order = only_order(proven if conventions.date_order else days.orders or proven)
        found[column] = read_dates(column, days, order, conventions)
    others = [column for column in columns if column not in found]
    marks = decimal_marks(others, conventions)
    numbers = map_columns(read_numbers, others, marks, repeat(conventions))
    for column, meaning in zip(others, numbers, strict=True):
        found[column] = meaning or _as_text(column)
    meanings = [found[column] for column in columns]
    apply_unit_columns(columns, meanings, conventions)
    _add_spans(columns, meanings)
    map_columns(_add_texts, columns, meanings)
    return meanings, only_order(proven)


def _add_texts(column: Column, meaning: Meaning) -> None:
    meaning.readings += text_views(column, is_wordy=not meaning.readings)


def _as_text(column: Column) -> Meaning:
    if not column.sample:
        return Meaning("empty")
    is_truth = _TRUTHS.issuperset(column.sample) and set(column.sample) != {"f"}
    return Meaning("truth" if is_truth else "text")


def _add_spans(columns: Sequence[Column], meanings: list[Meaning]) -> None:
    earlier = Meaning("empty")
    for column, meaning in zip(columns, meanings, strict=True):
        if not meaning.readings:
            continue
        if spans := list(span_views(column, meaning, earlier)):
            meaning.readings += spans
            # A span is as unclear as either of its ends.
            meaning.ambiguities += [
                Ambiguity(column.place, views, unclear.reason, has_guess=unclear.has_guess)
                for unclear in (*earlier.ambiguities, *meaning.ambiguities)
                if (views := unclear.views & (View.DAYS | View.YEARS))
            ]
        earlier = meaning if years_of(meaning) is not None else earlier
