import io
import random
import re
import tracemalloc
import zipfile
from datetime import datetime, time, timedelta

import pytest
import python_calamine
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH

from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.formats.workbooks import binary
from rlsys.envs.tables.reading.formats.workbooks import workbook as workbooks
from rlsys.envs.tables.reading.grid import Grid, without_blanks
from rlsys.envs.tables.reading.reader import read_grid, read_table
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.views import View
from tests.envs.tables.files import contents, saved, workbook, written

SALES = [["Item", "Cost"], ["Nut", 10], ["Bolt", 120]]


def rewritten(path, change):
    """The workbook with each part's XML changed."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()), zipfile.ZIP_DEFLATED)
    return path


def formatted(path, cells):
    """An XLSX or XLS file whose second column has these values and number formats."""
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet, style = book.add_sheet("Data"), lambda code: xlwt.easyxf(num_format_str=code)
    else:
        book = xlsxwriter.Workbook(path)
        sheet, style = book.add_worksheet(), lambda code: book.add_format({"num_format": code})
    for row, (value, code) in enumerate([("Value", "General"), *cells]):
        sheet.write(row, 0, f"item {row}" if row else "Item")
        sheet.write(row, 1, value, style(code))
    book.save(path) if path.suffix == ".xls" else book.close()
    return path


def ods(path, *rows, manifest="<manifest/>"):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(
        row if row.startswith("<table:table-row") else f"<table:table-row>{row}</table:table-row>"
        for row in rows
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("META-INF/manifest.xml", manifest)
        archive.writestr(
            "content.xml", f'<table:table {spaces} table:name="S">{body}</table:table>'
        )
    return path


def cell(shown, kind="string", more="", **values):
    given = " ".join(f'office:{name.replace("_", "-")}="{v}"' for name, v in values.items())
    start = f'<table:table-cell office:value-type="{kind}" {given} {more}>'
    return f"{start}<text:p>{shown}</text:p></table:table-cell>"


def repeated(row, times):
    return f'<table:table-row table:number-rows-repeated="{times}">{row}</table:table-row>'


def test_a_sheet_reads_as_its_csv_file(tmp_path):
    book = workbook(
        Data=[
            [],
            [None, "Report"],
            [None, "Region", "Day", "Sold", None, "Paid", "Took"],
            [None, "North", datetime(2024, 1, 2), 3.0, None, True, timedelta(hours=26)],
            [None, None, datetime(2024, 1, 3, 9, 30), 0.1 + 0.2, None, False, None],
            [None, "South", None, "007", None, "#N/A", time(9, 30)],
        ]
    )
    book["Data"].merge_cells("B2:G2")
    book["Data"].merge_cells("B4:B5")
    book["Data"].merge_cells("G4:G5")
    assert contents(saved(book, tmp_path / "T.XLSX")) == {
        "Region": ["North", "North", "South"],
        "Day": ["2024-01-02", "2024-01-03 09:30:00", ""],
        "Sold": ["3", "0.3", "007"],
        "Paid": ["TRUE", "FALSE", "#N/A"],
        "Took": ["26:00:00", "", "09:30:00"],
    }


@pytest.mark.parametrize("from_1904", [False, True])
def test_values_agree_with_calamine(tmp_path, from_1904):
    rng = random.Random(0)
    makers = [
        lambda: "".join(rng.choices("aé中<&\n ", k=5)) + "z",
        lambda: rng.randrange(-(10**12), 10**12),
        lambda: rng.gauss() * 10 ** rng.randrange(-9, 9),
        lambda: datetime(1950, 1, 1) + timedelta(seconds=rng.randrange(4 * 10**9)),
        lambda: time(rng.randrange(24), rng.randrange(1, 60)),
        lambda: rng.random() < 0.5,
    ]
    book = workbook(Data=[list("abcdef"), *([make() for make in makers] for _ in range(100))])
    if from_1904:
        book.epoch = MAC_EPOCH
    path = saved(book, tmp_path / "t.xlsx")
    sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    columns = zip(*sheet.to_python(), strict=True)
    expected = {name: list(map(spell, cells)) for name, *cells in columns}
    assert contents(path) == expected
    (same,) = binary.xlsb_sheets(path.read_bytes())
    assert [cells[2].text for _, cells in same.rows()][1:] == expected["c"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
@pytest.mark.parametrize(
    "cells",
    [
        [
            (0.07, "0%", "7%"),
            (1, "0.00%", "100%"),
            (-0.12345, "0.0%;[Red]-0.0%", "-12.345%"),
            (15, '0"%"', "15"),
            (15, "0\\%", "15"),
            (0.5, "General", "0.5"),
            ("n/a", "0%", "n/a"),
        ],
        [(501, "00000", "00501"), (5011234, "00000\\-0000", "00501-1234"), (123, "00", "123")],
        [(5, '"$"#,##0.00', "5"), (-7.5, '"$"#,##0_);\\("$"#,##0\\)', "-7.5"), (1, "0", "1")],
        [(-5, '"$"#,##0.00', "-$5"), (7, "#,##0\\ [$€-407]", "7 €"), (2, "[$CHF]\\ 0", "CHF 2")],
        [(900, '0" g"', "900 g"), (2, 'General" kg"', "2 kg"), (3000, '0,"k"', "3000")],
        [(45337, "d-mmm-yy", "2024-02-15"), (1.5, "[h]:mm", "36:00:00")],
    ],
)
def test_a_number_keeps_its_digits_and_what_its_format_means(tmp_path, name, cells):
    path = formatted(tmp_path / name, [(value, code) for value, code, _ in cells])
    assert contents(path)["Value"] == [text for _, _, text in cells]


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: xml.replace('"', "'"),
        lambda xml: re.sub(r'<c (r="\w+") (s="\d+")', r"<c\n\2 \1", xml),
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: (
            re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")
            if "<worksheet" in xml
            else xml
        ),
        lambda xml: xml.replace(
            "schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"
        ),
    ],
)
def test_any_valid_spelling_of_the_xml_reads_alike(tmp_path, change):
    path = formatted(tmp_path / "t.xlsx", [(0.25, "0%"), (0.5, "0.0%")])
    assert contents(rewritten(path, change))["Value"] == ["25%", "50%"]


def test_an_opendocument_sheet(tmp_path):
    path = ods(
        tmp_path / "t.ods",
        "".join(map(cell, ["Region", "Margin", "Zip", "Fee", "When"])),
        cell("Far<text:s/><text:span>North</text:span>", more='table:number-rows-spanned="2"')
        + cell("13%", "percentage", value=0.125)
        + cell("00501", "float", value=501)
        + cell("$5.00", "currency", value=5, currency="USD")
        + cell("2 Jan", "date", date_value="2024-01-02"),
        "<table:covered-table-cell/>"
        + cell("50,0 %", "float", value=0.5)
        + cell("10,001", "float", value=10001)
        + cell("7,00 €", "currency", value=7, currency="EUR")
        + cell("9:30", "time", time_value="PT09H30M00S"),
        repeated('<table:table-cell table:number-columns-repeated="16384"/>', 10**6),
    )
    assert contents(path) == {
        "Region": ["Far North", "Far North"],
        "Margin": ["12.5%", "50%"],
        "Zip": ["00501", "10001"],
        "Fee": ["5 USD", "7 EUR"],
        "When": ["2024-01-02", "09:30:00"],
    }


def with_unknown_cost(folder, writer):
    match writer:
        case "openpyxl" | "error":
            unknown = "#DIV/0!" if writer == "error" else "=30*4"
            return saved(workbook(Data=[*SALES, ["Pin", unknown]]), folder / "t.xlsx")
        case "xlsxwriter":
            return formatted(folder / "t.xlsx", [(10, "0"), (120, "0"), ("=30*4", "0")])
        case "xlwt":
            return formatted(folder / "t.xls", [(10, "0"), (120, "0"), (xlwt.Formula("30*4"), "0")])
    rows = ["".join(map(cell, row)) for row in SALES]
    return ods(
        folder / "t.ods", *rows, cell("Pin") + '<table:table-cell table:formula="of:=30*4"/>'
    )


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter", "xlwt", "ods", "error"])
def test_an_unknown_value_makes_its_column_ambiguous_and_no_other(tmp_path, writer):
    path = with_unknown_cost(tmp_path, writer)
    (ambiguity,) = read_table(path).ambiguities
    assert ambiguity.column == 1
    assert "#DIV/0!" in ambiguity.reason if writer == "error" else "no saved" in ambiguity.reason
    table = read_table(path, formula_errors="empty")
    assert (table.columns[1], table.ambiguities) == (("10", "120", ""), [])


def test_a_formula_gives_its_saved_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Cost", "Name"])
        sheet.write_formula(1, 0, "=30*4", value=120)
        sheet.write_formula(1, 1, '="a"&"b"', value="ab")
    assert read_table(path).columns == (("120",), ("ab",))
    assert not read_table(path).ambiguities


@pytest.mark.parametrize("label", ["Total", None])
def test_an_unsaved_total_does_not_put_its_column_in_doubt(tmp_path, label):
    table = read_table(saved(workbook(Data=[*SALES, [label, "=SUM(B2:B3)"]]), tmp_path / "t.xlsx"))
    assert (table.columns[1], table.ambiguities) == (("10", "120"), [])
    assert table.left_out


def test_fractions_whose_format_cannot_be_seen_are_ambiguous(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "_sheets", lambda content, _: binary.xlsb_sheets(content))
    rows = [["Cost", "Margin"], [12.5, 0.25], [7, 0.4]]
    (ambiguity,) = read_grid(saved(workbook(Data=rows), tmp_path / "t.xlsb")).ambiguities
    assert (ambiguity.column, ambiguity.views) == (1, View.NUMBER)


def test_dropping_an_empty_column_renumbers_the_caveats():
    grid = Grid(
        ["", "a", "b"],
        [[""], ["1"], ["2"]],
        [LeftOut("line 3", "a note", columns=[0, 2])],
        [Ambiguity(2, View.TEXT, "")],
    )
    kept = without_blanks(grid, "")
    assert (kept.left_out[0].columns, kept.ambiguities[0].column) == ([1], 1)


def test_choosing_a_sheet(tmp_path):
    book = workbook(Empty=[], Old=[["a"], [1]], New=[["b"], [2]], More=[["b"], [3]], Spare=[])
    book["Old"].sheet_state = "hidden"
    book["New"].row_dimensions[2].hidden = True
    path = saved(book, tmp_path / "t.xlsx")
    assert contents(path, "more") == {"b": ["3"]}
    assert not read_grid(path, "more").left_out
    assert contents(path) == {"b": ["2"]}
    bearing = {part.place: list(part.columns) for part in read_grid(path).left_out}
    assert bearing == {"the sheet 'More'": [0], "the sheet 'Old'": []}
    with pytest.raises(TableError, match="no sheet 'Q1', only 'Empty', 'Old', 'New'"):
        read_table(path, "Q1")
    with pytest.raises(TableError, match="at least one row"):
        read_table(path, "Empty")


@pytest.mark.parametrize(
    ("name", "rows", "is_cover"),
    [
        ("Read me", [["Sheet", "What it holds"], ["Data", "Costs by item"]], True),
        ("README", [["Column", "Width"], ["Item", 20], ["Cost", 8]], True),
        ("Sheet1", [["Annual report"], [], ["The figures are on the next sheet."]], True),
        ("Sheet1", [["Annual report"], [2024]], True),
        ("Front", [["Title", "Costs"], ["Prepared by", "Ann"], ["Version", 2]], True),
        ("Notes", [["Pupil", "Mark"], ["Ann", 12], ["Bob", 15]], False),
        ("Staff", [["Name", "Team"], ["Ann", "Red"], ["Bob", "Blue"]], False),
        ("Title holders", [["Name", "Team"], ["Ann", "Red"], ["Bob", "Blue"]], False),
        ("Films", [["Title", "Director"], ["Heat", "Mann"]], False),
        ("Names", [["Name"], *([f"Guest {letter}"] for letter in "abcdefghijkl")], False),
    ],
)
def test_a_cover_is_passed_over(tmp_path, name, rows, is_cover):
    grid = read_grid(saved(workbook(**{name: rows, "Data": SALES}), tmp_path / "t.xlsx"))
    assert (list(grid.header) == SALES[0]) == is_cover
    assert (grid.left_out[-1].reason == "a cover") == is_cover


def test_a_password_is_named(tmp_path):
    wrapped = b"\xd0\xcf\x11\xe0" + bytes(500) + "EncryptedPackage".encode("utf-16-le")
    locked = ods(tmp_path / "t.ods", manifest="<manifest:encryption-data/>")
    for path in (written(tmp_path / "t.xlsx", wrapped), locked):
        with pytest.raises(TableError, match="has a password"):
            read_table(path)


def test_memory_follows_neither_the_extent_nor_the_repeats_of_a_string(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for row in range(3000):
            sheet.write_row(row, 0, ["long " * 6000, row] if row else ["Terms", "Id"])
        sheet.write("XFD1048576", "stray")
    read_table(saved(workbook(Data=SALES), tmp_path / "loads_the_libraries.xlsx"))
    tracemalloc.start()
    table = read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.columns[1][:2999] == tuple(map(str, range(1, 3000)))
    assert peak < 20_000_000


def test_small_workbooks_that_would_fill_the_memory_are_refused(tmp_path):
    padded = saved(workbook(Data=SALES), tmp_path / "padded.xlsx")
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(21_000_000))
    diagonal = workbook(Data=[{1 + row % 1000: row} for row in range(4000)])
    wide = cell("a", more='table:number-columns-repeated="40"')
    for path, message in [
        (padded, "unpacks to 21 MB"),
        (saved(diagonal, tmp_path / "diagonal.xlsx"), "stray cells"),
        (ods(tmp_path / "t.ods", repeated(wide, 10**6)), "repeated over 40,000,000"),
    ]:
        with pytest.raises(TableError, match=message):
            read_table(path)
