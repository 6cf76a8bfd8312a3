import contextlib
import json
import random
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading import grid
from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.reader import read_grid, read_table
from tests.envs.tables.files import contents, encoded, seeded, written

EXTENSIONS = ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"]
PLAIN = {"Name": ["x", "y"], "Mass": ["1", "3"], "Size": ["2", "4"]}


@pytest.mark.parametrize(
    "text",
    [
        'Name,Path\n"a, b",C:\\new\nc,d\n',
        '\ufeffName,Path\r\n"a, b",C:\\new\r\nc,d',
        'Name,Path\r"a, b",C:\\new\rc,d',
        "Name;Path\na, b;C:\\new\nc;d\n",
        "sep=;\nName;Path\na, b;C:\\new\nc;d\n",
        "sep=^\r\nName^Path\r\na, b^C:\\new\r\nc^d\r\n",
        "Name ;Path\na, b ;C:\\new\n c;d\xa0\n",
        "Name\tPath\na, b\tC:\\new\nc\td\n",
        'Name, Path\n"a, b", "C:\\new"\nc, d\n',
        'Report,,,\n,,,\n,Name,Path,\n,"a, b",C:\\new,\n\n,c,d,\n,,,\n',
        'Report\n\nName,Path\n"a, b",C:\\new\nc,d\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    table = read_table(written(tmp_path / "t.csv", text))
    assert table.header == ("Name", "Path")
    assert table.columns == (("a, b", "c"), ("C:\\new", "d"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("delimiter", ";\t")
def test_what_excel_saves_on_windows(tmp_path, encoding, delimiter):
    text = 'Café;Preis, €\r\n"Müller’s\r\nBar";1,5\r\nÅse;2,25\r\n'.replace(";", delimiter)
    assert contents(written(tmp_path / "t.txt", text.encode(encoding))) == {
        "Café": ["Müller’s\nBar", "Åse"],
        "Preis, €": ["1,5", "2,25"],
    }


@seeded(100)
@given(st.text("a1½°×²éÃÂ©’€→✓中ж😀\u0301\u200b", min_size=1, max_size=5))
def test_valid_utf8_is_always_read_as_utf8(tmp_path_factory, cell):
    path = written(tmp_path_factory.getbasetemp() / "odd.csv", f"a\n1{cell}")
    assert contents(path) == {"a": [f"1{cell}"]}


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        ("cp1251", "Москва"),
        ("cp1251", "Уфа"),
        ("koi8_r", "Казань"),
        ("cp1253", "Αθήνα"),
        ("cp1255", "ירושלים"),
        ("cp1250", "Wrocław"),
        ("mac_roman", "Zürich"),
        ("shift_jis", "東京"),
        ("gbk", "北京"),
        ("euc_kr", "서울"),
        ("utf-16-le", "Zürich"),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding, cell):
    cells = ["Leeds"] * 500 + [cell]
    path = written(tmp_path / "t.csv", "\n".join(["City", *cells]).encode(encoding))
    with pytest.raises(TableError, match="--encoding"):
        read_table(path)
    assert contents(path, encoding=encoding) == {"City": cells}


def test_a_file_of_two_encodings_is_refused_at_its_line(tmp_path):
    path = written(tmp_path / "t.csv", "City\nNîmes\n".encode("cp1252") + "Köln\n".encode())
    with pytest.raises(TableError, match="line 3 would hold 'Ã¶'"):
        read_table(path)
    for wrong in ("utf-8", "no-such-encoding", "hex"):
        with pytest.raises(TableError, match="--encoding"):
            read_table(path, encoding=wrong)


def test_western_text_in_windows_1252_is_not_refused(tmp_path):
    cells = (
        "Þórður|Hämeenlinna|päättää|AÇÃO|«\xa0été\xa0»|Größe|€€€€|££££|5 m³|¿Qué?|½°|“é”…".split(
            "|"
        )
    )
    path = written(tmp_path / "t.csv", "\n".join(["Word", *cells]).encode("cp1252"))
    assert contents(path) == {"Word": cells}


def test_backslash_escapes_apply_inside_wikitablequestions_alone(tmp_path):
    text = '"a"\n"C:\\\\new"\n'
    theirs, own = (written(tmp_path / "csv" / f"{n}-csv" / "1.csv", text) for n in (200, "export"))
    assert read_table(theirs).columns == (("C:\\\\new",),)
    written(tmp_path / "data" / "training.tsv", "id\tutterance\tcontext\n")
    assert read_table(theirs).columns == (("C:\\new",),)
    assert read_table(own).columns == (("C:\\\\new",),)


def test_a_tsv_file_may_leave_its_quotes_bare(tmp_path):
    path = written(tmp_path / "t.tsv", 'Film\tLength\n"Heat" again\t12"\n')
    assert contents(path) == {"Film": ['"Heat" again'], "Length": ['12"']}


def test_a_lone_cell_far_down_a_nameless_column_is_kept(tmp_path):
    rows = "".join(f"{number},a,\n" for number in range(1500))
    path = written(tmp_path / "t.csv", f"n,x,\n{rows}0,b,needle\n{rows}")
    assert contents(path)[""] == [""] * 1500 + ["needle"] + [""] * 1500


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "header and at least one row"),
        ("t.csv", "a,b\n", "header and at least one row"),
        pytest.param("t.csv", "a," * 2000 + "a\n1,2\n", "2,001 columns", id="wide"),
        ("t.csv", "a,b\n1,2\n1,2,3\n4,5\n", r"t\.csv:3: found 3 cells"),
        ("t.csv", "Price\n1,5\n2,5\n", r"t\.csv:2: found 2 cells"),
        ("t.csv", 'a,b\n1,"2\n3,4\n', r"t\.csv:2: .*Check the quotes"),
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ("t.csv", "<!DOCTYPE html>\n<p>Sign in</p>", "HTML"),
        ("t.xlsx", "a,b\n1,2\n", "cannot be read as a workbook"),
        ("t.parquet", "a,b\n1,2\n", "cannot be read as Parquet"),
        ("t.json", '[{"a": 1},\n{"a": }]', r"t\.json:2: not valid JSON"),
        ("t.json", "[1, 2]", "item 1 is not a row"),
        (
            "t.json",
            '{"a": [{"x": 1}], "b": [{"x": 2}]}',
            "several tables: 'a', 'b'. Name one with --sheet",
        ),
        pytest.param("t.json", "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_table_is_named_with_its_fault(tmp_path, name, content, message):
    with pytest.raises(TableError, match=message):
        read_table(written(tmp_path / name, content))


def test_other_sources(tmp_path):
    table = read_table(path := written(tmp_path / "t.csv", "a\n1\n"))
    assert read_table(table) is table
    with pytest.raises(TableError, match="not a list"):
        read_table([["a"], ["1"]])
    with pytest.raises(TableError, match="not a workbook"):
        read_table(path, sheet="Data")
    with pytest.raises(TableError, match="No such file"):
        read_table(tmp_path / "absent.xlsx")


def test_a_csv_file_loads_no_library_of_another_format(tmp_path):
    code = (
        "import sys; from rlsys.envs.tables.reading import read_table; read_table(sys.argv[1]);"
        "assert not {'pandas', 'pyarrow', 'python_calamine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, written(tmp_path / "t.csv", "a\n1\n")], check=True)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3.0, "3"),
        (-0.0, "0"),
        (0.1 + 0.2, "0.3"),
        (100.1 - 100, "0.1"),
        (-1.1 * 1.1, "-1.21"),
        (1 / 3, "0.3333333333333333"),
        (1000000000000.25, "1000000000000.25"),
        (1.0000001, "1.0000001"),
        (1.5e-9, "0.0000000015"),
        (1e20, "100000000000000000000"),
        (6.6e-34, "6.6e-34"),
        (np.float32(0.1), "0.1"),
        (np.float32(16_777_216), "16777216"),
        (2**63 - 1, "9223372036854775807"),
        (Decimal("12.50"), "12.50"),
        (True, "TRUE"),
        (date(2024, 1, 2), "2024-01-02"),
        (datetime(2024, 1, 2), "2024-01-02"),
        (datetime(2024, 1, 2, 3, 4), "2024-01-02 03:04:00"),
        (pd.Timestamp("2024-01-02", tz="Asia/Tokyo"), "2024-01-02"),
        (time(9, 30), "09:30:00"),
        (timedelta(days=1, seconds=3690.5), "25:01:30.5"),
        (timedelta(seconds=-90), "-0:01:30"),
        (["a", "b"], '["a", "b"]'),
    ],
)
def test_typed_cells_are_spelled_as_in_a_csv_file(tmp_path, value, text):
    frame = pd.DataFrame({"key": ["a", "b"], "typed": [value, None]})
    if isinstance(value, np.float32 | int):
        frame["typed"] = pd.array(np.array([value, value]))
        frame.loc[1, "typed"] = None
    frame.to_parquet(tmp_path / "t.parquet")
    mixed = frame.assign(typed=pd.Series([value, None], dtype=object))
    for source in (frame, mixed, tmp_path / "t.parquet"):
        assert contents(source)["typed"] == [text, ""]


def test_a_column_of_floats_is_spelled_as_each_alone():
    rng = np.random.default_rng(0)
    cents = rng.integers(-(10**6), 10**6, (2, 500))
    sums = cents[0] / 100 + cents[1] / 100
    floats = np.r_[sums, rng.normal(size=500) * 10.0 ** rng.integers(-40, 40, 500), np.inf]
    cells = contents(pd.DataFrame({"x": floats}))["x"]
    assert cells == list(map(spell, floats))
    assert list(map(float, cells)) == pytest.approx(floats, rel=1e-9, abs=0)
    assert list(map(Decimal, cells[:500])) == [Decimal(int(c)) / 100 for c in cents.sum(0)]


def test_json_numbers_keep_their_spelling_and_nested_fields_get_columns(tmp_path):
    text = '{"n": 12.50, "at": {"city": "Oslo"}}\n\n{"n": 1E3, "tags": ["a", 1.0], "ok": true}\n'
    assert contents(written(tmp_path / "t.jsonl", text)) == {
        "n": ["12.50", "1E3"],
        "at.city": ["Oslo", ""],
        "tags": ["", '["a", 1.0]'],
        "ok": ["", "TRUE"],
    }


ROWS = [["x", 1, 2], ["y", 3, 4]]


@pytest.mark.parametrize(
    "document",
    [
        {"header": list(PLAIN), "rows": ROWS},
        {"title": "Parts", "headers": list(PLAIN), "data": ROWS, "types": ["text", "real", "real"]},
        {"columns": [{"name": name, "type": "text"} for name in PLAIN], "rows": ROWS},
        {"id": 7, "table": {"header": list(PLAIN), "rows": ROWS}},
        {"range": "A1:C3", "values": [list(PLAIN), *ROWS]},
    ],
)
def test_json_rows_under_a_header(tmp_path, document):
    assert contents(written(tmp_path / "t.json", json.dumps(document))) == PLAIN


def test_one_of_several_json_tables_is_named_as_a_sheet(tmp_path):
    path = written(tmp_path / "t.json", '{"a": [{"x": 1}], "b": [{"x": 2}]}')
    assert contents(path, "b") == {"x": ["2"]}


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    index = {"index": False} if orient == "table" else {}
    pd.DataFrame(PLAIN).to_json(tmp_path / "t.json", orient=orient, **index)
    assert contents(tmp_path / "t.json") == PLAIN


@pytest.mark.parametrize(
    ("index", "added"),
    [
        (pd.Index([2000, 2010, 2020]), {"Year": ["2000", "2010", "2020"]}),
        (pd.RangeIndex(2000, 2030, 10), {"Year": ["2000", "2010", "2020"]}),
        (pd.Index([2, 0, 1]), {}),
        (pd.Index([17, 4, 4]), {}),
        (pd.Index([2, 0, 1], name="id"), {"id": ["2", "0", "1"]}),
        (pd.Index(["p", "q", "r"]), {"": ["p", "q", "r"]}),
        (pd.Index(["a", "b", "c"], name="city"), {}),
        (
            pd.period_range("2024", periods=3, freq="Q", name="q"),
            {"q": ["2024Q1", "2024Q2", "2024Q3"]},
        ),
        (
            pd.MultiIndex.from_arrays([list("ppq"), [7, 1, 3]], names=["k", None]),
            {"k": list("ppq")},
        ),
    ],
)
def test_an_index_is_a_column_unless_it_holds_old_positions(tmp_path, index, added):
    frame = pd.DataFrame({"city": ["a", "b", "c"], "people": [30, 10, 20]}, index=index)
    before = frame.copy(deep=True)
    frame.to_parquet(tmp_path / "t.parquet")
    expected = added | {"city": ["a", "b", "c"], "people": ["30", "10", "20"]}
    assert contents(frame) == contents(tmp_path / "t.parquet") == expected
    pd.testing.assert_frame_equal(frame, before)


def test_old_positions_do_not_stand_in_for_the_years_of_a_dated_frame():
    frame = pd.DataFrame({"sent": pd.date_range("2020-01-01", periods=2100)})
    assert list(contents(frame[2000:2030])) == ["sent"]


def test_midnight_keeps_its_zone_among_other_times():
    times = pd.to_datetime(["2024-01-02 00:00", "2024-01-02 03:00"]).tz_localize("Asia/Tokyo")
    assert contents(pd.DataFrame({"at": times}))["at"][0] == "2024-01-02 00:00:00+09:00"


def test_levels_of_column_names_are_joined():
    frame = pd.DataFrame({"k": ["a", "a"], "v": [1, 2]}).groupby("k").agg(["min", "max"])
    assert contents(frame) == {"k": ["a"], "v min": ["1"], "v max": ["2"]}


@pytest.mark.parametrize("backend", [None, "numpy_nullable", "pyarrow"])
def test_a_frame_reads_as_its_csv_file(tmp_path, backend):
    frame = pd.DataFrame(
        {
            "name": pd.array(["Ada", None, "Zoë"], dtype="string[pyarrow]"),
            "count": pd.array([1, 2, None], dtype="Int64"),
            "share": [0.5, np.nan, 1.25],
            "day": pd.to_datetime(["2024-01-02", None, "2024-03-04"]),
            "kind": pd.Categorical(["b", "a", None]),
        }
    ).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "t.csv", index=False)
    typed = frame.convert_dtypes(dtype_backend=backend) if backend else frame
    assert contents(typed) == contents(tmp_path / "t.csv")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_limit_on_cells_is_exact_and_named(tmp_path, monkeypatch, extension):
    table = {name: list(map(str, range(400))) for name in "abc"}
    path = written(tmp_path / f"t.{extension}", encoded(table, extension))
    monkeypatch.setattr(grid, "MAX_CELLS", 1200)
    assert contents(path) == table
    for limit in (1199, 30):
        monkeypatch.setattr(grid, "MAX_CELLS", limit)
        with pytest.raises(TableError, match=r"rows of 3 columns, but the limits are"):
            read_grid(path)


@st.composite
def tables(draw):
    cell = st.text("aZ09é中 ,;|\t\n\"'\\.-:", max_size=6).map(lambda text: f"v{text}w")
    names = st.lists(st.text("abcé", min_size=1, max_size=3), min_size=2, max_size=4, unique=True)
    height = draw(st.integers(1, 5))
    return {name: draw(st.lists(cell, min_size=height, max_size=height)) for name in draw(names)}


@seeded(30)
@given(tables())
def test_a_table_reads_back_equal_from_each_format(tmp_path_factory, table):
    for extension in EXTENSIONS:
        path = tmp_path_factory.getbasetemp() / f"back.{extension}"
        assert contents(written(path, encoded(table, extension))) == table


def reads_or_is_refused(source):
    with contextlib.suppress(TableError):
        table = read_table(source)
        assert table.row_count > 0
        assert all(len(column) == table.row_count for column in table.columns)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "a", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["0", "a", "columns", "data", "index"]), inner)
    ),
    max_leaves=8,
)


@seeded(120)
@given(st.binary(max_size=30) | st.text(',;"\t\r\n a1:-*', max_size=40) | JSON.map(json.dumps))
def test_any_file_gives_a_table_or_our_own_error(tmp_path_factory, content):
    for name in [*(f"any.{extension}" for extension in EXTENSIONS), "any.ods", "any.feather"]:
        reads_or_is_refused(written(tmp_path_factory.getbasetemp() / name, content))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_damaged_file_gives_a_table_or_our_own_error(tmp_path, extension):
    rng, whole = random.Random(0), encoded(PLAIN, extension)
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        reads_or_is_refused(written(tmp_path / f"t.{extension}", damaged))


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


def test_any_frame_gives_a_table_and_stays_unchanged():
    arrays = [
        *(np.array([1, 0, 3], kind) for kind in "b u8 f2 f4 g c16 ? O S2 U2 m8[s] M8[D]".split()),
        *(pd.array([1, None, 0], kind) for kind in ["Int8", "UInt64", "Float32", "boolean"]),
        *(arrow([1, None, 3], kind) for kind in ["int8", "float32", "date32", "duration[ms]"]),
        np.array([1, 0, 3], ">i4"),
        np.array([10**5000, {1: {2}}, "\ud800"], object),
        np.array([np.datetime64("NaT", "s"), pd.NA, Decimal("NaN")], object),
        pd.array(["a", None, ""], "string[python]"),
        pd.arrays.SparseArray([np.nan, 1.5, np.nan]),
        pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3]),
        pd.cut([1, 5, np.nan], 2),
        pd.Categorical([None] * 3),
        pd.period_range("2024-01", periods=3, freq="M").array,
        pd.to_datetime([0, None, 1], utc=True).array,
        arrow([None] * 3),
        arrow([b"\xff", None, b"a"]),
        arrow([Decimal("1.50"), None, Decimal(2)]),
        arrow([[1], None, []]),
        arrow([{"a": 1}, None, {"a": None}]),
        arrow(["a", None, "a"], pa.dictionary(pa.int8(), pa.string())),
    ]
    labels = ["a", "a", 0, None, ("x", 1), np.nan, pd.Timestamp(0), ""]
    rng = random.Random(0)
    for array in arrays:
        frame = pd.DataFrame({0: array, 1: ["p", "q", "r"]}, index=pd.RangeIndex(3))
        frame.columns = pd.Index(rng.sample(labels, 2), tupleize_cols=False, dtype=object)
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            frame.index = pd.Index(rng.choice(arrays))
        kinds, header = list(frame.dtypes), list(frame.columns)
        assert read_table(frame).columns[-1] == ("p", "q", "r")
        assert (list(frame.dtypes), list(frame.columns)) == (kinds, header)
        for empty in (frame.iloc[:0], frame.iloc[:, :0]):
            reads_or_is_refused(empty)
