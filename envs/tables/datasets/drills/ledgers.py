"""Tables to ask about, with what each column is good for. Made-up ones come from `columns.ini`."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.datasets.drills.patterns import STOCK, Entry, choose, weighted
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.views import View

_DATE_FORMATS = ("%Y-%m-%d", "%Y-%m-%d", "%d %b %Y", "%b %d, %Y", "%m/%d/%Y", "%d/%m/%Y")
_TITLE = re.compile(r"[^\W\d_]{3}.{0,25}")
_PLAIN_NUMBER = re.compile(r"\W?[\d,.]*\W?")
_UNKNOWN_SHARE = 0.1
# How many columns of each kind there may be.
_COLUMN_COUNTS = {
    "date": (0, 1, 1, 1),
    "party": (0, 1, 1, 1),
    "category": (1, 2, 2, 3, 3),
    "measure": (1, 2, 2, 3, 4),
    "status": (0, 1, 1),
    "flag": (0, 1),
}


class Topic(NamedTuple):
    """A table, a pattern for what its rows are called, and an entry for each column."""

    table: Table
    noun: str
    entries: list[Entry]


class _LedgerColumn(NamedTuple):
    title: str
    cells: list[str]
    entry: Entry


def topic_of(table: Table) -> Topic:
    """A real table, whose columns' roles are guessed from their cells."""
    roles, noun = [], ""
    for column, (title, cells) in enumerate(zip(table.header, table.columns, strict=True)):
        variety = len(np.unique(table.values[column])) / table.row_count
        if not _TITLE.fullmatch(title):
            role = ""
        elif (column, View.DATE) in table.fields:
            role = "TE" if "TD" in roles else "TD"
        elif (column, View.NUMBER) in table.fields:
            is_plain = all(map(_PLAIN_NUMBER.fullmatch, cells[:20]))
            is_amount = is_plain and not re.search("year|season|rank|pos|place", title.lower())
            role = "TXUV" if is_amount else "T"
        elif variety > 0.9 and not noun:
            role, noun = "KN", re.sub(r"[^\w ]", " ", title.lower())
        else:
            role = "TG" if variety < 0.7 else "T"
        roles.append(role)
    entries = [STOCK["any column"] | {"roles": role} for role in roles]
    return Topic(table, f"{noun}|{noun}|entry" if noun else "entry|row", entries)


def made_up_topic(random: Random) -> Topic:
    """Records such as an office or a laboratory keeps, in columns that are drawn at random."""
    subject, height = weighted(_of_kind("subject"), random), random.randint(12, 48)
    noun = _now_and_then_unknown(choose(subject["noun"], random), random)
    entries = [STOCK[name] for name in choose(subject["keys"], random).split()]
    for kind, counts in _COLUMN_COUNTS.items():
        # Of two columns of people, neither would be the one that "who" means.
        if kind != "party" or not any("W" in entry["roles"] for entry in entries):
            count = random.choice(counts) - sum(entry.get("kind") == kind for entry in entries)
            entries += [weighted(_of_kind(kind), random) for _ in range(count)]
    kinds = [None, *_COLUMN_COUNTS]
    entries.sort(key=lambda entry: kinds.index(entry.get("kind")))

    columns: list[_LedgerColumn] = []
    for entry in {id(entry): entry for entry in entries}.values():
        columns += _columns(entry, noun, height, columns, random)
    columns = list({column.title.lower(): column for column in columns}.values())
    if random.random() < 0.4:
        columns[1:] = random.sample(columns[1:], len(columns) - 1)
    titles = [column.title for column in columns]
    if random.random() < 0.25:
        titles = ["_".join(re.findall(r"\w+", title.lower())) for title in titles]
    table = Table(titles, [column.cells for column in columns])
    described = [STOCK["any column"] | STOCK["any record"] | column.entry for column in columns]
    if sum("N" in entry["roles"] for entry in described) > 1:
        # A row that has a name is not answered for by its code.
        described[0]["roles"] = "KT"
    return Topic(table, f"{noun}|{noun}|{noun}|{noun}|{subject['also']}", described)


def _now_and_then_unknown(word: str, random: Random) -> str:
    """People's own tables are full of words that a model has never met."""
    is_unknown = random.random() < _UNKNOWN_SHARE
    return choose(STOCK["names"]["unknown"], random) if is_unknown else word


def _of_kind(kind: str) -> list[Entry]:
    return [entry for entry in STOCK.values() if entry.get("kind") == kind]


def _columns(
    entry: Entry, noun: str, height: int, earlier: list[_LedgerColumn], random: Random
) -> Iterator[_LedgerColumn]:
    """One column, or several alike, and perhaps the one that goes with it."""
    for _ in range(int(choose(entry.get("repeats", "1"), random))):
        title = choose(entry["header"], random).replace("{row}", noun.title())
        title = title if "K" in entry["roles"] else _now_and_then_unknown(title, random)
        if "range" in entry:
            cells = _numbers(entry, height, random)
        elif "days" in entry:
            cells = _dates(entry, height, earlier, random)
        else:
            cells = _texts(entry, height, random)
        if "per" in entry:
            # Such as a price, which goes with the product.
            owners = (
                column.cells
                for column in earlier[::-1]
                if column.entry["roles"][-1] in entry["per"]
            )
            owner = next(owners, cells)
            cells = [cells[owner.index(cell)] for cell in owner]
        if random.random() < float(entry.get("blanks", 0.1 * ("range" in entry))):
            cells = [cell if random.random() > 0.15 else "" for cell in cells]
        yield (column := _LedgerColumn(title, cells, entry))
    if partner := choose(entry.get("partner", ""), random):
        yield from _columns(STOCK[partner], noun, height, [*earlier, column], random)


def _numbers(entry: Entry, height: int, random: Random) -> list[str]:
    low, high = map(float, choose(entry["range"], random).split())
    form = choose(entry.get("form", "{:.0f}"), random)
    return [form.format(low + (high - low) * random.random() ** 1.5) for _ in range(height)]


def _dates(entry: Entry, height: int, earlier: list[_LedgerColumn], random: Random) -> list[str]:
    """In the order of the rows, or in none. Those of a partner come after the column before."""
    form, span = random.choice(_DATE_FORMATS), int(choose(entry["days"], random))
    starts = [date(random.randint(2012, 2026), random.randint(1, 6), 1)] * height
    gaps = [random.randint(1, span) for _ in range(height)]
    if "kind" not in entry:
        starts, form = list(map(date.fromisoformat, earlier[-1].cells)), _DATE_FORMATS[0]
    elif random.random() < 0.4:
        gaps.sort()
    form = _DATE_FORMATS[0] if "partner" in entry else form
    return [(day + timedelta(gap)).strftime(form) for day, gap in zip(starts, gaps, strict=True)]


def _texts(entry: Entry, height: int, random: Random) -> list[str]:
    # One line of the pattern serves a whole column.
    pattern, is_key = random.choice(entry["cells"].strip().split("\n")), "K" in entry["roles"]
    pattern = re.sub(r"\{(\w+)\}", lambda name: f"[{STOCK['names'][name[1]]}]", pattern)
    drawn = [
        re.sub(r"\*", lambda _: str(random.randint(1, 9)), choose(pattern, random))
        for _ in range(height if is_key else random.randint(5, 10))
    ]
    if is_key:
        return sorted(drawn) if random.random() < 0.4 else drawn
    return random.choices(drawn, k=height)
