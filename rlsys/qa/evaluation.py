"""Grading a model's answers against the gold ones, and fitting its confidence to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from rlsys.distributed.pool import Pool
from rlsys.envs.tables.datasets.questions import Question
from rlsys.learners.ranker.calibration import Calibration
from rlsys.qa.answers import Answer
from rlsys.qa.corpus import Subset
from rlsys.qa.data import QaData
from rlsys.qa.model import Model

_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class Grades:
    """Shares of all the questions. One that got no answer is wrong, with confidence 0.

    Attributes:
        oracle_accuracy: Some program of the beam gives the right answer.
        calibration_error: Mean gap between confidence and accuracy, over ten equal bins.
    """

    accuracy: float
    questions: int
    unanswered: int
    oracle_accuracy: float
    calibration_error: float

    @classmethod
    def of(cls, marks: Iterable["Mark"], total: int) -> "Grades":
        right, reachable, confidence = np.array(list(marks), np.float64).reshape(-1, 3).T
        bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
        gaps = np.bincount(bins, confidence - right)
        return cls(
            accuracy=float(right.sum() / total),
            questions=total,
            unanswered=total - len(right),
            oracle_accuracy=float(reachable.sum() / total),
            calibration_error=float(np.abs(gaps).sum() / total),
        )


class Mark(NamedTuple):
    """How one answer did. It is `reachable` if some program of its beam is right."""

    right: bool
    reachable: bool
    confidence: float

    @classmethod
    def of(cls, question: Question, answer: Answer) -> "Mark":
        answers = {candidate.answer for candidate in answer.beam}
        reachable = any(map(question.accepts, answers))
        return cls(question.accepts(answer.items), reachable, answer.confidence)


def evaluate(model: Model, questions: Sequence[Question]) -> Grades:
    """The grades on questions whose tables are read one at a time."""
    marks = (
        Mark.of(questions[index].on(answer.problem.table), answer)
        for index, answer in model.predict(questions)
    )
    return Grades.of(marks, len(questions))


def grade(model: Model, pool: Pool, subset: Subset) -> Grades:
    """The grades that `evaluate` gives, on questions of the pool's corpus."""
    return Grades.of(marks_of(model, pool, subset), subset.size)


def marks_of(model: Model, pool: Pool, subset: Subset, is_raw: bool = False) -> list[Mark]:
    """A mark for each question that gets an answer.

    Args:
        is_raw: Take the networks' own answers, with no refusal and no cap on their confidence.
    """
    mark_chunk = partial(_mark, model=model, is_raw=is_raw)
    return list(chain.from_iterable(pool.map(mark_chunk, subset.chunks())))


def calibrated(model: Model, marks: Sequence[Mark]) -> Model:
    """The model with its confidence fitted to its raw, uncalibrated marks on held-out questions."""
    claimed, right = [mark.confidence for mark in marks], [mark.right for mark in marks]
    return replace(model, calibration=Calibration.fit(claimed, right))


def _mark(data: QaData, questions: list[int], model: Model, is_raw: bool) -> list[Mark]:
    problems = data.corpus.problems(questions)
    answers = model.solve(problems) if is_raw else model.answer(problems)
    return [
        Mark.of(data.corpus.questions[question], answer)
        for question, answer in zip(questions, answers, strict=True)
        if isinstance(answer, Answer)
    ]
