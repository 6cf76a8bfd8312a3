import random

import pytest

from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.conventions import Conventions


def table_of(text, totals=None):
    columns = list(zip(*(row.split("|") for row in text.split(" / ")), strict=True))
    return Table("abcde"[: len(columns)], columns, conventions=Conventions(totals=totals))


def left_out(text):
    table = table_of(text)
    assert not table.ambiguities
    return table.total_rows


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
        ("x|80 / y|60 / z|70 / Total|210 / Average|70", [3, 4]),
        ("x|80 / y|61 / z|70 / Average score|70.3", [3]),
        ("x|1 / y|2 / z|9 / Median|2 / Min|1 / Max|9 / Count|3 / Std dev|4.36", [3, 4, 5, 6, 7]),
        ("Mean|5 / x|1 / y|5 / z|9", [0]),
        ("x|80 / y|60 / z|70 / |210", [3]),
        ("x|80 / y|60 / z|70 / |210 / |70", [3, 4]),
        ("|210 / x|80 / y|60 / z|70", [0]),
        ("x|p|1 / y|p|2 / ||3 / z|q|4 / w|q|5 / ||9 / ||12", [2, 5, 6]),
        ("x|p|r|nut|80 / y|q|s|pin|60 / |||Total|140", [2]),
        ("x|33.3 / y|33.3 / z|33.3 / Total|100.0 / Tax|5", [3]),
        ("x|410 / y|824 / Total|1,200", [2]),
        ("x|5% / y|7% / z|8% / Total|6%", [3]),
        ("x|1,5 / y|2,5 / Summe|4,0 / Durchschnitt|2,0", [2, 3]),
        ("x|1 / y|2 / Итого|3", [2]),
        ("x|1 / y|2 / 合計|3", [2]),
        ("Men|1 / Women|2 / All|3", [2]),
        ("N|2023|1 / N|2024|2 / S|2023|4 / S|2024|7 / All|2023|5 / All|2024|9", [4, 5]),
        ("N|m|1 / N|f|2 / N|All|3 / S|m|4 / S|f|7 / S|All|11", [2, 5]),
        ("N|p|1 / N|q|3 / N|Average|2 / S|p|4 / S|q|8 / S|Average|6", [2, 5]),
        ("Heat|5 / Total Recall|7 / Alien|9 / Total|21", [3]),
        ("Ada|80 / Ben|60 / Max|75 / Total|215", [3]),
        ("p|123 / q|456 / r|78 / s|90 / World|747", [4]),
        ("123|1 / 456|2 / 78|3 / 90|4 / 747|10", [4]),
        ("1|2|80 / 2|3|60 / 3|1|70 / |6|210", [3]),
        ("x|80 / y|60 / z|75 / |71.67", [3]),
        ("x|5 / y|-5 / Total|0", [2]),
        ("x|80 / Total|80", [1]),
        ("High|10 / Medium|50 / Low|30 / Average|30", [3]),
        ("2024-01-02|x|80 / 2024-01-03|y|60 / 2024-01-31|Total|140", [2]),
        ("x|1.2M / y|850k / Total|2.05M", [2]),
        ("x|900 g / y|2 kg / Total|2.9 kg", [2]),
        ("x|8.0E+01 / y|6.0E+01 / Total|1.4E+02", [2]),
        ("x|n/a / y|60 / z|70 / Total|210 / Average|70", [3, 4]),
        ("2021|5 / 2022|7 / Total|12", [2]),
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
        "A|Spread|10 / B|Totals|20 / C|Moneyline|30 / D|Totals|40",
        "Spread|10 / Moneyline|30 / Totals|20",
        "Spring|Men|1 / Summer|Women|2 / Autumn|All|3 / Winter|Kids|9",
        "Spring|Men|1 / Summer|Women|2 / Autumn|All|3",
        "Men|1 / Women|2 / All|3 / Kids|9",
        "Good|10 / Average|20 / Poor|30",
        "Good|10 / Poor|30 / Average|20",
        "Ada|Tall|10 / Ben|Short|30 / Cy|Average|20",
        "Ada|80 / Ben|60 / Max|75",
        "x|1 / y|2 / z|3",
        "x|1|10 / y|2|20 / z|3|30",
        "x|100 / y|250 / z|125 / w|475",
        "10 / 20 / 30",
        "Cup|Oslo|5 / Cup|Oslo|5 / All-Star Game|Rome|10 / All-Star Game|Rome|10",
        "Tue|All|90 / Wed|Men|10 / Tue|All|40 / Mon|Men|80",
        "1|Design|5 / 2|Build|7 / 3||",
        "x|80 / y|60 / |75",
        "1|Eibar|4 / 2|SD Huesca|2 / 3|Lugo|1 / 4|Real Media|2",
    ],
)
def test_rows_that_only_sound_like_totals_stay(rows):
    assert left_out(rows) == []


@pytest.mark.parametrize(
    "rows",
    ["Shell|38 / BP|24 / Total|260", "Ada|80 / Ben|60 / Max|80", "p|5 / q|9 / r|8 / s|4 / t|26"],
)
def test_an_undecidable_row_is_an_ambiguity_with_a_way_out(rows):
    assert all("--totals keep" in ambiguity.reason for ambiguity in table_of(rows).ambiguities)
    assert {ambiguity.column for ambiguity in table_of(rows).ambiguities} == {0, 1}
    kept, dropped = table_of(rows, "keep"), table_of(rows, "drop")
    assert kept.row_count == dropped.row_count + 1
    assert not kept.ambiguities + dropped.ambiguities


def test_each_row_that_is_left_out_is_listed_and_the_others_keep_their_places():
    table = table_of("x|1 / y|3 / Total|4 / Average|2 / z|9")
    assert [(part.reason, part.cells, list(part.columns)) for part in table.left_out] == [
        ("a row of totals", ["Total", "4"], [0, 1]),
        ("a row of averages", ["Average", "2"], [0, 1]),
    ]
    assert list(table.source_rows) == [0, 1, 4]


@pytest.mark.parametrize("label", ["Subtotal", "Total", "{} total", "Summe {}", ""])
@pytest.mark.parametrize("groups", [3, 200])
def test_subtotals_of_random_groups_are_left_out(label, groups):
    rng, rows, totals = random.Random(groups), [], []
    for group in range(groups):
        cents = [rng.randint(100, 99_999) for _ in range(rng.randint(2, 6))]
        rows += [f"g{group}|item|{amount / 100:.2f}" for amount in cents]
        totals.append(len(rows))
        rows.append(f"|{label.format(f'g{group}')}|{sum(cents) / 100:.2f}")
    assert left_out(" / ".join(rows)) == totals


@pytest.mark.parametrize("category", ["All", "Total", "Totals", "Average", "Max"])
def test_a_category_in_a_random_table_stays(category):
    for seed in range(40):
        rng = random.Random(seed)
        kinds = [category, "Men", "Women", "Kids"]
        rows = [f"n{row}|{rng.choice(kinds)}|{rng.randint(1, 30)}" for row in range(4 + seed)]
        assert left_out(" / ".join(rows)) == [], seed
