"""The programs that a model weighed, with what its networks made of each step."""

import math
import re
from itertools import zip_longest
from typing import NamedTuple

from rlsys.qa.answering.answers import Answer, Candidate
from rlsys.qa.answering.explanation.excerpts import with_short_names
from rlsys.qa.answering.figures import written
from rlsys.qa.answering.omissions import shortened

_ROWS_NAMED, _LONGEST_ANSWER = 4, 70
_UNROUNDED = re.compile(r"-?\d+\.\d{7,}")


class Token(NamedTuple):
    """A step, the policy's probability of it, and the ranker's score if there is a ranker."""

    text: str
    probability: float
    score: float | None


class BeamEntry(NamedTuple):
    """A program, its answer, and the chance of that answer among those of the beam."""

    answer: str
    chance: float
    tokens: list[Token]
    probability: float
    score: float | None


def entries(answer: Answer) -> list[BeamEntry]:
    return [_entry(answer, candidate) for candidate in answer.beam]


def _entry(answer: Answer, candidate: Candidate) -> BeamEntry:
    texts = list(map(with_short_names, answer.problem.program(candidate.actions).tokens()))
    chances = [math.exp(log_prob) for log_prob in candidate.step_log_probs[: len(texts)]]
    scores = [] if candidate.step_scores is None else candidate.step_scores[: len(texts)].tolist()
    return BeamEntry(
        answer=_start_of_answer(candidate),
        chance=candidate.chance,
        tokens=[Token(*token) for token in zip_longest(texts, chances, scores)],
        probability=math.prod(chances),
        score=sum(scores) if scores else None,
    )


def _start_of_answer(candidate: Candidate) -> str:
    """From the cells that the search kept, since to run each program again can take long."""
    cells = candidate.answer[: _ROWS_NAMED * candidate.width]
    shown = (written([cell])[0] if _UNROUNDED.fullmatch(cell) else cell for cell in cells)
    rows = [" | ".join(row) for row in zip(*[shown] * candidate.width, strict=True)]
    more = f" ({candidate.height:,} rows)" * (candidate.height > len(rows))
    return shortened("; ".join(rows + ["…"] * bool(more)), _LONGEST_ANSWER) + more
