"""The cells that stand for no value: NULL, NaN, #N/A, a dash and their like."""

import re
from collections.abc import Sequence

import numpy as np

from rlsys.envs.arrays import Flags

_OPENS_MARKER = np.isin(np.arange(256), list(b"-?.#<(\\ntu\n"))
_MARKER = re.compile(
    r"\n(?=[-?.#<(\\ntu\n])([-?.]*|n/?a|n\.a\.?|nan|nat|null|none|tb[ad]|unknown|undefined|\\n"
    r"|<na>|[<(](?:null|blank|empty)[>)]|#(?:n/a|na|div/0!|value!|ref!|name\?|num!|null!))(?=\n)"
)
# These tell something of their row, so they are values, although they hold no number or date.
_STATEMENTS = frozenset({"tba", "tbd", "unknown"})
# Beside one of these, None is a step of a scale.
_DEGREES = frozenset(
    """low medium high mild moderate severe minor major slight light heavy some few many all full
    partial basic standard premium bronze silver gold daily weekly monthly both other""".split()
)
_NAMES = ("Nan", "Nat", "Na", "Null")
_LONG_TEXT = 10_000
_PEERS = 1000
_LONGEST_CODE = 5


def find_missing(distinct: Sequence[str], lines: str) -> tuple[Flags, Flags]:
    """For each text, whether it is missing; and whether it is that, or says that there is nothing.

    Args:
        lines: The texts folded, one to a line.
    """
    missing, blank = np.zeros((2, len(distinct)), np.bool_)
    text = f"\n{lines}\n"
    if _lacks_markers(text) or not (markers := set(_MARKER.findall(text))):
        return missing, blank
    folded = lines.split("\n")
    blank = np.fromiter(map(markers.__contains__, folded), np.bool_)
    marked, others = np.flatnonzero(blank).tolist(), np.flatnonzero(~blank)[:_PEERS].tolist()
    spelled = [distinct[index].strip() for index in marked]
    words = [distinct[index].strip() for index in others if not folded[index][-1].isdecimal()]
    if 2 * len(words) <= len(others):
        words = []
    values = {text for text in set(spelled) if _is_value(text, words)}
    blank[marked] = [text not in values for text in spelled]
    stated = _STATEMENTS | ({"none"} if _is_none_a_category(set(spelled), words) else set())
    missing[marked] = [folded[index] not in stated for index in marked]
    return missing & blank, blank


def _lacks_markers(text: str) -> bool:
    """Whether no line of a long text starts as one does, which NumPy is far quicker to tell."""
    if len(text) < _LONG_TEXT:
        return False
    data = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return not _OPENS_MARKER[data[np.flatnonzero(data[:-1] == ord("\n")) + 1]].any()


def _is_value(marker: str, words: list[str]) -> bool:
    """Whether it is like the column's other words: NA among codes, Nan among names, - beside +."""
    if marker == "NA":
        codes = [word for word in words if word.isupper() and 1 < len(word) <= _LONGEST_CODE]
        return 2 * len(codes) > len(words) and not {"YES", "TRUE", "FALSE", "PASS"} & {*codes}
    return bool(words) and (marker in _NAMES or (marker == "-" and "+" in words))


def _is_none_a_category(markers: set[str], words: list[str]) -> bool:
    """Python writes None for a missing value, in just that way and in no other."""
    has_degrees = any(word.lower() in _DEGREES for word in words)
    return bool(words) and (has_degrees or markers != {"None"})
