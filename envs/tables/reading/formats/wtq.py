"""The tables of WikiTableQuestions, which have escapes of their own, and no titles or notes."""

import re
from contextlib import suppress
from itertools import chain
from pathlib import Path

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_text
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats.delimited import split_rows
from rlsys.envs.tables.reading.grid import Grid

_PLACE = re.compile(r"csv/\d+-csv/\d+\.csv")


def is_wtq_file(path: Path) -> bool:
    """Whether it holds questions in the data set's format."""
    with suppress(OSError):
        if path.suffix.lower() == ".tsv" and path.is_file():
            with path.open("rb") as file:
                return b"utterance" in file.readline(1000).lower()
    return False


def is_wtq_table(path: Path) -> bool:
    """Whether it lies where the data set has its tables, in a folder that has its questions too."""
    path = path.absolute()
    if not _PLACE.fullmatch("/".join(path.parts[-3:])):
        return False
    folder = path.parents[2]
    return any(map(is_wtq_file, chain(folder.glob("data/*.tsv"), folder.glob("*.tsv"))))


def read_wtq_table(path: Path) -> Grid:
    rows = split_rows(read_text(path, TableError), str(path), escapechar="\\", doublequote=False)
    return layout.plain_table(rows, str(path))
