"""Version numbers as numbers that sort as they do: 4.10.3 is 4.01000003."""

import math
import re

VERSION = re.compile(
    r"(?:v|version )?(\d{1,4}(?:\.\d{1,5}){0,3})"
    r"(?:[-._ ]?(dev|alpha|a|beta|b|pre|rc)[-. ]?(\d{0,3}))?(?:\+\S+| \(.*\))?"
)
# The decimal place at which each part ends.
_DECIMALS = (0, 3, 8, 12)
_STAGES = {"dev": 0, "alpha": 1, "a": 1, "beta": 2, "b": 2, "pre": 3, "rc": 3}


def read_version(text: str) -> float:
    """NaN if the folded text is no version. A pre-release comes just before its release."""
    if not (version := VERSION.fullmatch(text)):
        return math.nan
    parts, last = map(int, version[1].split(".")), _DECIMALS[-1]
    whole = sum(part * 10 ** (last - end) for part, end in zip(parts, _DECIMALS, strict=False))
    if version[2]:
        whole -= 1000 * (len(_STAGES) - _STAGES[version[2]]) - int(version[3] or 0)
    return whole / 10**last
