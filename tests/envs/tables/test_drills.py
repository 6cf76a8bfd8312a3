import json
import os
import re
import subprocess
import sys
from random import Random

import numpy as np
import pytest

from rlsys.envs.tables.datasets.drills import _COMPOSED_KINDS, _KINDS, _draw, make_drills
from rlsys.envs.tables.datasets.drills.ledgers import made_up_topic
from rlsys.envs.tables.datasets.drills.patterns import COMPOSITIONS, choose
from rlsys.envs.tables.datasets.drills.wording import UnfitError
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.language.world import NONE, OPERATOR
from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.table import Table
from tests.support.worlds import ONE_OUTPUT

TABLES = [read_table(path) for path in sorted((EXAMPLE_SET / "tables").glob("*.csv"))]


@pytest.fixture(scope="module")
def drills():
    return make_drills(TABLES, 1200, seed=0)


def steps_of(drill):
    return drill.actions[drill.actions != NONE]


def test_a_pattern_gives_each_of_its_texts_and_no_other():
    random = Random(0)
    drawn = {choose("a[b|c[d|]]|e\nf", random) for _ in range(200)}
    assert drawn == {"ab", "acd", "ac", "e", "f"}


def test_the_search_offers_each_program_and_would_reward_it_for_its_answer(drills):
    for drill in drills[:300]:
        problem, steps = drill.problem, steps_of(drill)
        gold = WrittenAnswer.read(json.dumps(problem.program(steps).run().rows), is_ordered=True)
        target = gold.target(problem.table, problem.truth_words)
        for length, action in enumerate(steps):
            _, offered, rewarded = look_ahead(problem.world, target, steps[:length])
            assert action in offered, drill.text
        assert rewarded[steps[-1]], drill.text


def test_no_question_keeps_a_mark_of_its_pattern(drills):
    assert [drill.text for drill in drills if set(drill.text) & set("[]{}<>|@")] == []
    assert len({drill.text for drill in drills}) > 0.95 * len(drills)


@pytest.fixture(scope="module")
def topics():
    random = Random(0)
    return [(t, ProblemMaker(t.table)) for t in (made_up_topic(random) for _ in range(100))]


@pytest.mark.parametrize(
    "title", [t for t, kind in COMPOSITIONS.items() if kind in _COMPOSED_KINDS]
)
def test_every_kind_of_composition_is_drawn(title, topics):
    random, kind = Random(0), COMPOSITIONS[title]
    for topic, maker in topics * 2:
        try:
            drill = _draw(kind, topic, maker, random)
        except UnfitError:
            continue
        program = drill.problem.program(drill.actions)
        assert program.tokens()[-1].partition("(")[0] in re.findall(r"\w+(?=\()", kind["program"])
        assert not set(drill.text) & set("[]{}|@")
        return
    pytest.fail("no made-up table suits it")


def test_nearly_every_operator_that_a_plain_kind_names_is_drilled():
    drills = make_drills(TABLES, 1200, 0, ONE_OUTPUT)
    programs = " ".join(f" {kind['program']}" for kind in _KINDS).replace("\n", " ")
    named = {operator.name for operator in OPERATORS if f" {operator.name}(" in programs}
    used = {
        OPERATORS[index].name
        for drill in drills
        for index in drill.problem.world.actions[steps_of(drill), OPERATOR]
    }
    assert len(named) > 30
    assert len(named - used) <= 3


def test_a_truth_is_accepted_only_from_its_own_program_and_is_often_false(drills):
    truths = [drill for drill in drills if drill.answer[0] in drill.problem.truth_words]
    assert (
        0.3 < np.mean([drill.answer[0] == drill.problem.truth_words[0] for drill in truths]) < 0.8
    )
    for drill in drills:
        assert drill.accepts(drill.actions, drill.answer)
        assert not drill.accepts(drill.actions + 1, ("something else",))
    assert not any(drill.accepts(drill.actions + 1, drill.answer) for drill in truths)


def test_the_seed_alone_decides_the_questions(pytestconfig):
    code = (
        "from rlsys.envs.tables.datasets.drills import make_drills\n"
        "for drill in make_drills([], 40, 3): print(ascii(drill.text))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert printed.splitlines() == [ascii(drill.text) for drill in make_drills([], 40, 3)]
    assert printed.splitlines() != [ascii(drill.text) for drill in make_drills([], 40, 4)]


def test_odd_tables_do_no_harm():
    odd = [
        Table(["Name"], [["only"]]),
        Table(["", "Notes", "Notes"], [["", ""], ["", ""], ["-", "?"]]),
        Table(
            ["Name {x} [a|b]", "Kind \\ ...", "Size", "Date"],
            [
                ['"q"', "{set}", "<pre> ...", "[a|", "\\1"],
                ["a | b", "a | b", "...", "...", " "],
                ["0", "-1", "9" * 400, "0.000001", ""],
                ["May 2020", "3 May", "2020-02-30", "2021-01-01", "1 June 1999"],
            ],
        ),
    ]
    assert len(make_drills(odd, 200, 0)) == 200
