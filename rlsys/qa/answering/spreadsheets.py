"""CSV in which no cell is run by a spreadsheet, or by the terminal that shows it."""

import csv
import io
import re
from collections.abc import Iterable

from rlsys.console import printable

# Some spreadsheets skip leading spaces, and some take the wide signs for the plain ones.
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\n]")
_SIGNED_NUMBER = re.compile(r"[-+][$€£¥]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?(?:[ \xa0]?[%$€£¥])?")


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: str) -> str:
    cell = printable(re.sub(r"\r\n?", "\n", cell))
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
