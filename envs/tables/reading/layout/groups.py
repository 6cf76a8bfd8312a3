"""Groups of rows whose label is written once: as a heading above them, or in their first row."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.reading.layout.kinds import WITH_DIGITS, CellKind, kind_of, kinds_in
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Sheet, filled
from rlsys.envs.tables.table.totals import label_of

_MOST_LEVELS = 6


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
    if CellKind.EMPTY in map(kind_of, texts):
        return none
    labels = [line.cells[column] for line in data if column in line.cells]
    starts_at_top = lone[0] == 0 or has_title
    are_set_apart = 2 * sum(line.follows_gap for line in data) < len(data) and (
        lone[-1] > 0 and bool(body.follows_gap[lone[lone > 0]].all())
    )
    are_marked = any(all(map(mark, texts)) and not any(map(mark, labels)) for mark in _MARKS)
    are_misplaced = kinds.get(column, set()) <= WITH_DIGITS and all(
        kind_of(text) not in kinds.get(column, ()) for text in texts
    )
    if are_set_apart or (starts_at_top and (are_marked or are_misplaced)):
        return lone, True
    # With no mark, they differ from rows that lack their values only in how they are spread.
    sizes = np.diff(lone, append=len(body)) - 1
    is_full = all(len(line.cells) == len(body.columns) for line in data if not label_of(line.lead))
    if lone[0] or len(lone) < 2 or not is_full or sizes.min() < 1 or np.median(sizes) < 2:
        return none
    if kinds.get(column, set()) & set(map(kind_of, texts)) & WITH_DIGITS:
        return none
    has_subtotals = all(label_of(body.line(row - 1).lead) for row in lone[1:EXAMINED_ROWS].tolist())
    are_sure = has_subtotals or _recur_across(body.columns[column], lone)
    if are_sure or (len(body.columns) > 2 and sizes.min() > 1):
        return lone, True
    return (lone, False) if sizes.min() > 1 or len(body.columns) > 2 else none


_MARKS = (
    lambda text: text.endswith(":"),
    lambda text: text.isupper() and len(text) > 3,
    lambda text: text[0] in "-=*#[",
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
    above = accumulate(cells, lambda label, cell: cell or label)
    return [new if fill else old for new, old, fill in zip(above, cells, rows, strict=True)]


def label_columns(columns: Sequence[Sequence[str]]) -> Iterator[int]:
    """The first columns, as far as they hold labels of which some are empty."""
    first = int(list(columns[0][:3]) == ["1", "2", "3"])  # Past the rows' own numbers.
    for place in range(first, min(first + _MOST_LEVELS, len(columns) - 1)):
        cells = columns[place]
        if not cells[0] or all(cells) or kind_of(cells[0]) is CellKind.AMOUNT:
            return
        yield place


def repeats_labels(columns: Sequence[Sequence[str]], place: int, is_data: Flags) -> bool | None:
    """Whether a column's empty cells stand for the label above them. None if they may."""
    rows = np.flatnonzero(is_data).tolist()
    cells = [columns[place][row] for row in rows]
    starts = np.flatnonzero(filled(cells))
    if not len(starts):
        return not is_data[0]  # Each group's label stands in its subtotal, above its rows.
    if starts[0] or len(starts) == len(rows):
        return False
    labels = [tuple(column[rows[start]] for column in columns[: place + 1]) for start in starts]
    # A pivot names each group once, and no group lies across two of the level above.
    outer = [columns[place - 1][row] for row in rows] if place else []
    is_nested = all(cells[row] for row in range(1, len(outer)) if outer[row] != outer[row - 1])
    is_numbered = outer[:3] == ["1", "2", "3"]
    if is_numbered:
        labels = [label[1:] for label in labels]
    if len(set(labels)) < len(labels) or not (is_nested or is_numbered):
        return False
    sizes = np.diff(starts, append=len(rows))
    inner = [columns[place + 1][row] for row in rows]
    blank_share = 1 - len(starts) / len(rows)
    if not all(inner[row] for row, cell in enumerate(cells) if not cell) and all(inner[:2]):
        return None if sizes.min() > 1 and len(starts) > 1 else False
    is_sorted = len(labels) > 3 and labels == sorted(labels)
    has_subtotals = (~is_data[:-1]).sum() >= len(starts) > 1
    if place and not is_numbered:
        return True
    if len(starts) > 1 and (sizes.min() > 1 or has_subtotals):
        return True
    if blank_share < 1 / 4 or (len(columns) < 3 and len(rows) - len(starts) < 2):
        return False
    return True if is_sorted or _recur_across(inner, starts) else None


def _recur_across(cells: Sequence[str], starts: Ints) -> bool:
    """Whether many cells recur from one group to another, and none within a group."""
    groups = [cells[start:end] for start, end in pairwise([*starts.tolist(), len(cells)])]
    is_label = kind_of(cells[-1]) is not CellKind.AMOUNT
    are_distinct = all(len(set(group)) == len(group) for group in groups)
    return is_label and are_distinct and 4 * len(set(cells)) <= 3 * len(cells)
