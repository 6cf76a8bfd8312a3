"""Grading a model's answers against the gold ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rlsys.envs.tables.datasets.questions import Question
from rlsys.qa.answers import Answer
from rlsys.qa.corpus import Corpus, Subset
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


def grade_answers(answered: Iterable[tuple[Question, Answer]], total: int) -> Grades:
    marks = [
        (
            question.accepts(answer.items),
            any(map(question.accepts, {candidate.answer for candidate in answer.beam})),
            answer.confidence,
        )
        for question, answer in answered
    ]
    right, reachable, confidence = np.array(marks, np.float64).reshape(-1, 3).T
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    gaps = np.bincount(bins, confidence - right)
    return Grades(
        accuracy=float(right.sum() / total),
        questions=total,
        unanswered=total - len(marks),
        oracle_accuracy=float(reachable.sum() / total),
        calibration_error=float(np.abs(gaps).sum() / total),
    )


def evaluate(model: Model, questions: Sequence[Question]) -> Grades:
    answered = (
        (questions[index].on(answer.problem.table), answer)
        for index, answer in model.predict(questions)
    )
    return grade_answers(answered, len(questions))


def answer_all(model: Model, corpus: Corpus, subset: Subset) -> list[tuple[Question, Answer]]:
    questions = [corpus.questions[index] for index in subset.indices]
    return list(zip(questions, model.solve(corpus.problems(subset.indices)), strict=True))


def grade(model: Model, corpus: Corpus, subset: Subset) -> Grades:
    return grade_answers(answer_all(model, corpus, subset), subset.size)
