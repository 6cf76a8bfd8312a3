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
        ("1.5", "million €", "€1.5 million"),
        ("3.5", "kg/$", "3.5 kg/$"),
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
        ("latitudes", 'cells("Latitude")', "51.507351\n48.856613\n40.712776"),
        ("share in york", 'where("Shop", "york") | count() | overall() | percent()', "33.33%"),
    ],
)
def test_an_answer_rounds_what_was_computed_and_spells_cells_as_the_table_does(
    question, program, shown
):
    assert "\n".join(map(" | ".join, answer_of(ORDERS, question, program).shown_rows)) == shown


def test_items_and_frames_keep_every_digit():
    answer = answer_of(ORDERS, "average count", 'average("Count")')
    assert answer.items == ("4000.33333333333",)
    assert answer.to_frame().iloc[0, 0] == 4000.33333333333
    assert str(answer) == "4000.33"


PARCELS = Table.from_rows(
    ["Parcel", "Weight", "Price", "Firmware", "Fragile"],
    [
        ["a", "900 g", "$1.50", "1.9.0", "yes"],
        ["b", "2 kg", "$3.00", "1.10.2", "NULL"],
        ["c", "1.1 kg", "$5.50", "1.2.0", "no"],
    ],
)


@pytest.mark.parametrize(
    ("program", "figure", "unit", "shown"),
    [
        ('sum("Weight")', "4", "kg", "4 kg"),
        ('minimum("Weight")', "0.9", "kg", "0.9 kg"),
        ('variance("Price")', "4.08333333333333", "$²", "4.083 $²"),
        ('average("Price")', "3.33333333333333", "$", "$3.33"),
        ('sum("Price") | sum("Weight") | ratio()', "2.5", "$/kg", "2.5 $/kg"),
        ('maximum("Price") | sum("Price") | ratio()', "0.55", "", "0.55"),
        ("count()", "3", "", "3"),
    ],
)
def test_a_figure_has_the_unit_that_follows_from_its_columns(program, figure, unit, shown):
    answer = answer_of(PARCELS, "ratio of total, average, highest, lowest, variance", program)
    assert (answer.items, answer.units, answer.shown_rows) == ((figure,), (unit,), ((shown,),))
    assert float(str(answer)) == pytest.approx(float(figure), rel=1e-3)


def test_a_frame_types_each_column_by_its_kind_and_names_the_units():
    frame = answer_of(PARCELS, "all details", "all_cells()").to_frame()
    assert (list(frame.Weight), list(frame.Firmware)) == ([0.9, 2, 1.1], list(PARCELS.columns[3]))
    assert list(frame.Fragile.fillna(False)) == [True, False, False]
    assert frame.attrs["units"] == {"Weight": "kg", "Price": "$"}


@pytest.mark.parametrize("cells", [("$5", "€7", "$2"), ("01/02/2024", "03/04/2024", "05/06/2024")])
def test_a_frame_does_not_guess_at_an_ambiguous_column(cells):
    assert tuple(answer_of(Table(["X"], [cells]), "list", 'cells("X")').to_frame().X) == cells


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (("9:30 am", "1:30 pm", "10:00 am"), "11:00"),
        (("09:00:10", "09:00:20", "12:00:00"), "10:00:10"),
    ],
)
def test_an_average_of_times_of_day_is_one(cells, shown):
    table = Table(["Start"], [cells])
    assert answer_of(table, "average start", 'average("Start")').shown_rows == ((shown,),)
