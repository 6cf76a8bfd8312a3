"""Sets of rows as bit sets of any length: row r is bit r % 64 of word r // 64."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.jit import kernel, leaf

RowSet = NDArray[np.uint64]
_ONE = np.uint64(1)


def pack(holds: Flags) -> RowSet:
    packed = np.packbits(holds, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 8), np.uint64)


def members(rows: RowSet) -> Ints:
    return np.unpackbits(rows.view(np.uint8), bitorder="little").nonzero()[0]


@leaf
def words_for(row_count: int) -> int:
    return (row_count + 63) // 64


@leaf
def add(rows: RowSet, row: int) -> None:
    rows[row >> 6] |= _ONE << np.uint64(row & 63)


@leaf
def has(rows: RowSet, row: int) -> bool:
    return (rows[row >> 6] >> np.uint64(row & 63)) & _ONE == _ONE


@leaf
def size(rows: RowSet) -> int:
    count = 0
    for word in rows:
        while word:
            word &= word - _ONE
            count += 1
    return count


@leaf
def unpack(rows: RowSet, members: Ints) -> int:
    """Write the rows to `members` in ascending order, and return how many there are."""
    count = 0
    for index in range(len(rows)):
        word = rows[index]
        while word:
            members[count] = 64 * index + np.int64(trailing_zeros(word))
            word &= word - _ONE
            count += 1
    return count


@kernel
def ends(sets: RowSet) -> Ints:
    """[set, 2] the first and last row of each of the [set, word] sets; -1 if it is empty."""
    found = np.full((len(sets), 2), -1, np.int32)
    for index in range(len(sets)):
        for place in range(sets.shape[1]):
            word = sets[index, place]
            if word:
                if found[index, 0] < 0:
                    found[index, 0] = 64 * place + np.int64(trailing_zeros(word))
                found[index, 1] = 64 * place + 63 - np.int64(leading_zeros(word))
    return found


@leaf
def _equal(left: RowSet, right: RowSet) -> bool:
    index = 0
    while index < len(left) and left[index] == right[index]:
        index += 1
    return index == len(left)


@leaf
def intern(rows: RowSet, pool: RowSet, pool_size: int, slots: Ints) -> int:
    """Index of `rows` in `pool`. A new set is stored at `pool_size`, which the caller then raises.

    Args:
        pool: [set, word] distinct sets.
        slots: Open-addressing hash table over `pool`, a power of two long, -1 where free.
    """
    mixed = np.uint64(0)
    for word in rows:
        mixed = (mixed ^ word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    slot = np.int64(mixed >> _ONE) & (len(slots) - 1)
    while slots[slot] >= 0:
        if _equal(pool[slots[slot]], rows):
            return slots[slot]
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = pool_size
    for index in range(len(rows)):
        pool[pool_size, index] = rows[index]
    return pool_size
