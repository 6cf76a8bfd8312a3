"""An answer as a DataFrame, whose columns have the types that its table read them as."""

from collections.abc import Sequence
from itertools import compress

import pandas as pd

from rlsys.envs.tables.language.declaration import Gives
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.program import Program, Result
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.cells.amounts import Form, notation_of
from rlsys.envs.tables.table.cells.units import with_powers
from rlsys.envs.tables.table.table import Field
from rlsys.envs.tables.table.views import View

_TRUTHS = dict.fromkeys(("yes", "y", "true", "t"), True) | dict.fromkeys(
    ("no", "n", "false", "f"), False
)


def typed_frame(result: Result, program: Program, units: Sequence[str]) -> pd.DataFrame:
    """Its `attrs["units"]` has the unit of each column of numbers that has one."""
    table, gives = program.table, OPERATORS[program.steps[-1].operator].gives
    columns, named_units = {}, dict[str, str]()
    by_column = zip(zip(*result.rows, strict=True), result.fields, units, strict=True)
    for place, (texts, field, unit) in enumerate(by_column):
        if field != NONE:
            series = _cells(table, field, texts, result.table_rows)
            unit = table.units[table.fields[field].column] * (series.dtype.kind in "if")
        elif gives is Gives.TRUTH and program.truth_words in (YES_OR_NO, ("true", "false")):
            series = pd.Series([texts[0] == program.truth_words[0]])
        elif gives in (Gives.TRUTH, Gives.HEADER):
            series = pd.Series(texts)
        else:
            series = pd.to_numeric(pd.Series(texts))
        columns[place] = series
        named_units |= {result.columns[place]: unit} if unit else {}
    frame = pd.DataFrame(columns).set_axis(list(result.columns), axis=1)
    frame.attrs["units"] = named_units
    return frame


def _cells(table: Table, field: int, texts: tuple[str, ...], rows: list[int]) -> pd.Series:
    """Values of the column's kind if every filled cell has one, and otherwise text."""
    column, view = table.fields[field]
    is_blank = table.blank[column, rows]
    series = pd.Series([text or None for text in texts])
    if view is View.YEAR_NAME:
        return pd.to_numeric(series)
    typed = _typed(table, column, texts, rows) if view is View.TEXT else None
    return (
        typed if typed is not None and (typed.notna() | is_blank).all() else series.mask(is_blank)
    )


def _typed(table: Table, column: int, texts: tuple[str, ...], rows: list[int]) -> pd.Series | None:
    kind = table.kinds[column]
    if kind == "truth":
        return pd.Series([_TRUTHS.get(text.lower()) for text in texts], dtype="boolean")
    # Without a unit, 1:30 could count minutes or seconds.
    is_number = kind == "number" or (kind == "duration" and bool(table.units[column]))
    view = View.NUMBER if is_number else View.DATE
    # The values of an ambiguous column are one guess at it, or are in several currencies.
    is_unclear = any(own.column == column and view & own.views for own in table.ambiguities)
    if is_unclear or not (is_number or kind == "date"):
        return None
    values = pd.Series(table.values[table.fields.index(Field(column, view)), rows])
    if not is_number:
        days = (values // 1).astype("Int64").astype(str)
        time = pd.to_timedelta(values % 1, unit="D").dt.round("s")
        return pd.to_datetime(days, format="%Y%m%d", errors="coerce") + time
    if not all(map(_is_one_amount, set(compress(texts, values.notna())))):
        return None
    is_whole = (values % 1 == 0).all() and (values.abs() < 2**53).all()
    return values.astype("int64") if is_whole else values


def _is_one_amount(cell: str) -> bool:
    """Of a range, a score or a sentence, the column has only the first number."""
    notation = notation_of(with_powers(words.fold(cell)))
    return notation is not None and notation.form is not Form.RANGE
