"""How a table was read: `qa describe`, and the warnings of what was left out."""

import json
import subprocess
import sys

import pytest

from rlsys.cli import main
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.caveats import LeftOut
from rlsys.qa.description import describe
from tests.support.answers import answer_of

SALES = """Quarterly sales

Shop,Opened,Sales
Leeds,01/02/2020,"1,200"
York,03/04/2021,n/a
Hull,05/06/2022,300
Bath,07/08/2023,closed
Ely,09/10/2023,50
Total,,"1,550"
"""


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    return tmp_path / "sales.csv"


def test_describe_tells_the_columns_and_what_was_left_out(rlsys, sales):
    told = json.loads(rlsys("qa", "describe", sales, "--json"))
    shop, opened, sold = told["columns"]
    assert (told["row_count"], told["header"]) == (5, ["Shop", "Opened", "Sales"])
    assert (shop["kind"], shop["examples"]) == ("text", ["Leeds", "York", "Hull"])
    assert (opened["kind"], len(opened["ambiguities"])) == ("date", 1)
    assert (sold["missing"], sold["range"]) == (1, ["50", "1,200"])
    _, total, unread = told["left_out"]
    assert (unread["cells"], unread["columns"]) == (["closed"], ["Sales"])
    assert (total["cells"][0], "Sales" in total["columns"]) == ("Total", True)

    printed = rlsys("qa", "describe", sales)
    assert printed == f"{describe(sales)}\n"
    for text in ("5 rows, 3 columns", "50 to 1,200", *opened["ambiguities"], total["reason"]):
        assert text in printed


def test_describe_takes_the_options_of_reading_and_never_imports_torch(sales):
    command = [sys.executable, "-X", "importtime", "-m", "rlsys", "qa", "describe", sales]
    done = subprocess.run(
        [*command, "--totals", "keep"], capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("6 rows")
    assert "torch" not in done.stderr


def table_without(*parts):
    return Table(["Shop", "Sales", "Staff"], [["a", "b"], ["1", "2"], ["5", "7"]], parts)


ROW = 'Left out as a row of averages: line 5 ("Mean").'
CELL = 'Left out as not a number: a cell ("soon").'


@pytest.mark.parametrize(
    ("program", "warnings"),
    [('sum("Sales")', (ROW, CELL)), ('sum("Staff")', (ROW,)), ("count()", (ROW,))],
)
def test_an_answer_warns_of_just_what_bears_on_it(program, warnings):
    table = table_without(
        LeftOut("line 1", "a title", ["Shops"]),
        LeftOut("line 5", "a row of averages", ["", "Mean", "1.5"], range(3)),
        LeftOut("a cell", "not a number", ["soon"], [1]),
    )
    assert answer_of(table, "total", program).warnings == warnings


def test_a_row_of_totals_is_told_of_once(sales, capsys):
    for arguments in (["describe", str(sales)], ["ask", str(sales), "How many shops are there?"]):
        assert main(["qa", *arguments]) == 0
        assert "".join(capsys.readouterr()).count("Total") == 1


@pytest.mark.parametrize("reasons", [1, 5000])
def test_thousands_of_rows_that_were_left_out_are_told_briefly(reasons):
    parts = [LeftOut(f"line {n}", f"kind {n % reasons}", ["x" * 999], [1]) for n in range(5000)]
    table = table_without(*parts)
    assert 0 < len(" ".join(answer_of(table, "total", 'sum("Sales")').warnings)) < 500
    assert len(str(describe(table)).splitlines()) < 30
    assert len(describe(table).left_out) == 5000
