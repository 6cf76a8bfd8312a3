"""Tables written as files, for the tests of reading."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import settings

from rlsys.envs.tables.reading.reader import read_grid, read_table


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None)


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def contents(source, sheet=None, **stated):
    """The header and columns of a file or a frame, as a dictionary."""
    found = (read_grid if isinstance(source, Path) else read_table)(source, sheet, **stated)
    return dict(zip(found.header, map(list, found.columns), strict=True))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, path):
    book.save(path)
    return path


def encoded(table, extension):
    """A table of text in a format, by that format's usual writer."""
    rows = [list(table), *map(list, zip(*table.values(), strict=True))]
    records = [dict(zip(table, row, strict=True)) for row in rows[1:]]
    text, binary = io.StringIO(), io.BytesIO()
    match extension:
        case "csv" | "tsv":
            csv.writer(text, delimiter="," if extension == "csv" else "\t").writerows(rows)
        case "json":
            json.dump(records, text, indent=1)
        case "jsonl":
            text.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        case "xlsx":
            workbook(Data=rows).save(binary)
        case "parquet":
            pq.write_table(pa.table(table), binary)
    return text.getvalue().encode() or binary.getvalue()
