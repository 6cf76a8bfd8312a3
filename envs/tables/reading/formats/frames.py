"""pandas DataFrames, and Parquet files by way of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlsys.envs.errors import TableError
from rlsys.envs.files import read_bytes
from rlsys.envs.tables.reading.formats.spelling import RESIDUE, spell
from rlsys.envs.tables.reading.grid import (
    LIMITS,
    MAX_BYTES,
    MAX_CELLS,
    MAX_UNPACKED_BYTES,
    Grid,
    check_size,
)

_YEARS = range(1800, 2101)


def read_frame(frame: pd.DataFrame, origin: str) -> Grid:
    """The columns, after each level of the index that is more than the rows' old positions."""
    check_size(len(frame), len(frame.columns), origin)
    header = list(map(_name, frame.columns))
    try:
        columns = [_cells(column) for _, column in frame.items()]
        for level in reversed(range(frame.index.nlevels)):
            index = frame.index.get_level_values(level)
            if (name := _index_name(index)) is None:
                continue
            cells = _cells(pd.Series(index, dtype=index.dtype))
            # `set_index(drop=False)` leaves the column in both places.
            if (name, cells) not in zip(header, columns, strict=True):
                header.insert(0, "" if index.name is None and name in header else name)
                columns.insert(0, cells)
    except (ArithmeticError, NotImplementedError, RecursionError, ValueError) as fault:
        raise TableError(f"{origin}: holds a value that cannot be written: {fault}") from fault
    return Grid(header, columns)


def read_parquet(path: Path) -> Grid:
    content = pa.py_buffer(read_bytes(path, TableError, MAX_BYTES))
    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
        _check_parquet_size(metadata, path)
        # Read as dictionaries, texts take their room once, however many rows repeat them.
        schema = metadata.schema.to_arrow_schema()
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts).read()
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        frame = table.to_pandas(integer_object_nulls=True)
    except TableError:
        raise
    # pandas and Arrow meet a damaged file with errors of many kinds.
    except Exception as fault:
        raise TableError(f"{path}: cannot be read as Parquet ({fault})") from fault
    return read_frame(frame, str(path))


def _check_parquet_size(metadata: pq.FileMetaData, path: Path) -> None:
    check_size(metadata.num_rows, metadata.num_columns, str(path))
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(c) for group in groups for c in range(group.num_columns)]
    if (values := sum(chunk.num_values for chunk in chunks)) > MAX_CELLS:
        raise TableError(f"{path}: its lists hold {values:,} values, but {LIMITS}")
    if (size := sum(chunk.total_uncompressed_size for chunk in chunks)) > MAX_UNPACKED_BYTES:
        raise TableError(
            f"{path}: unpacks to {size // 10**6:,} MB, "
            f"but the limit is {MAX_UNPACKED_BYTES // 10**6:,} MB"
        )


def _name(label: object) -> str:
    parts = map(_spell, label if isinstance(label, tuple) else [label])
    # pandas calls a column "Unnamed: 3" where the file that it read had no name.
    return " ".join(part for part in parts if part and not part.startswith("Unnamed: "))


def _index_name(index: pd.Index) -> str | None:
    """The name of an index as a column, or None if it is left over from sorting or filtering."""
    if index.name is not None:
        return _name(index.name)
    if index.inferred_type != "integer":
        return ""
    return "Year" if all(label in _YEARS for label in index.dropna().tolist()) else None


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
        return list(map(_spell, column.to_numpy()))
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
            texts = list(map(spell, values.tolist()))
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


def _spell(value: object) -> str:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    return "" if value is pd.NA or value is pd.NaT else spell(value)
