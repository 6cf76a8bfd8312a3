"""Rows that add up other rows. As data they would count twice, and win every maximum."""

import math
import re
from collections.abc import Sequence

from rlsys.envs.tables import cells, words

_TOTAL = re.compile(r"\W*(?:grand |career |team |sub[- ]?)?totals?\b", re.IGNORECASE)
_NAMED_TOTAL = re.compile(r"(?:\S+ ){1,3}(?:sub[- ]?)?totals?:?", re.IGNORECASE)
_LABEL_COLUMNS = 3

Columns = Sequence[Sequence[str]]


def total_rows(columns: Columns) -> set[int]:
    """A last row that is labelled as a total, and any other whose numbers bear that label out."""
    height, found, start = len(columns[0]), set(), 0
    labelled = {
        row
        for column in columns[:_LABEL_COLUMNS]
        for row, text in enumerate(column)
        if "otal" in text or "OTAL" in text
        if _TOTAL.match(text) or _NAMED_TOTAL.fullmatch(text.strip())
    }
    for row in sorted(labelled):
        is_last = row == height - 1 > 0 and _reads_as_total([column[row] for column in columns])
        parts = range(start, row) if row else [r for r in range(height) if r not in labelled]
        if is_last or any(_adds_up(column, row, parts) for column in reversed(columns)):
            found.add(row)
        start = row + 1
    return found


def _reads_as_total(row: Sequence[str]) -> bool:
    first = next((cell for cell in row if any(map(str.isalnum, cell))), "")
    if not (total := _TOTAL.match(first)):
        return False
    # "Total votes" is told from the film "Total Recall" by the gaps or merged cells in its row.
    goes_on = first[total.end() :].lstrip()[:1].isalpha()
    return not goes_on or not all(map(str.strip, row)) or row.count(first) > 1


def _adds_up(column: Sequence[str], row: int, parts: Sequence[int]) -> bool:
    def readings(text: str) -> tuple[float, float]:
        folded = words.fold(text)
        return cells.read_numbers(folded)[0], cells.read_numbers(folded, decimal_comma=True)[0]

    claims = readings(column[row])
    if not abs(claims[0]) > 0:
        return False
    terms = [own for part in parts if abs((own := readings(column[part]))[0]) > 0]
    sums = map(math.fsum, zip(*terms, strict=True))
    return len(terms) > 1 and any(map(math.isclose, sums, claims))
