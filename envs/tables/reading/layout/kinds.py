"""What a cell looks like, as far as that tells a header or a note from data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from rlsys.envs.tables.reading.layout.sheet import Line

_AMOUNT = re.compile(r"[-−+($€£¥ ]*\.?\d[\d.,' \xa0]*+(?:[eE][-+]\d+)?[-)%$€£¥ \xa0]*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b")
_DIGIT = re.compile(r"\d")
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+\.\w+|https?://\S+")
_NO_VALUE = re.compile(
    r"[-–—?.]*|#?n/?a|nan|null|none|tb[acd]|pending|unknown|missing|absent|#[a-z/0]+[!?]", re.I
)
_RULE = re.compile(r"[-=_:+ ]{3,}")
_LABEL = re.compile(r"[^\W\d][^:]{0,40}:(?:\s|$)")
_CAPTION = re.compile(
    r"(?:\w+ )?(?:report|account|period|generated|exported|printed|prepared|created|updated|"
    r"approved|author|title|source|version|currency|balance|filters?|date|from|to)\b",
    re.I,
)
_COLUMN_NAME = re.compile(
    r"(?:\w+[ _]){0,2}(?:name|id|code|date|day|week|month|quarter|year|type|category|group|class|"
    r"status|title|description|item|product|customer|client|supplier|vendor|employee|manager|"
    r"student|player|team|company|department|region|country|state|city|location|store|shop|"
    r"branch|project|task|role|owner|address|email|phone|amount|price|cost|quantity|qty|value|"
    r"metric|score|sales|size|colou?r|model|age|rank)s?",
    re.I,
)


class CellKind(Enum):
    EMPTY = auto()  # Or a placeholder, such as a dash.
    WORDS = auto()
    ADDRESS = auto()
    AMOUNT = auto()
    YEAR = auto()
    DATE = auto()
    CODE = auto()  # Anything else that has a digit.


WITH_DIGITS = {CellKind.AMOUNT, CellKind.YEAR, CellKind.DATE, CellKind.CODE}


def kind_of(cell: str) -> CellKind:
    if _NO_VALUE.fullmatch(cell):
        return CellKind.EMPTY
    if _ADDRESS.fullmatch(cell):
        return CellKind.ADDRESS
    if not _DIGIT.search(cell):
        return CellKind.WORDS
    if _YEAR.fullmatch(cell):
        return CellKind.YEAR
    if _DATE.match(cell):
        return CellKind.DATE
    return CellKind.AMOUNT if _AMOUNT.fullmatch(cell) else CellKind.CODE


def kinds_in(lines: Iterable[Line]) -> dict[int, set[CellKind]]:
    """The kinds of cell in each column that has a value."""
    kinds: defaultdict[int, set[CellKind]] = defaultdict(set)
    for line in lines:
        for column, cell in line.cells.items():
            if (kind := kind_of(cell)) is not CellKind.EMPTY:
                kinds[column].add(kind)
    return dict(kinds)


def is_amount(cell: str) -> bool:
    return kind_of(cell) is CellKind.AMOUNT


def has_amount(line: Line) -> bool:
    return any(map(is_amount, line.cells.values()))


def is_column_name(cell: str) -> bool:
    """Whether it is one of the commonest, which are seldom anything else."""
    return bool(_COLUMN_NAME.fullmatch(cell))


def is_rule(line: Line) -> bool:
    return all(map(_RULE.fullmatch, line.texts))


def is_labelled(line: Line) -> bool:
    """Whether it starts like `Source:`."""
    return bool(_LABEL.match(line.lead))


def is_about_the_file(line: Line) -> bool:
    """Whether it is like `Generated:, today` or `Prepared by, Ann`."""
    return len(line.cells) <= 2 and (is_labelled(line) or bool(_CAPTION.match(line.lead)))


def recurs(line: Line, others: Sequence[Line]) -> bool:
    """Whether one of its words is also a value of its column, as no name would be."""
    return any(
        kind_of(cell) is CellKind.WORDS and any(other.cells.get(column) == cell for other in others)
        for column, cell in line.cells.items()
    )


def named_columns(line: Line, below: Sequence[Line]) -> int:
    """How many columns that hold digits throughout a line names: none, if it could be data."""
    if has_amount(line):
        return 0
    names = years = 0
    for column, kinds in kinds_in(below).items():
        kind = kind_of(line.cells.get(column, ""))
        if kind is CellKind.EMPTY or not kinds <= WITH_DIGITS:
            continue
        if kind in WITH_DIGITS and CellKind.AMOUNT not in kinds:
            return 0
        years += kind is CellKind.YEAR
        names += kind is not CellKind.YEAR
    return 0 if years == 1 else names + years
