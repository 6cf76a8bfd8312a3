"""Telling apart the tables of one sheet, which lie below or beside one another."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

import numpy as np

from rlsys.envs.tables.reading.layout.header import first_row, header_names, is_table
from rlsys.envs.tables.reading.layout.kinds import (
    WITH_DIGITS,
    CellKind,
    has_amount,
    is_amount,
    is_column_name,
    kind_of,
    kinds_in,
    named_columns,
    recurs,
)
from rlsys.envs.tables.reading.layout.notes import is_marked_note
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Line, Sheet
from rlsys.envs.tables.table.totals import label_of

_COMPARED_ROWS = 10
# Rows of a kind that a sheet has more of are its habit, and no sign of another table.
_MOST_IRREGULAR_ROWS = 1000


def split(sheet: Sheet) -> list[Sheet]:
    """Each table with its titles and notes, from the top and then from the left."""
    tables = []
    for part in _split_below(sheet):
        sides = list(_split_beside(part))
        tables += sides if len(sides) == 1 else [t for side in sides for t in _split_below(side)]
    return tables


def _split_below(sheet: Sheet) -> list[Sheet]:
    starts = [0]
    for row, top in _possible_headers(sheet):
        if top > starts[-1] and _starts_table(sheet, starts[-1], top, row):
            starts.append(top)
    return [sheet.between(start, end) for start, end in pairwise([*starts, len(sheet)])]


def _possible_headers(sheet: Sheet) -> list[tuple[int, int]]:
    """Rows that follow a gap or have a word among numbers, each with the first of its titles."""
    wide, gaps = np.flatnonzero(~sheet.is_lone), np.flatnonzero(sheet.follows_gap)
    tops: dict[int, int] = {}
    if len(gaps) <= _MOST_IRREGULAR_ROWS:
        for gap, place in zip(gaps.tolist(), np.searchsorted(wide, gaps).tolist(), strict=True):
            if place < len(wide):
                tops.setdefault(int(wide[place]), gap)
    head = (sheet.line(row).cells.items() for row in wide[:_COMPARED_ROWS].tolist())
    if amounts := [column for cells in head for column, cell in cells if is_amount(cell)]:
        cells = sheet.columns[max(set(amounts), key=amounts.count)]
        worded = [row for row, cell in enumerate(cells) if cell[:1].isalpha()]
        if len(worded) <= _MOST_IRREGULAR_ROWS:
            tops = {row: row - int(sheet.is_lone[row - 1]) for row in worded if row} | tops
    return sorted(tops.items())


def _starts_table(sheet: Sheet, start: int, top: int, row: int) -> bool:
    """Whether a row is the header of a table other than the one that begins at `start`."""
    line = sheet.line(row)
    if len(line.cells) < 2 or has_amount(line):
        return False
    head = sheet.lines(start, min(top, start + EXAMINED_ROWS))
    below = sheet.lines(row + 1, row + _COMPARED_ROWS)
    below = below[:1] + list(takewhile(lambda other: not other.follows_gap, below[1:]))
    if all(len(other.cells) < 2 for other in below) or any(same_names(line, o) for o in head):
        return False
    header_row = first_row(sheet, start, top)
    header = sheet.line(header_row)
    above = sheet.lines(max(header_row + 1, top - _COMPARED_ROWS), top)
    if not is_table([header, *above]) or recurs(line, [*above, *below]):
        return False
    is_spaced = len(above) > 1 and all(other.follows_gap for other in above[1:])
    is_apart = top < row or (line.follows_gap and not is_spaced)
    return _has_other_names(line, header, above, below, is_apart)


def same_names(line: Line, other: Line) -> bool:
    return line.cells.keys() == other.cells.keys() and all(
        cell.casefold() == other.cells[column].casefold() for column, cell in line.cells.items()
    )


def _has_other_names(
    line: Line, header: Line, above: Sequence[Line], below: Sequence[Line], is_apart: bool
) -> bool:
    words = set()  # Those that stand where the table above has digits.
    kinds_above = kinds_in(above)
    for column, kinds in kinds_above.items():
        cell = line.cells.get(column, "")
        if kinds <= WITH_DIGITS and kind_of(cell) in kinds:
            return False
        # Under names with capitals, a word with none is a remark such as `sold`.
        is_remark = cell.islower() and not header.cells.get(column, "").islower()
        if kinds <= WITH_DIGITS and kind_of(cell) is not CellKind.EMPTY and not is_remark:
            words.add(cell)
    known = [cell for cell in line.texts if is_column_name(cell) or cell in header.texts]
    # In `Ada, Manager`, such a name is a value.
    is_known = 2 * len(known) + (line.lead in known) > len(line.cells)
    if not is_apart:
        return bool(words) and (is_known or (len(words) > 1 and named_columns(line, below) > 1))
    is_wider = not line.cells.keys() <= {c for other in (header, *above) for c in other.cells}
    is_shorter = all(other.length == line.length < header.length for other in below) and all(
        other.length == header.length for other in above
    )
    heads_digits = any(
        kinds <= WITH_DIGITS
        and kind_of(line.cells.get(column, "")) is CellKind.WORDS
        and not kinds_above.get(column, kinds) <= WITH_DIGITS
        for column, kinds in kinds_in(below).items()
    )
    return bool(words) or is_known or is_wider or is_shorter or heads_digits


def _split_beside(sheet: Sheet) -> Iterator[Sheet]:
    """An empty column parts two tables only if their rows do not go together."""
    runs: list[list[int]] = []
    for column in sheet.columns:
        if runs and column == runs[-1][-1] + 1:
            runs[-1].append(column)
        else:
            runs.append([column])
    if len(runs) < 2:
        yield sheet
        return
    columns, left = runs[0], sheet.only_columns(runs[0])
    for run in runs[1:]:
        right = sheet.only_columns(run)
        if _are_apart(left, right):
            yield sheet.only_columns(columns)
            columns, left = run, right
        else:
            columns = columns + run
            left = right if left.is_lone.all() else left
    yield sheet.only_columns(columns)


def _are_apart(left: Sheet, right: Sheet) -> bool:
    if left.is_lone.all() or right.is_lone.all():
        return False
    (left_header, left_body), (right_header, right_body) = _extent(left), _extent(right)
    rows, left_rows = right_body.numbers, left_body.numbers
    ends_early = len(rows) < len(left_rows) and np.array_equal(rows, left_rows[: len(rows)])
    if left_header.number != right_header.number and not np.array_equal(rows, left_rows):
        return True
    # Further columns of the same table may lack their last cells, or hold a total that has no
    # label, but they have no labels of their own.
    labels = right_body.columns.get(min(right_header.cells), [""])
    if not all(labels) or is_amount(labels[-1]):
        is_longer = len(np.setdiff1d(rows, left.numbers)) > 1 and rows[-1] > left.numbers[-1]
        return is_longer or (ends_early and 2 * len(rows) < len(left_rows))
    if ends_early or rows[-1] > left_rows.max(initial=0):
        return True
    have_titles = left.numbers[0] < left_header.number and right.numbers[0] < right_header.number
    return have_titles or left_header.lead == right_header.lead


def _extent(sheet: Sheet) -> tuple[Line, Sheet]:
    """A table's header, and its rows down to the last that is no note or total."""
    start, end = first_row(sheet, 0, len(sheet)), len(sheet)
    lines = sheet.lines(start, start + EXAMINED_ROWS)
    start += header_names(lines)[1]
    while end > start + 1:
        last = sheet.line(end - 1)
        is_note = is_marked_note(last) or (last.follows_gap and len(last.cells) == 1)
        if not is_note and not label_of(last.lead):
            break
        end -= 1
    return lines[0], sheet.between(start, end)
