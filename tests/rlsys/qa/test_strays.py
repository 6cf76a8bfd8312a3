"""The questions out of reach that a ranker learns from, and the words that are at fault in them."""

import numpy as np
import pytest

from rlsys.envs.tables.datasets.questions import CAUSES
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.table import Table
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.policy import Policy
from rlsys.qa.stages.beams import RankingExample, causes_of
from rlsys.qa.stages.strays import stray_examples
from tests.support.answers import STAFF, beam_of

VALUE, COLUMN, OPERATION = (1 + CAUSES.index(cause) for cause in ("value", "column", "operation"))
FARMS = Table(["Farm", "Crop", "Tons"], [["ash", "elm", "oak"], ["rye", "flax", "rye"], [*"749"]])
IN_LEGAL = "what is the total age in legal", 'where("Team", "legal") | sum("Age")'
OF_RYE = "how many tons of rye", 'where("Crop", "rye") | sum("Tons")'


@pytest.mark.parametrize(
    ("cause", "phrase", "labels"),
    [
        ("value", "New-York", [0, 0, 0, 0, VALUE, VALUE]),
        ("column", "bonus", [0, 0, COLUMN, 0, 0, 0]),
        ("operation", "Geometric mean", [OPERATION, OPERATION, 0, 0, 0, 0]),
        ("value", "Old York", [-1] * 6),
        ("value", "", [-1] * 6),
        ("ambiguous", "bonus", [-1] * 6),
        ("", "", [-1] * 6),
    ],
)
def test_the_words_at_fault_get_their_cause_and_with_none_found_all_are_unknown(
    cause, phrase, labels
):
    problem = ProblemMaker(STAFF).pose("Geometric mean bonus in New York?")
    assert causes_of(problem, cause, phrase) == labels


def example(table, question, printed, is_right=True):
    problem = ProblemMaker(table).pose(question)
    beam = beam_of(problem, {printed: 1.0})
    return RankingExample(problem, beam, [is_right], [0] * len(problem.words))


def strays_of(*examples):
    policy = Policy.from_seed(EncoderSettings(width=16), np.arange(2, dtype=np.int32), 0)
    return stray_examples(examples, policy, 40, 2, seed=0)


def at_fault(stray, label):
    words = zip(stray.problem.words, stray.causes, strict=True)
    return [word for word, cause in words if cause == label]


@pytest.fixture(scope="module")
def strays():
    return strays_of(example(STAFF, *IN_LEGAL), example(FARMS, *OF_RYE))


def test_no_program_of_a_stray_is_right_and_each_word_has_a_label(strays):
    assert 40 < len(strays) <= 80
    for stray in strays:
        assert stray.right == [False] * len(stray.beam.programs)
        assert len(stray.causes) == len(stray.problem.words)
        assert set(stray.causes) in ({-1}, {0, VALUE}, {0, COLUMN})


def test_a_value_at_fault_is_in_no_cell_whether_or_not_its_column_is_left(strays):
    columns = set()
    for stray in strays:
        table, words = stray.problem.table, at_fault(stray, VALUE)
        assert not any(word in cell.lower() for word in words for c in table.columns for cell in c)
        if words == ["legal"] and "Age" in table.header:
            assert table.row_count == STAFF.row_count
            columns.add("Team" in table.header)
    assert columns == {True, False}


def test_a_column_at_fault_is_one_that_the_program_read_and_is_all_that_is_gone(strays):
    gone = set()
    for stray in strays:
        if words := at_fault(stray, COLUMN):
            whole = STAFF if "legal" in stray.problem.words else FARMS
            gone.add((*words, *set(whole.header) - set(stray.problem.table.header)))
    assert gone == {("age", "Age"), ("tons", "Tons")}


def test_a_question_that_the_policy_gets_wrong_gives_no_labelled_stray():
    wrong = example(STAFF, *IN_LEGAL, is_right=False), example(FARMS, *OF_RYE, is_right=False)
    assert {label for stray in strays_of(*wrong) for label in stray.causes} <= {-1}
