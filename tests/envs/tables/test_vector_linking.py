import numpy as np
import pytest

from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.linking.affinities import NEAREST_WORD
from rlsys.envs.tables.linking.headers import header_parts, spelled_out
from rlsys.envs.tables.linking.linker import IN_CELL
from rlsys.envs.tables.linking.vector_linker import VectorLinker
from rlsys.envs.tables.linking.vectors import VECTOR_WIDTH, WordVectors, unit, word_vectors
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table

VECTORS = word_vectors("minilm-128")
VETS = Table(
    ["Name", "Country", "Physician", "body_mass_g", "unitPrice", "QTYORDERED", "Seen"],
    [
        ["Bramble", "Clover", "Marble", "Brook"],
        ["Austria", "Italy", "Norway", "Portugal"],
        ["Okafor", "Lindqvist", "Okafor", "Haddad"],
        ["3200", "4100", "5000", "2800"],
        ["12", "30", "7", "18"],
        ["61", "64", "62", "69"],
        ["2024-03-04", "2024-03-09", "2024-03-10", "2024-03-11"],
    ],
)
LINKER = VectorLinker(VETS, VECTORS)


def offered(question, table=VETS):
    problem = ProblemMaker(table).pose(question)
    return set(problem.program(range(len(problem.world.actions))).tokens())


@pytest.mark.parametrize(
    ("header", "parts"),
    [
        ("lifeExp", "life exp"),
        ("body_mass_g", "body mass g"),
        ("QUANTITYORDERED", "quantity ordered"),
        ("shippingaddress", "shipping address"),
        ("HTTPStatus", "http status"),
        ("custid", "cust id"),
        ("Win %", "win percent"),
        ("carpet", "carpet"),
        ("xqzvwk", "xqzvwk"),
    ],
)
def test_a_header_is_taken_apart(header, parts):
    assert header_parts(header, VECTORS) == parts.split()


def test_short_forms_are_spelled_out():
    assert {"expectancy", "quantity"} <= set(spelled_out(["life", "exp", "qty"]))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("price>=12", "price at least 12"),
        ("price <= 12", "price at most 12"),
        ("price > 12", "price above 12"),
        ("price<12", "price below 12"),
        ("country != italy", "country is not italy"),
        ("price ≠ 12", "price is not 12"),
        ("price = 12", "price is 12"),
        ("price 12+", "price 12 or more"),
        ("price / mass", "price per mass"),
        ("highest unitprice", "highest unit price"),
        ("avreage pirce", "average price"),
        ("higest physcian", "highest physician"),
        ("lindqvist", "lindqvist"),
        ("prize", "prize"),
    ],
)
def test_symbols_joined_headers_and_slips_are_read_as_words(text, read):
    assert LINKER.words_of(text) == read.split()


@pytest.mark.parametrize(
    ("word", "column"),
    [
        ("doctor", "Physician"),
        ("weight", "body_mass_g"),
        ("cost", "unitPrice"),
        ("quantity", "QTYORDERED"),
    ],
)
def test_a_word_is_linked_to_the_header_of_like_meaning(word, column):
    links = LINKER.link([word])
    assert VETS.names[links.affinities[:, 0, NEAREST_WORD].argmax()] == column
    assert links.relations[VETS.names.index(column), 0, :IN_CELL].any()


@pytest.mark.parametrize(
    ("question", "step", "names"),
    [
        ("who has price > 12?", 'above("unitPrice", 12)', "Clover Brook"),
        ("country != norway", 'where_not("Country", "norway")', "Bramble Clover Brook"),
        ("who is from portgual?", 'where("Country", "portugal")', "Brook"),
        ("who is austrian?", 'where("Country", "austria")', "Bramble"),
        ("who is italian?", 'where("Country", "italy")', "Clover"),
        ("who came on mondays?", 'where(weekday("Seen"), "monday")', "Bramble Brook"),
        ("who came at the weekend?", 'where(weekday("Seen"), "weekend")', "Clover Marble"),
        ("names that start with Br", 'where("Name", prefix("br"))', "Bramble Brook"),
        ("names ending in 'ble'", 'where("Name", suffix("ble"))', "Bramble Marble"),
        ("names that contain the letter o", 'where("Name", part("o"))', "Clover Brook"),
    ],
)
def test_a_suggested_filter_keeps_the_rows_that_are_meant(question, step, names):
    assert step in offered(question)
    assert parse_program(f'{step} | cells("Name")', VETS).run().answer == tuple(names.split())


@pytest.mark.parametrize("word", ["australia", "australian"])
def test_a_real_word_is_no_slip_for_another(word):
    assert not [step for step in offered(f"how many {word}?") if "austria" in step]


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("True", "False"), ("Y", "N"), ("yes", "no")]
)
def test_a_column_of_flags_is_a_property(yes, no):
    table = Table(["Name", "is_insured"], [["ash", "elm", "oak", "yew"], [yes, no, "", yes]])

    def kept(question):
        steps = [s for s in offered(question, table) if s.startswith('where("is_insured", "')]
        return {parse_program(f'{s} | cells("Name")', table).run().answer for s in steps}

    assert kept("who is insured?") == {("ash", "yew"), ("elm",)}
    assert kept("list the names") == set()


def test_vectors_are_units_and_zero_for_an_unknown_word():
    doctor, physician, gravel, unknown = VECTORS.of(["doctor", "physician", "gravel", "xqzvwk"])
    assert np.linalg.norm(doctor) == pytest.approx(1, abs=0.02)
    assert doctor @ physician > 0.6 > 0.3 > doctor @ gravel
    assert not unknown.any()
    assert VECTORS.of([]).shape == (0, VECTOR_WIDTH)


def test_a_word_that_is_unknown_takes_the_vector_of_its_root():
    vectors = WordVectors(["walk"], np.full((1, VECTOR_WIDTH), 26, np.int8))
    assert (vectors.has("walking"), vectors.has("talking")) == (True, False)
    np.testing.assert_array_equal(*vectors.of(["walk", "walking"]))
    assert not unit(vectors.of(["talking"])).any()
