"""An answer as a DataFrame, whose columns have the types that its table read them as."""

import re

import pandas as pd

from rlsys.envs.tables.datasets.items import is_quantity
from rlsys.envs.tables.language.declaration import Gives
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.program import Program, Result
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.table import Field
from rlsys.envs.tables.table.views import View

# One cell such as 04109 shows that its column holds codes, which as numbers would lose their zeros.
_CODE = re.compile(r"\s*0\d+\s*")


def typed_frame(result: Result, program: Program) -> pd.DataFrame:
    gives, columns = OPERATORS[program.steps[-1].operator].gives, []
    for texts, field in zip(zip(*result.rows, strict=True), result.fields, strict=True):
        if field != NONE:
            columns.append(_cells(program.table, field, texts, result.table_rows))
        elif gives is Gives.TRUTH and program.truth_words in (YES_OR_NO, ("true", "false")):
            columns.append(pd.Series([texts[0] == program.truth_words[0]]))
        elif gives in (Gives.TRUTH, Gives.HEADER):
            columns.append(pd.Series(texts))
        else:
            columns.append(pd.to_numeric(pd.Series(texts)))
    return pd.concat(columns, axis=1, keys=result.columns) if columns else pd.DataFrame()


def _cells(table: Table, field: int, texts: tuple[str, ...], rows: list[int]) -> pd.Series:
    """Numbers or dates if every filled cell is just that, and otherwise text."""
    column, view = table.fields[field]
    series = pd.Series([text or None for text in texts])
    if view is View.YEAR_NAME:
        return pd.to_numeric(series)
    is_blank = table.blank[column, rows]
    has_codes = any(map(_CODE.fullmatch, table.columns[column]))
    for typed in (View.NUMBER, View.DATE):
        if view is View.TEXT and Field(column, typed) in table.fields:
            values = pd.Series(table.values[table.fields.index(Field(column, typed)), rows])
            if typed is View.DATE:
                days = (values // 1).astype("Int64").astype(str)
                time = pd.to_timedelta(values % 1, unit="D").dt.round("s")
                values = pd.to_datetime(days, format="%Y%m%d", errors="coerce") + time
            elif has_codes or not all(map(is_quantity, series[~is_blank])):
                break
            elif (values % 1 == 0).all() and (values.abs() < 2**53).all():
                values = values.astype("int64")
            if (values.notna() | is_blank).all():
                return values
    return series
