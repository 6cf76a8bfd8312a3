"""Files of questions, in the layout of WikiTableQuestions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from rlsys.envs.errors import DataError, TableError
from rlsys.envs.files import read_text
from rlsys.envs.tables.problem import Problem, ProblemMaker
from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.scoring import TargetFinder, Value, gold_answer
from rlsys.envs.tables.space import Target

Split = Literal["train", "dev", "test"]

EXAMPLE_SET = Path(__file__).with_name("example")
_WTQ_SPLITS = {
    "train": "random-split-1-train",
    "dev": "random-split-1-dev",
    "test": "pristine-unseen-tables",
}
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_ESCAPES = {"\\n": "\n", "\\p": "|", "\\\\": "\\"}


@dataclass(frozen=True, slots=True)
class Question:
    """A question, its table's file, and its gold answer, which is empty where none is known."""

    id: str
    text: str
    table: Path
    answer: tuple[Value, ...] = ()


class Example(NamedTuple):
    """A problem to train on."""

    problem: Problem
    target: Target


def read_split(folder: Path, split: Split) -> list[Question]:
    """One split of a WikiTableQuestions folder, or `<split>.tsv` of a folder in its format."""
    name = _WTQ_SPLITS[split]
    for path in (folder / "data" / f"{name}.tsv", folder / f"{split}.tsv"):
        if path.is_file():
            break
    else:
        raise DataError(
            f"{folder}: found neither data/{name}.tsv nor {split}.tsv. "
            "Give a WikiTableQuestions folder, or one with train.tsv and dev.tsv."
        )
    tagged = folder / "tagged" / "data" / f"{name}.tagged"
    canonical = {}
    if tagged.is_file():
        canonical = {id_: _items(forms) for id_, forms in _records(tagged, "id", "targetCanon")}
    return [
        Question(
            id_, _unescape(text), folder / table, gold_answer(_items(gold), canonical.get(id_))
        )
        for id_, text, table, gold in _records(path, "id", "utterance", "context", "targetValue")
    ]


def read_questions(path: Path, tables: Path | None = None) -> list[Question]:
    """Questions to answer. Any answers in the file stay unread.

    Their tables' paths start from `tables`, or else from the file's folder or its parent.
    """
    records = list(_records(path, "id", "utterance", "context"))
    if tables is None:
        beside = any((path.parent / table).exists() for _, _, table in records)
        tables = path.parent if beside else path.absolute().parent.parent
    return [Question(id_, _unescape(text), tables / table) for id_, text, table in records]


def _records(path: Path, *names: str) -> Iterator[list[str]]:
    """The named columns of a TSV file."""
    lines = enumerate(read_text(path, DataError).split("\n"), start=1)
    rows = [
        (number, list(map(_unquote, line.split("\t")))) for number, line in lines if line.strip()
    ]
    header = [title.strip().lower() for title in rows[0][1]] if rows else []
    if missing := [name for name in names if name.lower() not in header]:
        raise DataError(
            f"{path}: the first line must name the tab-separated columns {', '.join(names)}; "
            f"it lacks {', '.join(missing)}"
        )
    if len(rows) == 1:
        raise DataError(f"{path}: there are no questions")
    places = [header.index(name.lower()) for name in names]
    for number, row in rows[1:]:
        if len(row) <= max(places) or any(map(str.strip, row[len(header) :])):
            raise DataError(
                f"{path}:{number}: found {len(row)} fields; the header has {len(header)}"
            )
        yield [row[place].strip() for place in places]


def _unquote(field: str) -> str:
    """Undo a spreadsheet's quoting. The data set has none, so a quote elsewhere is only text."""
    return field[1:-1].replace('""', '"') if _QUOTED.fullmatch(field) else field


def _unescape(text: str) -> str:
    return re.sub(r"\\[np\\]", lambda escape: _ESCAPES[escape[0]], text)


def _items(field: str) -> list[str]:
    return [_unescape(item) for item in field.split("|") if item]


def pose_by_table(questions: Sequence[Question], faults: list[str]) -> Iterator[dict[int, Problem]]:
    """Each table's problems, by their index in `questions`.

    A table or question that cannot be read gives no problem, and is named in `faults`.
    """
    groups: dict[Path, list[int]] = defaultdict(list)
    for index, question in enumerate(questions):
        groups[question.table].append(index)
    for path, indices in groups.items():
        try:
            maker = ProblemMaker(read_table(path))
        except TableError as fault:
            faults.append(f"{fault} (questions affected: {len(indices)})")
            continue
        problems = {}
        for index in indices:
            try:
                problems[index] = maker.pose(questions[index].text)
            except DataError as fault:
                faults.append(f"question {questions[index].id}: {fault}")
        if problems:
            yield problems


def make_examples(questions: Sequence[Question], faults: list[str]) -> dict[int, Example]:
    """The example of each question that can be read, by its index and in that order."""
    examples = {}
    for problems in pose_by_table(questions, faults):
        finder = TargetFinder(next(iter(problems.values())).table)
        for index, problem in problems.items():
            examples[index] = Example(problem, finder.target(questions[index].answer))
    return dict(sorted(examples.items()))
