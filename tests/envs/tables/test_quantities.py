"""Units, multiples, fractions, codes and missing values, in cells and in questions."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from rlsys.envs.errors import TableError
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.literals import NO_FIELD, Kind, text_literal
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.rowsets import members
from rlsys.envs.tables.table.table import Field, Table, View

NAN = math.nan
LAW = settings(max_examples=40, deadline=None, derandomize=True)
POUND, INCH = Fraction("453.59237"), Fraction("2.54")
# By their legal definitions.
SIZES = [
    {"g": 1, "kg": 1000, "mg": Fraction(1, 1000), "lb": POUND, "oz": POUND / 16},
    {"cm": 1, "m": 100, "km": 100_000, "in": INCH, "ft": 12 * INCH, "mi": 63_360 * INCH},
    {"s": 1, "min": 60, "h": 3600, "days": 86_400, "weeks": 604_800},
    {"B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "MiB": 2**20},
    {"mL": 1, "L": 1000, "gal": 231 * INCH**3, "m³": 10**6},
    {"m²": 1, "ha": 10**4, "km²": 10**6, "ft²": (12 * INCH / 100) ** 2},
    {"km/h": 1, "m/s": Fraction(18, 5), "mph": Fraction("1.609344")},
]
NUMBERS = st.decimals("0.01", "999", places=2)


def column(text, **stated):
    header, *cells = text.split("|")
    return Table([header], [cells], conventions=Conventions(totals="keep", **stated))


def numbers(table):
    return table.values[table.fields.index(Field(0, View.NUMBER))]


def asked(table, question):
    literals = ProblemMaker(table).pose(question).literals
    kinds = (Kind.NUMBER, Kind.RANGE)
    return {own.value for own in literals if own.kind in kinds and own.field != NO_FIELD}


@st.composite
def amounts(draw):
    sizes = draw(st.sampled_from(SIZES))
    pairs = st.tuples(NUMBERS, st.sampled_from(sorted(sizes)))
    return sizes, draw(st.lists(pairs, min_size=2, max_size=6))


@LAW
@given(amounts())
def test_cells_are_converted_to_the_unit_of_their_column(drawn):
    sizes, pairs = drawn
    table = column("|".join(["Size", *(f"{number} {unit}" for number, unit in pairs)]))
    exact = [Fraction(number) * sizes[unit] / sizes[table.units[0]] for number, unit in pairs]
    assert numbers(table).tolist() == pytest.approx(list(map(float, exact)), rel=1e-12)
    assert not table.ambiguities


@LAW
@given(amounts())
def test_an_amount_in_a_question_is_converted_to_the_unit_of_the_header(drawn):
    sizes, ((number, unit), (_, own), *_) = drawn
    found = asked(column(f"Size ({own})|1|2"), f"which size is above {number} {unit}")
    assert [*found] == pytest.approx([float(Fraction(number) * sizes[unit] / sizes[own])])


@LAW
@given(st.integers(0, 30), st.integers(1, 59))
def test_one_duration_is_one_number_however_it_is_written(hours, minutes):
    total = 60 * hours + minutes
    table = column(f"x|{hours}h {minutes}m|{total} min|{60 * total} sec|PT{hours}H{minutes}M")
    assert len(set(numbers(table).tolist())) == 1


@LAW
@given(
    st.lists(
        st.tuples(NUMBERS, st.sampled_from(["", "k", "K", "M", "m", "bn", "B", " million"])),
        min_size=1,
        max_size=5,
    )
)
def test_multiples_of_money_are_exact(pairs):
    powers = {"": 0, "k": 3, "m": 6, "bn": 9, "b": 9, " million": 6}
    table = column("|".join(["x", *(f"${number}{suffix}" for number, suffix in pairs)]))
    exact = [number * Decimal(10) ** powers[suffix.lower()] for number, suffix in pairs]
    assert numbers(table).tolist() == list(map(float, exact))


@LAW
@given(st.lists(st.integers(1, 200).map(lambda n: Fraction(n, 16)), min_size=1, max_size=6))
def test_fractions_of_an_inch(sizes):
    cells = [f"{size // 1 or ''} {size % 1 or ''}".strip() for size in sizes]
    assert numbers(column("|".join(["x", *cells]))).tolist() == list(map(float, sizes))


PARTS = st.lists(st.integers(0, 120).map(str), min_size=2, max_size=4).map(".".join)


@LAW
@given(
    st.lists(
        st.tuples(PARTS, st.sampled_from(["", "-rc1", "-rc2", "b3"])).map("".join),
        min_size=2,
        max_size=5,
    )
)
def test_versions_sort_as_packaging_sorts_them(cells):
    values, versions = numbers(column("|".join(["Version", *cells]))), list(map(Version, cells))
    assert (values[:, None] < values).tolist() == [[a < b for b in versions] for a in versions]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ("x|850k|1.2M|3bn|900", [850e3, 1.2e6, 3e9, 900], ""),
        ("x|1.2m|850k", [1.2e6, 850e3], ""),
        ("x|100m|200m", [100, 200], "m"),
        ("x|2h|45m", [2, 0.75], "h"),
        ("Distance|5k|800m|10k", [5, 0.8, 10], "km"),
        ("Size|1.5G|800M", [1.5, 0.8], "GB"),
        ("x|5'6\"|6 ft|5 ft 3 in (1.60 m)|4′ 1½″", [5.5, 6, 5.25, 4.125], "ft"),
        ("x|14,505 ft\n4421 m|900 ft", [14505, 900], "ft"),
        ("x|20 °C|68°F|32 °F|0 °C", [20, 20, 0, 0], "°C"),
        ("x|$1.20|80¢|5c", [1.2, 0.8, 0.05], "$"),
        ("x|£1.20|80p", [1.2, 0.8], "£"),
        ("x|$100|100 USD|US$5", [100, 100, 5], "$"),
        ("x|₹5 Cr|₹50 lakh", [5e7, 5e6], "₹"),
        ("x|½|1½|-1 1/2|3/8", [0.5, 1.5, -1.5, 0.375], ""),
        ("x|7/10|9/10", [7, 9], ""),
        ("x|100.00 CR|40.00 DR|10.00 Cr", [100, -40, 10], ""),
        ("x|100.00|40.00 CR", [100, -40], ""),
        ("x|-.5|.25|−1.5|+2|- 3", [-0.5, 0.25, -1.5, 2, -3], ""),
        ("x|25%|0.3|40%", [25, 30, 40], "%"),
        ("weight_kg|5|500 g", [5, 0.5], "kg"),
        ("Revenue ($m)|5|1.2bn|$7|3 million", [5, 1200, 7, 3], "million dollars"),
        ("Seat|12A|12B|14C|12K", [12, 12, 14, 12], ""),
        ("x|1st|2nd|1980s", [1, 2, 1980], ""),
        ("x|1.234|2.345|0", [1.234, 2.345, 0], ""),
        ("x|.300|.250", [0.3, 0.25], ""),
        ("x|1.200|1.200.000|7", [1200, 1.2e6, 7], ""),
        ("Start|09:30|09:30:15", [34200, 34215], ""),
    ],
)
def test_clear_columns(cells, values, unit):
    table = column(cells)
    assert (numbers(table).tolist(), table.units[0], table.ambiguities) == (values, unit, [])


@pytest.mark.parametrize(
    ("header", "unit"),
    {
        "Mass (g)": "g", "height_in": "in", "Check in": "", "area_m2": "m²", "price per kg": "",
        "Price ($/kg)": "$", "Sales in thousands": "thousand", "amt_usd": "USD", "Min": "",
        "Goal(s)": "", "Goals (A)": "", "Height ft (m)": "ft", "Time (m)": "min", "Year": "",
        "Sales (£000)": "thousand GBP", "responseMins": "min", "Crash %": "%",
    }.items(),
)  # fmt: skip
def test_the_unit_of_a_header(header, unit):
    assert column(f"{header}|1|2").units == (unit,)


@pytest.mark.parametrize(
    ("cells", "question", "value"),
    [
        ("Revenue|850k|3bn", "revenue above 1.2M", 1.2e6),
        ("Revenue ($m)|5|1200", "revenue above $1 billion", 1000),
        ("Revenue ($m)|5|1200", "revenue above 2,000,000", 2),
        ("Revenue ($m)|5|1200", "revenue above 100", 100),
        ("Time|45 min|90 min", "time over 1 hour 15 minutes", 75),
        ("Height (in)|60|75", "height over 5'10\"", 70),
        ("price_cents|50|900", "price over $5", 500),
        ("Margin|0.15|0.4", "margin above 25%", 0.25),
        ("Margin|15%|40%", "margin above 0.25", 25),
        ("Margin|0.2%|0.9%", "margin above 0.5%", 0.5),
    ],
)
def test_amounts_in_questions(cells, question, value):
    assert asked(column(cells), question) == {value}


def test_the_ends_of_a_range_share_their_unit():
    table = column("Weight|5 kg|2 kg")
    assert (0.5, 1.5) in asked(table, "weight between 500 and 1500 g")
    assert (0.5, 3) in asked(table, "weight from 500 g to 3 kg")


def test_a_question_may_ask_for_another_unit():
    problem = ProblemMaker(column("Weight|5 kg|2 kg")).pose("the total weight in grams")
    assert problem.table.columns == (("5000 g", "2000 g"),)
    assert (problem.table.units, numbers(problem.table).tolist()) == (("g",), [5000, 2000])


def test_a_column_of_units_speaks_for_its_neighbour():
    table = Table(["Quantity", "Unit", "Price"], [["2", "500", "1"], ["kg", "g", "kg"], ["1"] * 3])
    assert (numbers(table).tolist(), table.units) == ([2, 0.5, 1], ("kg", "", ""))


@pytest.mark.parametrize(
    ("cells", "stated", "values"),
    [
        ("x|$100|€90|€5", {"rates": "USD=1,EUR=2"}, [100, 180, 10]),
        ("x|$100|€90|€5", {"rates": "EUR=2"}, [100, 180, 10]),
        ("x|$100|€90", {"rates": "GBP=1,USD=0.5,EUR=2"}, [50, 180]),
        ("x|126.000|284", {"decimal": "comma"}, [126_000, 284]),
        ("x|1.200|3.500", {"decimal": "point"}, [1.2, 3.5]),
    ],
)
def test_a_convention_settles_an_ambiguity(cells, stated, values):
    assert f"--{next(iter(stated))}" in column(cells).ambiguities[0].reason
    table = column(cells, **stated)
    assert (numbers(table).tolist(), table.ambiguities) == (values, [])


@pytest.mark.parametrize(
    "cells",
    ["x|5 kg|3 L", "x|5 kg|2 kg|3 boxes", "x|9 g|2 kg|5", "x|$25/hr|$52,000/yr", "x|$5-$7|$6"],
)
def test_amounts_that_cannot_be_compared(cells):
    assert column(cells).ambiguities


@pytest.mark.parametrize(
    "stated",
    [
        {"rates": "EUR"},
        {"rates": "EUR=0"},
        {"decimal": ","},
        {"time_zone": "Mars"},
        {"last_year": 38},
    ],
)
def test_a_convention_that_means_nothing_is_refused(stated):
    with pytest.raises(TableError):
        Conventions(**stated)


@pytest.mark.parametrize(
    "cells",
    [
        "x|04109|4109|73301",
        "x|12345678901234567891|12345678901234567892",
        "Version|4.10|4.1",
        "x|A-007|A-7",
    ],
)
def test_a_code_matches_only_itself(cells):
    table = column(cells)
    for row, cell in enumerate(table.columns[0]):
        assert members(text_literal(table, 0, words.split(cell), whole=True).rows).tolist() == [row]


def test_cells_that_are_not_numbers_are_listed():
    table = column("Price|12|13|14.5|15.5|1O0|ask|12,34|n/a")
    np.testing.assert_array_equal(numbers(table), [12, 13, 14.5, 15.5, NAN, NAN, NAN, NAN])
    assert table.left_out == [("3 cells of 'Price'", "not a number", ["1O0"], [0])]


@pytest.mark.parametrize(
    "marker", r"NULL null NaN nan None #N/A - — \N <NA> NA n/a ? (blank) NaT".split()
)
def test_a_marker_is_no_value(marker):
    for cells in (f"x|Red|Blue|{marker}", f"x|1|2|{marker}", f"x|2024-01-02|2024-01-03|{marker}"):
        table = column(cells)
        assert np.isnan(table.values[0, 2])
        assert not table.left_out


@pytest.mark.parametrize(
    "cells",
    [
        "x|EU|APAC|NA",
        "x|Ada|Bo|Nan",
        "x|Low|High|None",
        "x|Coupon||None",
        "x|+|+|-",
        "x|Rome|Oslo|TBA",
    ],
)
def test_a_word_that_looks_like_a_marker_may_be_a_value(cells):
    assert column(cells).values[0, 2] == 2


@pytest.mark.parametrize(
    ("cells", "kind"),
    {
        "Ann|Bo": "text", "1|2": "number", "7:05 pm|9:00 am": "time", "2 h|5 min": "duration",
        "v1.2|v1.10": "version", "04109|73301": "code", "12E4A|7F3B2": "code", "yes|no": "truth",
        "|-": "empty", "2024-01-02|2024-02-03": "date",
    }.items(),
)  # fmt: skip
def test_kinds(cells, kind):
    assert column(f"x|{cells}").kinds == (kind,)


def test_pint_converts_every_unit_within_its_dimension():
    known = {unit for found in units._SPELLINGS.values() for _, unit in found}
    firsts = {unit.dimension: unit for unit in sorted(known)}
    for unit in known:
        assert np.isfinite(units.convert(np.ones(1), unit, firsts[unit.dimension], {})).all()


def test_a_column_in_one_unit_does_not_need_pint(monkeypatch):
    monkeypatch.setattr(units, "_registry", None)
    assert asked(column("Weight|5 kg|2 kg"), "weight above 3 kg") == {3}
