import logging

import pytest

from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.table import Table


def left_out(text):
    rows = [row.split("|") for row in text.split(" / ")]
    return Table.from_rows(list("abc"[: len(rows[0])]), rows).total_rows


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("x|1 / y|2 / Total|3", [2]),
        ("x|1 / y|2 / Sum|3", [2]),
        ("x|1 / y|2 / GRAND TOTAL:|3", [2]),
        ("Total|3 / x|1 / y|2", [0]),
        ("x|1 / y|2 / Total|3 / z|9", [2]),
        ("x|1 / y|2 / Subtotal|3 / z|4 / w|5 / Subtotal|9 / Grand total|12", [2, 5, 6]),
        ("x|1 / y|2 / North total|3 / z|4 / w|5 / South total|9 / Sum|12", [2, 5, 6]),
        ("North total|3 / x|1 / y|2 / South total|9 / z|4 / w|5", [0, 3]),
        ("x|1 / y|2 / Subtotal|3 / z|4 / Subtotal|4 / Total|7", [2, 4, 5]),
        ("x|1.000,50 € / y|2,25 € / Sum|1.002,75 €", [2]),
        ("x|$5 / y|($2) / Total|$3", [2]),
        ("x|33.3% / y|33.3% / z|33.3% / Total|100%", [3]),
        ("x|a|7 / y|b|9 / Total votes||17", [2]),
        ("x|a / y|b / Total|", [2]),
    ],
)
def test_totals_are_left_out(rows, totals):
    assert left_out(rows) == totals


@pytest.mark.parametrize(
    "rows",
    [
        "Alien|1979 / Heat|1995 / Total Recall|1990",
        "Alien|1979|x / Heat|1995|y / Total recall|1990|",
        "Alien|1979 / Heat|1995 / Total recall,|1990",
        "Shell|380 / BP|240 / Total|260",
        "Shell|380 / Total|260 / BP|240",
        "Shell|380 / BP|240 / Total|400",
        "Mean|4 / Count|9 / Sum|36",
    ],
)
def test_rows_that_only_sound_like_totals_stay(rows):
    assert left_out(rows) == []


def test_only_a_users_own_totals_are_logged(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rlsys"), "propagate", True)
    caplog.set_level(logging.INFO, "rlsys")
    (tmp_path / "train.tsv").write_text("id\tutterance\tcontext\n")
    for path in (tmp_path / "own.csv", tmp_path / "csv" / "200-csv" / "1.csv"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a,b\nx,1\ny,2\nTotal,3\n")
        assert read_table(path).source_rows == [0, 1]
    logged = {message for message in caplog.messages if "totals" in message.rpartition(".csv")[2]}
    assert logged == {f"{tmp_path / 'own.csv'}: left out as totals: row 3 ('Total')"}
