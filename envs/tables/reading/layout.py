"""Telling a table's data from the titles, notes and further header rows around it."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from statistics import median
from typing import NamedTuple

from rlsys.envs.errors import TableError, first_few
from rlsys.envs.tables.reading.grid import Grid, check_size, is_blank, most_rows

log = logging.getLogger(__name__)

Row = Sequence[str]
EXAMINED_ROWS = 100
_BATCH = 512
_SHARED_TEXTS = 1 << 15
_AMOUNT = re.compile(r"[-−+($€£¥ ]*\d[\d.,' \xa0]*+[-)%$€£¥ \xa0]*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = re.compile(r"[-–—?.]*|#?n/?a|nan|null|none|tbd", re.IGNORECASE)
_UNIT = re.compile(r"\(\D+\d?\)|\[\D+\d?\]")
_RULE = re.compile(r"[-=:+ ]{3,}")
_LABEL = re.compile(r"[^\W\d][^:]{0,40}:(?:\s|$)")
_NOTE = re.compile(r"(?:sources?|notes?) ?:|[*†‡©]|# |\(\d+ rows?\)|\W+$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class LayoutOptions:
    """What a user may say of where the table lies in its file."""


class Line(NamedTuple):
    """A row that is not empty, and where its file has it."""

    number: int
    cells: Row
    follows_gap: bool

    @property
    def filled(self) -> list[int]:
        return list(compress(range(len(self.cells)), self.cells))

    @property
    def lead(self) -> str:
        return next(filter(None, self.cells))


def filled_lines(rows: Iterable[tuple[int, Row]]) -> Iterator[Line]:
    """The numbered rows that hold anything. Most repeated cells share one string."""
    shared: dict[str, str] = {}
    gap = False
    for number, row in rows:
        if not (blank := is_blank(row)):
            if len(shared) > _SHARED_TEXTS:
                shared.clear()
            yield Line(number, tuple(map(shared.setdefault, row, row)), gap)
        gap = blank


def find_table(
    rows: Iterable[tuple[int, Row]], origin: str, options: LayoutOptions | None = None
) -> Grid:
    """The table among a sheet's numbered rows. A warning names each row that it leaves out."""
    rest = filled_lines((number, list(map(str.strip, row))) for number, row in rows)
    lines = list(islice(rest, 2 * EXAMINED_ROWS))
    if len(lines) < 2:
        raise TableError(f"{origin}: a table needs a header and at least one row")
    start = _header_place(lines)
    width = len({column for line in lines[start:] for column in line.filled})
    check_size(0, width, origin)
    lines += islice(rest, most_rows(width) + EXAMINED_ROWS)

    header, body = lines[start], lines[start + 1 :]
    if body and all(_RULE.fullmatch(body[0].cells[column]) for column in body[0].filled):
        del body[0]
    end = _end_of_data(header, body)
    left_out, body = lines[:start] + body[end:], body[:end]
    check_size(len(body), width, origin)
    names = header.cells
    if any(map(_is_amount, names)):
        log.warning(f"{origin}: read line {header.number} as the header, though it holds numbers")
    if body and _continues_header(header, body[0], body[1:EXAMINED_ROWS]):
        log.warning(f"{origin}: read line {body[0].number} as the header's second row")
        names = _joined(header.cells, body.pop(0).cells)
    if width > 1 and (repeats := [line for line in body if line.cells == header.cells]):
        left_out += repeats
        body = [line for line in body if line.cells != header.cells]
    grid = to_grid(names, body, origin)
    if left_out:
        lines_named = (f"line {line.number} ({line.lead[:40]!r})" for line in left_out)
        log.warning(
            f"{origin}: left out as titles or notes: {first_few(lines_named, len(left_out))}"
        )
    return grid


def to_grid(header: Row, body: Sequence[Line], origin: str) -> Grid:
    """The lines as columns. A short line ends in empty cells."""
    width = len(header)
    for number, cells, _ in body:
        if len(cells) > width and not is_blank(cells[width:]):
            raise TableError(
                f"{origin}:{number}: found {len(cells)} cells, but the header has {width}. "
                "Quote cells that contain the delimiter."
            )
    columns: dict[int, list[str]] = {c: [] for c, name in enumerate(header) if name.strip()}
    # Batches stay in the processor's cache.
    for first in range(0, len(body), _BATCH):
        batch = [line.cells for line in body[first : first + _BATCH]]
        for c, cells in enumerate(zip_longest(*batch, fillvalue="")):
            if c in columns or not is_blank(cells):
                column = columns.setdefault(c, [])
                column += [""] * (first - len(column))
                column += cells
        check_size(len(body), len(columns), origin)
    for column in columns.values():
        column += [""] * (len(body) - len(column))
    return Grid([header[c] for c in sorted(columns)], [columns[c] for c in sorted(columns)])


def _header_place(lines: Sequence[Line]) -> int:
    """The first line that is not a title."""
    counts = [len(line.filled) for line in lines]
    start = 0
    for place in range(min(EXAMINED_ROWS, len(lines) - 1)):
        line, below = lines[place], counts[place + 1 :]
        if counts[place] > 1 and not _is_caption(line, lines[place + 1 :]):
            is_table = 2 * sum(count > 1 for count in below) >= len(below)
            all_amounts = all(_is_amount(line.cells[column]) for column in line.filled)
            start = place if is_table and not all_amounts else 0
            break
    # A header of two columns, of which the first has no name.
    if start and counts[start] == 2 and lines[start - 1].filled == lines[start].filled[1:]:
        return start - 1
    # Titles of several cells count as such only above a line that is plainly a header.
    for place in range(start + 1, min(EXAMINED_ROWS, len(lines) - 1)):
        line, below_lines = lines[place], lines[place + 1 :]
        width = min(counts[place], median(counts[place + 1 :]))
        if max(counts[start:place]) >= width:
            continue
        set_apart = line.follows_gap and not any(map(_is_amount, line.cells))
        if set_apart or _named_columns(line, below_lines):
            while start < place and _is_title(lines[start], lines[start + 1 : place + 1], width):
                start += 1
            break
    return start


def _is_caption(line: Line, below: Sequence[Line]) -> bool:
    """Whether a line is like `Generated:, today`, and unlike the rows of the table."""
    if line.lead.startswith("# "):
        return not below[-1].lead.startswith("# ") and len(line.cells) != len(below[-1].cells)
    labels = [column for column in line.filled if _LABEL.match(line.cells[column])]
    if len(line.filled) > 2 or labels != line.filled[:1]:
        return False
    unlabelled = [other for other in below if len(other.filled) > 1 and not _is_labelled(other)]
    return len(unlabelled) > 1 and not any(map(_is_amount, unlabelled[0].cells))


def _is_title(line: Line, down_to_header: Sequence[Line], width: float) -> bool:
    """Whether a line above the header stands apart, where it could name groups of columns."""
    filled, header = line.filled, down_to_header[-1]
    if filled[-1] <= header.filled[1] and (filled[0] <= header.filled[0] or len(filled) == 1):
        return True
    apart = len(line.cells) < len(header.cells) or any(o.follows_gap for o in down_to_header)
    return len(filled) == 1 or _is_labelled(line) or (apart and 2 * len(filled) <= width)


def _end_of_data(header: Line, body: Sequence[Line]) -> int:
    """How many lines lie above the notes."""
    end = len(body)
    if len(header.cells) < 2:
        return end
    while end > max(1, len(body) - EXAMINED_ROWS) and _may_be_note(body[end - 1]):
        end -= 1
    data = body[max(0, end - EXAMINED_ROWS) : end]
    if any(_is_labelled(line) or _NOTE.match(line.lead) for line in data):
        # Such rows are this table's habit, so only a line of one cell can be a note.
        end = max((p + 1 for p in range(end, len(body)) if len(body[p].filled) > 1), default=end)
    elif all(len(line.filled) < 2 for line in data):
        return len(body)
    spaced = any(line.follows_gap for line in data[1:])
    ragged = any(len(line.cells) < len(header.cells) for line in data)
    longest = max((len(line.lead.split()) for line in data), default=0)
    for place in range(end, len(body)):
        line = body[place]
        words = len(line.lead.split())
        if (
            (line.follows_gap and not spaced)
            or _NOTE.match(line.lead)
            or (_is_labelled(line) and not any(map(_is_labelled, data)))
            or words > 2 * longest + 1
            or (words > 1 and len(line.cells) == 1 and not ragged)
        ):
            return place
    return len(body)


def _may_be_note(line: Line) -> bool:
    """`Source:, a survey` may be one; `Alien: Covenant, 2017` is data."""
    count = len(line.filled)
    introduces = line.lead.endswith(":") or bool(_NOTE.match(line.lead))
    return count == 1 or (count == 2 and _is_labelled(line) and introduces)


def _is_labelled(line: Line) -> bool:
    return bool(_LABEL.match(line.lead))


def _continues_header(header: Line, line: Line, below: Sequence[Line]) -> bool:
    """Whether a line holds further names or units.

    It must name columns of numbers, and also fill gaps in the header, leave the first column empty,
    or have all its cells in brackets.
    """
    if len(line.cells) > len(header.cells) or not (named := _named_columns(line, below)):
        return False
    fill = Counter(column for other in below for column in other.filled)
    gaps = {column for column in line.filled if 2 * fill[column] > len(below)} - set(header.filled)
    first = min(other.filled[0] for other in (header, line, *below))
    starts_empty = first not in line.filled or line.cells[first] == "-"
    return (
        bool(gaps - {first} or (gaps and named > 1))
        or (starts_empty and fill[first] == len(below))
        or all(_UNIT.fullmatch(line.cells[column]) for column in line.filled)
    )


def _named_columns(line: Line, below: Sequence[Line]) -> int:
    """How many columns that hold digits throughout a line names: none, if it could be data."""
    names = years = 0
    for column in line.filled:
        name = line.cells[column]
        cells = [cell for other in below for cell in other.cells[column : column + 1]]
        cells = [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]
        if _is_amount(name):
            return 0
        if not cells or not all(map(_has_digit, cells)) or _NO_VALUE.fullmatch(name):
            continue
        if _has_digit(name) and 2 * sum(map(_is_amount, cells)) <= len(cells):
            return 0
        if _YEAR.fullmatch(name):
            years += 1
        else:
            names += 1
    return 0 if years == 1 else names + years


def _joined(upper: Row, lower: Row) -> list[str]:
    """Both rows' names. One above a group of columns is written over only the first of them."""
    names, group = [], ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        name = below.strip(" -")
        parts = (above or (group if name else ""), name)
        group = parts[0] if name else ""
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return names


def _is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))
