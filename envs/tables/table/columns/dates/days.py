"""A column of dates as its distinct days, so that each is parsed once, and their times."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.table.cells import dates
from rlsys.envs.tables.table.cells.numerals import TIME, time_of_day
from rlsys.envs.tables.table.columns.column import Column
from rlsys.envs.tables.table.columns.dates.compact import as_plain_dates
from rlsys.envs.tables.table.columns.shapes import Shapes

_DATE_SHARE = 0.5
_LONGEST_DATE = 500

read_date = lru_cache(maxsize=1 << 16)(dates.read_date)


class Days(NamedTuple):
    """A text for each day; for each distinct text, which that is, and its time of day.

    Attributes:
        orders: Those of day and month that the texts prove.
    """

    texts: list[str]
    codes: Ints
    times: Floats
    orders: set[dates.DateOrder]
    shapes: Shapes


def days_of(column: Column) -> Days | None:
    """None unless half of the column's cells hold a date."""
    lines = as_plain_dates(column) if column.has_digits else column.lines
    if lines == column.lines and (column.is_whole or not _holds_dates(column)):
        return None
    shapes, stand_ins = Shapes(lines), np.arange(len(column.distinct))
    for group in shapes.groups:
        if time := TIME.search(group.shape):
            stand_ins[group.members] = group.alike_but_for(time[0])
    is_stand_in = stand_ins == np.arange(len(stand_ins))
    texts = [text[:_LONGEST_DATE] for text in shapes.texts(is_stand_in.nonzero()[0].tolist())]
    codes, times = is_stand_in.cumsum()[stand_ins] - 1, shapes.read(time_of_day)[:, 0]
    return Days(texts, codes, times, dates.proven_orders(texts), shapes)


def _holds_dates(column: Column) -> bool:
    def is_date(text: str) -> bool:
        return bool(read_date(text[:_LONGEST_DATE]))

    # Few columns hold dates, and a short look rules the others out.
    probe = column.sample[:: 1 + len(column.sample) // 6]
    return any(map(is_date, probe)) and column.share(is_date) >= _DATE_SHARE
