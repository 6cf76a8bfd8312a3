"""Telling the notes below a table from its last rows, which may be sparse."""

import re

from rlsys.envs.tables.reading.layout.kinds import (
    WITH_DIGITS,
    CellKind,
    is_about_the_file,
    is_labelled,
    kind_of,
    kinds_in,
)
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Line, Sheet
from rlsys.envs.tables.table.totals import label_of

_NOTE = re.compile(
    r"(?:sources?|notes?|quelle|fuente|fonte|bron|n\.?b\.?) ?:|[*†‡©]|# |\W+$|copyright\b"
    r"|\(?\d+ (?:rows?|records?)\b|page \d+(?: of \d+)?$|confidential$|end of (?:report|file)\b"
    r"|(?:\w+ )?(?:generated|exported|printed|prepared|updated)(?::| (?:on|by|at|from) | \d)"
    r"|(?:all )?(?:figures|amounts|values|prices|numbers|data) (?:are|is|in|as|from|\w+clude)\b",
    re.IGNORECASE,
)


def is_marked_note(line: Line) -> bool:
    """Whether its own words show it to be one."""
    return _may_be_note(line) and bool(_NOTE.match(line.lead))


def find_notes(body: Sheet, length: int) -> tuple[int, int]:
    """Where the rows that may be notes start, and where those that are notes start.

    Args:
        length: That of the header.
    """
    end = _above_footer(body)
    last = end
    while last > 1 and _may_be_note(body.line(last - 1)):
        last -= 1
    data = body.lines(last - EXAMINED_ROWS, last)
    if last == end or all(len(line.cells) < 2 for line in data):
        return end, end
    is_spaced = 2 * sum(line.follows_gap for line in data[1:]) > max(len(data) - 2, 0)
    has_marks = any(_NOTE.match(line.lead) for line in data)
    has_labels = any(map(is_labelled, data))
    is_ragged = any(line.length < length for line in data)
    most_words = max(len(line.lead.split()) for line in data)
    kinds = kinds_in(data)
    unsure = end
    for row in range(last, end):
        line = body.line(row)
        words, column = len(line.lead.split()), min(line.cells)
        if len(line.cells) > 1 and (has_marks or has_labels):
            continue
        is_wordy = words > 2 * most_words + 1
        is_short = words > 1 and line.length == 1 and not is_ragged
        is_misplaced = words > 1 and kinds.get(column, set()) <= WITH_DIGITS - {CellKind.CODE}
        signs = [is_wordy and line.lead.endswith("."), is_short, is_labelled(line) > has_labels]
        if (
            (line.follows_gap and not is_spaced)
            or (_NOTE.match(line.lead) and not has_marks)
            or len(line.cells) > 1
            or (is_misplaced and kind_of(line.lead) in (CellKind.WORDS, CellKind.CODE))
            or (any(signs) and sum(signs) + is_wordy > 1)
        ):
            return min(unsure, row), row
        if any(signs):
            unsure = min(unsure, row)
    return unsure, end


def _may_be_note(line: Line) -> bool:
    """`Source:, a survey` may be one; `Alien: Covenant, 2017` is data."""
    introduces = line.lead.endswith(":") or bool(_NOTE.match(line.lead))
    is_pair = len(line.cells) == 2 and is_labelled(line) and introduces
    # `Total:, 12` is left to the rules for totals, which check its figure.
    return len(line.cells) == 1 or (is_pair and not label_of(line.lead))


def _above_footer(body: Sheet) -> int:
    """How many rows lie above the last blocks of lines that do not fit the table's columns."""
    end = len(body)
    for row in range(len(body) - 1, max(1, len(body) - EXAMINED_ROWS), -1):
        if body.follows_gap[row]:
            block = [line for line in body.lines(row, end) if len(line.cells) > 1]
            kinds = kinds_in(body.lines(0, min(row, EXAMINED_ROWS)))
            if not all(_is_misfit(line, kinds) for line in block):
                break
            end = row if block else end
    return end


def _is_misfit(line: Line, kinds: dict[int, set[CellKind]]) -> bool:
    """Whether it is like `Orders, 12` under two columns of words, or `Approved by, Ann`."""
    if len(line.cells) > 2:
        return False
    column = max(line.cells)
    kind, others = kind_of(line.cells[column]), kinds.get(column, set())
    if kind is CellKind.AMOUNT:
        return len(kinds) > 2 and not others & {CellKind.AMOUNT, CellKind.YEAR}
    return is_about_the_file(line) and kind not in others
