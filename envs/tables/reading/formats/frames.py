"""Frames of pandas, Polars and Arrow, and the Parquet and Arrow files that store them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.formats.spelling import RESIDUE, spell
from rlsys.envs.tables.reading.grid import (
    LIMITS,
    MAX_CELLS,
    Grid,
    check_size,
    check_spread,
    check_unpacked,
    most_rows,
)
from rlsys.envs.tables.reading.sources import Format, TableFile

_YEARS = range(1800, 2101)
_DATED = re.compile(r"^year$|\bdate\b", re.IGNORECASE)


def read_any_frame(frame: Any, origin: str) -> Grid:
    if isinstance(frame, pd.DataFrame):
        return _read_pandas(frame, origin)
    is_polars = hasattr(frame, "collect_schema")
    if not is_polars and not hasattr(frame, "__arrow_c_stream__"):
        raise TableError(
            "a table is a path, an open file, or a frame of pandas, Polars or Arrow, "
            f"not a {type(frame).__name__}"
        )
    with _refusing(f"{origin}: cannot be read as a table"):
        if is_polars:
            # One row too many is enough for a refusal.
            rows = frame.lazy().head(most_rows(len(frame.collect_schema())) + 1)
            frame = rows.collect().to_arrow()
        return _read_arrow(_gathered(pa.RecordBatchReader.from_stream(frame), origin), origin)


def read_columnar(source: TableFile) -> Grid:
    """A Parquet file, or an Arrow file or stream, which Feather files are too."""
    is_parquet = source.format is Format.PARQUET
    with _refusing(f"{source.origin}: cannot be read as {'Parquet' if is_parquet else 'Arrow'}"):
        read = _parquet_table if is_parquet else _ipc_table
        return _read_arrow(read(pa.py_buffer(source.content), source.origin), source.origin)


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    # The libraries meet damaged data with errors of many kinds.
    except Exception as fault:
        raise TableError(f"{message} ({fault})") from fault


def _parquet_table(content: pa.Buffer, origin: str) -> pa.Table:
    metadata = pq.read_metadata(pa.BufferReader(content))
    check_size(metadata.num_rows, metadata.num_columns, origin)
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(c) for group in groups for c in range(group.num_columns)]
    if (values := sum(chunk.num_values for chunk in chunks)) > MAX_CELLS:
        raise TableError(f"{origin}: its lists hold {values:,} values, but {LIMITS}")
    check_spread(values, len(content), origin)
    check_unpacked(sum(chunk.total_uncompressed_size for chunk in chunks), len(content), origin)
    # Read as dictionaries, texts take their room once, however many rows repeat them.
    leaves = list(map(metadata.schema.column, range(metadata.num_columns)))
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
    table = file.read()
    # A list is written out in each row, so there its texts do take room each time.
    lists = (column for column in table.flatten().columns if pa.types.is_nested(column.type))
    check_unpacked(sum(_text_bytes(part) for c in lists for part in c.chunks), len(content), origin)
    return table


def _text_bytes(values: pa.Array) -> int:
    """The size of the texts that its dictionaries stand for."""
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if pa.types.is_nested(values.type) else 0


def _ipc_table(content: pa.Buffer, origin: str) -> pa.Table:
    if content[:6].to_pybytes() == b"ARROW1":
        file = pa.ipc.open_file(content)
        batches = map(file.get_batch, range(file.num_record_batches))
    else:
        batches = pa.ipc.open_stream(content)
    return _gathered(batches, origin, len(content))


def _gathered(batches: Iterable[pa.RecordBatch], origin: str, packed: int = 0) -> pa.Table:
    """Batches that come one by one, so that too many are refused before all are in memory."""
    kept, rows, size = [], 0, 0
    for batch in batches:
        rows, size = rows + len(batch), size + batch.nbytes
        check_size(rows, batch.num_columns, origin)
        if packed:
            check_unpacked(size, packed, origin)
        kept.append(batch)
    return pa.Table.from_batches(kept) if kept else pa.table({})


def _read_arrow(table: pa.Table, origin: str) -> Grid:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return _read_pandas(table.to_pandas(integer_object_nulls=True), origin)


def _read_pandas(frame: pd.DataFrame, origin: str) -> Grid:
    """The columns, after each level of the index that is more than the rows' old positions."""
    check_size(len(frame), len(frame.columns), origin)
    header = list(map(_name, frame.columns))
    try:
        columns = [_cells(column) for _, column in frame.items()]
        for level in reversed(range(frame.index.nlevels)):
            index = frame.index.get_level_values(level)
            if (name := _index_name(index, frame)) is None:
                continue
            cells = _cells(pd.Series(index, dtype=index.dtype))
            # `set_index(drop=False)` leaves the column in both places.
            if (name, cells) not in zip(header, columns, strict=True):
                header.insert(0, "" if index.name is None and name in header else name)
                columns.insert(0, cells)
    except (ArithmeticError, NotImplementedError, RecursionError, ValueError) as fault:
        raise TableError(f"{origin}: holds a value that cannot be written: {fault}") from fault
    return Grid(header, columns)


def _name(label: object) -> str:
    parts = map(_spell, label if isinstance(label, tuple) else [label])
    # pandas calls a column "Unnamed: 3" where the file that it read had no name.
    return " ".join(part for part in parts if part and not part.startswith("Unnamed: "))


def _index_name(index: pd.Index, frame: pd.DataFrame) -> str | None:
    """The name of an index as a column, or None if it is left over from sorting or filtering."""
    if index.name is not None:
        return _name(index.name)
    if index.inferred_type != "integer":
        return ""
    # Old positions can look like years, and must not stand in for those that the frame has.
    is_dated = any(
        kind.kind == "M" or _DATED.search(_name(name)) for name, kind in frame.dtypes.items()
    )
    are_years = not is_dated and all(label in _YEARS for label in index.dropna().tolist())
    return "Year" if are_years else None


def _cells(column: pd.Series) -> list[str]:
    """Each distinct value is spelled once, and its cells share the string."""
    kind = column.dtype
    if isinstance(kind, np.dtype) and not kind.isnative:
        return _cells(column.astype(kind.newbyteorder()))
    if isinstance(kind, pd.SparseDtype):
        return _cells(column.sparse.to_dense())
    if isinstance(kind, pd.ArrowDtype) and pa.types.is_nested(kind.pyarrow_dtype):
        return list(map(spell, pa.array(column).to_pylist()))
    if isinstance(kind, pd.ArrowDtype) and pa.types.is_dictionary(kind.pyarrow_dtype):
        return _cells(pa.array(column).to_pandas())
    # Among mixed objects 1 equals True, and a list has no hash.
    if pd.api.types.is_object_dtype(kind) or kind.kind in "SV":
        return _spell_all(column.to_numpy())
    if kind.kind == "f" and kind.itemsize != 8:
        column = column.to_numpy(getattr(kind, "numpy_dtype", kind), na_value=np.nan)
        values, codes = np.unique(column, return_inverse=True)
        texts = _numerals(values.astype(str).astype(np.float64))
    else:
        codes, values = pd.factorize(column)
        if isinstance(kind, pd.CategoricalDtype):
            texts = _cells(pd.Series(kind.categories.take(values.codes)))
        elif kind.kind in "iuf":
            texts = _numerals(values.to_numpy())
        else:
            texts = _spell_all(values.tolist())
    # The code of a missing value is -1.
    return np.array([*texts, ""], dtype=object)[codes].tolist()


def _numerals(numbers: np.ndarray) -> list[str]:
    """What `spell` gives. Arrow is faster, and differs only on a few forms."""
    written = pa.array(numbers).cast(pa.string())
    texts = written.to_numpy(zero_copy_only=False).tolist()
    if numbers.dtype.kind == "f":
        unusual = pc.match_substring_regex(written, f"[en]|^-0$|{RESIDUE}")
        for place in np.flatnonzero(unusual):
            texts[place] = spell(numbers[place])
    return texts


def _spell_all(values: Sequence[Any]) -> list[str]:
    """Among other times of day, midnight keeps its zone, since that decides their order."""
    zoned = [value for value in values if isinstance(value, datetime) and value.tzinfo]
    if all(value.time() == time() for value in zoned):
        return list(map(_spell, values))
    return [v.isoformat(" ") if getattr(v, "tzinfo", None) else _spell(v) for v in values]


def _spell(value: object) -> str:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    return "" if value is pd.NA or value is pd.NaT else spell(value)
