"""A table or view of an SQLite database, which is only ever opened for reading."""

import sqlite3
from contextlib import closing
from itertools import count

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.grid import Grid, check_size, check_spread, check_unpacked, most_rows
from rlsys.envs.tables.reading.sources import TableFile, choose

_NAMES = r"""
    SELECT name, type FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
"""
# A view is a program, and may never end. Its budget is in the steps of SQLite's own machine.
_STEPS_PER_CHECK = 10_000
_HARMLESS_STEPS = 50_000_000
_STEPS_PER_BYTE = 20
_BYTES_PER_CELL = 10
_LONGEST_VALUE = 20_000_000


def read_database(source: TableFile) -> Grid:
    try:
        with closing(_connect(source)) as database:
            kinds = dict(database.execute(_NAMES))
            tables = [name for name, kind in kinds.items() if kind == "table"]
            wanted = source.options.sheet
            names = tables if wanted is None and len(tables) == 1 else list(kinds)
            name = choose(names, wanted, "table", source.origin)
            return _read(database, name, f"{source.origin}[{name}]")
    except (sqlite3.Error, UnicodeError, MemoryError) as fault:
        if str(fault) == "interrupted":
            raise TableError(
                f"{source.origin}: the view takes too long to compute. Save its rows as a table."
            ) from fault
        raise TableError(f"{source.origin}: cannot be read as SQLite ({fault})") from fault


def _connect(source: TableFile) -> sqlite3.Connection:
    if source.path:
        database = sqlite3.connect(f"{source.path.absolute().as_uri()}?mode=ro", uri=True)
    else:
        database = sqlite3.connect(":memory:")
        # These two bytes may ask for a write-ahead log, which a copy in memory cannot have.
        database.deserialize(source.content[:18] + b"\1\1" + source.content[20:])
    database.execute("PRAGMA trusted_schema = OFF")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
    return database


def _read(database: sqlite3.Connection, name: str, origin: str) -> Grid:
    pages, page_size = (
        database.execute(f"PRAGMA {figure}").fetchone()[0] for figure in ("page_count", "page_size")
    )
    size, steps = pages * page_size, count(step=_STEPS_PER_CHECK)
    budget = _HARMLESS_STEPS + _STEPS_PER_BYTE * size
    database.set_progress_handler(lambda: next(steps) > budget, _STEPS_PER_CHECK)

    query = 'SELECT * FROM "{}"'.format(name.replace('"', '""'))
    header = [column[0] for column in database.execute(f"{query} LIMIT 0").description]
    limit = most_rows(len(header)) + 1
    (height,) = database.execute(f"SELECT count(*) FROM ({query} LIMIT ?)", [limit]).fetchone()
    check_size(height, len(header), origin)
    check_spread(height * len(header), size // _BYTES_PER_CELL, origin)

    columns: list[list[str]] = [[] for _ in header]
    characters = 0
    for row in database.execute(f"{query} LIMIT ?", [height]):
        for column, text in zip(columns, map(spell, row), strict=True):
            column.append(text)
            characters += len(text)
        check_unpacked(characters, size, origin)
    return Grid(header, columns)
