"""Loops over rows that several operators share. A missing value is NaN."""

import math

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf, slicing
from rlsys.envs.tables.table.rowsets import RowSet, add

SIGNIFICANT_DIGITS = 15


@leaf
def keep_between(
    rows: Ints, values: Floats, period: float, low: float, high: float, out: RowSet
) -> None:
    for row in rows:
        value = values[row] if period == math.inf else values[row] % period
        if low <= value <= high:
            add(out, row)


@leaf
def extremes(rows: Ints, values: Floats) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in rows:
        if values[row] < low:
            low = values[row]
        if values[row] > high:
            high = values[row]
    return low, high


@leaf
def value_at(rows: Ints, values: Floats, sign: float, place: float, tally: Floats) -> float:
    """`sign * value` at this place in falling order; minus infinity past the last."""
    if place > len(rows):
        return -math.inf
    heap = tally[: int(place)]  # The highest so far, with the lowest of them on top.
    for node in range(len(heap)):
        heap[node] = -math.inf
    for row in rows:
        value, node = sign * values[row], 0
        if value > heap[0]:
            while 2 * node + 1 < len(heap):
                child = 2 * node + 1
                if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= value:
                    break
                heap[node], node = heap[child], child
            heap[node] = value
    found = heap[0]
    for node in range(len(heap)):
        heap[node] = 0.0
    return found


@leaf
def _unit_scale(magnitude: float) -> float:
    """The power of ten that makes a whole number of the sure digits of a sum.

    `magnitude` is the sum of the terms without their signs. Finer digits are the residue of binary
    fractions, which would print, and break ties.
    """
    digits = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(magnitude))
    return math.pow(10.0, min(max(digits, 0.0), 300.0))


@leaf
def without_residue(value: float, magnitude: float) -> float:
    if value == np.rint(value):
        return value
    scale = _unit_scale(magnitude)
    return np.rint(value * scale) / scale


@leaf
def sum_of(rows: Ints, values: Floats) -> tuple[float, float, int]:
    """The sum of the values, their sum without signs, and their count."""
    # Compensated, so that a long column of money still adds up to the cent.
    total, error, magnitude, present = 0.0, 0.0, 0.0, 0
    for row in rows:
        if not math.isnan(values[row]):
            previous_total, total = total, total + values[row]
            absorbed = total - previous_total
            error += (previous_total - (total - absorbed)) + (values[row] - absorbed)
            magnitude += abs(values[row])
            present += 1
    return without_residue(total + error, magnitude) if present else math.nan, magnitude, present


@leaf
def clear_tally(rows: Ints, texts: Floats, tally: Floats) -> None:
    for row in rows:
        if not math.isnan(texts[row]):
            tally[int(texts[row])] = 0


@leaf
def distinct_texts(rows: Ints, texts: Floats, tally: Floats) -> int:
    found = 0
    for row in rows:
        if not math.isnan(texts[row]) and tally[int(texts[row])] == 0:
            tally[int(texts[row])] = 1
            found += 1
    clear_tally(rows, texts, tally)
    return found


@leaf
def split(rows: Ints, keys: Floats, buckets: Ints) -> int:
    """Sort the rows that have a key into groups, and return how many there are; see `group_at`.

    Args:
        keys: For each row of the table, the first row of its group.
        buckets: [3, row + 1], whose last line is zero and is left so.
    """
    members, ends, places = buckets[0], buckets[1], buckets[2]
    count = 0
    for row in rows:
        if not math.isnan(keys[row]):
            if not places[int(keys[row])]:
                count += 1
                places[int(keys[row])], ends[count] = count, 0
            ends[places[int(keys[row])]] += 1
    filled = ends[0] = 0
    for group in range(1, count + 1):
        ends[group], filled = filled, filled + ends[group]
    for row in rows:
        if not math.isnan(keys[row]):
            group = places[int(keys[row])]
            members[ends[group]] = row
            ends[group] += 1
    for group in range(count):
        places[int(keys[members[ends[group]]])] = 0
    return count


@slicing
def group_at(buckets: Ints, group: int) -> Ints:
    """The rows of one group of the last `split`. Groups are in the order of their first rows."""
    return buckets[0][buckets[1, group] : buckets[1, group + 1]]
