"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.grid import Grid, check_size, is_blank, most_rows
from rlsys.envs.tables.reading.sources import Source

# In a tie the first wins: cells hold commas more often than semicolons or tabs.
_DELIMITERS = "\t;,|"
_SNIFFED_CHARACTERS = 1 << 20
_LINE = re.compile(r".*\n|.+")
_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w\n" ])"?[,;\t]*\n', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(?:!doctype|html|\?xml|table)\b", re.IGNORECASE)
# The default of 128 KiB would refuse a long cell.
csv.field_size_limit(2**31 - 1)


class _QuoteError(TableError):
    pass


def read_delimited(source: Source) -> Grid:
    text, origin, options = source.text(), source.origin, source.options
    if _MARKUP.match(text):
        raise TableError(f"{origin}: holds HTML or XML. Save the table as CSV or XLSX.")
    if declared := _DECLARED_DELIMITER.match(text):
        # An empty line in its place keeps the numbers of the others.
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        delimiter = _delimiter(text, "\t" if source.suffix in {".tsv", ".tab"} else ",")
    try:
        return _read(text, origin, options, delimiter=delimiter, skipinitialspace=True)
    except _QuoteError:
        if delimiter != "\t":
            raise
    # Spreadsheets quote the cells of a TSV file, but most other programs write them as they are.
    return _read(text, origin, options, delimiter=delimiter, quoting=csv.QUOTE_NONE)


def _read(text: str, origin: str, options: layout.LayoutOptions, **dialect: Any) -> Grid:
    def filled_rows() -> Iterator[list[str]]:
        return (row for _, row in split_rows(text, origin, **dialect) if not is_blank(row))

    head = islice(filled_rows(), layout.EXAMINED_ROWS)
    width = max((len(row) - row.count("") for row in head), default=0)
    # A file that may be too long is counted before any of it is kept.
    if text.count("\n") > (most := most_rows(width) + layout.EXAMINED_ROWS):
        count = sum(1 for _ in islice(filled_rows(), most + 1))
        check_size(count - layout.EXAMINED_ROWS, width, origin)
    return layout.find_table(split_rows(text, origin, **dialect), origin, options)


def split_rows(text: str, origin: str, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    """Each row, and the line on which it starts."""
    reader = csv.reader(_lines(text), strict=True, **dialect)
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as fault:
        raise _QuoteError(f"{origin}:{number}: {fault}. Check the quotes.") from fault


def _lines(text: str) -> Iterator[str]:
    """Unlike a StringIO, this does not copy the text at four bytes a character."""
    return (line[0] for line in _LINE.finditer(text))


def _delimiter(text: str, usual: str) -> str:
    """The delimiter that splits the most rows into the same number of cells, and then the most."""
    sample = text[:_SNIFFED_CHARACTERS]

    def regularity(delimiter: str) -> tuple[int, bool, int]:
        reader = csv.reader(_lines(sample), delimiter=delimiter, skipinitialspace=True)
        rows = islice((row for row in reader if not is_blank(row)), layout.EXAMINED_ROWS)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count, delimiter == "\t", width

    best = max(_DELIMITERS, key=regularity)
    # A single column may hold the odd semicolon or bar.
    count, _, _ = regularity(best)
    is_split = count > 1 or (count == 1 and best in sample.lstrip("\n").partition("\n")[0])
    return best if is_split else usual
