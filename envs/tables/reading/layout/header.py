"""Telling a table's header from the titles above it and the data below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from rlsys.envs.tables.reading.layout.kinds import (
    CellKind,
    has_amount,
    is_about_the_file,
    is_amount,
    is_column_name,
    is_labelled,
    is_rule,
    kind_of,
    named_columns,
    recurs,
)
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Line, Sheet

_UNIT = re.compile(r"\(\D+\d?\)|\[\D+\d?\]")
_MOST_HEADER_ROWS = 4
_COMPARED_ROWS = 20


def first_row(sheet: Sheet, start: int, end: int) -> int:
    """The first of these rows that is not a title."""
    # However long a run of lone cells is, only its end is looked at.
    skipped = max(start, start + int(sheet.is_lone[start:end].argmin()) - 2)
    lines = sheet.lines(skipped, min(end, skipped + 2 * EXAMINED_ROWS))
    place = _first_of_several_cells(lines)
    if place is None:
        return start
    return skipped + _below_wide_titles(lines, _below_captions(lines, place))


def _first_of_several_cells(lines: Sequence[Line]) -> int | None:
    """The first such line that is no caption, if a table of several columns starts there."""
    for place, line in enumerate(lines[:-1]):
        below = lines[place + 1 :]
        if len(line.cells) < 2 or _is_caption(line, below):
            continue
        # A header of two columns, of which the first has no name.
        if place and len(line.cells) == 2 and [*lines[place - 1].cells] == [*line.cells][1:]:
            return place - 1
        # `1,5` in a file of one column.
        if place == 1 and not line.follows_gap and all(map(is_amount, line.texts)):
            return None
        is_wide = 2 * sum(len(other.cells) > 1 for other in below) >= len(below)
        if is_wide or all(map(is_column_name, line.texts)) or named_columns(line, below):
            return place
        break
    return None


def _is_caption(line: Line, below: Sequence[Line]) -> bool:
    """Whether a line is like `Generated:, today`, and unlike the rows of the table."""
    if line.lead.startswith("# "):
        return not below[-1].lead.startswith("# ") and line.length != below[-1].length
    if len(line.cells) > 2 or not is_labelled(line) or line.texts[1].endswith(":"):
        return False
    unlabelled = [other for other in below if len(other.cells) > 1 and not is_labelled(other)]
    return len(unlabelled) > 1 and not has_amount(unlabelled[0])


def _below_captions(lines: Sequence[Line], start: int) -> int:
    """Past a block of lines like `Prepared by, Ann`, if a header follows it."""
    for place in range(start + 1, len(lines) - 1):
        if lines[place].follows_gap:
            is_header = named_columns(lines[place], lines[place + 1 : place + _COMPARED_ROWS])
            is_repeat = lines[place].cells == lines[start].cells
            if is_header and not is_repeat and not is_table(lines[start:place]):
                return place if all(len(line.cells) <= 2 for line in lines[start:place]) else start
            break
    return start


def is_table(lines: Sequence[Line]) -> bool:
    """Whether lines that stand above a header are a table of their own, and not its titles."""
    header, *body = [line for line in lines if len(line.cells) > 1] or lines[:1]
    if not body or has_amount(header):
        return False
    if all(map(is_column_name, header.texts)):
        return True
    if 2 * sum(map(is_about_the_file, [header, *body])) > len(body):
        return False
    return len(body) > 1 or (len(header.cells) > 2 and named_columns(header, body) > 0)


def _below_wide_titles(lines: Sequence[Line], start: int) -> int:
    """Titles of several cells count as such only above a line that is plainly a header."""
    counts = [len(line.cells) for line in lines]
    for place in range(start + 1, min(EXAMINED_ROWS, len(lines) - 1)):
        line, widest_title = lines[place], max(counts[start:place])
        if widest_title >= counts[place]:
            continue
        if widest_title >= (width := min(counts[place], median(counts[place + 1 :]))):
            continue
        if (line.follows_gap and not has_amount(line)) or named_columns(line, lines[place + 1 :]):
            while start < place and _is_title(lines[start], lines[start + 1 : place + 1], width):
                start += 1
            break
    return start


def _is_title(line: Line, down_to_header: Sequence[Line], width: float) -> bool:
    """Whether a line above the header stands apart, where it could name groups of columns."""
    filled, header = list(line.cells), down_to_header[-1]
    first, second, *_ = header.cells
    if len(filled) == 1 or is_labelled(line) or (filled[0] <= first and filled[-1] <= second):
        return True
    apart = line.length < header.length or any(other.follows_gap for other in down_to_header)
    return apart and 2 * len(filled) <= width


def is_header(line: Line, below: Sequence[Line]) -> bool | None:
    """Whether a table's first line names its columns, or is data. None if it could be either."""
    below = [other for other in below[:_COMPARED_ROWS] if other.cells != line.cells]
    has_known_name = any(map(is_column_name, line.texts))
    alike = _cells_like_data(line, below)
    if alike is None:
        return True
    if not alike:
        return None if not has_known_name and _recurs_often(line, below) else True
    first = min(min(other.cells) for other in below)
    if first not in line.cells and all(first in other.cells for other in below):
        return True  # The empty corner of a cross table.
    if len(line.cells) > 1 and line.texts == list(map(str, range(len(line.cells)))):
        return True  # As pandas numbers columns that have no names.
    if recurs(line, below):
        return False
    kinds, steps = set(map(kind_of, alike)), _steps(alike)
    if kinds == {CellKind.CODE} or (kinds == {CellKind.YEAR} and any(map(has_amount, below))):
        return has_known_name or bool(steps) or None
    if has_known_name:
        return (bool(steps) and min(steps) > 0) or None
    # Sizes or weeks at the heads of columns rise in equal steps.
    return None if len(steps) > 1 and min(steps) == max(steps) > 0 else False


def _cells_like_data(line: Line, below: Sequence[Line]) -> list[str] | None:
    """Its numbers, dates and codes that are like those below. None if any cell is unlike them."""
    alike = []
    for column, cell in line.cells.items():
        kinds = Counter(kind_of(other.cells.get(column, "")) for other in below)
        del kinds[CellKind.EMPTY]
        is_of_words = not kinds or 2 * kinds[CellKind.WORDS] > kinds.total()
        if is_of_words or (kind := kind_of(cell)) is CellKind.EMPTY:
            continue
        is_like_a_year = kind is CellKind.YEAR and _has_thousands(column, below)
        if kind is CellKind.WORDS or not (kinds[kind] or is_like_a_year):
            return None
        if kind is not CellKind.CODE or _has_shape(cell, column, below):
            alike.append(cell)
    return alike


def _has_thousands(column: int, lines: Sequence[Line]) -> bool:
    return any(re.fullmatch(r"\d{4}", line.cells.get(column, "")) for line in lines)


def _has_shape(cell: str, column: int, lines: Sequence[Line]) -> bool:
    """Whether a cell of the column differs from this one in its digits alone."""
    shape = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", cell))))
    return any(shape.fullmatch(line.cells.get(column, "")) for line in lines)


def _recurs_often(line: Line, below: Sequence[Line]) -> bool:
    return len(line.cells) > 1 and any(
        4 * sum(other.cells.get(column) == cell for other in below) >= len(below) > 0
        for column, cell in line.cells.items()
    )


def _steps(cells: Sequence[str]) -> list[int]:
    """From each to the next, if all are whole numbers."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return []
    return [right - left for left, right in pairwise(map(int, cells))]


def header_names(lines: Sequence[Line]) -> tuple[dict[int, str], int]:
    """The name of each column, and how many of these first lines the header takes."""
    header, height = lines[0], 1
    while height < min(_MOST_HEADER_ROWS, len(lines)):
        line, below = lines[height], lines[height + 1 :]
        if is_rule(line) or set(line.texts) == {"-"}:  # A dash stands for no unit.
            return header.cells, height + 1
        if not _continues_header(header, line, below) and not _is_middle_row(header, line, below):
            break
        header, height = header._replace(cells=_joined(header.cells, line.cells)), height + 1
    return header.cells, height


def _is_middle_row(header: Line, line: Line, below: Sequence[Line]) -> bool:
    return (
        len(below) > 1
        and len(line.cells) > 1
        and _continues_header(header, line, below[1:])
        and _continues_header(header, below[0], below[1:])
    )


def _continues_header(header: Line, line: Line, below: Sequence[Line]) -> bool:
    """Whether a line holds further names or units.

    It must name columns of numbers, and also fill gaps in the header, leave the first column empty,
    have all its cells in brackets, tell apart columns of one name, or have common names.
    """
    if line.length > header.length or not (named := named_columns(line, below)):
        return False
    fill = Counter(column for other in below for column in other.cells)
    gaps = {column for column in line.cells if 2 * fill[column] > len(below)} - set(header.cells)
    first = min(min(other.cells) for other in (header, line, *below))
    return (
        bool(gaps - {first} or (gaps and named > 1))
        or (line.cells.get(first, "-") == "-" and first in below[0].cells)
        or all(map(_UNIT.fullmatch, line.texts))
        or (named > 1 and len(set(header.texts)) < len(set(line.texts)) == len(header.cells))
        or 2 * sum(map(is_column_name, line.texts)) > len(line.cells)
    )


def _joined(upper: dict[int, str], lower: dict[int, str]) -> dict[int, str]:
    """Both rows' names. One above a group of columns is written over only the first of them."""
    names, group = {}, ""
    for column in sorted(upper.keys() | lower.keys()):
        name = lower.get(column, "").strip(" -")
        above = upper.get(column, group if name and column - 1 in names else "")
        group = above if name else ""
        names[column] = " ".join(dict.fromkeys(filter(None, (above, name))))
    return names
