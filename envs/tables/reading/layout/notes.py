"""Telling the notes below a table from its last rows, which may be sparse."""

import re
from collections.abc import Sequence

from rlsys.envs.tables.reading.layout.kinds import (
    WITH_DIGITS,
    CellKind,
    is_about_the_file,
    is_amount,
    is_labelled,
    kind_of,
    kinds_in,
)
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Line, Sheet
from rlsys.envs.tables.table.totals import label_of

_MOST_UNMARKED = 8
_NOTE = re.compile(
    r"(?:sources?|notes?|quelle|fuente|fonte|bron|n\.?b\.?) ?:|[*†‡©]|# |\W+$|copyright\b"
    r"|\(?\d+ (?:rows?|records?)\b|page \d+(?: of \d+)?$|confidential$|end of (?:report|file)\b"
    r"|(?:\w+ )?(?:generated|exported|printed|prepared|updated)(?::| (?:on|by|at|from) | \d)"
    r"|(?:all )?(?:figures|amounts|values|prices|numbers) (?:are|in|as of|\w+clude)\b"
    r"|data (?:as of|from)\b",
    re.IGNORECASE,
)
_APPENDIX = re.compile(
    r"(?:\w+ )?(?:summary|statistics|totals|assumptions|parameters|inputs|notes|legend|key):?", re.I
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
        is_dated = kind_of(line.lead) is CellKind.DATE and CellKind.DATE in kinds.get(column, ())
        if is_dated or (len(line.cells) > 1 and (has_marks or has_labels)):
            continue
        is_wordy = words > 2 * most_words + 1
        is_sentence = (is_wordy and line.lead.endswith(".")) or is_labelled(line) > has_labels
        is_short = words > 1 and line.length == 1 and not is_ragged
        is_misplaced = words > 1 and kinds.get(column, set()) <= WITH_DIGITS - {CellKind.CODE}
        if (
            (line.follows_gap and not is_spaced)
            or (_NOTE.match(line.lead) and not has_marks)
            or len(line.cells) > 1
            or (is_misplaced and kind_of(line.lead) in (CellKind.WORDS, CellKind.CODE))
            or (is_short and (is_sentence or is_wordy))
        ):
            # One odd cell does not make notes of a long run of sparse rows.
            rest = body.lines(row, min(end, row + EXAMINED_ROWS))
            is_short_run = len(rest) <= _MOST_UNMARKED or line.follows_gap
            if is_short_run or 2 * sum(map(is_marked_note, rest)) >= len(rest):
                return min(unsure, row), row
        if (is_sentence or is_short) and end - row <= _MOST_UNMARKED:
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
        if body.follows_gap[row] and not body.is_lone[row:end].all():
            if not _is_footer(body.lines(row, end), body.lines(0, min(row, EXAMINED_ROWS))):
                break
            end = row
    return end


def _is_footer(block: Sequence[Line], data: Sequence[Line]) -> bool:
    lines = [line for line in block if len(line.cells) > 1]
    # One that has a title is a section, unless it alone has one and is of another shape or kind.
    if len(block[0].cells) == 1 and len(data[0].cells) > 1:
        is_narrow = max(len(line.cells) for line in lines) == 2 < min(len(o.cells) for o in data)
        if is_narrow or _APPENDIX.fullmatch(block[0].lead):
            return True
    kinds = kinds_in(data)
    others = [line for line in lines if not label_of(line.lead)]
    if len(others) < len(lines) and others:  # Such as `Best month, May` below `Total, 600`.
        return all(_is_out_of_place(line, kinds) for line in others)
    return all(_is_misfit(line, kinds) for line in lines)


def _is_misfit(line: Line, kinds: dict[int, set[CellKind]]) -> bool:
    """Whether it is like `Orders, 12` under two columns of words, or `Approved by, Ann`."""
    is_figure = len(kinds) > 2 and is_amount(line.texts[-1])
    return _is_out_of_place(line, kinds) and (is_figure or is_about_the_file(line))


def _is_out_of_place(line: Line, kinds: dict[int, set[CellKind]]) -> bool:
    """Whether it is a label and a value of a kind that its column does not hold."""
    kind, others = kind_of(line.texts[-1]), kinds.get(max(line.cells), set())
    if CellKind.YEAR in others:
        others = others | {CellKind.AMOUNT}
    return len(line.cells) == 2 and kind is not CellKind.EMPTY and kind not in others
