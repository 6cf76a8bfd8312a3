"""CSV, TSV and their kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats.transposing import transpose
from rlsys.envs.tables.reading.grid import Grid, is_blank
from rlsys.envs.tables.reading.sources import TableFile

# In a tie the first wins: cells hold commas more often than semicolons or tabs.
_DELIMITERS = "\t;,|"
_SNIFFED_CHARACTERS = 1 << 20
_FEWEST_TRANSPOSED = 1 << 20
_LINE = re.compile(r".*\n|.+")
_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w\n" ])"?[,;\t]*\n', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(?:!doctype|html|\?xml|table)\b", re.IGNORECASE)
# The default of 128 KiB would refuse a long cell.
csv.field_size_limit(2**31 - 1)


class _QuoteError(TableError):
    pass


def read_delimited(source: TableFile) -> Grid:
    text, origin = source.text(), source.origin
    if _MARKUP.match(text):
        raise TableError(f"{origin}: holds HTML or XML. Save the table as CSV or XLSX.")
    if declared := _DECLARED_DELIMITER.match(text):
        # An empty line in its place keeps the numbers of the others.
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        delimiter = _delimiter(text, "\t" if source.suffix in {".tsv", ".tab"} else ",")
    try:
        return _read(text, delimiter, source, has_quotes=True)
    except _QuoteError:
        if delimiter != "\t":
            raise
    # Spreadsheets quote the cells of a TSV file, but most other programs write them as they are.
    return _read(text, delimiter, source, has_quotes=False)


def _read(text: str, delimiter: str, source: TableFile, has_quotes: bool) -> Grid:
    raw, origin, options = source.content, source.origin, source.options
    if len(text) >= _FEWEST_TRANSPOSED and delimiter.isascii():
        # Mostly, decoding has changed nothing, and a copy of a large file is dear.
        is_unchanged = len(text) == len(raw) and text.isascii() and b"\r" not in raw
        content = raw if is_unchanged else text.encode(errors="replace")
        if found := transpose(content, delimiter, has_quotes, origin):
            cells, numbers, lengths = found
            return layout.find_table_in_columns(cells, numbers, origin, options, lengths)
    dialect = {"skipinitialspace": True} if has_quotes else {"quoting": csv.QUOTE_NONE}
    return layout.find_table(
        split_rows(text, origin, delimiter=delimiter, **dialect), origin, options
    )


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
    """The delimiter that splits the most rows alike, and leaves the fewest that are unlike them."""
    sample = text[:_SNIFFED_CHARACTERS]

    def regularity(delimiter: str) -> tuple[int, int, bool, int]:
        reader = csv.reader(_lines(sample), delimiter=delimiter, skipinitialspace=True)
        rows = list(islice((row for row in reader if not is_blank(row)), layout.EXAMINED_ROWS))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count, count - len(rows), delimiter == "\t", width

    best = max(_DELIMITERS, key=regularity)
    # A single column may hold the odd semicolon or bar.
    count = regularity(best)[0]
    is_split = count > 1 or (count == 1 and best in sample.lstrip("\n").partition("\n")[0])
    return best if is_split else usual
