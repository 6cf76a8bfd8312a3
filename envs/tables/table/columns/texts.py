"""The views of a column as text: its whole cells, how often each occurs, and their parts."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from rlsys.envs.tables.table.columns.column import SAMPLED_CELLS, Column
from rlsys.envs.tables.table.views import Reading, View

_LONGEST_LIST = 200
_SEPARATORS = ("(", ")", ", ", "; ", "/ ", "& ", " and ")
_BETWEEN_PARTS = re.compile("|".join(map(re.escape, ("\n", *_SEPARATORS))))
_CUT = "\1"
_EMPTY_PARTS = re.compile(rf"{_CUT}(?:{_CUT}|[^\S\n])+")


def text_views(column: Column, is_wordy: bool) -> Iterator[Reading]:
    firsts = column.first_rows(column.lines, column.codes)
    yield Reading(View.TEXT, firsts, column.texts)
    if not is_wordy:
        return
    if 1 < len(set(column.sample)) < len(column.sample):
        groups = np.nan_to_num(firsts, nan=len(firsts)).astype(np.intp)
        yield Reading(View.FREQUENCY, np.where(column.blank, np.nan, np.bincount(groups)[groups]))
    sample = [text for text in column.distinct[:SAMPLED_CELLS] if len(text) < _LONGEST_LIST]
    if 0 < 3 * sum(1 for text in sample if _BETWEEN_PARTS.search(text)) >= len(sample):
        cut = _cut_into_parts(column.distinct)
        yield column.named(View.HEAD, [text.partition(_CUT)[0].rstrip() for text in cut])
        yield column.named(View.TAIL, [text.rpartition(_CUT)[2] for text in cut])
        counts = column.spread([text.count(_CUT) + 1 for text in cut])
        yield Reading(View.ITEMS, counts * ~column.blank)


def _cut_into_parts(texts: Sequence[str]) -> list[str]:
    """The texts with one `_CUT` between their parts."""
    lines = "\n".join(texts)
    if lines.count("\n") >= len(texts):
        lines = "\n".join([text.replace("\n", _CUT) for text in texts])
    for separator in _SEPARATORS:
        lines = lines.replace(separator, _CUT)
    return [text.strip(f" {_CUT}") for text in _EMPTY_PARTS.sub(_CUT, lines).split("\n")]
