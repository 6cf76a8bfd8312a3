"""The fast paths of large files, against the plain ones."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import grid
from rlsys.envs.tables.reading.formats import delimited
from rlsys.envs.tables.reading.reader import read_grid, read_table
from rlsys.envs.tables.table import Table, packed
from rlsys.envs.tables.table.packed import PackedTexts
from tests.envs.tables.files import seeded, written

CELLS = st.sampled_from(
    ["", "", "a", "Total", "12", " b ", "é\xa0", '"x,\ty"', '"two\nlines\n"', ' "q""q"', '5"', '""']
    * 5
    + ['"open', '"a"b']
)


def outcome(path):
    try:
        found = read_grid(path)
    except TableError as fault:
        return str(fault)
    return list(found.header), list(map(list, found.columns)), found.left_out, found.ambiguities


@seeded(300)
@given(st.lists(st.lists(CELLS, max_size=4), max_size=7), st.sampled_from(",\t;"), st.booleans())
def test_a_large_file_is_split_as_the_csv_module_splits_a_small_one(
    tmp_path_factory, rows, delimiter, is_ended
):
    text = "\n".join(map(delimiter.join, [["w", "x", "y", "z"], *rows])) + "\n" * is_ended
    path = written(tmp_path_factory.getbasetemp() / "split.csv", text)
    expected = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_FEWEST_TRANSPOSED", 0)
        assert outcome(path) == expected


@seeded(100)
@given(st.lists(st.text("aé\n", max_size=2), min_size=1, max_size=9).map(tuple), st.data())
def test_packed_texts_act_as_their_tuple(cells, data):
    texts = PackedTexts("".join(cell.replace("\n", "\r") + "\n" for cell in cells).encode())
    part = data.draw(st.slices(len(cells)))
    kept = np.array([data.draw(st.booleans()) for _ in cells])
    distinct, codes = texts.distinct()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "_FEWEST_PACKED", 2)
        patch.setattr(packed, "_CHUNK_BYTES", 3)
        assert (texts, hash(texts), repr(texts)) == (cells, hash(cells), repr(cells))
        assert (texts[part], texts[-1]) == (cells[part], cells[-1])
    assert packed.joined(texts) == "\n".join(cells)
    assert list(packed.only_rows(texts, kept)) == packed.only_rows(cells, kept)
    assert list(distinct) == list(dict.fromkeys(cells))
    assert tuple(distinct[code] for code in codes) == cells


def test_a_packed_table_means_the_same_as_a_plain_one(tmp_path, monkeypatch):
    rng = random.Random(0)
    amounts = [rng.randrange(10**6) for _ in range(3000)]
    rows = "".join(
        f'P-{row},"{rng.choice(["Graz, AT", "Zürich", "NULL", "a" + chr(10) + "b"])}",'
        f"2024-0{rng.randrange(1, 9)}-1{rng.randrange(9)},{amount}\n"
        for row, amount in enumerate(amounts)
    )
    path = written(tmp_path / "t.csv", f"Report\n\nId,City,Day,Fee\n{rows}Total,,,{sum(amounts)}")
    plain = read_table(path)
    monkeypatch.setattr(delimited, "_FEWEST_TRANSPOSED", 0)
    table = read_table(path)
    assert all(isinstance(column, PackedTexts) for column in table.columns)
    assert (table.columns, table.fields) == (plain.columns, plain.fields)
    assert (table.row_count, table.left_out) == (3000, plain.left_out)
    np.testing.assert_array_equal(table.values, plain.values)


def test_a_numeral_is_found_among_more_than_are_interned():
    numbers = [str(number % 70_000) for number in range(150_000)]
    index = Table(["n"], [[f"lot {number}" for number in numbers]]).words
    for number in ("5", "69999"):
        assert index.rows_with(0, ["lot", number])[1].tolist() == [n == number for n in numbers]
    index = Table(["n", "m"], [numbers, numbers[::-1]]).words
    assert index.rows_with(1, ["5"])[1].tolist() == [n == "5" for n in numbers[::-1]]


def test_empty_lines_do_not_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_FEWEST_TRANSPOSED", 0)
    monkeypatch.setattr(grid, "MAX_ROWS", 500)
    assert read_table(written(tmp_path / "t.csv", "a,b\n" + "1,2\n,\n" * 500)).row_count == 500
    with pytest.raises(TableError, match="over 500 rows"):
        read_table(written(tmp_path / "t.csv", "a,b\n" + "1,2\n" * 1000))
