"""`rlsys qa evaluate`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from rlsys.envs.tables.datasets.questions import read_split
from rlsys.flags import ModelPath, Switch
from rlsys.qa.answering.declining import THRESHOLD
from rlsys.qa.commands.options import GlossaryFlags, NoRanker, Threshold, load_model


@dataclass(frozen=True, kw_only=True)
class QaEvaluateCommand:
    """Grade a model on questions whose answers are known."""

    data: tuple[Path, ...]
    """One or several sets of questions, as for `qa train`."""
    terms: GlossaryFlags
    model: ModelPath = None
    split: Literal["dev", "test"] | None = None
    """By default, all of a file and dev of a folder. A file's dev is what training holds out."""
    no_ranker: NoRanker = False
    reworded: Switch = False
    """Ask each question as its `reworded` column puts it."""
    threshold: Threshold = THRESHOLD
    json: Switch = False

    def run(self) -> None:
        from rlsys.qa.evaluation import evaluate

        glossary, model = self.terms.read(), load_model(self.model, self.no_ranker)
        questions = read_split(self.data, self.split, self.reworded)
        grades = evaluate(model, questions, self.threshold, glossary)
        summary = (
            f"accuracy {grades.accuracy:.2%} on {grades.questions} questions "
            f"({grades.unanswered} unanswered; "
            f"the beam held a right answer for {grades.oracle_accuracy:.2%})\n"
            f"with declining: {grades.right:.2%} right, {grades.wrong:.2%} wrong, "
            f"{grades.declined:.2%} declined"
        )
        print(json.dumps(asdict(grades)) if self.json else summary)
