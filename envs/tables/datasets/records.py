"""The rows of a file of questions: a user's own, or one in the format of WikiTableQuestions."""

import contextlib
import json
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlsys.envs.errors import DataError, TableError
from rlsys.envs.files import read_text
from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.options import ReadOptions
from rlsys.envs.tables.reading.reader import read_grid
from rlsys.envs.tables.reading.sources import open_source

log = logging.getLogger(__name__)

_FLAGS = dict.fromkeys(["true", "yes", "1"], True) | dict.fromkeys(["false", "no", "0", ""], False)
_NOT_SPACE = re.compile(r"\S")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_ESCAPES = {"\\n": "\n", "\\p": "|", "\\\\": "\\"}


def user_rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, counting the header but no empty row, and its cells by column."""
    try:
        # Each row stands for itself: an empty cell must not be filled in, nor a sparse row dropped.
        grid = read_grid(
            path, table_number=0, blank_labels="keep", lone_cells="keep", formula_errors="empty"
        )
    except TableError as fault:
        raise DataError(str(fault)) from fault
    for part in grid.left_out:
        log.warning(f"{path}: left out {part.place} as {part.reason}: {part.cells[:1]}")
    header = [title.strip().lower() for title in grid.header]
    if missing := [name for name in needed if name not in header]:
        raise DataError(
            f"{path}: a file of questions needs the columns {', '.join(needed)}; "
            f"it lacks {', '.join(missing)}, or has left that empty"
        )
    if twice := [name for name in (*needed, "sheet") if header.count(name) > 1]:
        raise DataError(f"{path}: more than one column is named {twice[0]}")
    is_json = "json" in "".join(path.suffixes[-2:]).lower()
    rows = [
        dict(zip(header, map(str.strip, row), strict=True))
        for row in zip(*grid.columns, strict=True)
    ]
    if is_json and "answer" in needed and not all(row["answer"] for row in rows):
        nulls = _null_answers(path)
        for row in rows:
            if not row["answer"] and (row["question"], row["table"]) in nulls:
                row["answer"] = "[]"
    return enumerate(rows, start=1 if is_json else 2)


def _null_answers(path: Path) -> set[tuple[str, str]]:
    """The question and table of each record whose answer is null. To a grid, that is just empty."""
    found = set()

    def note(record: dict[str, object]) -> None:
        fields = {name.strip().lower(): value for name, value in record.items()}
        if fields.get("answer", "") is None:
            found.add((spell(fields.get("question")), spell(fields.get("table"))))

    decoder = json.JSONDecoder(object_hook=note, parse_int=str, parse_float=str)
    text, end = open_source(path, ReadOptions()).text(), 0
    while start := _NOT_SPACE.search(text, end):
        end = decoder.raw_decode(text, start.start())[1]
    return found


def read_flag(row: dict[str, str], name: str) -> bool:
    if (text := row.get(name, "").lower()) not in _FLAGS:
        raise DataError(f"has {row[name][:40]!r} as {name}, which must be true or false")
    return _FLAGS[text]


def read_headers(row: dict[str, str], name: str) -> tuple[str, ...]:
    with contextlib.suppress(ValueError, RecursionError):
        listed = json.loads(row.get(name) or "[]", parse_int=str, parse_float=str)
        if isinstance(listed, list) and all(isinstance(header, str) for header in listed):
            return tuple(listed)
    raise DataError(f"has {row[name][:40]!r} as {name}, which must be a JSON list of headers")


def wtq_records(path: Path, *names: str) -> Iterator[list[str]]:
    """The named columns of a TSV file."""
    lines = enumerate(read_text(path, DataError).split("\n"), start=1)
    rows = [
        (number, list(map(_unquote, line.split("\t")))) for number, line in lines if line.strip()
    ]
    header = [title.strip().lower() for title in rows[0][1]] if rows else []
    if missing := [name for name in names if name.lower() not in header]:
        raise DataError(
            f"{path}: the first line must name the tab-separated columns {', '.join(names)}; "
            f"it lacks {', '.join(missing)}"
        )
    if len(rows) == 1:
        raise DataError(f"{path}: there are no questions")
    places = [header.index(name.lower()) for name in names]
    for number, row in rows[1:]:
        if len(row) <= max(places) or any(map(str.strip, row[len(header) :])):
            raise DataError(
                f"{path}:{number}: found {len(row)} fields; the header has {len(header)}"
            )
        yield [row[place].strip() for place in places]


def _unquote(field: str) -> str:
    """Undo a spreadsheet's quoting. The data set has none, so a quote elsewhere is only text."""
    return field[1:-1].replace('""', '"') if _QUOTED.fullmatch(field) else field


def unescape(text: str) -> str:
    return re.sub(r"\\[np\\]", lambda escape: _ESCAPES[escape[0]], text)


def wtq_items(field: str) -> list[str]:
    return [unescape(item) for item in field.split("|") if item]
