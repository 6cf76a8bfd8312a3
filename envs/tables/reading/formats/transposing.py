"""A large delimited text as packed columns, without a Python object for any cell.

The `csv` module stays the reference, and reads any text whose quotes are at fault. Arrow's reader
would accept such quotes, and gives neither ragged rows nor the numbers of their lines.
"""

from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.jit import kernel
from rlsys.envs.tables.reading.grid import check_size, check_spread
from rlsys.envs.tables.reading.layout import EXAMINED_ROWS
from rlsys.envs.tables.table.interning import NEWLINE, Bytes
from rlsys.envs.tables.table.packed import INNER_BREAK, PackedTexts

_QUOTE, _SPACE, _INNER_BREAK = f'" {INNER_BREAK}'.encode()
_NO_QUOTE = -1
_FAULT = -1
_WIDEST = 1 << 16


class Columns(NamedTuple):
    """A text's rows, with one empty row for each run of them.

    Attributes:
        numbers, lengths: [row] the line on which it starts, and how many cells it has.
    """

    cells: list[PackedTexts]
    numbers: Ints
    lengths: Ints


def transpose(content: bytes, delimiter: str, has_quotes: bool, origin: str) -> Columns | None:
    """The columns of UTF-8 text that has line feeds for line ends; None if its quotes are wrong."""
    text, quote = np.frombuffer(content, np.uint8), _QUOTE if has_quotes else _NO_QUOTE
    sizes, nothing = np.zeros(_WIDEST, np.int64), np.empty(0, np.int64)
    no_marks, no_bytes = np.empty((0, 2), np.int32), np.empty(0, np.uint8)
    height, filled = _scan(text, ord(delimiter), quote, sizes, nothing, no_bytes, no_marks)
    if height == _FAULT:
        return None
    used = np.flatnonzero(sizes)
    check_size(filled - 2 * EXAMINED_ROWS, len(used), origin)
    check_spread(filled * len(used), len(content), origin)

    sizes[used] += height
    starts = sizes.cumsum() - sizes
    packed, marks = np.empty(sizes.sum(), np.uint8), np.empty((height, 2), np.int32)
    ends = starts.copy()
    _scan(text, ord(delimiter), quote, ends, used, packed, marks)
    empty = PackedTexts(b"\n" * height)
    cells = [
        _stripped(packed[starts[column] : ends[column]]) if sizes[column] else empty
        for column in range(used.max(initial=-1) + 1)
    ]
    return Columns(cells, marks[:, 0], marks[:, 1])


def _stripped(column: Bytes) -> PackedTexts:
    breaks = np.flatnonzero(column == NEWLINE)
    edges = column[np.r_[0, breaks - 1, breaks[:-1] + 1]]
    # Outside ASCII, any character might be a space.
    if not (((edges <= _SPACE) & (edges != NEWLINE)) | (edges > 127)).any():
        return PackedTexts(column.tobytes())
    cells = column.tobytes().decode().split("\n")
    return PackedTexts("\n".join(map(str.strip, cells)).encode())


@kernel
def _scan(
    text: Bytes, delimiter: int, quote: int, ends: Ints, used: Ints, packed: Bytes, marks: Ints
) -> tuple[int, int]:
    """How many rows there are, and how many of them are filled.

    It adds each cell's bytes to its column's entry in `ends`. If `packed` has room, it writes them
    there, ends the row in each of the `used` columns, and notes the row's line and length.
    """
    writes, size = len(packed) > 0, len(text)
    at, line, height, filled, follows_gap = 0, 1, 0, 0, False
    while at < size:
        first_line, column, is_filled, byte = line, 0, False, delimiter
        while byte == delimiter:
            if column == len(ends):
                return _FAULT, 0
            while quote != _NO_QUOTE and at < size and text[at] == _SPACE:
                at += 1
            end = ends[column]
            if at < size and text[at] == quote:
                at += 1
                while True:
                    if at == size:
                        return _FAULT, 0
                    byte, at = text[at], at + 1
                    if byte == quote:
                        if at == size or text[at] != quote:
                            break
                        at += 1
                    line += byte == NEWLINE
                    if writes:
                        packed[end] = _INNER_BREAK if byte == NEWLINE else byte
                    end += 1
            else:
                while at < size and text[at] != delimiter and text[at] != NEWLINE:
                    if writes:
                        packed[end] = text[at]
                    at, end = at + 1, end + 1
            byte, at = text[at] if at < size else NEWLINE, at + 1
            if byte != delimiter and byte != NEWLINE:
                return _FAULT, 0
            is_filled |= end > ends[column]
            ends[column], column = end, column + 1
        if is_filled or not follows_gap:
            if writes:
                marks[height, 0], marks[height, 1] = first_line, column
                for place in used:
                    packed[ends[place]] = NEWLINE
                    ends[place] += 1
            height += 1
        line, filled, follows_gap = line + 1, filled + is_filled, not is_filled
    return height, filled
