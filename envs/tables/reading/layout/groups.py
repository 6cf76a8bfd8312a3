"""Groups of rows whose label is written once: as a heading above them, or in their first row."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.reading.layout.kinds import (
    WITH_DIGITS,
    CellKind,
    is_amount,
    kind_of,
    kinds_in,
)
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Sheet, filled
from rlsys.envs.tables.table.totals import counts_rows, label_of

_MOST_LEVELS = 6
_DITTOS = frozenset({"〃", '"', "”", "″", "''", "ditto", "-do-", '-"-'})
_MARKS = [re.compile(mark) for mark in (r".*:", r"[^a-z]*[A-Z]{3}[^a-z]*", r"[-=*#\[].*")]
_NUMBERING = re.compile(r"(?:\b|_)(?:id|no|nr|code|order|invoice|account|week|year)\b|#", re.I)


def find_headings(body: Sheet, has_title: bool) -> tuple[Ints, bool]:
    """The rows that may be headings of sections, and whether they surely are.

    Args:
        has_title: Whether the first section's heading may be the title above the header.
    """
    lone, wide = np.flatnonzero(body.is_lone), np.flatnonzero(~body.is_lone)
    none = lone[:0], False
    if not len(lone) or len(lone) > len(wide) or lone[-1] > wide[-1]:
        return none
    headings = [body.line(row) for row in lone[:EXAMINED_ROWS].tolist()]
    data = [body.line(row) for row in wide[:EXAMINED_ROWS].tolist()]
    column, kinds = min(headings[0].cells), kinds_in(data)
    texts = [line.lead for line in headings]
    if any(column not in line.cells for line in headings) or column > min(body.columns):
        return none
    own_kinds, data_kinds = set(map(kind_of, texts)), kinds.get(column, set())
    if CellKind.EMPTY in own_kinds or own_kinds & data_kinds & (WITH_DIGITS - {CellKind.CODE}):
        return none
    labels = [line.cells[column] for line in data if column in line.cells]
    are_marked = (data_kinds <= WITH_DIGITS and not own_kinds & data_kinds) or any(
        all(map(mark.fullmatch, texts)) and not any(map(mark.fullmatch, labels)) for mark in _MARKS
    )
    if _are_set_apart(body, lone) or (are_marked and (lone[0] == 0 or has_title)):
        return lone, True
    # With no mark, they differ from rows that lack their values only in how they are spread.
    sizes = np.diff(lone, append=len(body)) - 1
    is_full = all(len(line.cells) == len(body.columns) for line in data if not label_of(line.lead))
    if lone[0] or len(lone) < 2 or not is_full or sizes.min() < 1 or np.median(sizes) < 2:
        return none
    has_subtotals = all(label_of(body.line(row - 1).lead) for row in lone[1:EXAMINED_ROWS].tolist())
    are_regular, is_wide = sizes.min() > 1, len(body.columns) > 2
    if has_subtotals or (are_regular and is_wide) or _recur_across(body.columns[column], lone):
        return lone, True
    return (lone, False) if are_regular or is_wide else none


def _are_set_apart(body: Sheet, headings: Ints) -> bool:
    """Whether an empty row comes before each, and before no other row but a total."""
    others = np.setdiff1d(np.flatnonzero(body.follows_gap), [0, *headings, *(headings + 1)])
    lower = headings[headings > 0]
    return (
        len(lower) > 0
        and bool(body.follows_gap[lower].all())
        and all(label_of(body.line(row).lead) for row in others.tolist())
    )


def sections(body: Sheet, headings: Ints, first: str) -> list[str]:
    """The heading that each row stands under."""
    cells = [""] * len(body)
    for row in headings.tolist():
        cells[row] = body.line(row).lead.strip(" :-=*#[]")
    cells[0] = cells[0] or first
    return fill_down(cells, np.ones(len(cells), np.bool_))


def fill_down(cells: Sequence[str], rows: Flags) -> list[str]:
    """The cells, with those of the empty ones in these rows taken from above."""
    places = np.arange(len(cells))
    sources = np.where(rows, np.maximum.accumulate(places * filled(cells)), places)
    return [cells[source] for source in sources.tolist()]


def without_dittos(cells: Sequence[str]) -> Sequence[str]:
    """The cells, with each ditto mark replaced by the cell above it."""
    if cells[0] in _DITTOS or _DITTOS.isdisjoint(cells[:EXAMINED_ROWS]):
        return cells
    emptied = ["" if cell in _DITTOS else cell for cell in cells]
    return fill_down(emptied, np.array([cell in _DITTOS for cell in cells]))


def label_columns(header: Sequence[str], columns: Sequence[Sequence[str]]) -> Iterator[int]:
    """Those of the first columns that hold labels, of which some are empty."""
    for place, cells in enumerate(columns[: min(_MOST_LEVELS, len(columns) - 1)]):
        is_numbering = counts_rows(cells) or _NUMBERING.search(header[place])
        if not cells[0] or (is_amount(cells[0]) and not is_numbering):
            return
        if not all(cells):
            yield place


def repeats_labels(
    columns: Sequence[Sequence[str]], place: int, is_data: Flags, is_inner: bool
) -> bool | None:
    """Whether a column's empty cells stand for the label above them. None if they may.

    Args:
        is_inner: Whether those of a column to its left do.
    """
    *outer, cells, inner = (list(compress(column, is_data)) for column in columns[: place + 2])
    outer = [column for column in outer if not counts_rows(column)]
    starts = np.flatnonzero(filled(cells))
    if not len(starts):
        return not is_data[0]  # Each group's label stands in its subtotal, above its rows.
    if starts[0] or len(starts) == len(cells):
        return False
    # A pivot names each group once, and no group lies across two of the level above.
    labels = [tuple(column[start] for column in (*outer, cells)) for start in starts.tolist()]
    blanks = [row for row, cell in enumerate(cells) if not cell]
    is_nested = all(column[row] == column[row - 1] for column in outer for row in blanks)
    if len(set(labels)) < len(labels) or not is_nested:
        return False
    if is_inner:
        return True
    sizes = np.diff(starts, append=len(cells))
    is_regular = len(starts) > 1 and sizes.min() > 1
    if all(inner[:2]) and not all(inner[row] for row in blanks):
        return None if is_regular else False
    if is_regular or (~is_data).sum() >= len(starts) > 1:
        return True
    is_stray = len(blanks) == 1 and (len(columns) == 2 or not cells[-1] or is_amount(cells[0]))
    if outer or is_stray or 4 * len(blanks) < len(cells):
        return False
    is_shown = (len(labels) > 3 and labels == sorted(labels)) or _recur_across(inner, starts)
    if is_shown and len(blanks) >= max(3, 0.4 * len(cells)):
        return True
    # Cells that are missing at random leave most groups with a single row.
    return None if is_shown or len(starts) < 4 or np.median(sizes) > 1 else False


def _recur_across(cells: Sequence[str], starts: Ints) -> bool:
    """Whether many cells recur from one group to another, each group having them in one order."""
    groups = [cells[start:end] for start, end in pairwise([*starts.tolist(), len(cells)])]
    if is_amount(cells[-1]) or 4 * len(set(cells)) > 3 * len(cells):
        return False
    pairs = {pair for group in groups for pair in pairwise(group)}
    are_distinct = all(len(set(group)) == len(group) for group in groups)
    is_repeated = len(pairs) < len(cells) - len(groups)
    return are_distinct and is_repeated and not any(pair[::-1] in pairs for pair in pairs)
