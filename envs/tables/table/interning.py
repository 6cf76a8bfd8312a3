"""Numbering distinct runs of bytes by their 64-bit hashes, without making objects of them."""

import numpy as np
from numpy.typing import NDArray

from rlsys.envs.arrays import Ints
from rlsys.envs.jit import inlined, kernel

Bytes = NDArray[np.uint8]
NEWLINE = ord("\n")


def number_lines(lines: bytes) -> tuple[Ints, Ints]:
    """For each line, which distinct one it is; and for each of those, the first line to be it."""
    return _number_lines(np.frombuffer(lines + b"\n", np.uint8), lines.count(b"\n") + 1)


@inlined
def mix(mixed: int, byte: int) -> int:
    mixed = (mixed ^ byte) * 0x2545F4914F6CDD1D
    return mixed ^ (mixed >> 32 & 0xFFFFFFFF)


@inlined
def slot_of(mixed: int, slots: Ints, hashes: Ints) -> int:
    """Where a hash is or belongs in a table of indices into `hashes`, which has -1 where free."""
    slot = mixed >> 16 & (len(slots) - 1)
    while slots[slot] >= 0 and hashes[slots[slot]] != mixed:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _number_lines(text: Bytes, count: int) -> tuple[Ints, Ints]:
    size = 2
    while size < 2 * count:
        size *= 2
    slots, hashes = np.full(size, -1, np.int32), np.empty(count, np.int64)
    codes, firsts = np.empty(count, np.int32), np.empty(count, np.int32)
    line, known, mixed = 0, 0, 1 << 8
    for byte in text:
        mixed = mix(mixed, byte)
        if byte == NEWLINE:
            slot = slot_of(mixed, slots, hashes)
            if slots[slot] < 0:
                slots[slot], hashes[known], firsts[known] = known, mixed, line
                known += 1
            codes[line] = slots[slot]
            line, mixed = line + 1, 1 << 8
    return codes, firsts[:known]
