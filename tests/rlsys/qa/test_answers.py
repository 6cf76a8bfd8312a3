import numpy as np
import pytest

from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.datasets.scoring import gold_answer
from rlsys.envs.tables.features.beams import Candidates
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.tables.ranker import RankerSettings
from rlsys.qa.answers import Answer, Candidate, choose
from rlsys.qa.evaluation import Grades, Mark


@pytest.mark.parametrize(
    ("ranker", "answer", "confidence"), [("results", "7", 5 / 9), ("paper", "x", 4 / 9)]
)
def test_our_ranker_pools_programs_by_answer_and_the_papers_does_not(ranker, answer, confidence):
    scores = np.log([[4.0], [3.0], [2.0]])
    beam = Candidates(
        np.arange(3)[:, None], scores, None, None, None, None, [("x",), ("7",), ("7.0",)]
    )
    chosen = choose(
        None, [beam], [scores], RankerSettings(kind=ranker, loss="pairwise"), Calibration()
    )
    assert (chosen.items, chosen.confidence) == ((answer,), pytest.approx(confidence))


def test_grades_count_an_unanswered_question_as_wrong():
    def answered(beam, confidence):
        candidates = [Candidate((), (item,), None, None) for item in beam]
        return Mark.of(
            Question("", "", None, gold_answer(["a"])), Answer(None, candidates, confidence)
        )

    grades = Grades.of([answered("a", 0.95), answered("ba", 0.95), answered("b", 0.2)], total=4)
    assert (grades.accuracy, grades.oracle_accuracy, grades.unanswered) == (0.25, 0.5, 1)
    assert grades.calibration_error == pytest.approx(2 / 4 * (0.95 - 0.5) + 1 / 4 * 0.2)
