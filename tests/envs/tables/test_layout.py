import logging
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsys.envs.errors import TableError
from rlsys.envs.tables.datasets.records import user_rows
from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.reading.layout import LayoutOptions, find_table, find_table_in_columns
from rlsys.envs.tables.table import Table

PLAIN = "Name,Mass,Size / x,1,2 / y,3,4"


def rows_of(text):
    """Rows are parted by slashes, and `~` is an empty one."""
    return [[] if row == "~" else row.split(",") for row in text.split(" / ")]


def padded(rows):
    """As a spreadsheet saves them, with every row at full width."""
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def find(rows, **stated):
    rows = rows_of(rows) if isinstance(rows, str) else rows
    return find_table(enumerate(rows, start=1), "t", LayoutOptions(**stated))


def cells(grid):
    return [list(grid.header), *map(list, zip(*grid.columns, strict=True))]


def text_of(grid):
    return " / ".join(map(",".join, cells(grid)))


def reads_as(text, expected, **stated):
    for save in (list, padded):
        grid = find(save(rows_of(text)), **stated)
        assert text_of(grid) == expected
        assert not grid.ambiguities
    return grid


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Report / ", ""),
        ("Report / Generated:,2024-01-01 / ", ""),
        ("Prepared by,Ann / Account,4711 / ~ / ", ""),
        ("Account holder,Ann / Opening balance,10 / Closing balance,20 / ~ / ", ""),
        ("Sales report, January 2024 / ", ""),
        ("``` / ", " / ```"),
        pytest.param("A line of a licence / " * 250, " / * A footnote" * 250, id="long"),
        ("", " / Source: a survey"),
        ("", " / Source:,a survey"),
        ("", " / ~ / Confidential / Page 1"),
        ("", " / * estimated"),
        ("", " / All figures are rounded to whole units"),
        ("", " / Exported on 3 May"),
        ("", " / ~ / Approved by,Bob"),
        ("", " / ~ / Assumptions / Tax rate,20% / Growth,5%"),
        ("", " / ~ / Total mass,4 / Heaviest,y"),
        ("", " / ---,---,---"),
        ("", " / Name,Mass,Size"),
    ],
)
def test_titles_and_notes_are_left_out_and_listed(above, below):
    text = above + PLAIN + below
    grid = reads_as(text, PLAIN)
    rows = rows_of(text)
    assert len(grid.left_out) == sum(map(bool, rows)) - 3
    for part in grid.left_out:
        number = int(part.place.removeprefix("line "))
        assert part.cells == [cell.strip() for cell in rows[number - 1]]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ("Name,Mass,Size / ,kg,-", "Name,Mass kg,Size"),
        ("Name,Mass,Size / -,,%", "Name,Mass,Size %"),
        ("Name,Mass,Size / (text),(kg),(m2)", "Name (text),Mass (kg),Size (m2)"),
        (",Measures,Other / Name,Mass,Size", "Name,Measures Mass,Other Size"),
        ("Name,Measures, / ,Mass,Size", "Name,Measures Mass,Measures Size"),
        ("Name,Sales, / ,2023,2024", "Name,Sales 2023,Sales 2024"),
        ("Name,Box, / ,Mass,Size / ,(kg),(cm)", "Name,Box Mass (kg),Box Size (cm)"),
        ("Name,Mass,Size / ,-,-", "Name,Mass,Size"),
        ("Crop,Yield,Yield / Kind,Spring,Autumn", "Crop Kind,Yield Spring,Yield Autumn"),
        ("Who,Body,Shoe / Name,Mass,Size", "Who Name,Body Mass,Shoe Size"),
        ("Name,Mass,Size / ---,---,---", "Name,Mass,Size"),
        *((same, same) for same in (",Mass,Size", "Name,Mass,", "Name,Mass,Mass", ",10,20")),
        *((same, same) for same in ("Crop,2023,2024", "Name,10,20", "Crop,Q1,Q2", "0,1,2")),
        ("Crop,2024-01-01,2024-02-01", "Crop,2024-01-01,2024-02-01"),
    ],
)
def test_a_header_of_several_rows_or_of_numbers(rows, header):
    reads_as(f"{rows} / x,1,2 / y,3,4", f"{header} / x,1,2 / y,3,4")


@pytest.mark.parametrize(
    "text",
    [
        "a,b / x,n/a / y,1 / z,2",
        "a,b / x,1 / y,2 / z,",
        "a,b / x,1 / y,2 / z",
        "a,b / ~ / x,1 / ~ / y,2 / ~ / z,",
        "a,b / x,1 / y,2 / ~ / z,3",
        "a,b,c / x,, / y,1,2 / z,3,4",
        "a,b / x, / y, / z,1",
        ",b / x,p / y,q / z,r",
        ",b,c / ~ / x,p,q / y,r,s / z,t,u",
        "a,b / x,pending / y,1 / z,2",
        "a,b, / x,pending,late / y,1, / z,2,",
        "a:,b: / x,p / y,q / z,r",
        "a / x / y / ~ / z",
        "Film,Year / Heat,1995 / Alien: Covenant,2017",
        "Task,Hours / Design,5 / Build,7 / Write the final user guide,",
        "Task,Hours,Owner / Design,5,Ada / Build,7,Ben / Test it on a few real users,, / Ship,,",
        "Name,Score / Ada,1 / Ben,2 / ~ / Cy,sick / Di,4 / Ed,5",
        "Name,Score / Ada,1 / Ben,2 / ~ / Cy,Absent / Di,4",
        "Name,City / Ada,Oslo / Ben,Rome / ~ / Cy,Bern / Di,Riga",
        "Task,Hours / Design,5 / Build,7 / Data in transit review,",
        pytest.param("a,b / x,1 / y,2 / *z," + " / w," * 20, id="sparse"),
        "Mass,Size / 5,1 / ,2 / 7,3 / ,4",
        "Name,Score / Ada,1 / Ben, / Cy,3 / Di, / Ed,4",
        "Name,City,Age / Ada,Oslo,1 / ,Rome,2 / Cy,Bern,3 / Di,Riga,4 / Ed,Graz,5",
        "Region,Shop,Sales / North,A,1 / ,B,2 / South,C,3 / North,D,4 / ,E,5",
        "Shop,Region,Sales / A,North,1 / B,,2 / C,South,3 / D,,4",
    ],
)
def test_rows_with_gaps_are_data(text):
    grid = find(text)
    assert cells(grid) == padded([row for row in rows_of(text) if row])
    assert not grid.left_out
    assert not grid.ambiguities


@pytest.mark.parametrize(
    "text",
    [
        "x,1.5 / y,2.5",
        "7 / 8 / 9",
        "1,2,9 / 4,5,6 / 7,8,3",
        "Heat,1995 / Alien,1979",
        "2024-01-02,Ada / 2024-01-03,Ben",
        "Ada,ada@x.org / Ben,ben@x.org",
        "Ada,5 / Ben,sick / Cy,7",
        "A-17,Nut,3 / A-18,Bolt,4",
    ],
)
def test_a_table_with_no_header_keeps_its_first_row(text):
    reads_as(text, "," * (len(rows_of(text)[0]) - 1) + f" / {text}")


SALES = "Region,Sales / North,100 / South,200 / East,50"
PEOPLE = "Name,City / Ada,Oslo / Ben,Rome"


@pytest.mark.parametrize("between", ["~", "~ / ~ / Stock", "~ / In the store / ~"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SALES, "Product,Stock / Bolts,9000 / Nuts,7000"),
        (SALES, "Teil,Lager,Preis / Bolts,9000,2 / Nuts,7000,3"),
        (SALES, "Region,Costs / North,10 / South,20"),
        (SALES, "Fruit,2023,2024 / Figs,1,2"),
        (SALES, PEOPLE),
        (PEOPLE, SALES),
        (PEOPLE, "Product,Supplier / Nuts,Acme / Bolts,Zenit"),
        ("Day,Who,Paid / 2024-01-02,Ada,3 / 2024-01-03,Ben,4", SALES),
        ("Obst,Menge / Feige,3 / Birne,4", "Teil,Lager,Preis / Bolzen,9000,2 / Mutter,7000,3"),
    ],
)
def test_a_table_below_is_another_table(first, second, between):
    text = f"{first} / {between} / {second}"
    (other,) = reads_as(text, first).left_out
    assert other.cells == rows_of(second)[0]
    assert "--table-number 2" in other.reason
    reads_as(text, second, table_number=2)
    reads_as(text, second, header_line=rows_of(text).index(rows_of(second)[0]) + 1)


def test_a_table_below_needs_no_empty_row():
    reads_as(f"{SALES} / Product,Stock / Bolts,9000", SALES)


def beside(left, right, drop=0):
    left, right = padded(rows_of(left)), padded([[]] * drop + rows_of(right))
    height = max(len(left), len(right))
    left, right = (padded(rows + [[]] * (height - len(rows))) for rows in (left, right))
    return " / ".join(",".join([*a, "", *b]) for a, b in zip(left, right, strict=True))


@pytest.mark.parametrize(
    ("second", "drop"),
    [
        ("Product,Stock / Bolts,9000 / Nuts,7000", 0),
        ("Product,Stock / Bolts,9 / Nuts,7 / Pins,1 / Pegs,2 / Rods,3", 0),
        ("Product,Stock / Bolts,9 / Nuts,7 / Pins,1", 2),
        ("Region,Costs / South,1 / East,2 / North,3", 0),
        ("Region,Sales / West,1 / Centre,2 / Isles,3", 0),
    ],
)
def test_a_table_beside_is_another_table(second, drop):
    reads_as(beside(SALES, second, drop), SALES)
    reads_as(beside(SALES, second, drop), second, table_number=2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Name,Mass,Size / x,1,2 / ~ / y,3,4", PLAIN),
        ("Name,Mass,Size / x,1,2 / ~ / NAME,MASS,SIZE / y,3,4", PLAIN),
        ("Name,,Mass,Size / x,,1,2 / y,,3,4", PLAIN),
        ("Name,Mass,,Size / x,1,,2 / y,3,,4", PLAIN),
        ("a,b,,c,d / x,1,,2,3 / y,4,,5,6 / z,7,,,", "a,b,c,d / x,1,2,3 / y,4,5,6 / z,7,,"),
        *(
            (
                f"a,b,,c,d / x,p,,2,3 / y,q,,5,6 / {label},,,7,9",
                f"a,b,c,d / x,p,2,3 / y,q,5,6 / {label},,7,9",
            )
            for label in ("Total", "")
        ),
        (f"{PEOPLE} / ~ / Cy,Manager / Di,Clerk", f"{PEOPLE} / Cy,Manager / Di,Clerk"),
        ("a,b,,c,d / x,1,,p,3 / y,4,,q,6", "a,b,c,d / x,1,p,3 / y,4,q,6"),
    ],
)
def test_gaps_and_repeated_headers_do_not_part_a_table(text, expected):
    reads_as(text, expected)


@pytest.mark.parametrize(
    "text",
    [
        "Item,Cost / Fruit: / Fig,1 / Pear,2 / Veg: / Kale,3",
        "Item,Cost / Fruit / Fig,1 / Pear,2 / ~ / Veg / Kale,3",
        "Fruit / Item,Cost / Fig,1 / Pear,2 / ~ / Veg / Item,Cost / Kale,3",
    ],
)
def test_headings_become_a_column(text):
    reads_as(text, "Item,Cost,Section / Fig,1,Fruit / Pear,2,Fruit / Kale,3,Veg")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "a,b,c / N / p,1,2 / q,3,4 / S / r,5,6 / s,7,8",
            "a,b,c,Section / p,1,2,N / q,3,4,N / r,5,6,S / s,7,8,S",
        ),
        ("a,b,c / ,,$ / N,p,1 / ,q,2 / S,r,3 / ,s,4", "a,b,c $ / N,p,1 / N,q,2 / S,r,3 / S,s,4"),
        ("a,b,c / N / ,p,1 / ,q,2 / S / ,r,3", "a,b,c / N,p,1 / N,q,2 / S,r,3"),
        ("a,b,c / N,p,1 / ,q,2 / S,r,3 / ,s,4", "a,b,c / N,p,1 / N,q,2 / S,r,3 / S,s,4"),
        (
            "a,b,c / N,p,1 / ,q,2 / ,r,3 / S,p,4 / ,q,5 / E,q,6",
            "a,b,c / N,p,1 / N,q,2 / N,r,3 / S,p,4 / S,q,5 / E,q,6",
        ),
        (
            "Order,b,c / 71,p,1 / ,q,2 / 94,r,3 / ,s,4",
            "Order,b,c / 71,p,1 / 71,q,2 / 94,r,3 / 94,s,4",
        ),
        (
            "a,b,c,d / 2023,N,p,1 / ,,q,2 / ,S,p,3 / 2024,N,p,4 / ,,q,5",
            "a,b,c,d / 2023,N,p,1 / 2023,N,q,2 / 2023,S,p,3 / 2024,N,p,4 / 2024,N,q,5",
        ),
        (
            "a,b,c / N,,3 / ,p,1 / ,q,2 / S,,9 / ,r,4 / ,s,5",
            "a,b,c / N,,3 / N,p,1 / N,q,2 / S,,9 / S,r,4 / S,s,5",
        ),
        (
            "a,b,c / N,p,1 / ,q,2 / N Total,,3 / S,r,4 / S Total,,4 / ,,7",
            "a,b,c / N,p,1 / N,q,2 / N Total,,3 / S,r,4 / S Total,,4 / ,,7",
        ),
    ],
)
def test_a_label_that_is_written_once_reaches_each_row_of_its_group(text, expected):
    reads_as(text, expected)


@pytest.mark.parametrize(
    ("text", "flag", "ways_out"),
    [
        (
            "a,b,c / N,p,1 / ,q,2 / ,r,3 / S,s,4 / E,t,5",
            "blank_labels",
            {"fill": ["N", "N", "N", "S", "E"], "keep": ["N", "", "", "S", "E"]},
        ),
        (
            "a,b / N, / p,1 / q,2 / S, / r,3 / s,4",
            "lone_cells",
            {"drop": [*"pqrs"], "keep": [*"NpqSrs"]},
        ),
        (
            "a,b / p,1 / q,2 / Contact: Ann,",
            "lone_cells",
            {"drop": ["p", "q"], "keep": ["p", "q", "Contact: Ann"]},
        ),
        ("x,10,20,30 / y,4,9,2", "header_line", {0: ["x", "y"], 1: ["y"]}),
    ],
)
def test_what_is_undecidable_is_an_ambiguity_with_a_way_out(text, flag, ways_out):
    ambiguity = find(text).ambiguities[0]
    assert ambiguity.column == 0
    for value, first_column in ways_out.items():
        assert f"--{flag.replace('_', '-')} {value}" in ambiguity.reason
        grid = find(text, **{flag: value})
        assert (list(grid.columns[0]), list(grid.ambiguities)) == (first_column, [])


def test_a_short_row_whose_cells_have_moved_is_an_ambiguity():
    grid = find("Name,City,Age / Ada,Oslo,31 / Ben,45 / Cy,Rome,28")
    assert [ambiguity.column for ambiguity in grid.ambiguities] == [1, 2]
    assert "Line 3 has 2 cells" in grid.ambiguities[0].reason


@pytest.mark.parametrize(
    ("text", "stated", "message"),
    [
        (SALES, {"table_number": 2}, "no table 2, only 1"),
        (SALES, {"header_line": 9}, "line 9"),
        (SALES, {"header_line": 4}, "at least one row"),
        ("a,b / 1,2 / 1,2,3 / 4,5", {}, "t:3: found 3 cells"),
    ],
)
def test_what_cannot_be_read_is_named(text, stated, message):
    with pytest.raises(TableError, match=message):
        find(text, **stated)


def test_a_lone_cell_far_down_a_nameless_column_is_kept():
    rows = [[str(number), "a", ""] for number in range(1500)]
    grid = find([["n", "x", ""], *rows, ["0", "b", "needle"], *rows])
    assert grid.columns[2] == [""] * 1500 + ["needle"] + [""] * 1500


def test_a_stray_cell_costs_only_itself():
    rows = [*enumerate(rows_of(PLAIN), start=1), (4, {}), (1_048_576, {16_383: "stray"})]
    tracemalloc.start()
    grid = find_table(rows, "t")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (text_of(grid), grid.left_out[0].place) == (PLAIN, "line 1048576")
    assert peak < 100_000


def test_a_file_of_questions_is_read_as_written(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rlsys"), "propagate", True)
    path = tmp_path / "questions.csv"
    path.write_text(
        "My questions\ntable,question,answer\na.csv,Who?,x\n,How many?,2\nb.csv,When?,1999\n"
        ",Total,3\n\nc.csv,Which?,Name\nd.csv,Where?,City\n\ne.csv,,\n"
    )
    tables = [row["table"] for _, row in user_rows(path, ["table", "question"])]
    assert tables == ["a.csv", "", "b.csv", "", "c.csv", "d.csv", "e.csv"]
    assert "line 1 as a title" in caplog.text


def random_table(rng, holes=0.0):
    """A header and rows. The first column has names or dates, and some other has amounts."""

    def word():
        return "".join(rng.choices("bdfgklprvz", k=5)).title()

    kinds = [word() for _ in range(3)]
    date = lambda: f"20{rng.randint(10, 30)}-0{rng.randint(1, 9)}-{rng.randint(10, 28)}"  # noqa: E731
    amounts = [lambda: str(rng.randint(1, 999)), lambda: f"{rng.uniform(1, 9000):.2f}"]
    others = [word, date, lambda: rng.choice(kinds), lambda: str(rng.randint(0, 9)), *amounts]
    makers = [rng.choice([word, date]), *rng.choices(others, k=rng.randint(0, 4))]
    makers.append(rng.choice(amounts))
    rows = [
        [make() if not place or rng.random() >= holes else "" for place, make in enumerate(makers)]
        for _ in range(rng.randint(3, 30))
    ]
    return [[word() for _ in makers], *rows]


def read(rows):
    grid = find(rows)
    return Table(*grid)


@pytest.mark.parametrize(("holes", "most_doubted"), [(0, 0), (0.1, 3)])
def test_a_clean_table_loses_nothing_and_is_seldom_in_doubt(holes, most_doubted):
    doubted = 0
    for seed in range(200):
        rows = random_table(random.Random(seed), holes)
        table = read(rows)
        assert (cells(table), table.left_out) == (rows, []), seed
        doubted += bool(table.ambiguities)
    assert doubted <= most_doubted


def decorated(rng, clean):
    header, *rows = clean
    amounts = [float(row[-1]) for row in rows]
    if rng.random() < 0.3:
        rows.insert(rng.randint(1, len(rows) - 1), rng.choice([[], header]))
    figures = {"Total": sum(amounts), "Average": sum(amounts) / len(amounts), "Max": max(amounts)}
    for label in list(figures)[: rng.randint(0, 3)]:
        row = [""] * (len(header) - 1) + [f"{figures[label]:.2f}"]
        row[rng.randrange(len(header) - 1)] = label
        rows.append(row)
    above = rng.choice([[], [["A report"]], [["A report"], ["Generated:", "today"], []]])
    below = rng.choice([[], [["Source: us"]], [[], ["Draft"]], [[], *random_table(rng)]])
    rows, spacer = [header, *rows], rng.randrange(1, 3 * len(header))
    if spacer < len(header) and not below[1:]:
        rows = [row and [*row[:spacer], "", *row[spacer:]] for row in rows]
    indent = [""] * rng.choice([0, 0, 2])
    return padded([indent + row for row in (*above, *rows, *below)])


def test_a_decorated_table_reads_as_the_clean_one():
    for seed in range(200):
        rng = random.Random(seed)
        clean = random_table(rng)
        table = read(decorated(rng, clean))
        assert (cells(table), table.ambiguities) == (clean, []), seed


def test_a_long_table_is_read_as_a_short_one_is():
    rows = [[f"r{row}", "p", str(row % 97)] for row in range(3000)]
    header, total = ["Name", "Kind", "Size"], ["", "Total", str(sum(r % 97 for r in range(3000)))]
    sheet = [["Report"], header, *rows[:1500], [], header, *rows[1500:], total, [], *rows_of(SALES)]
    assert cells(read(sheet)) == [header, *rows]


CELLS = st.sampled_from(["", "", "", "a", "Name", "B:", "1", "3", "2024", "Total", "* x", "-"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(CELLS, max_size=6), min_size=1, max_size=9))
def test_any_sheet_reads_the_same_by_rows_and_by_columns(rows):
    def outcome(read, *arguments, **keywords):
        try:
            grid = read(*arguments, "t", **keywords)
        except TableError as fault:
            return str(fault)
        return cells(grid), Table(*grid).left_out, grid.ambiguities

    columns, numbers = list(zip(*padded(rows), strict=True)), range(1, len(rows) + 1)
    by_columns = outcome(find_table_in_columns, columns, numbers, lengths=list(map(len, rows)))
    assert by_columns == outcome(find_table, zip(numbers, rows, strict=True))


def test_a_total_is_named_by_its_line():
    table = read(rows_of("Report / ~ / a,b / x,1 / ~ / y,2 / Total,3"))
    assert [part.place for part in table.left_out] == ["line 1", "line 7"]


def test_the_options_reach_a_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(f"{SALES} /  / {PEOPLE}".replace(" / ", "\n"))
    assert text_of(read_table(path, table_number=2)) == PEOPLE


def test_a_ditto_mark_repeats_the_cell_above_and_one_missing_id_stays_missing(tmp_path):
    path = tmp_path / "parts.csv"
    path.write_text("Order no,Supplier,Cost\n71,Acme,5\n72,〃,3\n,〃,9\n73,Zenith,40\n", "utf-8")
    table = read_table(path)
    assert table.columns[:2] == (("71", "72", "", "73"), ("Acme", "Acme", "Acme", "Zenith"))
    assert not table.ambiguities
