"""Grading a model's answers against the gold ones, and fitting its confidence to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from rlsys.distributed.pool import Pool
from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.linking.glossary.entries import GlossarySource
from rlsys.learners.ranker.calibration import Calibration
from rlsys.qa.answering.answers import Answer
from rlsys.qa.corpus import Subset
from rlsys.qa.data import QaData
from rlsys.qa.model import Model

_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class Grades:
    """Shares of all the questions. One that could not be read is declined, with confidence 0.

    Attributes:
        accuracy: The share that is right when always answering.
        unanswered: How many got not even a guess.
        right: Answered rightly, or declined where that is right. With the next two, it sums to 1.
        oracle_accuracy: Some program of the beam gives the right answer.
        calibration_error: Mean gap between confidence and accuracy, over ten equal bins.
    """

    accuracy: float
    questions: int
    unanswered: int
    oracle_accuracy: float
    calibration_error: float
    right: float
    wrong: float
    declined: float

    @classmethod
    def of(cls, marks: Iterable["Mark"], total: int) -> "Grades":
        columns = np.array([mark[:-1] for mark in marks], np.float64).reshape(-1, 6).T
        right, reachable, confidence, has_guess, declined, may_decline = columns
        told_right = np.where(declined, may_decline, right).sum()
        told_wrong = ((1 - declined) * (1 - right)).sum()
        bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
        gaps = np.bincount(bins, confidence - right)
        return cls(
            accuracy=float(right.sum() / total),
            questions=total,
            unanswered=total - int(has_guess.sum()),
            oracle_accuracy=float(reachable.sum() / total),
            calibration_error=float(np.abs(gaps).sum() / total),
            right=float(told_right / total),
            wrong=float(told_wrong / total),
            declined=float((total - told_right - told_wrong) / total),
        )


class Mark(NamedTuple):
    """How one answer did. It is `reachable` if some program of its beam is right."""

    right: bool
    reachable: bool
    confidence: float
    has_guess: bool
    declined: bool
    may_decline: bool
    signs: tuple[float, ...]

    @classmethod
    def of(cls, question: Question, answer: Answer) -> "Mark":
        may_decline = question.may_decline or not question.is_answerable
        if not answer.has_guess:
            return cls(False, False, 0.0, False, True, may_decline, ())
        right = question.accepts((answer.guess or answer).items, answer.beam[0].width)
        answers = {(candidate.answer, candidate.width) for candidate in answer.beam}
        reachable = right or any(question.accepts(*candidate) for candidate in answers)
        return cls(
            right, reachable, answer.confidence, True, answer.declined, may_decline, answer.signs
        )


def evaluate(
    model: Model,
    questions: Sequence[Question],
    threshold: float | None = None,
    glossary: GlossarySource = None,
) -> Grades:
    """The grades on questions whose tables are read one at a time."""
    marks = (
        Mark.of(questions[index].on(answer.problem.table), answer)
        for index, answer in model.predict(questions, threshold=threshold, glossary=glossary)
    )
    return Grades.of(marks, len(questions))


def grade(model: Model, pool: Pool, subset: Subset) -> Grades:
    """The grades that `evaluate` gives, on questions of the pool's corpus."""
    return Grades.of(marks_of(model, pool, subset), subset.size)


def marks_of(model: Model, pool: Pool, subset: Subset, is_raw: bool = False) -> list[Mark]:
    """A mark for each question that could be read.

    Args:
        is_raw: Take the networks' own answers, with none declined and no cap on their confidence.
    """
    mark_chunk = partial(_mark, model=model, is_raw=is_raw)
    return list(chain.from_iterable(pool.map(mark_chunk, subset.chunks())))


def calibrated(model: Model, marks: Sequence[Mark]) -> Model:
    """The model with its confidence fitted to its raw, uncalibrated marks on held-out questions."""
    claimed, right = [mark.confidence for mark in marks], [mark.right for mark in marks]
    return replace(
        model, calibration=Calibration.fit(claimed, right, [mark.signs for mark in marks])
    )


def _mark(data: QaData, questions: list[int], model: Model, is_raw: bool) -> list[Mark]:
    problems = data.corpus.problems(questions)
    answers = model.solve(problems) if is_raw else model.answer(problems)
    return [
        Mark.of(data.corpus.questions[question], answer)
        for question, answer in zip(questions, answers, strict=True)
    ]
