"""Answers that are small enough to keep. What is seldom looked at is worked out again on demand.

A problem and its beam take tens of kilobytes, and on a large table most of a megabyte.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from rlsys.envs.tables.features.problem import Problem
from rlsys.qa.answering.answers import Answer, Candidate
from rlsys.qa.answering.posing import Poser

Solve = Callable[[Sequence[Problem]], list[Answer]]


def deferred(answer: Answer, poser: Poser, solve: Solve) -> Answer:
    """The same answer, which holds only its best program."""
    problem, best = DeferredProblem.of(answer.question, poser), answer.beam[0]
    # A part of an array would keep that of its whole batch alive.
    scores = None if best.step_scores is None else best.step_scores.copy()
    best = best._replace(step_log_probs=best.step_log_probs.copy(), step_scores=scores)
    beam = DeferredBeam(best, problem, solve)
    return replace(answer, problem=problem, beam=beam, causes=answer.causes.copy())


class DeferredProblem(Problem):
    """Holds its question, and poses that again for any other field."""

    __slots__ = ("_poser",)

    @classmethod
    def of(cls, question: str, poser: Poser) -> "DeferredProblem":
        problem = cls.__new__(cls)
        held = {"question": question, "language": poser.language, "_poser": poser}
        for name, value in held.items():
            object.__setattr__(problem, name, value)
        return problem

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_poser").pose(self.question), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, tuple(getattr(self, field.name) for field in fields(self))


class DeferredBeam(Sequence[Candidate]):
    """Holds its best program, and searches again for the others."""

    __slots__ = ("_best", "_problem", "_solve", "_whole")

    def __init__(self, best: Candidate, problem: Problem, solve: Solve) -> None:
        self._best, self._problem, self._solve = best, problem, solve
        self._whole: list[Candidate] = []

    def __getitem__(self, index: Any) -> Any:
        return self._best if index == 0 else self._candidates()[index]

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._candidates())

    def __len__(self) -> int:
        return len(self._candidates())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._candidates(),)

    def _candidates(self) -> list[Candidate]:
        if not self._whole:
            # Alone and in a batch, scores differ in their last digits, which may turn a tie.
            beam = self._solve([self._problem])[0].beam
            self._whole = [self._best, *(c for c in beam if c.actions != self._best.actions)]
        return self._whole
