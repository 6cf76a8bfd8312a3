import contextlib
import csv
import json
import random

import gymnasium
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import make_examples, read_questions, read_split

HEADER = ["Answer", "notes", " TABLE", "Question"]
ROWS = [
    ["Ada|Grace", "", "tables/t.csv", 'Who said "hi, there"?'],
    ['["a|b", 2]', "checked", "tables\\t.csv", "Which codes?"],
    ["C:\\new\\pics", "", "./tables/t.csv", "Where is \\n?"],
]


def write(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("name", ["q.csv", "q.tsv", "q.jsonl", "q.xlsx"])
def test_every_format_gives_the_same_questions(tmp_path, name):
    path = tmp_path / name
    if name == "q.jsonl":
        records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
        records[1]["Answer"] = ["a|b", 2]
        path.write_text("\n".join(map(json.dumps, records)))
    elif name == "q.xlsx":
        book = openpyxl.Workbook()
        for row in [HEADER, *ROWS]:
            book.active.append(row)
        book.save(path)
    else:
        write(path, [HEADER, *ROWS], delimiter="," if name == "q.csv" else "\t")
    questions = read_split(path)
    assert [q.text for q in questions] == [row[3] for row in ROWS]
    assert {q.table for q in questions} == {tmp_path / "tables" / "t.csv"}
    answers = [["Grace", "Ada"], ["a|b", "2"], ["C:\\new\\pics"]]
    assert all(q.accepts(answer) for q, answer in zip(questions, answers, strict=True))
    assert not any(questions[0].accepts(wrong) for wrong in ([], ["Ada"], ["Ada", "Grace", "Bo"]))


@pytest.mark.parametrize(
    ("cells", "written", "given", "right"),
    [
        (["$1,200.50", "$3.00"], "1200.5", "$1,200.50", True),
        (["1.200,50 €", "3,25 €"], "$1,200.50", "1.200,50 €", True),
        (["(12.50)", "3.00"], "-12.5", "(12.50)", True),
        (["(12.50)", "3.00"], "12.5", "(12.50)", False),
        (["12%", "3%"], "12", "12%", True),
        (["12", "3"], "12%", "12", True),
        (["5 March 2024", "9 May 2024"], "2024-03-05", "5 March 2024", True),
        (["2024-03-05", "2024-05-09"], "March 5, 2024", "2024-03-05", True),
        (["05/03/2024", "03/05/2024", "25/03/2024"], "2024-03-05", "05/03/2024", True),
        (["05/03/2024", "03/05/2024", "25/03/2024"], "2024-03-05", "03/05/2024", False),
        (["2024-03-25", "2024-05-09"], "25/03/2024", "2024-03-25", True),
        (["2024-03-05", "2024-05-03"], "05/03/2024", "2024-05-03", False),
        (["A+", "A"], "A+", "A", False),
        (["Cap (red)", "Cap (blue)"], "cap (red)", "Cap (blue)", False),
        (["Acme Inc.", "Bolt"], "ACME inc", "Acme Inc.", True),
        (["1", "2"], "12,500", "12500.0001", False),
        (["12-1", "3-0"], "12", "12-1", False),
        (["1", "2"], "$1,200.50", "1200.5", True),
        (["1", "2"], "12,5", "12.5", True),
        (["1", "2"], "12.33", "12.3333333333333", True),
        (["1", "2"], "12.33", "12.336", False),
        (["1", "2"], "12", "12.3", False),
        (["12.3", "12.31"], "12.3", "12.31", False),
    ],
)
def test_an_answer_is_graded_and_rewarded_by_its_meaning(tmp_path, cells, written, given, right):
    write(tmp_path / "t.csv", [["Name", "Value"], *zip("abc", cells, strict=False)])
    path = write(tmp_path / "q.csv", [HEADER, [written, "", "t.csv", "What is the value?"]])
    (question,) = read_split(path)
    problem, target = make_examples([question], [])[0]
    assert question.on(problem.table).accepts([given]) == right
    if given in cells:
        assert ([1, cells.index(given), 0] in target.cells.tolist()) == right


@given(st.text('[]",|.-$%1 0e\\:', max_size=12) | st.text(max_size=8))
def test_any_written_item_matches_itself(text):
    if text.strip():
        assert WrittenAnswer.read(json.dumps([text])).accepts([text])


@pytest.mark.parametrize(("tables", "each"), [(1, 2), (1, 3), (2, 20), (10, 4), (40, 1)])
def test_dev_is_a_fifth_whatever_the_order_and_the_folder(tmp_path, tables, each):
    rows = [["x", "", f"t{t}.csv", f"What is {t} {n}?"] for t in range(tables) for n in range(each)]
    path = write(tmp_path / "q.csv", [HEADER, *rows])
    train, dev = (read_split(path, split) for split in ("train", "dev"))
    assert sorted(q.text for q in train + dev) == sorted(row[3] for row in rows)
    assert len(dev) == max(1, len(rows) // 5)
    if tables >= 5:
        assert {q.table for q in train}.isdisjoint(q.table for q in dev)

    random.Random(0).shuffle(rows)
    (tmp_path / "moved").mkdir()
    moved = write(tmp_path / "moved" / "other.csv", [HEADER, *rows])
    assert {q.text for q in read_split(moved, "dev")} == {q.text for q in dev}


def test_the_gymnasium_environment_takes_a_file_with_sheets(tmp_path):
    book = openpyxl.Workbook()
    for name in ("North", "South"):
        sheet = book.create_sheet(name)
        for row in [["Name", "Wins"], [f"{name} one", 1], [f"{name} two", 2]]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    rows = [["1", "", "t.xlsx", "Who won?", name] for name in ("North", "South")]
    path = write(tmp_path / "q.csv", [[*HEADER, "Sheet"], *rows])
    seen = set()
    for split in ("train", "dev"):
        env = gymnasium.make("rlsys.envs:TableQA-v0", data=path, split=split).unwrapped
        env.reset(seed=0)
        seen.add(env.problem.table.columns[0][0])
    assert seen == {"North one", "South one"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,table,answer\nWho?,t.csv,a\nWhy?,t.csv,\n", r"row 3 \('Why\?'\) has no answer"),
        ("question,table,answer\nWho?,t.csv,a\n,t.csv,b\n", r"q\.csv: row 3 .* has no question"),
        ("question,table,answer\nWho?,t.csv,a\nWhy?,,\n", "row 3 .* has no table or answer"),
        ("question,table,answer\nWho?,t.csv,[[]]\n", "row 2 .* has no answer"),
        ('question,table,answer\nWho?,t.csv,"[[1],[2,3]]"\n', "row 2 .* rows differ in length"),
        ("question,table,answer,ordered\nWho?,t.csv,a,maybe\n", "must be true or false"),
        ("question,table,answer,columns\nWho?,t.csv,a,Name\n", "must be a JSON list"),
        ("question,table,answer,cause\nWho?,t.csv,[],luck\n", "must be one of value"),
        ("question,table\nWho?,t.csv\n", "lacks answer"),
        ("question,table,answer,Answer\nWho?,t.csv,a,b\n", "more than one column is named answer"),
    ],
)
def test_a_broken_file_of_ones_own_is_explained(tmp_path, text, message):
    (tmp_path / "q.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_split(tmp_path / "q.csv")


@given(st.text(',"\n[]|a1 \0', max_size=30), st.sampled_from([None, "train", "dev", "test"]))
def test_any_file_gives_questions_or_our_own_error(tmp_path_factory, rows, split):
    path = tmp_path_factory.getbasetemp() / "any-questions.csv"
    path.write_text(f"question,table,answer\na,a,a\na,{rows}")
    with contextlib.suppress(DataError):
        questions = read_split(path, split)
        assert questions
        assert all(question.text and question.answer for question in questions)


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
