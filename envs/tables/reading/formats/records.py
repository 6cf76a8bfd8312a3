"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeGuard

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import layout
from rlsys.envs.tables.reading.formats.spelling import Numeral, spell
from rlsys.envs.tables.reading.grid import Grid, check_size
from rlsys.envs.tables.reading.sources import TableFile, choose

_NOT_SPACE = re.compile(r"\S")
_FIRST_RECORD = re.compile(r'[\s\[]*(\{\s*"[^"]*")')
_HEADER_KEYS = ("columns", "header", "headers", "cols", "fields", "column_names", "columnNames")
_ROW_KEYS = ("data", "rows", "values", "records", "results", "body")
_DECODER = json.JSONDecoder(parse_float=Numeral, parse_int=Numeral)


def read_json(source: TableFile) -> Grid:
    """Read records, in a list or one after another, or rows under a header, or columns."""
    text, origin = source.text(), source.origin
    try:
        _check_length(text, origin)
        return _grid(_items(text), source)
    except json.JSONDecodeError as fault:
        raise TableError(f"{origin}:{fault.lineno}: not valid JSON: {fault.msg}") from fault
    except RecursionError as fault:
        raise TableError(f"{origin}: the JSON is nested too deeply") from fault


def _check_length(text: str, origin: str) -> None:
    """Count the records by how they open, which is far quicker than to parse them."""
    if (first := _FIRST_RECORD.match(text)) and (count := text.count(first[1])) > 1:
        record, end = _DECODER.raw_decode(text, first.start(1))
        check_size(count // text.count(first[1], 0, end), len(record), origin)


def _items(text: str) -> Iterator[Any]:
    """The values that follow one another in a text."""
    end = 0
    while start := _NOT_SPACE.search(text, end):
        item, end = _DECODER.raw_decode(text, start.start())
        yield item


def _grid(items: Iterator[Any], source: TableFile) -> Grid:
    head, origin, options = list(islice(items, 2)), source.origin, source.options
    # In JSON Lines, a lone object is a record, whatever lists it holds.
    is_document = len(head) == 1 and source.suffix not in (".jsonl", ".ndjson")
    if is_document and isinstance(head[0], dict):
        table = _chosen(head[0], options.sheet, origin)
        rows = _rows(table, origin)
        if isinstance(table, dict) and _under_header(table):
            options = replace(options, header_line=1, table_number=0)
    elif options.sheet is not None:
        raise TableError(f"{origin}: holds one table, so it has no sheet {options.sheet!r}")
    else:
        rows = (
            _rows(head[0], origin)
            if len(head) == 1 and isinstance(head[0], list)
            else chain(head, items)
        )
    top: Any = next(rows, {})
    if isinstance(top, list):
        numbered = enumerate(_lists(chain([top], rows), origin), start=1)
        return layout.find_table(numbered, origin, options)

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


def _chosen(document: dict[str, Any], sheet: str | None, origin: str) -> Any:
    """The table under one of an object's keys, or else the object itself."""
    if sheet is None and _under_header(document):
        return document
    # A list of lists beside other lists is a column.
    has_columns = len(document) > 1 and all(isinstance(part, list) for part in document.values())
    tables = [
        key
        for key, part in document.items()
        if _is_list_of(dict, part)
        or (_is_list_of(list, part) and not has_columns)
        or (isinstance(part, dict) and _under_header(part))
    ]
    return document[choose(tables, sheet, "table", origin)] if tables or sheet else document


def _under_header(document: dict[str, Any]) -> tuple[list[Any], list[Any]] | None:
    """The names and the rows of an object such as {"header": [...], "rows": [[...], ...]}."""
    key = next((key for key in _HEADER_KEYS if isinstance(document.get(key), list)), None)
    if key is None:
        return None
    header = [
        name.get("name", name.get("label", name.get("title"))) if isinstance(name, dict) else name
        for name in document[key]
    ]
    for rows in (document.get(key, []) for key in _ROW_KEYS):
        if _is_list_of(list, rows) or _is_list_of(dict, rows):
            return header, rows
    return None


def _rows(document: Any, origin: str) -> Iterator[Any]:
    """The rows of a table that is a single value."""
    if not isinstance(document, dict):
        return iter(document if isinstance(document, list) else [document])
    if found := _under_header(document):
        (header, rows), labels = found, document.get("index")
        if isinstance(rows[0], dict):
            return iter(rows)
        if not isinstance(labels, list) or len(labels) != len(rows) or _are_positions(labels):
            return chain([header], rows)
        return ([label, *row] for label, row in zip(["", *labels], [header, *rows], strict=True))
    values = list(document.values())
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


def _is_list_of(kind: type, value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and all(isinstance(row, kind) for row in value)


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
