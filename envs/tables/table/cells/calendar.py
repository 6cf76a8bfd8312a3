"""Arithmetic on dates that are written as the number yyyymmdd."""

import math

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.jit import kernel, leaf

_YEAR_OF_UNDATED = 2002


@leaf
def day_number(ordinal: float) -> float:
    """The days from a fixed one to this date; NaN if its day is not known."""
    if not ordinal % 100 > 0:
        return math.nan
    year, month, day = int(ordinal) // 10_000, int(ordinal) // 100 % 100, int(ordinal) % 100
    # In years that begin in March, the leap day comes last and the months follow a pattern.
    year, month = (year or _YEAR_OF_UNDATED) - (month < 3), (month + 9) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day


@kernel
def day_numbers(ordinals: Floats) -> Floats:
    days = np.empty(len(ordinals), np.float64)
    for index in range(len(ordinals)):
        days[index] = day_number(ordinals[index])
    return days
