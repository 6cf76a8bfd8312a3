"""What the explanation page says, on answers that are made by hand. No browser is needed."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from rlsys.envs.tables.datasets.questions import CAUSES
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.printing import quote
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.caveats import LeftOut
from rlsys.qa.answering.explanation import explain
from rlsys.qa.answering.explanation.charts import charts
from rlsys.qa.answering.explanation.question import marked
from rlsys.qa.answering.explanation.steps import cards
from tests.support import plain
from tests.support.answers import STAFF, answer_of
from tests.support.worlds import EVERYTHING, EVERYTHING_ELSE, random_table, walk

SALES = Table.from_rows(
    ["Rep", "Region", "Date", "Units", "Price"],
    [
        ["Ada", "North", "2024-03-08", "10", "4"],
        ["Ben", "South", "2024-01-13", "6", "5"],
        ["Ada", "North", "2024-02-05", "8", "5"],
        ["Cy", "South", "2023-12-09", "-10", "8"],
        ["Di", "West", "2024-02-10", "4", "6"],
    ],
)


class Page(HTMLParser):
    """The tags of a page, its text, and the texts inside each class."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self._inside = set(), set(), "", {}
        self._open = []
        self.feed(html.partition("<body>")[2] or html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= set(dict(attributes))
        self._open.append(dict(attributes).get("class", "").split())

    def handle_endtag(self, tag):
        del self._open[-1:]

    def handle_data(self, text):
        self.text += text
        for name in {name for names in self._open for name in names} if text.strip() else ():
            self._inside.setdefault(name, []).append(text.strip())

    def __getitem__(self, name):
        return self._inside.get(name, [])


def traced(printed, table=SALES):
    program = parse_program(printed, table)
    return program, program.trace_steps()


@pytest.mark.parametrize("question", [EVERYTHING, EVERYTHING_ELSE], ids=["some", "others"])
def test_any_program_is_traced_as_it_runs_and_can_be_shown(question):
    random = np.random.default_rng(0)
    problem = ProblemMaker(random_table(random, 30)).pose(question)
    for _ in range(200):
        program = problem.program(walk(problem, random))
        traces, rows = program.trace_steps(), list(range(30))
        for step, trace in zip(program.steps, traces, strict=True):
            if OPERATORS[step.operator].role > Role.STEP:
                break
            rows = plain.apply(program.table, step, rows)
            assert sorted(trace.rows) == rows, program
        used = {(row, c) for trace in traces for c in trace.used for row in trace.rows.tolist()}
        cells = set(program.run().cells)
        # A step on figures alone has no rows in which to mark any.
        assert used <= cells if any(t.rows is None for t in traces) else used == cells, program

        shown = cards(program, traces)
        numbers = [line.number for card in shown for line in card.lines]
        assert numbers == list(range(1, len(traces) + 1)), program
        for card in shown:
            own = [traces[line.number - 1].rows for line in card.lines]
            kept = {row + 1 for rows in own if rows is not None for row in rows.tolist()}
            assert {number for number, _ in card.excerpt.rows} <= kept, program
        for bar in (bar for chart in charts(program, traces) for bar in chart.bars):
            assert 0 <= bar.start <= bar.start + bar.length < 100.001, program


@pytest.mark.parametrize(
    ("printed", "outcomes"),
    [
        ('where("Region", "south") | argmax("Units") | cells("Rep")', "2 rows / 1 row, Ben"),
        ('where("Region", "north") | sum("Units") | rest() | minus()', "2 rows, 18 / 0, 18"),
        ('above("Units", 99) | any()', "0 rows, no"),
        (
            'group("Region") | count() | overall() | ratio()',
            "3 groups, 2; 2; 1, 5, 0.4; 0.4; 0.2",
        ),
        (
            'group("Rep") | sum("Units") | top(figure, 2) | cells("Rep")',
            "4 groups, 4 figures / 2 groups, Ada; Ben",
        ),
        (
            'value("Units") | value("Price") | times() | sum(figure)',
            "5 figures, 5 figures, 5 figures, 54",
        ),
        (
            'where("Rep", "ada") | count() | versus() | above("Price", 5) | count() | is_equal()',
            "2 rows, 2 / 5 rows, 2 rows, 2, yes",
        ),
    ],
)
def test_each_step_says_what_it_kept_or_gave_and_shares_a_card_if_its_rows_stay(printed, outcomes):
    shown = cards(*traced(printed))
    assert " / ".join(", ".join(line.outcome for line in card.lines) for card in shown) == outcomes


@pytest.mark.parametrize(
    ("printed", "numbers"),
    [
        ('sort_down("Units") | cells("Rep")', [1, 3, 2, 5, 4]),
        ('minimum("Units")', [4, 5, 2, 3, 1]),
        ('group("Rep") | sum("Units") | top(figure, 2) | cells("Rep")', [1, 2, 3]),
    ],
)
def test_the_rows_that_tell_most_come_first(printed, numbers):
    assert [number for number, _ in cards(*traced(printed))[-1].excerpt.rows] == numbers


def large_table(height):
    filler = {f"Note {n}": ["words " * 100 * (n < 2)] * height for n in range(60)}
    kinds = ["common"] * (height - 3) + ["rare"] * 3
    columns = filler | {"Kind": kinds, "Mass": list(map(str, range(height)))}
    return Table(list(columns), list(columns.values()))


def test_used_cells_lead_however_far_down_and_right_they_lie_and_the_page_does_not_grow():
    sizes = []
    for height in (200, 2000):
        answer = answer_of(large_table(height), "rare mass", 'where("Kind", "rare") | sum("Mass")')
        (card,) = cards(answer.program, answer.program.trace_steps())
        number, cells = card.excerpt.rows[0]
        assert (number, card.excerpt.header[:2]) == (height - 2, ["Kind", "Mass"])
        assert cells[:2] == [("rare", "tested"), (str(height - 3), "used")]
        page = explain(answer)
        assert page.index('<td class="used">') < page.index("The beam") < page.index("The table")
        sizes.append(len(page))
    assert sizes[1] < 1.01 * sizes[0] < 200_000


def test_a_long_answer_is_cut_and_says_so():
    answer = answer_of(large_table(2000), "list each mass", 'cells("Mass")')
    assert "the first 500 of 2,000 rows" in explain(answer)
    assert "the first 60 of 2,000 rows" in answer._repr_html_()


@pytest.mark.parametrize(
    ("printed", "bars"),
    [
        ('group("Region") | sum("Units")', "North 18, West 4, South -4"),
        ('group(month("Date")) | count()', "January 1, February 2, March 1, December 1"),
        ('group(year_month("Date")) | count()', "2023-12 1, 2024-01 1, 2024-02 2, 2024-03 1"),
        ('group(weekday("Date")) | count()', "Monday 1, Friday 1, Saturday 3"),
        ('group("Price") | sum("Units")', "4 10, 5 14, 6 4, 8 -10"),
        (
            'group("Region") | sum("Units") | argmin(figure) | count()',
            "North 18, West 4, *South -4",
        ),
        ('max_mean("Price", "Region") | cells("Region")', "*South 6.5, West 6, North 4.5"),
        ('most_common("Rep")', "*Ada 2, Ben 1, Cy 1, Di 1"),
        ('sum("Units")', ""),
    ],
)
def test_a_chart_has_its_groups_in_their_own_order_or_by_size(printed, bars):
    drawn = [bar for chart in charts(*traced(printed)) for bar in chart.bars]
    assert ", ".join(f"{'*' * bar.is_kept}{bar.label} {bar.text}" for bar in drawn) == bars


def test_bars_start_at_zero_and_are_to_scale():
    (chart,) = charts(*traced('group("Price") | sum("Units")'))
    for bar in chart.bars:
        assert bar.length == pytest.approx(100 * abs(bar.value) / 24)
        assert bar.start + bar.length * (bar.value < 0) == pytest.approx(chart.zero)


def test_of_many_groups_a_chart_keeps_both_ends_unless_they_have_an_order():
    numbers = [str(7 * n % 100) for n in range(100)]
    table = Table(["Shop", "Week", "Sold"], [[f"shop {n}" for n in numbers], numbers, numbers])
    (by_shop,) = charts(*traced('group("Shop") | sum("Sold")', table))
    assert [bar.value for bar in by_shop.bars] == [*range(99, 93, -1), *range(5, -1, -1)]
    assert by_shop.omitted == 88
    (by_week,) = charts(*traced('group("Week") | sum("Sold")', table))
    assert [bar.value for bar in by_week.bars] == list(range(100))


@pytest.mark.parametrize(
    ("question", "word", "typed"),
    [
        ("What is the (Größe)?", "grosse", "Größe"),
        ("Is age >= 30, or the height?", "height", "height"),
        ("Is age >= 30?", "least", ">="),
        ("What is the total salry of Legal?", "salary", "salry"),
    ],
)
def test_a_word_that_was_read_is_found_as_it_was_typed(question, word, typed):
    read = ProblemMaker(STAFF).pose(question).words
    pieces = marked(question, read, [read.index(word)])
    assert "".join(text for text, _ in pieces) == question
    assert [text for text, is_marked in pieces if is_marked] == [typed]


def declined():
    answer = answer_of(STAFF, "What is the total Height?", 'sum("Age")')
    causes = np.zeros((5, len(CAUSES)))
    causes[4, CAUSES.index("column")] = 0.9
    return replace(answer, reason="There is no such column.", causes=causes)


def test_a_declined_page_marks_the_words_shows_the_columns_and_sets_the_guess_apart():
    page = Page(explain(declined()))
    assert page["reason"] == ["There is no such column."]
    assert set(page["unplaced"]) == {"Height"}
    assert set(STAFF.names) <= set(page["holdings"])
    assert {"A guess, not an answer", "195"} <= set(page["guess"])
    assert "Answer" not in page.text


def test_where_there_is_no_guess_no_result_is_shown():
    page = Page(explain(replace(declined(), has_guess=False)))
    assert "195" not in page.text
    assert not page["unplaced"]


def test_the_beam_gives_each_step_its_probability_and_score():
    answer = answer_of(STAFF, "total age", {'sum("Age")': 0.75, "count()": 0.25})
    assert Page(explain(answer))["token"] == ['sum("Age")', "0.75", "count()", "0.25"]
    beam = [candidate._replace(step_scores=np.array([-1.5])) for candidate in answer.beam]
    assert Page(explain(replace(answer, beam=beam)))["token"][:3] == ['sum("Age")', "0.75", "-1.50"]


@pytest.mark.parametrize("reason", [None, "<b>No.</b>"])
@pytest.mark.parametrize("groups", [3, 20])
def test_a_page_stands_alone_and_keeps_all_that_users_wrote_as_text(reason, groups):
    markup = "\"'><img src=x onload=y>"
    days = [f"{day} May 2024 {markup}" for day in range(1, groups + 1)]
    left_out = [LeftOut(f"line {markup}", f"a note {markup}", [f"Source {markup}"])]
    table = Table([f"Day {markup}", "Size"], [days * 2, ["2"] * 2 * groups], left_out)
    printed = f'group({quote(table.names[0])}) | sum("Size")'
    answer = answer_of(table, f"total size for each day {markup}", printed)
    answer = replace(answer, reason=reason)
    page = Page(explain(answer))
    for shown in (page, Page(answer._repr_html_())):
        assert not shown.tags & {"img", "script", "link", "a"}
        assert not shown.attributes & {"src", "href", "onload"}
    assert "svg" in page.tags
    assert all(f"{part} {markup}" in page.text for part in ("day", "line", "a note", "Source"))
