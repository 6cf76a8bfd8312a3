"""The time that a cell such as 1981-87 spans, or that has passed since an earlier column."""

import math
import re
from collections.abc import Iterator

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.table.cells.calendar import day_numbers
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.views import Reading, View

_YEARS = re.compile(r"\b(1\d{3}|20\d\d) ?(?:-|to) ?(?:(\d\d)$|.{0,24}?\b(1\d{3}|20\d\d)\b)")
_MONTH = re.compile(r"^\d{4}-\d\d$")


def span_views(column: Column, meaning: Meaning, earlier: Meaning) -> Iterator[Reading]:
    """`earlier` is the last column before this one to hold dates or years."""
    is_months = meaning.kind == "date" and column.mostly(_MONTH)
    if column.mostly(_YEARS) and not is_months:
        yield Reading(View.YEARS, column.spread([_years_within(text) for text in column.folded]))
        return
    if (start := years_of(earlier)) is None or (end := years_of(meaning)) is None:
        return
    if _runs_forward(end - start):
        yield Reading(View.YEARS, end - start)
    first, last = earlier.values(View.DATE), meaning.values(View.DATE)
    if first is not None and last is not None:
        days = day_numbers(last) - day_numbers(first)
        if _runs_forward(days):
            yield Reading(View.DAYS, days)


def years_of(meaning: Meaning) -> Floats | None:
    """[row] the year, if the column holds dates or years; 0 for dates without one."""
    if (dates := meaning.values(View.DATE)) is not None:
        return np.floor(dates / 10_000)
    if (numbers := meaning.values(View.NUMBER)) is None:
        return None
    is_year = (numbers > 1000) & (numbers < 2100) & (numbers == np.floor(numbers))
    return (
        np.where(is_year, numbers, np.nan) if is_year.sum() > 0.9 * (numbers >= 0).sum() else None
    )


def _runs_forward(gaps: Floats) -> bool:
    return bool((gaps > 0).sum() > 4 * (gaps < 0).sum())


def _years_within(text: str) -> float:
    if not (match := _YEARS.search(text)):
        return math.nan
    return (int(match[2]) - int(match[1])) % 100 if match[2] else int(match[3]) - int(match[1])
