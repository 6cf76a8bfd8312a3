"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_text
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats.spelling import Numeral, spell
from rlsys.envs.tables.reading.grid import MAX_BYTES, Grid, check_size

_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral)


def read_json(path: Path) -> Grid:
    """Read records, in a list or one after another, or the rows or columns that pandas writes."""
    text, origin = read_text(path, TableError, MAX_BYTES), str(path)
    try:
        return _grid(_items(text), origin)
    except json.JSONDecodeError as fault:
        raise TableError(f"{path}:{fault.lineno}: not valid JSON: {fault.msg}") from fault
    except RecursionError as fault:
        raise TableError(f"{path}: the JSON is nested too deeply") from fault


def _items(text: str) -> Iterator[Any]:
    """The values that follow one another in a text."""
    end = 0
    while start := _NOT_SPACE.search(text, end):
        item, end = _DECODER.raw_decode(text, start.start())
        yield item


def _grid(items: Iterator[Any], origin: str) -> Grid:
    head = list(islice(items, 2))
    rows = _rows(head[0], origin) if len(head) == 1 else chain(head, items)
    top: Any = next(rows, {})
    if isinstance(top, list):
        return layout.find_table(enumerate(_lists(chain([top], rows), origin), start=1), origin)

    columns: dict[str, list[str]] = {}
    count = 0
    for record in chain([top], rows):
        if not isinstance(record, dict):
            raise _shape_error(origin, count + 1)
        for name, value in _fields(record):
            column = columns.setdefault(name, [])
            if len(column) > count:
                raise TableError(f"{origin}: record {count + 1} has two fields named {name!r}")
            if len(column) < count:
                check_size(count, len(columns), origin)
                column += [""] * (count - len(column))
            column.append(spell(value))
        count += 1
        check_size(count, len(columns), origin)
    padded = [column + [""] * (count - len(column)) for column in columns.values()]
    return Grid(list(map(spell, columns)), padded)


def _rows(document: Any, origin: str) -> Iterator[Any]:
    """The rows of a file that holds a single value."""
    if not isinstance(document, dict):
        return iter(document if isinstance(document, list) else [document])
    match document:
        case {"columns": list(header), "data": [list(), *_] as rows}:
            labels = document.get("index")
            if not isinstance(labels, list) or len(labels) != len(rows) or _are_positions(labels):
                return chain([header], rows)
            pairs = zip(["", *labels], [header, *rows], strict=True)
            return ([label, *row] if isinstance(row, list) else row for label, row in pairs)
    values = list(document.values())
    tables = [key for key, value in document.items() if _holds_records(value)]
    if len(tables) > 1:
        raise TableError(f"{origin}: holds several tables: {', '.join(map(repr, tables))}")
    if tables:
        return iter(document[tables[0]])
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise TableError(f"{origin}: its lists differ in length, so they are not columns")
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if values and all(isinstance(value, dict) for value in values):
        labels = list(dict.fromkeys(chain.from_iterable(values)))
        # pandas writes {column: {position: cell}}. Other keys, such as years, are data.
        if _are_positions(labels):
            check_size(len(labels), len(values), origin)
            return ({name: cells.get(row) for name, cells in document.items()} for row in labels)
        return ({"": key} | record for key, record in document.items())
    return iter([document])


def _are_positions(labels: list[Any]) -> bool:
    return set(map(spell, labels)) == set(map(str, range(len(labels))))


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _lists(rows: Iterator[Any], origin: str) -> Iterator[list[str]]:
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, list):
            raise _shape_error(origin, number)
        yield list(map(spell, row))


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A nested record's fields are named like `address.city`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _shape_error(origin: str, number: int) -> TableError:
    return TableError(
        f'{origin}: item {number} is not a row. Give records, as in [{{"name": "Ada", "age": 36}}].'
    )
