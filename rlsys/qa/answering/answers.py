"""What a model made of a question: a small table, or the reason why it gives none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.program import Program, Result
from rlsys.qa.answering import figures
from rlsys.qa.answering.omissions import omission_warnings
from rlsys.qa.answering.spreadsheets import csv_text

if TYPE_CHECKING:
    import pandas as pd

Actions = tuple[int, ...]

_LOW_CONFIDENCE = 0.5
_ITEMS_IN_REPR = 10


class Candidate(NamedTuple):
    """A program of the beam. Its step values come from the first policy that proposed it.

    Attributes:
        answer: The cells of its answer, row by row; of a long one, only the first rows.
        chance: That of its answer, among those of the beam.
    """

    actions: Actions
    answer: tuple[str, ...]
    height: int
    width: int
    step_log_probs: Floats
    step_scores: Floats | None
    chance: float = 0.0


@dataclass(frozen=True, eq=False)
class Answer:
    """What a model made of a question.

    Attributes:
        beam: The programs that it weighed, best first.
        confidence: The chance that the best program's answer is right.
        reason: Why the question is declined, if it is.
        has_guess: Whether the best program's answer may be given to one who insists.
        causes: [word, cause] the chance that each word puts the question out of reach.
        signs: What the confidence was worked out from, beside the answer's own probability.
    """

    problem: Problem
    beam: Sequence[Candidate]
    confidence: float
    reason: str | None = None
    has_guess: bool = True
    causes: Floats = field(default_factory=lambda: np.empty((0, 0)))
    signs: tuple[float, ...] = ()

    @property
    def question(self) -> str:
        return self.problem.question

    @property
    def declined(self) -> bool:
        return self.reason is not None

    @property
    def guess(self) -> "Answer | None":
        """Of a declined question, the answer that it would have given."""
        return replace(self, reason=None) if self.declined and self.has_guess else None

    @property
    def items(self) -> tuple[str, ...]:
        """The cells of the answer, row by row: numbers, or cells as the table spells them."""
        best = self.beam[0]
        is_whole = len(best.answer) == best.height * best.width
        return best.answer if is_whole and not self.declined else self._result.answer

    @property
    def columns(self) -> tuple[str, ...]:
        return self._result.columns

    @property
    def rows(self) -> tuple[tuple[str, ...], ...]:
        return self._result.rows

    @cached_property
    def shown_rows(self) -> tuple[tuple[str, ...], ...]:
        """The rows for people to read: computed figures are rounded, and have their units."""
        return tuple(zip(*figures.shown_columns(self._result, self.program), strict=True))

    @property
    def units(self) -> tuple[str, ...]:
        """The unit of each column's computed figures, or an empty text."""
        return figures.units(self._result, self.program)

    @property
    def program(self) -> Program:
        """The best program, even where the question is declined."""
        return self.problem.program(self.beam[0].actions)

    @property
    def english(self) -> str:
        """The program in words."""
        return self.program.in_english()

    @property
    def cells(self) -> list[tuple[int, int]]:
        """The row and column, from 0 and below the header, of each cell behind the answer."""
        rows = self.problem.table.source_rows
        cells = [] if self.declined else self.program.run().cells
        return [(rows[row], column) for row, column in cells]

    @cached_property
    def _result(self) -> Result:
        return Result.nothing() if self.declined else self.program.run(with_cells=False)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to trust the answer, as sentences."""
        if self.reason is not None:
            return (self.reason,)
        low = (
            "The confidence is low, and the table may not answer this question. "
            "Read the program before you rely on the answer."
        )
        return (*[low] * (self.confidence < _LOW_CONFIDENCE), *omission_warnings(self.program))

    def to_csv(self) -> str:
        """The answer under its header. An apostrophe keeps a cell such as `=A1` from being run."""
        if self.declined:
            raise DataError(f"the question was declined: {self.reason}")
        return csv_text([self.columns, *self.rows])

    def to_frame(self) -> "pd.DataFrame":
        """The answer with its numbers, dates and truths typed. Text is as the table has it."""
        from rlsys.qa.answering.typed import typed_frame

        return typed_frame(self._result, self.program, self.units)

    def write_html(self, path: Path | str) -> None:
        """Write the page that explains the answer: the cells that it used, and the beam."""
        from rlsys.qa.answering.explanation import explain
        from rlsys.reports.pages import write_page

        write_page(Path(path), explain(self))

    def __str__(self) -> str:
        rows = zip(*figures.rounded_columns(self._result, self.program), strict=True)
        return ("\n" if len(self.columns) > 1 else " | ").join(map(" | ".join, rows))

    def __repr__(self) -> str:
        if self.declined:
            return f"Answer(declined, reason={self.reason!r})"
        items = f"{len(self.items)} items" if len(self.items) > _ITEMS_IN_REPR else self.items
        warned = f", warnings={self.warnings}" if self.warnings else ""
        return (
            f"Answer({items}, confidence={self.confidence:.2f}, "
            f"program={str(self.program)!r}{warned})"
        )

    def _repr_html_(self) -> str:
        from rlsys.reports.pages import render

        return render("answer.html", answer=self)
