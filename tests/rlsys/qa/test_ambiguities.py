"""A question is declined just when its answer rests on how an ambiguous column is read."""

import pytest

from rlsys import Model
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.caveats import Ambiguity
from rlsys.envs.tables.table.views import View

ITEMS = ["flour", "sugar", "rice", "salt"]
MONEY = {"Amount": "100|90|20|5", "Currency": "USD|EUR|USD|EUR"}
STOCK = {"Stock": "1.200|3.500|2.000|1.100"}
DATES = {"Date": "01/02/2023|03/04/2024|05/06/2022|02/02/2022"}
ZONES = {
    "Time": "2024-03-01 09:00+09:00|2024-03-01 03:00Z|2024-02-29 23:00-08:00|2024-03-01 12:00Z"
}


@pytest.fixture(scope="module")
def model():
    return Model.load()


def table_of(columns, ambiguities=()):
    cells = [text.split("|") for text in columns.values()]
    return Table(["Item", *columns], [ITEMS, *cells], ambiguities=ambiguities)


@pytest.mark.parametrize(
    ("columns", "question", "way_out"),
    [
        (MONEY, "What is the total amount?", "--rates"),
        ({"Price": "$1|€9|$2|€5"}, "Which item has the highest price?", "--rates"),
        ({"Price": "$1|$9|$2|$5"}, "Which items have a price above €3?", "--rates"),
        (STOCK, "What is the total stock?", "--decimal"),
        (DATES, "How many items are from March?", "--date-order"),
        (ZONES, "How many items are on 1 March 2024?", "--time-zone"),
    ],
)
def test_an_answer_that_depends_on_the_reading_is_declined(model, columns, question, way_out):
    assert way_out in model.ask(table_of(columns), question).reason


@pytest.mark.parametrize(
    ("columns", "question", "items"),
    [
        (MONEY, "What is the total amount in EUR?", ("95",)),
        (MONEY, "What is the total amount for each currency?", ("USD", "120", "EUR", "95")),
        (STOCK, "Which item has the highest stock?", ("sugar",)),
        (DATES, "Which item has the latest date?", ("sugar",)),
        (ZONES, "Which item has the earliest time?", ("flour",)),
        ({"Weight": "5 kg|500 g|2 kg|750 g"}, "What is the total weight in kg?", ("8.25",)),
        ({"Weight": "5 kg|500 g|2 kg|750 g"}, "What is the total weight in grams?", ("8250",)),
        ({"Version": "4.9|4.10|4.1|4.2"}, "What is the highest version?", ("4.10",)),
        ({"Team": "NULL|NULL|NULL|Red"}, "How many different teams are there?", ("1",)),
    ],
)
def test_one_that_does_not_is_answered(model, columns, question, items):
    assert model.ask(table_of(columns), question).items == items


def test_one_who_insists_gets_a_guess_and_a_warning(model):
    answer = model.ask(table_of(MONEY), "What is the total amount?", always_answer=True)
    assert (answer.items, bool(answer.warnings)) == (("215",), True)


def test_a_column_without_values_is_declined_only_where_it_is_meant(model):
    table = table_of({"Price": "1|2|3|4", "Total": "|||"}, [Ambiguity(2, ~View(0), "Unsaved.")])
    meant, other = model.ask_many(table, ["What is the total of rice?", "What is the total price?"])
    assert (meant.reason, other.items) == ("Unsaved.", ("10",))


def test_an_unclear_date_costs_only_its_own_question(model):
    table = table_of({"Day": "2024-01-02|2024-02-01|2024-03-01|2024-03-02"})
    answers = model.ask_many(table, ["Which item is on 01/02/2024?", "How many items are there?"])
    assert [answer.declined for answer in answers] == [True, False]


def test_a_row_that_may_be_a_total_bears_on_a_count_of_all_rows(model):
    table = Table(["Item", "Cost"], [[*ITEMS, "Total"], ["11", "12", "13", "14", "170"]])
    assert "--totals" in model.ask(table, "How many rows are there?").reason
