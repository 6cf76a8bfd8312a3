"""Digits that name something and do not count it: versions and codes."""

import re

from rlsys.envs.tables.table.cells.amounts import is_amount
from rlsys.envs.tables.table.cells.dates import DateOrder, read_date
from rlsys.envs.tables.table.cells.versions import VERSION, read_version
from rlsys.envs.tables.table.columns.column import Column, Meaning
from rlsys.envs.tables.table.views import Reading, View

_MIXED_CODE = re.compile(r"[a-z]*+\d++(?!x\d)[a-z]++\d[a-z\d-]*")
_NAMES_VERSIONS = re.compile(
    r"\b(?!(?:a|con|di|in|per|re)version)\w*version|firmware|\b(?:ver|release|build|semver)$"
)
_PLAINLY_A_VERSION = re.compile(r"v\d+\.\d|\d+\.\d+\.\d+(?!\.?\d)")
_DATE_OR_THOUSANDS = re.compile(r"\d{1,3}(?:\.\d{3})+|\d\d\.\d\d\.\d\d|.*\b(?:19|20)\d\d\b.*")
_ZERO_LED = re.compile(r"\n0\d{3,}\n")
_EXACT_DIGITS = 15
_MOST = 0.9


def read_versions(column: Column) -> Meaning | None:
    """Versions, if the header says so, or the cells can be nothing else."""
    if not (column.has_digits and "." in column.lines and VERSION.fullmatch(column.sample[0])):
        return None
    if column.share(VERSION.fullmatch) < _MOST or column.share(_is_full_date) > _MOST:
        return None
    if not _NAMES_VERSIONS.search(" ".join(column.title)):
        plain = [text for text in set(column.sample) if not _DATE_OR_THOUSANDS.fullmatch(text)]
        dates = column.share(lambda text: read_date(text, DateOrder.DAY_FIRST))
        if dates > _MOST or 2 * sum(map(bool, map(_PLAINLY_A_VERSION.match, plain))) <= len(plain):
            return None
    values = column.spread(list(map(read_version, column.folded)))
    left_out = column.unread(values, "not a version")
    return Meaning("version", [Reading(View.NUMBER, values)], left_out=left_out)


def _is_full_date(text: str) -> bool:
    return len(text) == len("31.12.2024") and bool(read_date(text))


def is_mixed_code(text: str) -> bool:
    """Whether it has letters between its digits, as 12E4A and 1O0 do, and is not 1E3 or 1h30."""
    return bool(_MIXED_CODE.fullmatch(text)) and not is_amount(text)


def holds_padded_codes(column: Column) -> bool:
    """Whether its cells are whole numbers, of which some have leading zeros, as 04109 has."""
    return column.is_whole and bool(_ZERO_LED.search(f"\n{column.lines}\n"))


def loses_codes_as_numbers(column: Column) -> bool:
    """Whether its cells are codes that numbers would not tell apart, or would misspell."""
    if not column.is_whole:
        return column.share(_MIXED_CODE.fullmatch) > 0.5 and column.share(is_mixed_code) > 0.5
    if max(map(len, column.sample)) > _EXACT_DIGITS:
        # An amount that large is round.
        return column.share(lambda text: len(text) > _EXACT_DIGITS and text[-3:] != "000") > 0.5
    if not holds_padded_codes(column):
        return False
    return len(set(column.folded)) > len({text.lstrip("0") or text[:1] for text in column.folded})
