import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import DataError, TableError
from rlsys.envs.tables.datasets import read_questions
from rlsys.envs.tables.reading import read_table


def table_in(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        'Name,Path\n"a, b",C:\\new\nc,d\n',
        '\ufeffName,Path\r\n"a, b",C:\\new\r\nc,d',
        "Name;Path\na, b;C:\\new\nc;d\n",
        "sep=;\nName;Path\na, b;C:\\new\nc;d\n",
        "Name\tPath\na, b\tC:\\new\nc\td\n",
        'Name, Path\n"a, b", "C:\\new"\nc, d\n',
        'Report,,,\n,,,\n,Name,Path,\n,"a, b",C:\\new,\n\n,c,d,\n,,,\n',
        'Report\n\nName,Path\n"a, b",C:\\new\nc,d\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    table = table_in(tmp_path / "t.csv", text)
    assert table.header == ("Name", "Path")
    assert table.columns == (("a, b", "c"), ("C:\\new", "d"))


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("```\nName,Mass,Size\nx,1,2\ny,3,4\n```\n", ("Name", "Mass", "Size")),
        ("Name,Mass,Size\n,kg,-\nx,1,2\ny,3,4\nSource: a survey\n", ("Name", "Mass kg", "Size")),
        ("Item,Measures,\nName,Mass,Size\nx,1,2\ny,3,4\n", ("Item Name", "Measures Mass", "Size")),
        (",Mass,Size\nx,1,2\ny,3,4\n", ("", "Mass", "Size")),
    ],
)
def test_footers_and_further_header_rows_are_not_data(tmp_path, text, header):
    table = table_in(tmp_path / "t.csv", text)
    assert (table.header, table.columns) == (header, (("x", "y"), ("1", "3"), ("2", "4")))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nx,n/a\ny,1\nz,2\n",
        "a,b\nx,1\ny,2\nz,\n",
        ",b\nx,p\ny,q\nz,r\n",
        "a,b\nx,pending\ny,1\nz,2\n",
    ],
)
def test_rows_with_gaps_are_data(tmp_path, text):
    assert table_in(tmp_path / "t.csv", text).columns[0] == ("x", "y", "z")


def test_backslash_escapes_apply_to_wikitablequestions_alone(tmp_path):
    text = '"a"\n"say \\"hi\\" \\\\"\n'
    assert table_in(tmp_path / "csv" / "200-csv" / "1.csv", text).columns == (('say "hi" \\',),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header and at least one row"),
        pytest.param("a," * 2000 + "a\n1,2\n", "2,001 columns", id="wide"),
        ("a,b\n", "header and at least one row"),
        ("a,b\n1,2\n1,2,3\n4,5\n", r"t\.csv:3: found 3 cells"),
        ('a,b\n1,"2\n', "Check the quotes"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_broken_table_is_named_with_its_fault(tmp_path, content, message):
    with pytest.raises(TableError, match=message):
        table_in(tmp_path / "t.csv", content)


@given(st.binary(max_size=30) | st.text(',;"\t\r\n a1\0', max_size=30))
def test_any_file_gives_a_table_or_our_own_error(tmp_path_factory, content):
    with contextlib.suppress(TableError):
        assert table_in(tmp_path_factory.getbasetemp() / "any.csv", content).row_count > 0


@pytest.mark.parametrize(
    "text",
    [
        'id\tutterance\tcontext\nq1\t"Heat" is by whom?\tt.csv\n',
        '\ufeffContext\tID\tUtterance\r\n\t\t\r\nt.csv\tq1\t"Heat" is by whom?\r\n',
        '"id"\t"utterance"\t"context"\n"q1"\t"""Heat"" is by whom?"\t"t.csv"\n',
    ],
)
def test_a_file_of_questions_as_people_save_it(tmp_path, text):
    (tmp_path / "q.tsv").write_bytes(text.encode())
    (question,) = read_questions(tmp_path / "q.tsv", tmp_path)
    assert (question.id, question.text, question.table) == (
        "q1",
        '"Heat" is by whom?',
        tmp_path / "t.csv",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,utterance,context\n1,a,b\n", "tab-separated"),
        ("id\tutterance\tcontext\n1\ta\n", r"q\.tsv:2: found 2"),
    ],
)
def test_a_broken_file_of_questions_is_explained(tmp_path, text, message):
    (tmp_path / "q.tsv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_questions(tmp_path / "q.tsv")
