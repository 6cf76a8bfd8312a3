"""The `rlsys` command. Results go to standard output; progress and logs to standard error."""

import argparse
import gc
import json
import os
import re
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import tyro
from pydantic import ValidationError
from tyro.conf import Positional, arg

from rlsys.console import log, show_logs
from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.datasets import EXAMPLE_SET, read_questions, read_split
from rlsys.envs.tables.reading import read_table
from rlsys.qa import evaluation
from rlsys.qa.model import Model
from rlsys.qa.settings import Resources, TrainSettings, in_one_line, read_toml, validated

Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]
ModelPath = Annotated[Path | None, arg(help="A model folder, or the --out of a run or sweep.")]


@dataclass(frozen=True)
class Train:
    """Learn from tables, questions and answers. The same --out resumes a run."""

    out: Path
    """The run's folder."""
    resources: Annotated[Resources, arg(name="")]
    settings: Annotated[TrainSettings, arg(name="")]
    data: Path | None = None
    """A folder in WikiTableQuestions' format. By default, the small example set."""
    config: Path | None = None
    """A TOML file of settings, which flags override."""

    def run(self) -> None:
        from rlsys.qa.training import train

        train(self.out, self.data or EXAMPLE_SET, self.settings, self.resources)


@dataclass(frozen=True)
class Evaluate:
    """Grade a model on a split, by the official rules."""

    data: Path
    model: ModelPath = None
    split: Literal["dev", "test"] = "dev"
    no_ranker: Switch = False
    """Take the policy's own best program."""
    json: Switch = False

    def run(self) -> None:
        grades = evaluation.evaluate(
            _load(self.model, self.no_ranker), read_split(self.data, self.split)
        )
        summary = (
            f"accuracy {grades.accuracy:.2%} on {grades.questions} questions "
            f"({grades.unanswered} unanswered; "
            f"the beam held a right answer for {grades.oracle_accuracy:.2%})"
        )
        print(json.dumps(asdict(grades)) if self.json else summary)


@dataclass(frozen=True)
class Predict:
    """Answer a TSV file of questions, with one line `id<TAB>item<TAB>...` for each."""

    questions: Positional[Path]
    """A TSV file with the columns id, utterance and context."""
    tables: Path | None = None
    """The folder that the context paths start from. By default, that of the file or its parent."""
    model: ModelPath = None
    no_ranker: Switch = False
    """Take the policy's own best program."""

    def run(self) -> None:
        questions = read_questions(self.questions, self.tables)
        model = _load(self.model, self.no_ranker)
        items = {index: answer.items for index, answer in model.predict(questions)}
        for index, question in enumerate(questions):
            print("\t".join([question.id, *map(_one_line, items.get(index, ()))]))


@dataclass(frozen=True)
class Ask:
    """Answer one question about a table, and show the program behind the answer."""

    table: Positional[Path]
    """A CSV or TSV file."""
    question: Positional[str]
    model: ModelPath = None
    json: Switch = False
    html: Path | None = None
    """Write a page that explains the answer."""

    def run(self) -> None:
        table = read_table(self.table)
        answer = _load(self.model).ask(table, self.question)
        if self.html:
            from rlsys.pages import write_page
            from rlsys.qa.explanation import explain

            if self.html.exists() and self.html.samefile(self.table):
                raise RlsysError(f"--html would overwrite the table {self.table}")
            write_page(self.html, explain(self.question, answer))
        program = answer.program
        if self.json:
            shown = {
                "answer": answer.items,
                "program": str(program),
                "english": program.in_english(),
            }
            print(json.dumps(shown | {"confidence": answer.confidence, "cells": answer.cells}))
            return
        print(f"answer:     {_one_line(' | '.join(answer.items))}")
        print(f"program:    {_one_line(str(program))}")
        print(f"in words:   {_one_line(program.in_english())}")
        print(f"confidence: {answer.confidence:.0%}")


@dataclass(frozen=True)
class Sweep:
    """Run folds, seeds and ablations as Ray Tune trials. The same --out resumes a sweep."""

    config: Positional[Path]
    """A sweep's TOML file, such as those in tune_configs/."""
    out: Path
    data: Path | None = None
    """A folder in WikiTableQuestions' format, in place of the one that the file names."""

    def run(self) -> None:
        from rlsys.qa.results import as_text
        from rlsys.qa.sweep import run_sweep
        from rlsys.qa.sweep_plan import read_sweep

        print(as_text(run_sweep(read_sweep(self.config), self.out, self.data)))


@dataclass(frozen=True)
class Report:
    """Write report.html into a run or sweep: learning curves, coverage and results."""

    folder: Positional[Path]

    def run(self) -> None:
        from rlsys.qa.report import write_report

        print(write_report(self.folder))


_COMMANDS: dict[str, Any] = {
    "qa train": Train,
    "qa evaluate": Evaluate,
    "qa predict": Predict,
    "qa ask": Ask,
    "sweep": Sweep,
    "report": Report,
}


def _load(path: Path | None, no_ranker: bool = False) -> Model:
    if path is None:
        raise RlsysError("give --model: a model folder, or the --out of `rlsys qa train`")
    model = Model.load(path)
    return model.without_ranker() if no_ranker else model


def _one_line(text: str) -> str:
    """Without the tabs, line breaks and control codes by which a cell could garble the output."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _parse(arguments: list[str]) -> Any:
    for name, command in _COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            flags = arguments[len(words) :]
            default = _configured(flags) if command is Train else tyro.MISSING_NONPROP
            try:
                return tyro.cli(command, prog=f"rlsys {name}", args=flags, default=default)
            except ValidationError as fault:
                raise RlsysError(in_one_line(fault)) from fault
    asked = not arguments or arguments[-1] in ("-h", "--help")
    listing = "".join(f"\n  {name:12} {command.__doc__}" for name, command in _COMMANDS.items())
    print(f"usage: rlsys COMMAND [--help]\n{listing}", file=sys.stdout if asked else sys.stderr)
    sys.exit(0 if asked else 2)


def _configured(flags: list[str]) -> Train:
    """The defaults for `qa train`'s flags, which are the settings in its --config."""
    parser = argparse.ArgumentParser("rlsys qa train", add_help=False, allow_abbrev=False)
    parser.add_argument("--config", type=Path)
    path = parser.parse_known_args(flags)[0].config
    values = read_toml(path) if path else {}
    resources = {key: values.pop(key) for key in Resources.model_fields if key in values}
    return Train(
        tyro.MISSING, validated(Resources, resources, path), validated(TrainSettings, values, path)
    )


def main(arguments: list[str] | None = None) -> int:
    show_logs()
    try:
        _parse(sys.argv[1:] if arguments is None else arguments).run()
        sys.stdout.flush()
    except RlsysError as fault:
        print(f"error: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        log.info("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has had enough; without this, Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def launch() -> None:
    """The entry point, with the settings that are only ours to make in a process of our own."""
    # The networks are too small for a second thread to pay, and other cores are for actors.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # Reading a data set makes millions of objects and no cycles; each collection visits them all.
    gc.freeze()
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.exit(main())
