"""From the beams of one question to its answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.datasets.scoring import answer_key
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.program import Program
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.ranker.ensembles import centred_sum, chance_of_any, mean_probabilities
from rlsys.learners.tables.ranker import RankerSettings

Actions = tuple[int, ...]

_LOW_CONFIDENCE = 0.5
_MOST_ITEMS_READ = 500
_ITEMS_IN_REPR = 10


class Candidate(NamedTuple):
    """A program of the beam. Its step values come from the first policy that proposed it."""

    actions: Actions
    answer: tuple[str, ...]
    step_log_probs: Floats
    step_scores: Floats | None


@dataclass(frozen=True, eq=False)
class Answer:
    """What a model made of a question.

    Attributes:
        beam: The programs that it weighed, best first.
        confidence: The chance that the answer is right.
    """

    problem: Problem
    beam: list[Candidate]
    confidence: float
    question: str = ""

    @property
    def items(self) -> tuple[str, ...]:
        """One number, or cells as the table spells them."""
        return self.beam[0].answer

    @property
    def program(self) -> Program:
        return self.problem.program(self.beam[0].actions)

    @property
    def english(self) -> str:
        """The program in words."""
        return self.program.in_english()

    @cached_property
    def cells(self) -> list[tuple[int, int]]:
        """The row and column, from 0 and below the header, of each cell behind the answer."""
        rows = self.problem.table.source_rows
        return [(rows[row], column) for row, column in self.program.run().cells]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to trust the answer, as sentences."""
        warnings = []
        if self.confidence < _LOW_CONFIDENCE:
            warnings.append(
                "The confidence is low, and the table may not answer this question. "
                "Read the program before you rely on the answer."
            )
        return tuple(warnings)

    def write_html(self, path: Path | str) -> None:
        """Write the page that explains the answer: the cells that it used, and the beam."""
        from rlsys.qa.explanation import explain
        from rlsys.reports.pages import write_page

        write_page(Path(path), explain(self))

    def __str__(self) -> str:
        return " | ".join(self.items)

    def __repr__(self) -> str:
        items = f"{len(self.items)} items" if len(self.items) > _ITEMS_IN_REPR else self.items
        warned = f", warnings={self.warnings}" if self.warnings else ""
        return (
            f"Answer({items}, confidence={self.confidence:.2f}, "
            f"program={str(self.program)!r}{warned})"
        )

    def _repr_html_(self) -> str:
        from rlsys.reports.pages import render

        return render("answer.html", answer=self)


def _pooling_key(answer: tuple[str, ...]) -> object:
    """Reading each cell of a long list for its meaning would take longer than the search."""
    return answer_key(answer) if len(answer) <= _MOST_ITEMS_READ else answer


def choose(
    problem: Problem,
    beams: Sequence[Candidates],
    token_scores: Sequence[Floats],
    ranker: RankerSettings | None,
    calibration: Calibration,
) -> Answer:
    """Merge one beam from each policy, each with the ranker's [program, step] scores, if any."""
    candidates: dict[Actions, Candidate] = {}
    scored: list[dict[Actions, float]] = []
    for beam, scores in zip_longest(beams, token_scores):
        programs = list(map(tuple, beam.programs.tolist()))
        totals = (beam.step_log_probs if scores is None else scores).sum(axis=1).tolist()
        scored.append(dict(zip(programs, totals, strict=True)))
        for index, actions in enumerate(programs):
            if actions not in candidates:
                step_scores = None if scores is None else scores[index]
                candidates[actions] = Candidate(
                    actions, beam.answers[index], beam.step_log_probs[index], step_scores
                )

    chances = mean_probabilities(scored)
    keys = {actions: _pooling_key(candidate.answer) for actions, candidate in candidates.items()}
    pooled: dict[object, float] = defaultdict(float)
    for actions, key in keys.items():
        pooled[key] += chances[actions]

    match ranker.kind if ranker else "none":
        case "results":
            order = sorted(candidates, key=lambda a: (-pooled[keys[a]], -chances[a]))
        case "paper":
            order = sorted(candidates, key=centred_sum(scored).__getitem__, reverse=True)
        case "none":
            order = sorted(candidates, key=chances.__getitem__, reverse=True)
    chance = pooled[keys[order[0]]]
    if ranker and ranker.abstains:
        chance *= fmean(map(chance_of_any, scored))
    return Answer(problem, [candidates[actions] for actions in order], calibration(chance))
