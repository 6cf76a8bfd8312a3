import pytest

from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.declaration import Gives
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.polar import find_truth_words
from rlsys.envs.tables.linking.linker import IN_HEADER, LIKE_HEADER, MEANS_HEADER, Linker
from rlsys.envs.tables.linking.quantities import find_quantities
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.cells import Date, DateOrder
from tests.support.worlds import MEDALS

STAFF = Table.from_rows(
    ["Name", "Dept", "Nation", "Sex", "BaseSalary", "Hired", "Remote", "Bonus", "Lap"],
    [
        ["Ada", "R&D", "UK", "F", "$48,000", "13/01/2024", "Yes", "100", "3:30"],
        ["Bo", "NPD", "FRA", "M", "$50,000", "02/04/2024", "No", "", "4:00"],
        ["Cy", "NPD", "UK", "M", "$64,100", "04/02/2024", "Yes", "300", "4:30"],
        ["Di", "Legal", "PER", "F", "$4.1 million", "30/06/2024", "No", "", "2:59"],
        ["Ed", "Legal", "UK", "M", "$75,000", "20/11/2023", "No", "50", "1:02:00"],
    ],
)


def offered(question, table=MEDALS):
    problem = ProblemMaker(table).pose(question)
    return set(problem.program(range(len(problem.world.actions))).tokens())


@pytest.mark.parametrize(
    ("question", "step"),
    [
        ("How did NEW ZEALAND do?", 'where("Nation", "new zealand")'),
        ("how did zealand do?", 'where("Nation", words("zealand"))'),
        ("what was Fránce's score?", 'where("Nation", "france")'),
        ("nations in ocaenia", 'where("Region", "oceania")'),
        ("who won five gold?", 'where("Gold", 5)'),
        ("who has more than 9 gold?", 'above("Gold", 9)'),
        ("games before 2000", 'below(year("Date"), 2000)'),
        ("games in the 1990s", 'where(year("Date"), between(1990, 1999))'),
        ("the game on the 3rd of may, 1998", 'where("Date", date("1998-05-03"))'),
        ("games in may", 'where("Date", date("xxxx-05-xx"))'),
        ("nations other than spain", 'where_not("Nation", "spain")'),
        ("how many games were won?", 'where("Score", won())'),
        ("the last loss", 'where("Score", lost())'),
        ("who drew?", 'where("Score", drawn())'),
        ("games won by 2", 'where(margin("Score"), 2)'),
        ("which region appears once?", 'where(frequency("Region"), 1)'),
        ("the top three nations", "from_top(3)"),
        ("the 2nd nation", "from_top(place(2))"),
        ("the next to last nation", "from_bottom(place(2))"),
        ("the third highest gold", 'from_highest("Gold", place(3))'),
        ("which region has the most gold?", 'max_total("Gold", "Region")'),
        ("are there more than 4 nations?", "count_above(4)"),
    ],
)
def test_a_question_suggests_its_filter(question, step):
    assert step in offered(question)


@pytest.mark.parametrize(
    ("question", "step", "names"),
    [
        ("who earns 50k?", 'where("BaseSalary", 50000)', "Bo"),
        ("who earns 64.1k?", 'where("BaseSalary", 64100)', "Cy"),
        ("who earns from 50 to 70k?", 'where("BaseSalary", between(50000, 70000))', "Bo Cy"),
        ("who ran a lap in under 4 minutes?", 'below("Lap", 240)', "Ada Di"),
        ("who ran over 1 hour?", 'above("Lap", 3600)', "Ed"),
        ("a lap between 3 and 4 minutes", 'where("Lap", between(180, 240))', "Ada Bo"),
        ("who was hired on 02/04/2024?", 'where("Hired", date("2024-04-02"))', "Bo"),
        ("who was hired on 4.2.2024?", 'where("Hired", date("2024-02-04"))', "Cy"),
        (
            "who was hired in Q2 2024?",
            'where("Hired", between(date("2024-04-xx"), date("2024-06-xx")))',
            "Bo Di",
        ),
        (
            "who was hired from november to january 2024?",
            'where("Hired", between(date("2023-11-xx"), date("2024-01-xx")))',
            "Ada Ed",
        ),
        ("who is British?", 'where("Nation", "uk")', "Ada Cy Ed"),
        ("the French staff", 'where("Nation", "fra")', "Bo"),
        ("list the women", 'where("Sex", "f")', "Ada Di"),
        ("who is in new product development?", 'where("Dept", "npd")', "Bo Cy"),
        ("who is remote?", 'where("Remote", "yes")', "Ada Cy"),
        ("who has a bonus?", 'where("Bonus", filled())', "Ada Cy Ed"),
        ("who has no bonus?", 'where("Bonus", blank())', "Bo Di"),
    ],
)
def test_a_suggested_filter_keeps_the_rows_that_are_meant(question, step, names):
    assert step in offered(question, STAFF)
    assert parse_program(f'{step} | cells("Name")', STAFF).run().answer == tuple(names.split())


def test_a_magnitude_in_a_question_equals_the_same_in_a_cell():
    steps = [
        step for step in offered("4.1 million", STAFF) if step.startswith('where("BaseSalary"')
    ]
    (step,) = steps
    assert "words" not in step
    assert parse_program(f'{step} | cells("Name")', STAFF).run().answer == ("Di",)


@pytest.mark.parametrize(
    ("question", "absent"),
    [
        ("who has a bonus?", "blank()"),
        ("who is in legal?", "filled()"),
        ("who won?", "won()"),
        ("who is in legal?", "month("),
        ("the first of 101 names", "from_top("),
    ],
)
def test_what_a_question_does_not_suggest(question, absent):
    assert not [step for step in offered(question, STAFF) if absent in step]


def values_in(question, order=DateOrder.UNKNOWN):
    return [found.value for found in find_quantities(words.split(question), order)]


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("twenty", 20),
        ("below -2.5", -2.5),
        ("1,200", 1200),
        ("two million", 2_000_000),
        ("1:30", 90),
        ("1.1 hours", 3960),
        ("the 80s", (1980, 1989)),
        ("1990-1995", (1990, 1995)),
        ("10 through 20", (10, 20)),
        ("between the years 1990 and 1995", (1990, 1995)),
        ("between 1 and 2 million", (1e6, 2e6)),
        ("from 500 to 2k", (500, 2000)),
        ("May 3rd, 1990", Date(1990, 5, 3)),
        ("may of 1990", Date(1990, 5, 0)),
        ("q1", (Date(0, 1, 0), Date(0, 3, 0))),
        ("the fourth quarter of 2023", (Date(2023, 10, 0), Date(2023, 12, 0))),
        ("march to may", (Date(0, 3, 0), Date(0, 5, 0))),
        ("between 3 may and 5 june 1990", (Date(1990, 5, 3), Date(1990, 6, 5))),
        ("from may 1990 to june", (Date(1990, 5, 0), Date(1990, 6, 0))),
        ("from december 1990 until march", (Date(1990, 12, 0), Date(1991, 3, 0))),
        ("2024-01-05 to 2024-02-01", (Date(2024, 1, 5), Date(2024, 2, 1))),
    ],
)
def test_words_spell_a_quantity(question, value):
    assert value in values_in(question)


@pytest.mark.parametrize(
    "question",
    ["1990 and 1995", "20 to 10", "won 2-3", "may or june", "q5", "june 1991 to may 1990"],
)
def test_words_that_spell_no_range(question):
    assert all(isinstance(value, float | Date) for value in values_in(question))


@pytest.mark.parametrize("mark", "/-.")
@pytest.mark.parametrize(
    ("text", "day_first", "month_first", "unknown"),
    [
        ("01/02/2024", [(2, 1)], [(1, 2)], []),
        ("13/02/2024", [(2, 13)], [(2, 13)], [(2, 13)]),
        ("02/13/2024", [(2, 13)], [(2, 13)], [(2, 13)]),
        ("2024/01/02", [(1, 2)], [(1, 2)], [(1, 2)]),
        ("13/13/2024", [], [], []),
    ],
)
def test_a_numeric_date_follows_the_tables_order(mark, text, day_first, month_first, unknown):
    for order, expected in zip(DateOrder, (day_first, month_first, unknown, unknown), strict=True):
        dates = [v for v in values_in(text.replace("/", mark), order) if isinstance(v, Date)]
        assert dates == [Date(2024, *month_and_day) for month_and_day in expected]


def test_a_number_too_large_to_scale_is_no_quantity():
    assert values_in("1" + "0" * 307 + "k") == [1e307]


@pytest.mark.parametrize(
    ("word", "relations"),
    [
        ("salaries", {("BaseSalary", IN_HEADER)}),
        ("base", {("BaseSalary", IN_HEADER)}),
        ("department", {("Dept", LIKE_HEADER)}),
        ("earns", {("BaseSalary", MEANS_HEADER)}),
        ("country", {("Nation", MEANS_HEADER)}),
        ("the", set()),
    ],
)
def test_a_word_names_or_means_a_column(word, relations):
    columns, kinds = Linker(STAFF).link([word]).relations[:, 0].nonzero()
    assert {(STAFF.names[c], kind) for c, kind in zip(columns, kinds, strict=True)} == relations


@pytest.mark.parametrize(
    ("question", "truth_words"),
    [
        ("Did Italy win more or less than 3?", ("more", "less")),
        ("did italy get fewer medals or more?", ("fewer", "more")),
        ("was it before/after 1990?", ("before", "after")),
        ("italy won, true or false?", ("true", "false")),
        ("false or true: italy won", ("true", "false")),
        ("italy won, no or yes?", ("yes", "no")),
        ("is italy in europe?", ("yes", "no")),
        ("did sales increase after 2000?", ("yes", "no")),
        ("were there no more games?", ("yes", "no")),
        ("who scored more after 1990?", None),
        ("who has 3 or more?", None),
        ("who won more, italy or spain?", None),
        ("who has no wins or more losses?", None),
        ("which is larger or", None),
    ],
)
def test_the_words_for_true_and_false(question, truth_words):
    found = find_truth_words(words.split(question))
    assert (found and found.words) == truth_words


@pytest.mark.parametrize(
    ("question", "has_truths"), [("which spain 3", False), ("spain 3", True), ("is spain 3", True)]
)
def test_an_operator_with_cues_needs_one_and_a_truth_a_question_for_it(question, has_truths):
    names = {step.partition("(")[0] for step in offered(question)}
    # A numeral is a cue for every comparison with a bound, as the word "within" is.
    uncued = [op for op in OPERATORS if (not op.cues or "within" in op.cues) and op.name != "end"]
    assert names == {
        operator.printed for operator in uncued if has_truths or operator.gives is not Gives.TRUTH
    }


@pytest.mark.parametrize("question", ["", "???", "word " * 201])
def test_a_question_of_no_or_too_many_words_is_refused(question):
    with pytest.raises(DataError, match="1 to 200 words"):
        offered(question)
