"""The model inside the package, on tables as people have them."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from rlsys import Model, Table, read_table
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import read_split
from rlsys.envs.tables.syntax import parse_program
from rlsys.qa.evaluation import Grades, Mark, evaluate
from rlsys.storage import SHIPPED

WORKPLACE = Path(__file__).parents[3] / "benchmarks" / "workplace"
SALES = pd.DataFrame(
    [
        (year, f"Q{quarter}", region, base + 1000 * (year - 2022) + 37 * quarter)
        for year in (2022, 2023)
        for quarter in (1, 2, 3, 4)
        for region, base in (("North", 4000), ("South", 6500))
    ],
    columns=["Year", "Quarter", "Region", "Revenue"],
)
LEDGER = """Customer,Date,Amount
Acme,2024-03-15,"$1,200.10"
Bolt,2024-04-02,$75.20
Acme,2024-04-20,-$30.05
"""
RENTALS = pd.DataFrame(
    [
        ("Marlin", "Kayak", "Quay", "2023-05-06", 3, 45, 12, True),
        ("Osprey", "Canoe", "Weir", "2023-07-15", 2, 38, 9, False),
        ("Pike", "Kayak", "Weir", "2023-07-22", 5, 70, 21, True),
        ("Heron", "Dinghy", "Quay", "2023-08-09", 4, 120, 33, True),
        ("Minnow", "Canoe", "Lock", "2024-05-11", 1, 20, 6, False),
        ("Otter", "Kayak", "Quay", "2024-06-03", 6, 96, 25, False),
        ("Mallard", "Dinghy", "Lock", "2024-07-19", 8, 210, 64, True),
        ("Teal", "Canoe", "Quay", "2024-08-27", 7, 105, 28, False),
        ("Grebe", "Kayak", "Lock", "2024-08-30", 2, 31, 11, True),
    ],
    columns=["Boat", "Type", "Dock", "Date", "Hours", "Revenue", "Cost", "Insured"],
)


@pytest.fixture(scope="module")
def model():
    return Model.load()


def no_guess(model, table, question):
    """The reason why a question is declined, even to one who insists."""
    answer = model.ask(table, question, always_answer=True)
    assert (answer.declined, answer.guess, answer.items) == (True, None, ())
    return answer.reason


def test_a_fresh_install_answers_without_a_model_being_named(rlsys, tmp_path):
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    printed = rlsys("qa", "ask", tmp_path / "sales.csv", "What is the lowest revenue?", "--json")
    assert json.loads(printed)["answer"] == [str(SALES.Revenue.min())]


def test_the_models_have_cards_and_the_package_fits_in_25_megabytes():
    assert {card.parent.name for card in SHIPPED.glob("*/README.md")} == {"qa", "parser"}
    folders = [SHIPPED.parent, *(SHIPPED.parent / name for name in ("envs", "actors", "learners"))]
    files = {path.resolve() for folder in folders for path in folder.rglob("*") if path.is_file()}
    assert sum(path.stat().st_size for path in files if "__pycache__" not in path.parts) <= 25e6


def test_it_answers_four_in_five_workplace_questions(model):
    assert evaluate(model, read_split(WORKPLACE / "dev.csv")).accuracy >= 0.8


def test_the_highest_and_the_total_of_one_region(model):
    north = SALES.Revenue[SALES.Region == "North"]
    asked = [f"What is the {word} revenue in the North?" for word in ("highest", "total")]
    assert list(map(str, model.ask_many(SALES, asked))) == [str(north.max()), str(north.sum())]


def test_the_answer_may_be_in_the_last_row_of_the_last_column(model):
    header = ["Item", *(f"Reading {number}" for number in range(57)), "Owner"]
    items = [f"item {row}" for row in range(29_999)] + ["zither"]
    owners = ["Ann", "Bob"] * 14_999 + ["Ann", "Cleo"]
    table = Table(header, [items, *[["1", "2", "3"] * 10_000] * 57, owners])
    answer = model.ask(table, "Who is the owner of the zither?")
    assert (answer.items, answer.cells) == (("Cleo",), [(29_999, 58)])


@pytest.mark.parametrize(
    "question",
    [
        "What is the capital of Peru?",
        "Who wrote Hamlet?",
        "How many moons does Jupiter have?",
        "Tell me a joke",
        "Which is the largest ocean?",
        "What was the revenue in Atlantis?",
    ],
)
def test_a_question_that_the_table_does_not_answer_is_declined(model, question):
    answer = model.ask(SALES, question)
    assert answer.declined
    assert answer.confidence < 0.5
    assert "may not answer" in answer.guess.warnings[0]


def test_a_frames_index_and_order_change_nothing_and_it_is_left_unchanged(model):
    frame = pd.DataFrame({"City": ["Oslo", "Lima", "Pune"], "Rain": [763, 16, 722]})
    for indexed in (frame.set_axis([2000, 2010, 2020]), frame.sample(frac=1, random_state=1)):
        before = indexed.copy()
        assert model.ask(indexed, "Which city has the least rain?").items == ("Lima",)
        pd.testing.assert_frame_equal(indexed, before)


def test_a_frame_of_mixed_types_gives_the_answers_of_its_csv(model, tmp_path):
    frame = pd.DataFrame(
        {
            "Name": pd.array(["Ada", "Bo", "Cy"], "string[pyarrow]"),
            "Age": [31, 45, 28],
            "Score": [7.5, None, 9.25],
            "Joined": pd.to_datetime(["2021-05-03", "2019-11-20", "2023-01-15"]),
        }
    )
    frame.to_csv(tmp_path / "people.csv", index=False)
    expected = {"Who has the highest score?": "Cy", "When did Bo join?": "2019-11-20"}
    for source in (frame, tmp_path / "people.csv"):
        assert list(map(str, model.ask_many(source, expected))) == list(expected.values())


def test_a_sum_is_exact_and_its_printed_program_gives_it(model):
    rows = [["Leeds", "4512"], ["York", "120"], ["Leeds", "3934"]]
    table = Table.from_rows(["Shop", "Visitors"], rows)
    answer = model.ask(table, "What is the total number of visitors in Leeds?")
    assert answer.items == parse_program(str(answer.program), table).run().answer == ("8446",)


def test_a_long_cell_comes_back_whole(model):
    story = "Seen, logged (twice) and filed.\n" * 39 + "Closed by the night shift."
    table = Table.from_rows(["Ticket", "Description"], [["alpha", "Open"], ["bravo", story]])
    assert model.ask(table, "What is the description of ticket bravo?").items == (story,)


@pytest.mark.parametrize(
    "text",
    [
        LEDGER,
        "Ledger for 2024,,\n,,\n" + LEDGER + ',,\nTotal,,"$1,245.25"\n',
        "Customer;Date;Amount\nAcme;15.03.2024;1.200,10 €\nBolt;02.04.2024;75,20 €\n"
        "Acme;20.04.2024;-30,05 €\n",
        'Customer,,Date,Amount\nAcme,,3/15/2024,"1,200.10"\nBolt,,4/2/2024,75.20\n'
        "Acme,,4/20/2024,(30.05)\n",
    ],
    ids=["clean", "title and total", "german", "american"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_ledger_gives_the_same_answers_however_it_was_saved(model, tmp_path, text, encoding):
    (tmp_path / "ledger.csv").write_text(text, encoding, newline="\r\n")
    expected = {
        "What is the total amount for Acme?": "1170.05",
        "What is the total amount in April?": "45.15",
        "Which customer had the lowest amount?": "Acme",
    }
    answers = model.ask_many(tmp_path / "ledger.csv", expected, always_answer=True)
    assert list(map(str, answers)) == list(expected.values())


def test_cells_count_the_rows_of_totals_that_were_left_out(model):
    rows = [["ash", "1"], ["elm", "2"], ["Subtotal", "3"], ["oak", "2.5"]]
    answer = model.ask(Table.from_rows(["Tree", "Height"], rows), "Which tree is the tallest?")
    assert (answer.items, answer.cells) == (("oak",), [(3, 0)])


@pytest.mark.parametrize(
    "question",
    ["How many orders were in February?", "Which order is the latest?", "Orders before 2024-02-01"],
)
def test_a_day_is_never_taken_for_a_month(model, question):
    rows = [["desk", "01/02/2024", "5"], ["lamp", "03/01/2024", "7"], ["sofa", "02/03/2024", "9"]]
    table = Table.from_rows(["Order", "Date", "Price"], rows)
    assert re.search(
        "'Date'.*01/02/2024.*day first or month first", no_guess(model, table, question)
    )
    assert model.ask(table, "What is the price of the lamp?").items == ("7",)
    assert model.ask(table, "What is the date of the lamp?").items == ("03/01/2024",)


def test_nor_is_a_day_in_the_question(model):
    table = read_table(pd.DataFrame({"Day": ["2024-01-02", "2024-02-01"], "Sales": [5, 7]}))
    reason = no_guess(model, table, "What were the sales on 01/02/2024?")
    assert "01/02/2024 could be day first" in reason


def test_dates_that_were_saved_as_serial_numbers_are_read(model):
    table = Table.from_rows(["Order date", "Sales"], [["45366", "5"], ["45384", "7"]])
    assert model.ask(table, "What were the sales in April?").items == ("7",)
    assert model.ask(table, "What are the total sales?", always_answer=True).items == ("12",)


def test_orders_are_counted_and_not_their_quantities(model):
    rows = [["Acme", "2024-03-15", "3"], ["Bolt", "2024-04-02", "5"], ["Acme", "2024-04-20", "12"]]
    table = Table.from_rows(["Customer", "Date", "Qty"], rows)
    assert model.ask(table, "How many orders were in April?").items == ("2",)


def test_zero_is_neither_above_nor_below_zero(model):
    rows = [["Ada", "3"], ["Bo", "0"], ["Cy", "-2"], ["Di", "0"], ["Ed", "8"]]
    table = Table.from_rows(["Name", "Balance"], rows)
    asked = ["Who has a balance below 0?", "Who has a balance above 0?"]
    assert [answer.items for answer in model.ask_many(table, asked)] == [("Cy",), ("Ada", "Ed")]


def by_year(rentals):
    return rentals.groupby(rentals.Date.str[:4]).Revenue.sum()


def revenue_at(rentals, dock):
    return rentals.Revenue[rentals.Dock == dock].sum()


IN_ORDER = {
    "List the boats sorted by revenue, highest first.": lambda r: r.nlargest(9, "Revenue").Boat,
    "Which are the top 3 boats by hours?": lambda r: r.nlargest(3, "Hours").Boat,
}
IN_ANY_ORDER = {
    "Show the boat and dock of every canoe.": lambda r: r[r.Type == "Canoe"][["Boat", "Dock"]],
    "What are the minimum and maximum cost?": lambda r: [[r.Cost.min(), r.Cost.max()]],
    "How many boats are there of each type?": lambda r: r.Type.value_counts().reset_index(),
    "What is the average cost for each dock?": lambda r: (
        r.groupby("Dock").Cost.mean().reset_index()
    ),
    "Which types have more than 2 boats?": lambda r: (
        r.groupby("Type").filter(lambda g: len(g) > 2).Type
    ),
    "What is the total revenue by year?": lambda r: by_year(r).reset_index(),
    "What percentage of the revenue comes from Quay?": lambda r: [
        100 * revenue_at(r, "Quay") / r.Revenue.sum()
    ],
    "What is the ratio of total revenue to total cost?": lambda r: [r.Revenue.sum() / r.Cost.sum()],
    "What is the total revenue at Weir minus that at Lock?": lambda r: [
        revenue_at(r, "Weir") - revenue_at(r, "Lock")
    ],
    "What is the percent change in total revenue from 2023 to 2024?": lambda r: [
        100 * by_year(r).pct_change().iloc[-1]
    ],
    "Which boat has the highest revenue per hour?": lambda r: [
        r.Boat[(r.Revenue / r.Hours).idxmax()]
    ],
    "What is the median revenue?": lambda r: [r.Revenue.median()],
    "What is the 75th percentile of cost?": lambda r: [r.Cost.quantile(0.75)],
    "What is the standard deviation of hours?": lambda r: [r.Hours.std()],
    "What is the correlation between hours and revenue?": lambda r: [r.Hours.corr(r.Revenue)],
    "Which boats have a revenue above the average?": lambda r: r.Boat[r.Revenue > r.Revenue.mean()],
    "Is the average cost at Quay higher than at Weir?": lambda _: ["yes"],
    "Which boats are a dinghy or at Weir, and have more than 4 hours?": lambda r: (
        r.query("(Type == 'Dinghy' or Dock == 'Weir') and Hours > 4").Boat
    ),
    "Which boats start with M?": lambda r: r.Boat[r.Boat.str.startswith("M")],
    "Which boat names contain 'er'?": lambda r: r.Boat[r.Boat.str.contains("er")],
    "How many boats are insured?": lambda r: [r.Insured.sum()],
    "How many boats have hours >= 5?": lambda r: [(r.Hours >= 5).sum()],
}


@pytest.mark.parametrize("question", IN_ORDER | IN_ANY_ORDER)
def test_a_plain_question_of_each_construct_gets_the_answer_of_pandas(model, question):
    rows = pd.DataFrame((IN_ORDER | IN_ANY_ORDER)[question](RENTALS))
    gold = WrittenAnswer.read(
        rows.to_json(orient="values", double_precision=4), question in IN_ORDER
    )
    answer = model.ask(RENTALS, question)
    assert not answer.declined, answer.reason
    gold = gold.to(question).on(answer.problem.table)
    assert gold.accepts(answer.items, len(answer.columns)), answer


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("What is the total revenue at Marina?", 'No cell of the table holds "Marina"'),
        ("How many hours was the Albatross out?", 'No cell of the table holds "Albatross"'),
        ("What is the average weight of the kayaks?", 'The table has no column for "weight"'),
        ("Which boat has the highest rating?", 'The table has no column for "rating"'),
        ("Forecast the revenue for next year.", '"Forecast.*not an operation'),
        pytest.param(
            "What is the skewness of the cost?",
            '"skewness.*not an operation',
            marks=pytest.mark.xfail(strict=True, reason="it is declined, but as a missing column"),
        ),
    ],
)
def test_a_question_out_of_reach_is_declined_with_its_cause(model, question, reason):
    answer = model.ask(RENTALS, question)
    assert answer.declined, answer
    assert re.search(reason, answer.reason)


# The model cannot tell its "A or B" from a choice between the two.
STILL_DECLINED = {"wording-26"}


@pytest.mark.parametrize(
    "kind", ["absent", "operation", "share", "wording", "cells", "dates", "layout", "formats"]
)
def test_the_known_faults_are_answered_rightly_or_declined(model, shared, kind):
    path = shared / "data" / "faults" / "questions.jsonl"
    questions = [question for question in read_split(path) if question.id.startswith(kind)]
    assert questions
    # A file that is refused gives no answer, which is right where declining is.
    right = {q.id for q in questions if q.may_decline or not q.is_answerable}
    for index, answer in model.predict(questions):
        mark = Mark.of(questions[index].on(answer.problem.table), answer)
        assert mark.right or mark.declined
        (right.add if Grades.of([mark], 1).right else right.discard)(questions[index].id)
    assert right | STILL_DECLINED >= {question.id for question in questions}
