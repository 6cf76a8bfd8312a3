"""The `rlsys qa` commands."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from rlsys.console import log
from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_questions, read_split
from rlsys.envs.tables.reading import read_table
from rlsys.flags import ConfigPath, ModelPath, Switch
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.declining import THRESHOLD
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.settings import Resources

_WIDEST_COLUMN = 40

Threshold = Annotated[float, arg(help="Decline a question where the confidence is below this.")]
AlwaysAnswer = Annotated[Switch, arg(help="Give the best guess, however low the confidence.")]


@dataclass(frozen=True)
class QaTrainCommand:
    """Learn from tables, questions and answers. The same --out resumes a run."""

    out: Path
    """The run's folder."""
    resources: Annotated[Resources, arg(name="")]
    settings: Annotated[TrainSettings, arg(name="")]
    data: tuple[Path, ...] = ()
    """One or several of: a file with the columns question, table and answer; a folder of such files
    for train and dev; a WikiTableQuestions folder; `wtq`, to download that; `written`, the set
    inside the package. By default, the small example set."""
    init: Path | None = None
    """A model to start from; `default` is the one inside the package."""
    config: ConfigPath = None

    def run(self) -> None:
        from rlsys.qa.data import QaSource
        from rlsys.qa.task import TASK
        from rlsys.runs import train

        source = QaSource(data=self.data or EXAMPLE_SET, init=self.init)
        train(TASK, self.out, source, self.settings, self.resources)


@dataclass(frozen=True)
class QaEvaluateCommand:
    """Grade a model on questions whose answers are known."""

    data: tuple[Path, ...]
    """One or several sets of questions, as for `qa train`."""
    model: ModelPath = None
    split: Literal["dev", "test"] | None = None
    """By default, all of a file and dev of a folder. A file's dev is what training holds out."""
    no_ranker: Switch = False
    """Take the policy's own best program."""
    reworded: Switch = False
    """Ask each question as its `reworded` column puts it."""
    threshold: Threshold = THRESHOLD
    json: Switch = False

    def run(self) -> None:
        from rlsys.qa.evaluation import evaluate

        model = _load(self.model, self.no_ranker)
        grades = evaluate(model, read_split(self.data, self.split, self.reworded), self.threshold)
        summary = (
            f"accuracy {grades.accuracy:.2%} on {grades.questions} questions "
            f"({grades.unanswered} unanswered; "
            f"the beam held a right answer for {grades.oracle_accuracy:.2%})\n"
            f"with declining: {grades.right:.2%} right, {grades.wrong:.2%} wrong, "
            f"{grades.declined:.2%} declined"
        )
        print(json.dumps(asdict(grades)) if self.json else summary)


@dataclass(frozen=True)
class QaPredictCommand:
    """Answer a file of questions, with one line `id<TAB>item<TAB>...` for each, or a bare id."""

    questions: Positional[Path]
    """A file with the columns question and table, or a TSV file with id, utterance and context."""
    tables: Path | None = None
    """The folder that the tables' paths start from. By default, that of the file."""
    model: ModelPath = None
    no_ranker: Switch = False
    """Take the policy's own best program."""
    always_answer: AlwaysAnswer = False
    threshold: Threshold = THRESHOLD

    def run(self) -> None:
        questions = read_questions(self.questions, self.tables)
        model = _load(self.model, self.no_ranker)
        answers = model.predict(
            questions, always_answer=self.always_answer, threshold=self.threshold
        )
        items = {}
        for index, answer in answers:
            items[index] = answer.items
            if answer.reason:
                log.info(_one_line(f"question {questions[index].id}: {answer.reason}"))
        for index, question in enumerate(questions):
            print("\t".join([question.id, *map(_one_line, items.get(index, ()))]))


@dataclass(frozen=True)
class QaAskCommand:
    """Answer one question about a table, and show the program behind the answer."""

    table: Positional[Path]
    """A CSV, TSV, XLSX, Parquet or JSON file."""
    question: Positional[str]
    sheet: str | None = None
    """The sheet of a workbook."""
    model: ModelPath = None
    json: Switch = False
    html: Path | None = None
    """Write a page that explains the answer."""
    always_answer: AlwaysAnswer = False
    threshold: Threshold = THRESHOLD

    def run(self) -> None:
        table = read_table(self.table, self.sheet)
        if self.html and self.html.exists() and self.html.samefile(self.table):
            raise RlsysError(f"--html would overwrite the table {self.table}")
        answer = Model.load(self.model).ask(
            table, self.question, always_answer=self.always_answer, threshold=self.threshold
        )
        if self.html:
            answer.write_html(self.html)
        if self.json:
            print(json.dumps(_as_json(answer)))
            return
        if answer.reason:
            print(f"declined:   {_one_line(answer.reason)}")
            return
        rows = answer.shown_rows
        lines = [answer.columns, *rows] if len(answer.columns) > 1 else [[str(answer)]]
        print("answer:     " + f"\n{'':12}".join(_aligned(lines)))
        print(f"program:    {_one_line(str(answer.program))}")
        print(f"in words:   {_one_line(answer.english)}")
        print(f"confidence: {answer.confidence:.0%}")
        for warning in answer.warnings:
            print(f"warning:    {_one_line(warning)}")


def _as_json(answer: Answer) -> dict[str, object]:
    guess = answer.guess
    return {
        "answer": answer.items,
        "columns": answer.columns,
        "rows": answer.rows,
        "program": str(answer.program),
        "english": answer.english,
        "confidence": answer.confidence,
        "warnings": answer.warnings,
        "cells": answer.cells,
        "declined": answer.declined,
        "reason": answer.reason,
        "guess": guess and _as_json(guess),
    }


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [list(map(_one_line, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    return [" | ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _load(path: Path | None, no_ranker: bool) -> Model:
    model = Model.load(path)
    return model.without_ranker() if no_ranker else model


def _one_line(text: str) -> str:
    """Without the tabs, line breaks and control codes by which a cell could garble the output."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
