import bz2
import gzip
import io
import lzma
import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import date
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from rlsys.envs.errors import DataError, TableError
from rlsys.envs.tables.datasets.questions import read_split
from rlsys.envs.tables.reading import grid, read_table
from rlsys.envs.tables.reading.formats import databases
from tests.envs.tables.files import contents, encoded, written

CITIES = {"City": ["Zürich", "Leeds"], "Sales": ["5", "7"]}
EXTENSIONS = ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"]


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_any_format_may_be_compressed_or_streamed(tmp_path, monkeypatch, extension):
    name, content = f"t.{extension}", encoded(CITIES, extension)
    packed = {f"{name}.{suffix}": pack(content) for suffix, pack in PACKERS.items()}
    packed["t.zip"] = zipped(**{f"in/{name}": content, "README.md": "", "__MACOSX/._t": ""})
    for own_name, own in {name: content, **packed}.items():
        path = written(tmp_path / own_name, own)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(own)))
        with path.open("rb") as file:
            for source in (path, file, io.BytesIO(own), "-"):
                assert contents(source) == CITIES
            assert not file.closed


def test_a_text_stream_needs_no_decoding():
    assert contents(io.StringIO("a\nМосква\n"), encoding="cp1251") == {"a": ["Москва"]}
    with pytest.raises(TableError, match="binary mode"):
        read_table(io.TextIOWrapper(io.BytesIO(b"\xff"), "utf-8"))


def test_a_file_of_questions_may_be_compressed(tmp_path):
    line = b'{"question": "Who?", "table": "t.csv", "answer": null}'
    (question,) = read_split(written(tmp_path / "q.jsonl.gz", gzip.compress(line)))
    assert not question.is_answerable


def test_an_unsaved_formula_is_no_answer(tmp_path):
    questions = {"question": ["How many?"], "table": ["t.csv"], "answer": ["=1+1"]}
    with pytest.raises(DataError, match="has no answer"):
        read_split(written(tmp_path / "q.xlsx", encoded(questions, "xlsx")))


def test_one_of_several_files_in_an_archive_is_named_as_a_sheet(tmp_path):
    path = written(tmp_path / "t.zip", zipped(**{"a.csv": "a\n1", "b.json": '[{"b": 2}]'}))
    assert contents(path, "b.json") == {"b": ["2"]}
    with pytest.raises(TableError, match=r"several files: 'a.csv', 'b.json'. .* --sheet"):
        read_table(path)
    book = written(tmp_path / "t.zip", zipped(**{"t.xlsx": encoded(CITIES, "xlsx")}))
    assert contents(book, "Data") == CITIES


@pytest.mark.parametrize("suffix", [*PACKERS, "zip"])
def test_a_damaged_or_overpacked_file_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(grid, "_HARMLESS_BYTES", 1000)
    pack = PACKERS.get(suffix, lambda content: zipped(t=content))
    with pytest.raises(TableError, match="200 times"):
        read_table(written(tmp_path / f"t.csv.{suffix}", pack(b"1\n" * 500_000)))
    with pytest.raises(TableError, match="cannot be unpacked"):
        read_table(written(tmp_path / f"t.csv.{suffix}", pack(encoded(CITIES, "csv"))[:-9]))


def test_a_table_or_view_of_a_database_which_stays_unchanged(tmp_path):
    path = database(
        tmp_path / "what?#%.db",
        """
        PRAGMA journal_mode = WAL;
        CREATE TABLE "a""; DROP" (City, Sales);
        INSERT INTO "a""; DROP" VALUES ('Zürich', 5), ('Leeds', 7.0);
        CREATE VIEW top AS SELECT City, NULL AS Note FROM "a""; DROP" WHERE Sales > 6;
        """,
    )
    before = path.read_bytes()
    assert contents(path) == contents(io.BytesIO(gzip.compress(before))) == CITIES
    assert contents(path, "TOP") == {"City": ["Leeds"], "Note": [""]}
    assert path.read_bytes() == before
    with pytest.raises(TableError, match=r"several tables: .*'top', 'more'. .* --sheet"):
        read_table(database(path, "CREATE TABLE more (a)"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT i FROM n", "too long"),
        ("SELECT i FROM n WHERE i < 0", "too long"),
        ("SELECT hex(zeroblob(100000)) FROM n LIMIT 500", "unpacks to"),
        ("SELECT zeroblob(900000000)", "too big"),
    ],
)
def test_a_view_without_bounds_is_refused(tmp_path, monkeypatch, query, message):
    monkeypatch.setattr(databases, "_HARMLESS_STEPS", 100_000)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    with pytest.raises(TableError, match=message):
        read_table(database(tmp_path / "t.db", f"CREATE VIEW v AS {endless} {query}"))


def test_frames_of_polars_and_arrow_and_their_files(tmp_path):
    frame = pl.DataFrame(
        {
            "name": ["Ada", None],
            "kind": pl.Series(["b", "a"], dtype=pl.Categorical),
            "id": [2**62 + 1, None],
            "fee": [Decimal("1.50"), None],
            "day": [date(2024, 1, 2), None],
            "at": [{"city": "Oslo"}, {"city": "Bath"}],
        }
    )
    table = frame.to_arrow()
    frame.write_ipc(tmp_path / "t.arrow")
    frame.write_ipc_stream(tmp_path / "t.arrows")
    frame.write_parquet(tmp_path / "t.parquet")
    feather.write_feather(table, tmp_path / "t.feather")
    for source in (frame, frame.lazy(), table, table.to_reader(), *tmp_path.iterdir()):
        assert contents(source) == {
            "name": ["Ada", ""],
            "kind": ["b", "a"],
            "id": [str(2**62 + 1), ""],
            "fee": ["1.50", ""],
            "day": ["2024-01-02", ""],
            "at.city": ["Oslo", "Bath"],
        }


def test_small_parquet_files_that_would_fill_the_memory_are_refused(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 1000, ["long " * 6000])
    for columns, message in [
        ({"a": pa.nulls(4_000_000)}, "repeated over 4,000,000"),
        ({"a": pa.ListArray.from_arrays(list(range(1001)), texts)}, "unpacks to 30 MB"),
    ]:
        pq.write_table(pa.table(columns), tmp_path / "t.parquet", store_schema=False)
        with pytest.raises(TableError, match=message):
            read_table(tmp_path / "t.parquet")


def test_frames_past_the_limit_are_refused(tmp_path):
    table = pa.table({"a": pa.nulls(grid.MAX_ROWS + 1)})
    pq.write_table(table, tmp_path / "t.parquet")
    feather.write_feather(table, tmp_path / "t.feather")
    for source in (table, pl.from_arrow(table).lazy(), *tmp_path.iterdir()):
        with pytest.raises(TableError, match="over 5,000,000 rows"):
            read_table(source)
