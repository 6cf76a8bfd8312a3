"""Computed figures as people read them."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.tables.language.program import format_number
from rlsys.envs.tables.table import Table
from rlsys.qa.answering.figures import written
from tests.support.answers import answer_of


def read_back(figure):
    return Decimal(written([figure])[0].replace(",", ""))


@pytest.mark.parametrize(
    ("figure", "unit", "text"),
    [
        ("12.3333333333333", "", "12.33"),
        ("0.000123456789", "", "0.0001235"),
        ("-0.00000000123456", "", "-1.235e-09"),
        ("1234.567", "", "1234.567"),
        ("1987.66666666667", "", "1987.67"),
        ("2024", "", "2024"),
        ("123456789012.34", "", "123,456,789,012.34"),
        ("-1200.5", "$", "-$1,200.50"),
        ("2.9", "kg", "2.9 kg"),
        ("33.3333333333333", "%", "33.33%"),
        ("", "kg", ""),
    ],
)
def test_a_figure_is_written_as_a_person_would(figure, unit, text):
    assert written([figure], unit) == [text]


@given(st.floats(-1e15, 1e15, allow_subnormal=False))
def test_rounding_keeps_the_cents_and_four_digits(value):
    exact = Decimal(format_number(value))
    assert abs(read_back(format_number(value)) - exact) <= min(Decimal("0.005"), abs(exact) / 1999)


@given(st.integers(-(10**20), 10**20), st.integers(0, 2))
def test_whole_numbers_and_cents_are_never_rounded(number, decimals):
    exact = Decimal(number).scaleb(-decimals)
    assert read_back(str(exact)) == exact


ORDERS = Table.from_rows(
    ["Order", "Shop", "Count", "Latitude"],
    [
        ["1000417", "Leeds", "9000", "51.507351"],
        ["1000093", "Leeds", "2001", "48.856613"],
        ["1001550", "York", "1000", "40.712776"],
    ],
)


@pytest.mark.parametrize(
    ("question", "program", "shown"),
    [
        ("average count", 'average("Count")', "4000.33"),
        ("total count by shop", 'group("Shop") | sum("Count")', "Leeds | 11,001\nYork | 1,000"),
        ("highest order", 'maximum("Order")', "1001550"),
        ("highest latitude", 'maximum("Latitude")', "51.507351"),
        ("latitudes", 'cells("Latitude")', "51.507351 | 48.856613 | 40.712776"),
        ("share in york", 'where("Shop", "york") | count() | overall() | percent()', "33.33%"),
    ],
)
def test_an_answer_rounds_what_was_computed_and_spells_cells_as_the_table_does(
    question, program, shown
):
    assert str(answer_of(ORDERS, question, program)) == shown


def test_items_and_frames_keep_every_digit():
    answer = answer_of(ORDERS, "average count", 'average("Count")')
    assert answer.items == ("4000.33333333333",)
    assert answer.to_frame().iloc[0, 0] == 4000.33333333333
