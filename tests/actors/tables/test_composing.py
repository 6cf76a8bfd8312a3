"""Search in a language that composes."""

import json

import numpy as np
import pytest

from rlsys.actors.tables.beam import beam_search
from rlsys.actors.tables.enumeration import enumerate_rewarded
from rlsys.actors.tables.rollout import roll_out
from rlsys.envs.experience import Budget, Record
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.table import Table
from tests.support import plain
from tests.support.worlds import MEDALS, SALES, TINY, example, random_scores, spell, unpadded

SHORT = Language.from_description(LANGUAGE.description() | {"max_length": 4})
CROPS = Table(
    ["Farm", "Crop", "Tons", "Acres"],
    [
        ["ash", "elm", "oak", "yew", "fir"],
        ["rye", "oats", "rye", "oats", "flax"],
        ["17", "40", "23", "9", "31"],
        ["6", "25", "7", "2", "13"],
    ],
)


@pytest.mark.parametrize(
    ("table", "question"),
    [(TINY, "is the size after elm 2?"), (TINY, "the ratio, sorted"), (SALES, "jan per shop")],
)
def test_a_wide_beam_holds_all_the_probability(table, question):
    problem, width = ProblemMaker(table, SHORT).pose(question), 20_000
    beam = beam_search(problem.world, random_scores(problem, 0), width)
    probabilities = np.exp(beam.step_log_probs.sum(axis=1))
    assert len(set(unpadded(beam.programs))) == len(beam.programs) < width
    assert probabilities.sum() == pytest.approx(1)
    assert (np.diff(probabilities) <= 1e-12).all()


@pytest.mark.parametrize(
    ("table", "question", "answer"),
    [(TINY, "which is after elm?", "2"), (MEDALS, "italy or france", "Italy")],
)
def test_enumeration_finds_the_plain_programs_that_have_no_idle_step(table, question, answer):
    problem, target = example(table, question, answer)
    found, _ = enumerate_rewarded(problem.world, target, 10_000, 10_000)
    plain_answers = plain.all_programs(problem).items()
    expected = {str(problem.program(p)) for p, result in plain_answers if result == (answer,)}
    assert {str(problem.program(actions)) for actions in unpadded(found)} <= expected
    assert len(found) > 0.5 * len(expected)


@pytest.mark.parametrize(
    ("question", "printed"),
    [
        ("each farm and its crop", 'cells("Farm") | cells("Crop")'),
        ("farms sorted by tons", 'sort_up("Tons") | cells("Farm")'),
        ("tons by crop", 'group("Crop") | sum("Tons")'),
        ("percent of tons in rye", 'where("Crop", "rye") | sum("Tons") | overall() | percent()'),
        ("tons per acre", 'sum("Tons") | sum("Acres") | ratio()'),
    ],
)
def test_seeking_finds_composed_programs_that_enumeration_does_not(question, printed):
    problem = ProblemMaker(CROPS).pose(question)
    wanted = spell(problem, printed)
    rows = problem.program(wanted).run().rows
    gold = WrittenAnswer.read(json.dumps(rows), is_ordered=True).on(CROPS)
    read = [column for column, name in enumerate(CROPS.names) if f'"{name}"' in printed]
    target = gold.target(CROPS)._replace(columns=sum(1 << column for column in read))
    record = Record(*enumerate_rewarded(problem.world, target, 2000, 10), np.empty(0, np.int64))
    assert not len(record.rewarded)

    # A policy that leans a little to the right actions, in whatever order.
    scores = random_scores(problem, 0, spread=0.05)
    scores[wanted] += 0.15
    made = roll_out(problem.world, target, scores.ravel(), record, Budget(4, 4, 0, 1000), 0)
    assert tuple(wanted) in unpadded(made.rewarded)
    for actions in unpadded(made.rewarded):
        result = problem.program(actions).run()
        assert gold.accepts(result.answer, len(result.columns))
    assert made.rewards[0]

    record = record._replace(rewarded=made.rewarded, tried=made.tried)
    again = roll_out(problem.world, target, scores.ravel(), record, Budget(4, 4, 0, 1000), 1)
    assert set(unpadded(again.rewarded)).isdisjoint(unpadded(made.rewarded))
