import numpy as np
import pytest

from rlsys.envs.errors import GlossaryError
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.operators import OPCODES
from rlsys.envs.tables.language.program import Program, Step
from rlsys.envs.tables.linking.glossary.entries import Entry, read_glossary, written
from rlsys.envs.tables.linking.glossary.terms import terms_on
from rlsys.envs.tables.linking.linker import IN_CELL
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.rowsets import members

HEADER = ["name", "st", "amt", "revenue", "Order #", "a > b", "opened", "sign"]
TABLE = Table.from_rows(
    HEADER,
    [
        ["Lost Sock Ltd", "C", "1,500", "1", "x, y", "Y", "2023-12-31", "1"],
        ["Birch", "A", "1,000", "2", 'say "z"', "N", "2024-01-01", "-1"],
        ["Cedar", "T", "300", "3", "x", "Y", "2024-06-01", "1"],
        ["Dune", "", "", "4", "y", "N", "2022-03-04", "-1"],
    ],
)
PLAIN = [(("sales",), "amt", None), (("has", "churned"), "st", [0])]


def meanings(source, table=TABLE):
    terms, misfits = terms_on(table, read_glossary(source))
    assert not misfits
    return [
        (term.words, table.names[term.column], term.literal and members(term.literal.rows).tolist())
        for term in terms
    ]


def posed(question, source):
    return ProblemMaker(TABLE).with_terms(terms_on(TABLE, read_glossary(source))[0]).pose(question)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.txt", "sales = amt\nhas churned = st = C"),
        ("g.txt", "# ours\r\n\r\n  Sales=AMT  # net\r\n“has churned” = 'st' == \"c\"\r\n"),
        ("g.yaml", "sales: amt\nhas churned: st = C\n"),
        ("g.csv", 'Term,Meaning\r\nsales,amt\r\n"has churned","st = ""C"""\r\n'),
        ("g.csv", "word;column;value\nsales;amt;\n;;\nhas churned;st;C\n"),
        ("g.tsv", "sales\tamt\nhas churned\tst=C\n"),
        ("g.json", '{"sales": "amt", "has churned": {"st": "C"}}'),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert meanings(tmp_path / name) == meanings(str(tmp_path / name)) == PLAIN


def test_mappings_and_lines_read_alike():
    assert meanings({"sales": "amt", "has churned": ("st", "C")}) == PLAIN
    assert meanings(["sales = amt", {"has churned": "st = C"}]) == PLAIN
    assert meanings("sales = amt\nhas churned = st = C") == PLAIN


@pytest.mark.parametrize(
    ("meaning", "column", "rows"),
    [
        ("Order #", "Order #", None),
        ("a > b", "a > b", None),
        ("a > b = Y", "a > b", [0, 2]),
        ("Order # = x, y", "Order #", [0]),
        ('Order # = "x", "y"', "Order #", [2, 3]),
        (written("Order #", 'say "z"'), "Order #", [1]),
        ("st = C or T", "st", [0, 2]),
        ("st != C", "st", [1, 2, 3]),
        ('st = ""', "st", [3]),
        ("sign = -1", "sign", [1, 3]),
        ("amt > $1,000", "amt", [0]),
        ("amt >= 1k", "amt", [0, 1]),
        ("amt < 1000", "amt", [2]),
        ("opened <= 2024-01-01", "opened", [0, 1, 3]),
    ],
)
def test_a_meaning_picks_its_rows_and_prints_as_a_program_that_does(meaning, column, rows):
    assert meanings(f"it = {meaning}") == [(("it",), column, rows)]
    if literal := terms_on(TABLE, (Entry("it", meaning),))[0][0].literal:
        steps = Step(OPCODES["where"], literal.field, literal), Step(OPCODES["cells"], 0)
        assert parse_program(str(Program(TABLE, steps)), TABLE).run().table_rows == rows


def test_a_bound_is_taken_in_its_columns_unit():
    table = Table(["wt", "share"], [["900 g", "2500 g", "1500 g"], ["0.1", "0.3", "0.5"]])
    found = meanings("heavy = wt > 2 kg\nlight = wt < 1000 g\nmost = share > 25%", table)
    assert [rows for *_, rows in found] == [[1], [0], [1, 2]]


@pytest.mark.parametrize("source", [["sales"], "sales =", "= amt", {"sales": 3}, 3, "gone.txt"])
def test_a_malformed_glossary_is_refused(source):
    with pytest.raises(GlossaryError):
        read_glossary(source)


def test_the_networks_see_what_they_would_if_the_table_had_the_words():
    cells = [["Ada", "Bo", "Cy", "Di"], ["C", "A", "C", "A"], ["5", "7", "8", "11"]]
    coded = Table(["name", "status", "x9"], cells)
    worded = Table(["name", "status", "revenue"], [cells[0], ["churned", "active"] * 2, cells[2]])
    terms, _ = terms_on(
        coded, read_glossary("revenue = x9\nchurned = status = C\nactive = status = A")
    )
    question = "Total revenues of those who did not churn?"
    taught = ProblemMaker(coded).with_terms(terms).pose(question).features
    np.testing.assert_equal(tuple(taught), tuple(ProblemMaker(worded).pose(question).features))


def test_a_term_overrides_the_linker_but_not_a_longer_cell():
    relations = posed("total revenue", "revenue = amt").features.relations[:, 1, :IN_CELL]
    assert np.flatnonzero(relations.any(axis=1)).tolist() == [HEADER.index("amt")]
    for question, column in {"how many were lost": "st", "amt of Lost Sock Ltd": "name"}.items():
        literals = posed(question, "lost = st = T").literals
        assert {TABLE.names[TABLE.fields[x.field].column] for x in literals if not x.kind} == {
            column
        }


def test_a_learned_entry_holds_on_like_tables_and_yields_to_the_users():
    learned = Entry("sales", "amt", header=tuple(HEADER))
    assert meanings([learned]) == [(("sales",), "amt", None)]
    assert meanings([learned, "sale = revenue"]) == [(("sale",), "revenue", None)]
    assert meanings([learned], Table(["amt", "other"], [["1"], ["2"]])) == []
