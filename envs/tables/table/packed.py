"""Long columns of text in little room. As strings, their cells would take six times the memory."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.table.interning import NEWLINE, number_lines

# Within a cell, this stands for a line break. Decoding leaves none in a file's text.
INNER_BREAK = "\r"
_FEWEST_PACKED = 1000
_CHUNK_BYTES = 1 << 16


class PackedTexts(Sequence[str]):
    """Acts as the tuple of its cells.

    Attributes:
        data: The cells in UTF-8, each ended by a line feed.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        is_break = np.frombuffer(b"\n" + data, np.uint8) == NEWLINE
        self._starts = np.flatnonzero(is_break).astype(np.uint32)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, place: Any) -> Any:
        rows = range(len(self._starts) - 1)[place]
        if isinstance(rows, int):
            cell = self.data[self._starts.item(rows) : self._starts.item(rows + 1) - 1]
            return cell.decode().replace(INNER_BREAK, "\n")
        if rows.step != 1 or not rows:
            return tuple(map(self.__getitem__, rows))
        part = PackedTexts(self.data[self._starts[rows.start] : self._starts[rows.stop]])
        return part if len(part) >= _FEWEST_PACKED else tuple(part)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._chunks())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedTexts | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))

    def _chunks(self) -> Iterator[list[str]]:
        start = 0
        while start < len(self.data):
            end = self.data.find(b"\n", min(start + _CHUNK_BYTES, len(self.data) - 1))
            text, start = self.data[start:end].decode(), end + 1
            cells = text.split("\n")
            yield [c.replace(INNER_BREAK, "\n") for c in cells] if INNER_BREAK in text else cells

    def only(self, kept: Flags) -> "PackedTexts":
        is_kept = np.repeat(kept, np.diff(self._starts))
        return PackedTexts(np.frombuffer(self.data, np.uint8)[is_kept].tobytes())

    def distinct(self) -> tuple["PackedTexts", Ints]:
        """The distinct texts in order, and which of them each cell is."""
        codes, firsts = number_lines(self.data[:-1])
        is_first = np.zeros(len(self), np.bool_)
        is_first[firsts] = True
        return self if is_first.all() else self.only(is_first), codes


class CodedTexts(Sequence[str]):
    """Acts as the list of the names that its codes pick, at a byte or two for each."""

    def __init__(self, names: Sequence[str], codes: Ints) -> None:
        self._names, self._codes = names, codes.astype(np.min_scalar_type(len(names)))

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self._names[code] for code in self._codes[place].tolist()]
        return self._names[self._codes.item(place)]

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])


def only_rows(cells: Sequence[str], kept: Flags) -> Sequence[str]:
    if isinstance(cells, PackedTexts):
        return cells.only(kept)
    return list(compress(cells, kept.tolist()))


def joined(cells: Sequence[str]) -> str:
    """With a line break between each two."""
    if isinstance(cells, PackedTexts):
        return cells.data[:-1].decode().replace(INNER_BREAK, "\n")
    return "\n".join(cells)
