"""Whether a column's decimal mark is a point or a comma."""

import re
from collections.abc import Sequence
from statistics import median

from rlsys.envs.tables.table.cells.numerals import proves_comma, proves_point
from rlsys.envs.tables.table.columns.column import Column, map_columns
from rlsys.envs.tables.table.conventions import Conventions, DecimalMark

_DOTTED = re.compile(r"(\D{0,4})([1-9]\d{0,2}\.\d{3})(\D{0,4})")
_WHOLE = re.compile(r"\D{0,4}?(?<!\.)(\d{1,3})\D{0,4}")
_CURRENCY = re.compile(r"[$€£¥₺₫]|eur|kr|chf")
_COUNTED = frozenset(
    "population inhabitants residents count units visitors attendance employees votes".split()
)


def decimal_marks(columns: Sequence[Column], conventions: Conventions) -> list[DecimalMark | None]:
    """The mark of each column, or None where nothing in it or in its table shows it."""
    if conventions.decimal:
        return [conventions.decimal] * len(columns)
    own = map_columns(_proven_mark, columns)
    shared = next((mark for mark in ("point", "comma") if mark in own), None)
    return [mark or shared for mark in own]


def _proven_mark(column: Column) -> DecimalMark | None:
    if not (column.has_digits and ("," in column.lines or "." in column.lines)):
        return None
    examples = column.shapes.examples()
    return "comma" if proves_comma(examples) else "point" if proves_point(examples) else None


def unclear_dot(column: Column) -> str:
    """A cell such as 1.200, if the dots of a column that proves no mark may well group thousands.

    Measurements to three decimals do not all end in 0, nor stand beside much larger whole numbers.
    """
    dotted = list(filter(None, map(_DOTTED.fullmatch, column.sample)))
    whole = [int(found[1]) for found in filter(None, map(_WHOLE.fullmatch, column.sample))]
    if not dotted or len(dotted) + len(whole) < 0.9 * len(column.sample):
        return ""
    is_round = [found[2].endswith("0") for found in dotted]
    is_unclear = (
        all(is_round)
        or (any(is_round) and any(whole))
        or max(whole, default=0) > 3 * median(float(found[2]) for found in dotted)
        or _CURRENCY.search(dotted[0][0])
        or _COUNTED.intersection(column.title)
    )
    return dotted[0][2] if is_unclear else ""
