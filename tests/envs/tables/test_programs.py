import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.datasets import pose_by_table, read_split
from rlsys.envs.tables.program import Program, Step
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table
from tests.support.worlds import MEDALS


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('where("Nation", "France") | cells("Gold")', ["3"]),
        ('where("Nation", "zealand") | count()', ["0"]),
        ('where("Nation", words("zealand")) | cells("Nation")', ["New Zealand"]),
        ('where_not("Gold", 5) | cells("Nation")', ["France", "Japan", "Spain"]),
        ('at_most("Gold", 3) | cells("Nation")', ["France", "Spain"]),
        ('where("Date", date("xxxx-05-xx")) | count()', ["3"]),
        ('above("Date", date("1998-05-xx")) | first() | cells("Nation")', ["Italy"]),
        ('where(year("Date"), between(1990, 1999)) | sum("Gold")', ["8"]),
        ('argmax("Gold") | cells("Nation")', ["Italy", "New Zealand"]),
        ('argmax(second("Score")) | number(second("Score"))', ["3"]),
        ('argmin("Date") | next() | cells("Nation")', ["Italy"]),
        ('where("Nation", "italy") | same("Gold") | cells("Nation")', ["New Zealand"]),
        ('where("Nation", "france") | smaller("Gold") | cells("Nation")', ["Spain"]),
        ('first() | or_last() | difference(year("Date"))', ["6"]),
        ('where("Region", "europe") | count_difference("Region", "asia")', ["2"]),
        ('most_common("Region")', ["Europe"]),
        ('least_common("Region")', ["Oceania", "Asia"]),
        ('count_distinct("Region")', ["3"]),
        ('average("Gold")', ["3.5"]),
        ("count()", ["5"]),
    ],
)
def test_a_program_gives_its_answer(program, answer):
    assert list(parse_program(program, MEDALS).run().answer) == answer


def test_a_program_names_its_cells_and_reads_as_english():
    program = parse_program('where("Region", "europe") | sum("Gold")', MEDALS)
    assert program.run().cells == [(0, 1), (1, 1), (4, 1)]
    assert program.in_english() == 'Keep the rows where "Region" is "europe", then add up "Gold".'


def test_sums_of_money_are_exact():
    table = Table.from_rows(["Paid"], [["$0.10"], ["$1,000.20"]] * 5000)
    assert parse_program('sum("Paid")', table).run().answer == ("5001500",)
    assert parse_program('difference("Paid")', table).run().answer == ("1000.1",)


def test_odd_and_repeated_headers_can_be_named():
    table = Table.from_rows(['a "b" | c\\', "x", "x", ""], [["p", "q", "r", "s"]])
    for name, cell in [(r"a \"b\" | c\\", "p"), ("x (2)", "r"), ("column 4", "s")]:
        program = parse_program(f'cells("{name}")', table)
        assert program.run().answer == (cell,)
        assert str(program) == f'cells("{name}")'


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("first()", "one output"),
        ("count() | count()", "one output"),
        ('print("x")', "each step must call"),
        ('sum("Nation")', "kind of value"),
        ('above("Nation", "italy") | count()', "kind of value"),
        ('cells("Silver")', "no column 'Silver'"),
        ("cells()", "takes a column"),
        ('where("Gold", 1e999) | count()', "a literal is"),
        ("(" * 1000, "cannot read"),
    ],
)
def test_a_faulty_program_is_explained(program, message):
    with pytest.raises(ProgramError, match=message):
        parse_program(program, MEDALS)


PIECES = [
    "where",
    "sum",
    "count",
    "date",
    "year",
    "words",
    '"Gold"',
    '"Date"',
    '""',
    "(",
    ")",
    ",",
    "|",
    "-",
    "3",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_text_gives_a_program_that_prints_stably_or_our_own_error(text):
    with contextlib.suppress(ProgramError):
        printed = str(parse_program(text, MEDALS))
        assert str(parse_program(printed, MEDALS)) == printed


def test_every_filter_on_real_tables_reads_back_with_the_same_rows(shared):
    questions = read_split(shared / "data" / "wtq", "dev")
    for problems in pose_by_table(questions, []):
        for problem in problems.values():
            for literal in problem.literals:
                printed = f"{Program(problem.table, (Step(0, literal.field, literal),))} | count()"
                read_back = parse_program(printed, problem.table).steps[0].literal
                assert read_back.field == literal.field, printed
                assert read_back.rows.tolist() == literal.rows.tolist(), printed
