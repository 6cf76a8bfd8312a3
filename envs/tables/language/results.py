"""The answer that a frame holds: laid out as a small table, and checked against a target."""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel, leaf, slicing
from rlsys.envs.tables.language.frames import (
    ACTION,
    CURRENT,
    GIVEN,
    GRAIN,
    KEYS,
    LAST_ENTRY,
    ORDER,
    OUTGOING,
    PER_GROUP,
    SPARE,
    UNDER,
    WHOLE,
    Frame,
    first_of_each,
    load,
    new_frame,
)
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.operators.loops import clear_tally
from rlsys.envs.tables.language.world import (
    CELLS,
    FIELD,
    GIVES,
    GROUP,
    NONE,
    NUMBER,
    OPERATOR,
    ROWS,
    SHOW,
    TableWorld,
    role_of,
)
from rlsys.envs.tables.table import rowsets
from rlsys.envs.tables.table.rowsets import RowSet

TOLERANCE = 1e-6
EMPTY, UNMATCHED = -1, -2

_GIVES_CELLS = np.array([operator.gives_cells for operator in OPERATORS])


class Target(NamedTuple):
    """An answer, as kernels check it. Only training has one. Its items are its distinct cells."""

    item_count: int
    values: tuple[float, float, float]  # As a number, a truth and a header; NaN where it is none.
    tolerance: float
    cells: Ints  # [match, 3]: the field and row of a text, and the item that it matches
    numbers: Floats  # [item, 2]: its number or NaN, and its tolerance
    rows: Ints  # [row, column] the item of each cell, or `EMPTY`
    is_ordered: bool
    columns: int  # A bit for each column that the right program reads; 0 if they are not known.


NO_TARGET = Target(
    0,
    (math.nan,) * 3,
    TOLERANCE,
    np.empty((0, 3), np.int32),
    np.empty((0, 2)),
    np.empty((0, 0), np.int32),
    False,
    0,
)


class Traces(NamedTuple):
    """What some programs did. A program that has no result has no entries."""

    sets: RowSet  # [program, step, word] the rows that each step gave
    given: RowSet  # [program, step, word] the rows that it read
    entries: Ints  # [program, entry] the step behind each column of the answer, padded with NONE
    heights: Ints  # [program] the rows of the answer
    rows: Ints  # [program, row] the first of those, as rows of the table
    figures: Floats  # [program, entry, row] likewise, for the entries that are not cells


@leaf
def _shows_cells(world: TableWorld, frame: Frame, entry: int) -> bool:
    return _GIVES_CELLS[world.actions[frame.status[entry, ACTION], OPERATOR]]


@leaf
def _write_entries(world: TableWorld, frame: Frame, slot: int, entries: Ints) -> int:
    """The slots of the answer's columns. Figures of groups come with their keys."""
    count, entry, needs_keys = 0, frame.status[slot, LAST_ENTRY], True
    while entry != NONE:
        entries[count], count = entry, count + 1
        is_shown = role_of(world.actions, frame.status[entry, ACTION]) == SHOW
        needs_keys &= frame.status[entry, GRAIN] <= PER_GROUP and not is_shown
        entry = frame.status[entry, UNDER]
    entry = frame.status[slot, KEYS] if needs_keys and count else NONE
    while entry != NONE:
        entries[count], count = entry, count + 1
        entry = frame.status[entry, UNDER]
    for index in range(count // 2):
        entries[index], entries[count - 1 - index] = entries[count - 1 - index], entries[index]
    # Cells name the rows, so they go before a figure that was computed first.
    while (
        count > 1
        and not _shows_cells(world, frame, entries[0])
        and _shows_cells(world, frame, entries[count - 1])
    ):
        for index in range(count - 1):
            entries[index], entries[index + 1] = entries[index + 1], entries[index]
    return count


@slicing
def _values_of(world: TableWorld, frame: Frame, entry: int) -> Floats:
    parts = world.actions[frame.status[entry, ACTION]]
    return world.values[parts[FIELD]] if _GIVES_CELLS[parts[OPERATOR]] else frame.vectors[entry]


@leaf
def _sort(rows: Ints, keys: Floats, spare: Ints) -> None:
    """A merge sort, in which rows with equal keys keep their order."""
    width = 1
    while width < len(rows):
        for start in range(0, len(rows), 2 * width):
            middle, end = min(start + width, len(rows)), min(start + 2 * width, len(rows))
            left, right = start, middle
            for place in range(start, end):
                if right == end or (left < middle and keys[rows[left]] <= keys[rows[right]]):
                    spare[place], left = rows[left], left + 1
                else:
                    spare[place], right = rows[right], right + 1
        for place in range(len(rows)):
            rows[place] = spare[place]
        width *= 2


@leaf
def _varies_within_groups(rows: Ints, values: Floats, keys: Floats, tally: Floats) -> bool:
    varies = False
    for row in rows:
        key, value = int(keys[row]), -1.0 if math.isnan(values[row]) else values[row] + 1
        varies |= tally[key] != 0 and tally[key] != value
        tally[key] = value
    clear_tally(rows, keys, tally)
    return varies


@leaf
def lay_out(world: TableWorld, frame: Frame, slot: int, entries: Ints) -> tuple[int, int]:
    """Write the answer's entries, and its rows to the `OUTGOING` list; return how many of each.

    A single column of cells in no stated order shows each text once.
    """
    status, width = frame.status[slot], _write_entries(world, frame, slot, entries)
    rows, count, is_whole, is_every_column = frame.lists[OUTGOING], 0, True, False
    for entry in entries[:width]:
        action = frame.status[entry, ACTION]
        is_cells = _GIVES_CELLS[world.actions[action, OPERATOR]]
        is_whole &= not is_cells and frame.status[entry, GRAIN] == WHOLE
        is_every_column |= is_cells and world.actions[action, FIELD] == NONE
    if is_whole:
        rows[0] = 0
        return width, min(width, 1)

    for row in rows[: rowsets.unpack(frame.sets[status[CURRENT]], rows)]:
        is_filled = is_every_column
        for entry in entries[:width]:
            if role_of(world.actions, frame.status[entry, ACTION]) != GROUP:
                is_filled |= not math.isnan(_values_of(world, frame, entry)[row])
        rows[count], count = row, count + is_filled
    rows = rows[:count]
    is_one_for_each_group = status[KEYS] != NONE and not is_every_column
    for entry in entries[: width * is_one_for_each_group]:
        if role_of(world.actions, frame.status[entry, ACTION]) == CELLS:
            values, keys = _values_of(world, frame, entry), frame.vectors[status[KEYS]]
            is_one_for_each_group &= not _varies_within_groups(rows, values, keys, frame.tally)
    if is_one_for_each_group:
        rows = rows[: first_of_each(rows, frame.vectors[status[KEYS]], frame.tally)]
    first = world.actions[frame.status[entries[0], ACTION], OPERATOR]
    if status[ORDER] != NONE:
        _sort(rows, frame.vectors[status[ORDER]], frame.lists[SPARE])
    elif width == 1 and _GIVES_CELLS[first] and not is_every_column:
        return width, first_of_each(rows, _values_of(world, frame, entries[0]), frame.tally)
    return width, len(rows)


@leaf
def _scattered(item: int) -> int:
    """A hash whose sum over the cells of a row tells rows apart, whatever their columns' order."""
    mixed = (item + 1) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 29)) * 0x1D8E4E27C47D124F


@leaf
def digest_rows(target: Target, digests: Ints) -> None:
    for row in range(len(target.rows)):
        digests[row] = 0
        for item in target.rows[row]:
            digests[row] += _scattered(item)


@leaf
def _item_of_number(target: Target, value: float) -> int:
    found, nearest = UNMATCHED, math.inf
    for item in range(len(target.numbers)):
        error = abs(value - target.numbers[item, 0])
        if error < min(target.numbers[item, 1], nearest):
            found, nearest = item, error
    return EMPTY if math.isnan(value) else found


@leaf
def item_of_cell(world: TableWorld, items: Ints, field: int, row: int) -> int:
    if items[field, row] != NONE:
        return items[field, row]
    return EMPTY if math.isnan(world.values[field, row]) else UNMATCHED


@leaf
def is_target(
    world: TableWorld, frame: Frame, slot: int, target: Target, items: Ints, digests: Ints
) -> bool:
    """Whether the answer after this slot is the target.

    Args:
        items: [field, row] the item of the target that each cell matches.
        digests: Those of the target's rows.
    """
    if not target.item_count:
        return False
    entries = frame.entries
    width, height = lay_out(world, frame, slot, entries)
    rows = frame.lists[OUTGOING][:height]
    if len(rows) < len(digests) or (target.is_ordered and len(rows) > len(digests)):
        return False
    first = world.actions[frame.status[entries[0], ACTION], OPERATOR]
    if not _GIVES_CELLS[first] and GIVES[first] not in (NUMBER, ROWS):
        return frame.vectors[entries[0], 0] == target.values[GIVES[first]]

    covered, fits = 0, True
    for place, row in enumerate(rows):
        digest = cell_count = 0
        for entry in entries[:width]:
            action = frame.status[entry, ACTION]
            if not _GIVES_CELLS[world.actions[action, OPERATOR]]:
                digest += _scattered(_item_of_number(target, frame.vectors[entry, row]))
                cell_count += 1
                continue
            shown = world.actions[action, FIELD]
            for field in range(max(shown, 0), shown + 1 if shown != NONE else len(world.columns)):
                # Field c is the text of column c.
                if shown != NONE or world.columns[field] == field:
                    digest += _scattered(item_of_cell(world, items, field, row))
                    cell_count += 1
        match = place if target.is_ordered else 0
        while not target.is_ordered and match < len(digests) - 1 and digests[match] != digest:
            match += 1
        if cell_count != target.rows.shape[1] or digests[match] != digest:
            fits = False
            break
        covered += not frame.tally[match]
        frame.tally[match] = 1
    for match in range(len(digests)):
        frame.tally[match] = 0
    return fits and covered == len(digests)


@kernel
def trace(world: TableWorld, programs: Ints, most_rows: int) -> Traces:
    """Run well-typed [program, step] actions, padded with NONE, whether or not they are offered."""
    (count, length), height = programs.shape, world.values.shape[1]
    frame, shown = new_frame(height, length), min(height, most_rows)
    traces = Traces(
        np.zeros((count, length, frame.sets.shape[1]), np.uint64),
        np.zeros((count, length, frame.sets.shape[1]), np.uint64),
        np.full((count, length), NONE, np.int32),
        np.full(count, 0, np.int32),
        np.empty((count, shown), np.int32),
        np.empty((count, length, shown), np.float64),
    )
    for index in range(count):
        last = 0
        while last < length and programs[index, last] != NONE:
            last += 1
        if not load(world, frame, programs[index][:last]):
            continue
        for step in range(last):
            for word in range(frame.sets.shape[1]):
                traces.sets[index, step, word] = frame.sets[step + 1, word]
                traces.given[index, step, word] = frame.sets[frame.status[step + 1, GIVEN], word]
        entries = traces.entries[index]
        width, traces.heights[index] = lay_out(world, frame, last, entries)
        rows = frame.lists[OUTGOING][: traces.heights[index]]
        for place in range(min(len(rows), shown)):
            traces.rows[index, place] = rows[place]
            for entry in range(width):
                traces.figures[index, entry, place] = frame.vectors[entries[entry], rows[place]]
        for entry in range(width):
            entries[entry] -= 1
    return traces
