import contextlib
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.datasets.questions import pose_by_table, read_split
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.grammar import FINISHED, FORBIDDEN
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS
from rlsys.envs.tables.language.program import Program, Step
from rlsys.envs.tables.language.world import FIGURE, NONE, OPERATOR, ROLES, STEP
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table
from tests.support import plain
from tests.support.worlds import EVERYTHING, EVERYTHING_ELSE, MEDALS, TINY, draw, random_table

ORDERS = Table(
    ["Shop", "Jan", "Feb", "Mar", "Town", "Placed", "Sent"],
    [
        ["ash", "elm", "ash", "oak", "elm", "elm"],
        ["5", "3", "4", "8", "3", "1"],
        ["1", "6", "4", "2", "", "7"],
        ["2", "2", "9", "1", "5", "2"],
        ["Oslo, Norway", "Lund, Sweden", "Bergen, Norway", "", "Lund, Sweden", "Turku, Finland"],
        ["2023-12-30", "2024-02-27", "2024-02-27", "2024-04-01", "2024-06-30", "2024-07-01"],
        ["2024-01-02", "2024-03-01", "2024-02-28", "2024-04-11", "2024-07-01", "2024-07-03"],
    ],
)


def answer_of(program, **columns):
    return parse_program(program, Table(list(columns), list(columns.values()))).run().answer


@pytest.mark.parametrize(("outcome", "weeks"), [("won", "145"), ("lost", "26"), ("drawn", "3")])
def test_a_score_that_is_marked_as_won_or_lost_is_so_whichever_number_is_first(outcome, weeks):
    scores = ["W 3-1", "L 3-1", "T 2-2", "Won 1-1", "2-0", "0-2"]
    program = f'where("Result", {outcome}()) | cells("Week")'
    assert answer_of(program, Week=list("123456"), Result=scores) == tuple(weeks)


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
        ('where("Score", won()) | cells("Nation")', ["France", "New Zealand"]),
        ('where("Score", drawn()) | cells("Nation")', ["Italy", "Spain"]),
        ('where("Score", lost()) | number(margin("Score"))', ["2"]),
        ('sum(combined("Score"))', ["17"]),
        ('where("Gold", blank()) | cells("Nation")', ["Japan"]),
        ('above(frequency("Region"), 1) | cells("Region")', ["Europe"]),
    ],
)
def test_a_program_gives_its_answer(program, answer):
    assert list(parse_program(program, MEDALS).run().answer) == answer


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('exceeds("Feb", "Jan") | count()', ["2"]),
        ('max_total("Jan", "Shop") | cells("Shop")', ["ash"]),  # 9, 7 and 8
        ('min_total("Jan", "Shop") | cells("Shop")', ["elm"]),
        ('max_mean("Jan", "Shop") | cells("Shop")', ["oak"]),
        ('max_mean("Feb", "Shop") | count()', ["3"]),  # With elm's row that has no number.
        ('from_top(2) | sum("Jan")', ["8"]),
        ('from_bottom(place(3)) | cells("Shop")', ["oak"]),
        ('from_highest("Jan", place(2)) | cells("Jan")', ["5"]),
        ('from_lowest("Jan", 2) | count()', ["3"]),  # 1, 3 and 3
        ('from_lowest("Jan", place(3)) | cells("Jan")', ["3"]),
        ('from_highest("Feb", 2147483647) | count()', ["5"]),
        ('first() | next_higher("Jan") | cells("Shop")', ["oak"]),
        ('last() | next_lower("Placed") | cells("Placed")', ["2024-06-30"]),
        ('where("Shop", "ash") | between() | cells("Shop")', ["elm"]),
        ('where("Shop", "elm") | longest_run() | sum("Jan")', ["4"]),
        ('where("Shop", "ash") | days_between("Placed")', ["59"]),
        ('where("Placed", date("2024-02-27")) | days_between("Placed")', ["0"]),
        ('where("Shop", "elm") | first() | number(days("Sent"))', ["3"]),  # A leap year.
        ('where("Placed", between(date("2024-04-xx"), date("2024-06-xx"))) | count()', ["2"]),
        ('most_common(month("Placed"))', ["February"]),
        ('least_common(year("Placed"))', ["2023"]),
        ('where("Shop", "ash") | cells(last_part("Town"))', ["Norway"]),
        ('last() | cells(first_part("Town"))', ["Turku"]),
        ('where("Shop", "ash") | sum_both("Jan", "Feb")', ["14"]),
        ('first() | gap_between("Feb", "Jan")', ["4"]),
        ('where("Shop", "ash") | highest_column()', ["Mar"]),
        ("lowest_column()", ["Feb"]),
        ('where("Shop", "yew") | any()', ["no"]),
        ('where("Shop", "ash") | only("Town", words("norway"))', ["yes"]),
        ('above("Jan", 3) | includes("Shop", "elm")', ["no"]),
        ('where("Shop", "ash") | alike(last_part("Town"))', ["yes"]),
        ('where("Mar", 1) | or_last() | alike("Town")', ["no"]),  # One is blank.
        ('count_above(6) | say("more", "less")', ["less"]),
        ("count_at_least(6)", ["yes"]),
        ("count_below(6)", ["no"]),
    ],
)
def test_a_program_on_orders_gives_its_answer(program, answer):
    parsed = parse_program(program, ORDERS)
    assert (list(parsed.run().answer), str(parsed)) == (answer, program)


@pytest.mark.parametrize(
    ("program", "english"),
    [
        (
            'max_total("Jan", "Shop") | cells(month("Sent"))',
            'Take the rows of the "Shop" with the highest total "Jan", '
            'then give the month of "Sent".',
        ),
        (
            'from_highest("Jan", place(2)) | includes("Town", blank()) | say("true", "false")',
            'Take place 2 from the highest "Jan", '
            'then say whether "Town" is blank in any of them: "true" if so, else "false".',
        ),
        (
            'argmax(days("Sent")) | number(year("Sent"))',
            'Take the rows with the highest days that end at "Sent", '
            'then give the number in the year of "Sent".',
        ),
    ],
)
def test_views_places_and_truth_words_read_as_english(program, english):
    assert parse_program(program, ORDERS).in_english() == english


def test_a_result_names_the_cells_of_both_fields_or_of_the_column_that_it_chose():
    assert parse_program('last() | sum_both("Jan", "Mar")', ORDERS).run().cells == [(5, 1), (5, 3)]
    assert parse_program("last() | highest_column()", ORDERS).run().cells == [(5, 2)]


def test_a_program_names_its_cells_and_reads_as_english():
    program = parse_program('where("Region", "europe") | sum("Gold")', MEDALS)
    assert program.run().cells == [(0, 1), (1, 1), (4, 1)]
    assert program.in_english() == 'Keep the rows where "Region" is "europe", then add up "Gold".'


def test_sums_of_money_are_exact():
    table = Table.from_rows(["Paid"], [["$0.10"], ["$1,000.20"]] * 5000)
    assert parse_program('sum("Paid")', table).run().answer == ("5001500",)
    assert parse_program('difference("Paid")', table).run().answer == ("1000.1",)


def test_money_that_cancels_leaves_no_residue():
    paid, due = ["1,000.10"] * 5000, ["1,000.10"] * 4999 + ["1,000.13"]
    assert answer_of('gap_between("paid", "due")', paid=paid, due=due) == ("0.03",)
    assert answer_of('sum("net")', net=["1000.10"] * 5000 + ["-1000.20"] * 4999) == ("500.2",)
    assert answer_of('sum_both("a", "b")', a=["0.1", "0"], b=["9999.2", "-9999"]) == ("0.3",)
    assert answer_of('average("net")', net=["0.1", "0.2", "-0.3"]) == ("0",)


def test_a_large_number_in_another_row_costs_no_digits():
    sizes = ["0.123456", "0.000001", "9000000000000"]
    assert answer_of('first() | number("size")', size=sizes) == ("0.123456",)
    assert answer_of('from_top(2) | sum("size")', size=sizes) == ("0.123457",)
    assert answer_of('last() | next_lower("size") | count()', size=["1", "2", "1e+20"]) == ("1",)


@pytest.mark.parametrize(
    ("operator", "ash", "elm", "winners"),
    [
        ("max_total", ["0.10", "0.20"], ["0.30"], ("ash", "elm")),
        ("max_total", ["0.10", "0.20", "-0.30"], ["0"], ("ash", "elm")),
        ("max_total", ["0.10"] * 100_000, ["10000"], ("ash", "elm")),
        ("max_total", ["20,000,000,000", "0.01"], ["20,000,000,000"], ("ash",)),
        ("min_mean", ["0.10", "0.10", "0.10"], ["0.10"], ("ash", "elm")),
    ],
)
def test_groups_tie_if_their_money_is_equal_to_the_cent(operator, ash, elm, winners):
    shops = ["ash"] * len(ash) + ["elm"] * len(elm)
    program = f'{operator}("paid", "shop") | cells("shop")'
    assert answer_of(program, shop=shops, paid=ash + elm) == winners


def test_of_columns_that_tie_the_first_is_named():
    sums = {"a": ["0.3", "0"], "b": ["0.1", "0.2"], "c": ["0.1", "0"]}
    assert answer_of("highest_column()", shop=["ash", "elm"], **sums) == ("a",)


@pytest.mark.parametrize(
    "program",
    [
        "highest_column()",
        'from_top(place(2147483647)) | cells("Nation")',
        'from_lowest("Gold", place(5)) | count()',
        'max_total("Gold", "Nation") | count()',
        'where("Gold", blank()) | number("Gold")',
    ],
)
def test_a_program_may_have_no_result(program):
    with pytest.raises(ProgramError, match="no result"):
        parse_program(program, MEDALS).run()


def test_odd_and_repeated_headers_can_be_named():
    table = Table.from_rows(['a "b" | c\\', "x", "x", ""], [["p", "q", "r", "s"]])
    for name, cell in [(r"a \"b\" | c\\", "p"), ("x (2)", "r"), ("column 4", "s")]:
        program = parse_program(f'cells("{name}")', table)
        assert program.run().answer == (cell,)
        assert str(program) == f'cells("{name}")'


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("first()", "needs an output"),
        ('group("Region")', "needs an output"),
        ("any() | count()", "count cannot come after any"),
        ("count() | ratio()", "ratio cannot come after count"),
        ("count() | end()", "each step must call"),
        ("count() | cells(figure)", "does not take the figure"),
        ('where(weekday("Date"), "someday") | count()', "a weekday is one of"),
        ('print("x")', "each step must call"),
        ('sum("Nation")', "kind of value"),
        ('above("Nation", "italy") | count()', "kind of value"),
        ('cells("Silver")', "no column 'Silver'"),
        ("cells()", "takes a column"),
        ('where("Gold", 1e999) | count()', "a literal is"),
        ("(" * 1000, "cannot read"),
        ('where("Date", date("1998-99-xx")) | count()', "a date is written"),
        ('where("Date", date("1998-05-32")) | count()', "a date is written"),
        ('where("Date", date("1998-xx-03")) | count()', "a date is written"),
        ('where("Date", date("xxxx-xx-xx")) | count()', "a date is written"),
        ('where("Date", between(date("xxxx-05-xx"), date("1998-06-xx"))) | count()', "both dates"),
        ('exceeds("Date", "Gold") | count()', "two columns of numbers, or two of dates"),
        ('above("Gold", blank()) | count()', "a number or a date"),
        ("from_top(0) | count()", "whole numbers from 1"),
        ("from_top(place(1e300)) | count()", "whole numbers from 1"),
        ('count() | say("more", "less")', "say follows"),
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


CALL = re.compile(r"\w+(?=\()")
ARGUMENT = re.compile(r'(?<=[( ])(?:\w+\([^()]*\)|"[^"]*"|-?[\d.]+)(?=[,)])')
NAMES = [
    *dict.fromkeys(operator.printed for operator in OPERATORS),
    *"second year margin days items frequency month last_part words date place won say".split(),
]
ARGUMENTS = [
    *("0", "-1", "1", "2.5", "1e300", "1e-300", "2147483647", "9" * 30, "True", "None", '""'),
    *("place(2)", "place(2147483647)", "blank()", "filled()", "lost()", 'words("")'),
    *("between(9, 1)", 'date("1990-99-99")', 'date("xxxx-02-31")', '"9999-12-xx"'),
    *('between(date("xxxx-06-xx"), date("xxxx-02-xx"))', 'month("End")', 'year("End")'),
    *('"Colour"', '"Mass"', '"Cost"', '"Score"', '"Start"', '"Name"', '"Size"'),
]


@pytest.mark.parametrize("height", [1, 3, 70])
def test_a_mutated_program_gives_the_oracles_answer_or_our_own_error(height):
    random, answered = np.random.default_rng(height), 0
    problem = ProblemMaker(random_table(random, height)).pose(f"{EVERYTHING} more or less")
    roles = ROLES[problem.world.actions[:, OPERATOR]]
    steps, outputs = (
        np.flatnonzero(roles <= STEP),
        np.flatnonzero((roles > STEP) & (roles <= FIGURE)),
    )
    for _ in range(1500):
        actions = [*random.choice(steps, random.integers(2)), random.choice(outputs)]
        text = str(problem.program(actions))
        pattern, options = (CALL, NAMES) if random.random() < 0.4 else (ARGUMENT, ARGUMENTS)
        if places := list(pattern.finditer(text)):
            start, end = places[random.integers(len(places))].span()
            text = text[:start] + options[random.integers(len(options))] + text[end:]
        try:
            program = parse_program(text, problem.table if random.random() < 0.9 else TINY)
        except ProgramError:
            continue
        assert str(parse_program(str(program), program.table)) == str(program)
        assert program.in_english().endswith(".")
        if plain.is_plain(program):
            answered += plain.agrees(program)
        else:
            with contextlib.suppress(ProgramError):
                program.run()
    assert answered > 50


@pytest.mark.parametrize("height", [1, 3, 70])
def test_steps_in_any_order_that_parses_give_an_answer_or_our_own_error(height):
    random, answered = np.random.default_rng(height), 0
    problem = ProblemMaker(random_table(random, height)).pose(EVERYTHING_ELSE)
    roles, moves = ROLES[problem.world.actions[:, OPERATOR]], problem.language.next_phases
    for _ in range(1000):
        actions, phase = [], 0
        while phase != FINISHED:
            role = random.choice(np.unique(roles[moves[phase, roles] != FORBIDDEN]))
            actions.append(draw(problem, np.flatnonzero(roles == role), random))
            phase = moves[phase, role]
        program = parse_program(str(problem.program(actions)), problem.table)
        with contextlib.suppress(ProgramError):
            result = program.run()
            assert len(result.rows) == len(result.table_rows) > 0, program
            answered += 1
    assert answered > 50


def test_every_filter_on_real_tables_reads_back_with_the_same_rows(shared):
    questions = read_split(shared / "data" / "wtq", "dev")
    for problems in pose_by_table(questions, []):
        for problem in problems.values():
            for literal in (literal for literal in problem.literals if literal.field != NONE):
                step = Step(OPCODES["where"], literal.field, literal)
                printed = f"{Program(problem.table, (step,))} | count()"
                read_back = parse_program(printed, problem.table).steps[0].literal
                assert read_back.field == literal.field, printed
                assert read_back.rows.tolist() == literal.rows.tolist(), printed
