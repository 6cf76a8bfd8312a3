"""Telling a table's data from the titles, notes and further header rows around it."""

from collections.abc import Sequence

Row = Sequence[str]
_EXAMINED_ROWS = 50


def without_margins(rows: Sequence[Row]) -> slice:
    """The rows from the header to the last of the data.

    A title is a row of one filled cell above a table of fuller rows. A note is a last line without
    a delimiter, below rows that all have their delimiters.
    """
    full = [sum(bool(cell.strip()) for cell in row) > 1 for row in rows[:_EXAMINED_ROWS]]
    if sum(full) < 2:
        return slice(None)
    start, end = full.index(True), len(rows)
    # A header of two columns, of which the first has no name.
    if start and len(rows[start - 1]) == 2 and not rows[start - 1][0].strip():
        start -= 1
    while len(rows[end - 1]) == 1:
        end -= 1
    ragged = any(len(row) < len(rows[start]) for row in rows[start:end])
    return slice(start, None if ragged else end)


def with_whole_header(header: Row, rows: Sequence[Row]) -> tuple[Row, Sequence[Row]]:
    """The header and the data, after joining a second row of names or units to the header.

    Such a row has no digit, lies above columns of numbers, and fills gaps in the header beyond its
    first column, or else leaves the first column empty.
    """
    second, below = rows[0], rows[1:_EXAMINED_ROWS]
    numeric = [
        column
        for column in range(len(header))
        if below and all(_has_digit(row[column]) for row in below)
    ]
    fills_gaps = any(
        lower.strip() and not upper.strip()
        for upper, lower in zip(header[1:], second[1:], strict=True)
    )
    holds_units = not second[0].strip() and all(row[0].strip() for row in below)
    named = any(second[column].strip(" -") for column in numeric)
    if any(map(_has_digit, second)) or not named or not (fills_gaps or holds_units):
        return header, rows
    joined = [
        f"{upper} {lower.strip(' -')}".strip() for upper, lower in zip(header, second, strict=True)
    ]
    return joined, rows[1:]


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))
