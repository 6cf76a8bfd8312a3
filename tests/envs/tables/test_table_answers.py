import json
import math
import pickle
from itertools import chain, permutations

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import make_examples, read_split
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.results import NO_TARGET
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.table import Table
from tests.support.worlds import spell, walk

TABLE = "Name,Team,Wins,Rate\nAda,red,3,5\nBo,,4,500\nCy,red,50,7\n"


def posed(folder, answer, question="Who won?", **labels):
    (folder / "t.csv").write_text(TABLE)
    record = {"question": question, "table": "t.csv", "answer": answer, **labels}
    (folder / "q.jsonl").write_text(json.dumps(record))
    (question,) = read_split(folder / "q.jsonl")
    problem, target = make_examples([question], [])[0]
    assert numba.typeof(target) == numba.typeof(NO_TARGET)
    return question.on(problem.table), target


def tables(width):
    row = st.tuples(*[st.sampled_from(["a", "b", "1", ""])] * width)
    return st.lists(row, min_size=1, max_size=3).filter(lambda rows: any(chain(*rows)))


@given(st.data(), st.integers(1, 3), st.booleans())
def test_grading_agrees_with_trying_every_order_of_columns(data, width, ordered):
    gold, order = data.draw(tables(width)), data.draw(st.permutations(range(width)))
    rows = data.draw(tables(width) | st.lists(st.sampled_from(gold), max_size=4) | st.just(gold))
    rows = [[row[column] for column in order] for row in rows]
    gather = list if ordered else set
    right = any(
        gather(tuple(row[column] for column in columns) for row in rows) == gather(gold)
        for columns in permutations(range(width))
    )
    assert WrittenAnswer.read(json.dumps(gold), ordered).accepts(chain(*rows), width) == right


@pytest.mark.parametrize(
    ("asked", "gold", "cells", "width", "right"),
    [
        ("Mean by name?", [["Ada", "3.33"]], ["3.3333", "ada"], 2, True),
        ("Mean by name?", [["Ada", "3.33"]], ["3.34", "Ada"], 2, False),
        ("Mean by name?", [["Ada", "3.33"]], ["Ada", "3.33"], 1, False),
        ("Mean wins?", [["3.3"]], ["3.31", "3.32"], 1, False),
        ("What share won?", [["0.333"]], ["33.3333"], 1, True),
        ("What percentage won?", [["50"]], ["0.5"], 1, True),
        ("Share by name?", [["a", "0.5"], ["b", "0.005"]], ["a", "50", "b", "0.5"], 2, True),
        ("Share by name?", [["a", "0.5"], ["b", "0.2"]], ["a", "50", "b", "0.2"], 2, False),
        ("Mean wins?", [["0.333"]], ["33.3333"], 1, False),
        ("Lowest rate?", [["5"]], ["500"], 1, False),
        ("True or false: Ada won", [["yes"]], ["true"], 1, True),
        ("True or false: Ada won", [["yes"]], ["false"], 1, False),
        ("Did Ada win?", [["yes"]], ["true"], 1, False),
    ],
)
def test_the_forms_that_an_answer_may_take(tmp_path, asked, gold, cells, width, right):
    question, _ = posed(tmp_path, gold, asked)
    size = len(pickle.dumps(question))
    assert question.accepts(cells, width) == right
    assert len(pickle.dumps(question)) == size


def test_a_target_holds_the_rows_as_items(tmp_path):
    gold = [["red", "3"], [None, 2.25], ["red", "3.0"]]
    _, target = posed(tmp_path, gold, columns=["Team", "Wins"])
    assert (target.item_count, target.is_ordered, target.columns) == (3, False, 0b110)
    assert target.rows.tolist() == [[0, 1], [-1, 2]]
    assert sorted(target.cells.tolist()) == [[1, 0, 0], [1, 2, 0], [2, 0, 1]]
    np.testing.assert_allclose(target.numbers, [[math.nan, 0], [3, 0], [2.25, 0.005]], atol=1e-5)
    assert np.isnan(target.values).all()
    _, target = posed(tmp_path, gold, ordered=True, columns=["Team", "Losses"])
    assert (target.rows.tolist(), target.columns) == ([[0, 1], [-1, 2], [0, 1]], 0)
    assert posed(tmp_path, [["no"]], "True or false: Ada won")[1].values[1] == 0


@pytest.mark.parametrize("answer", [None, []])
def test_a_question_that_the_table_cannot_answer_accepts_nothing(tmp_path, answer):
    question, target = posed(tmp_path, answer, "Did Di win?", cause="value", words="Di")
    assert (question.is_answerable, question.cause, question.cause_words) == (False, "value", "Di")
    assert not any(map(question.accepts, [[], [""], ["[]"]]))
    assert target.rows.shape == (0, 0)
    with pytest.raises(DataError, match="has no answer"):
        posed(tmp_path, "")


def test_the_official_rules_know_one_column():
    question = read_split(EXAMPLE_SET)[0]
    items, (_, target) = question.answer_text.split("|"), make_examples([question], [])[0]
    assert question.accepts(items)
    assert not question.accepts(items * 2, 2)
    assert target.rows.tolist() == [[item] for item in range(len(items))]
    assert numba.typeof(target) == numba.typeof(NO_TARGET)


def is_rewarded(problem, target, actions):
    _, offered, rewarded = look_ahead(problem.world, target, np.array(actions[:-1], np.int32))
    assert actions[-1] in offered
    return rewarded[actions[-1]]


def problem_on_wins(question):
    header, *rows = (line.split(",") for line in TABLE.splitlines())
    return ProblemMaker(Table.from_rows(header, rows)).pose(question)


@pytest.mark.parametrize("ordered", [False, True])
def test_the_kernel_rewards_just_the_tables_that_a_question_accepts(tmp_path, ordered):
    asked = "is all of the top 2 in red the highest average wins or total, sorted descending?"
    problem, random = problem_on_wins(asked), np.random.default_rng(0)
    programs = [walk(problem, random) for _ in range(100)]
    results = [problem.program(actions).run() for actions in programs]
    golds = {
        gold: None
        for rows in (result.rows for result in results)
        for gold in (rows, rows[::-1], rows[1:], rows + rows[:1], tuple(r[::-1] for r in rows))
        if any(chain(*gold))
    }
    shapes, faults = set(), []
    for gold in golds:
        question, target = posed(tmp_path, gold, asked, ordered=ordered)
        for actions, result in zip(programs, results, strict=True):
            is_right = question.accepts(result.answer, len(result.columns))
            if is_rewarded(problem, target, actions) != is_right:
                faults.append((problem.program(actions), result.rows, gold, is_right))
            shapes |= {(len(gold) > 1, len(gold[0]) > 1)} if is_right else set()
    assert not faults
    assert len(shapes) == 4


@pytest.mark.parametrize(
    ("columns", "rewarded"),
    [([], "Wins Rate"), (["Name", "Wins"], "Wins"), (["Name", "Rate"], "Rate"), (["Name"], "")],
)
def test_a_reward_needs_just_the_columns_that_the_question_names(tmp_path, columns, rewarded):
    problem = problem_on_wins(asked := "who has the least?")
    _, target = posed(tmp_path, [["Ada"]], asked, columns=columns)
    for column in ("Wins", "Rate"):
        actions = spell(problem, f'argmin("{column}") | cells("Name")')
        assert is_rewarded(problem, target, actions) == (column in rewarded)


@pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="the kernel's check is looser or stricter than grading",
)
@pytest.mark.parametrize(
    ("asked", "printed", "gold"),
    [
        ("what share is red?", 'where("Team", "red") | count() | overall() | percent()', [[0.667]]),
        ("wins and rate", 'cells("Wins") | cells("Rate")', [[3, 5], [500, 4], [50, 7]]),
    ],
    ids=["a share at the other scale", "cells swapped within one row"],
)
def test_where_the_kernel_is_known_to_differ(tmp_path, asked, printed, gold):
    problem, (question, target) = problem_on_wins(asked), posed(tmp_path, gold, asked)
    result = problem.program(actions := spell(problem, printed)).run()
    is_right = question.accepts(result.answer, len(result.columns))
    assert is_rewarded(problem, target, actions) == is_right
