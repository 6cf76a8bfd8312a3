"""The workplace questions' answers, recomputed with pandas and nothing of rlsys."""

import csv
import re
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks" / "workplace"
NUMBER = re.compile(r"[$£€]?(\d[\d,]*(?:\.\d+)?)%?")
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d? \w{3} \d{4}|\w{3} \d\d?, \d{4}")


def records(name):
    with (FOLDER / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def value(cell):
    if number := NUMBER.fullmatch(cell):
        return float(number[1].replace(",", ""))
    return pd.Timestamp(cell) if DATE.fullmatch(cell) else cell or None


@cache
def table(name):
    rows = [row for row in records(name) if next(iter(row.values())) != "Total"]
    return pd.DataFrame({header: value(cell) for header, cell in row.items()} for row in rows)


def computed(expression, name):
    result = eval(expression, {"t": table(name)})
    if pd.api.types.is_bool(result):
        return ["yes" if result else "no"]
    return result.tolist() if isinstance(result, pd.Series) else [result]


def test_stored_answers_are_what_pandas_computes():
    dev, test = records("dev.csv"), records("test.csv")
    assert len(dev) == len(test) == 140
    assert not {row["table"] for row in dev} & {row["table"] for row in test}
    for half, rows in {"dev.csv": dev, "test.csv": test}.items():
        for line, row in enumerate(rows, 2):
            stored = [value(item) for item in row["answer"].split("|")]
            expected = [pytest.approx(x, abs=1e-6) if isinstance(x, float) else x for x in stored]
            assert computed(row["pandas"], row["table"]) == expected, f"{half}, line {line}"
