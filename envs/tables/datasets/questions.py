"""Files of questions: a user's own, and those in the layout of WikiTableQuestions."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from rlsys.envs.errors import DataError, TableError, first_few
from rlsys.envs.files import read_text
from rlsys.envs.tables.datasets.download import locate
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.scoring import TargetFinder, Value, gold_answer, is_correct
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.space import Target
from rlsys.envs.tables.reading.reader import read_grid, read_table
from rlsys.envs.tables.table import Table

Split = Literal["train", "dev", "test"]

EXAMPLE_SET = Path(__file__).parents[1] / "example"
_WTQ_SPLITS = {
    "train": "random-split-1-train",
    "dev": "random-split-1-dev",
    "test": "pristine-unseen-tables",
}
_DEV_SHARE = 0.2
_TABLES_FOR_SPLIT = 5
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_ESCAPES = {"\\n": "\n", "\\p": "|", "\\\\": "\\"}


@dataclass(frozen=True, slots=True)
class Question:
    """A question, its table's file, and its gold answer, which is empty where none is known."""

    id: str
    text: str
    table: Path
    answer: tuple[Value, ...] | WrittenAnswer = ()
    sheet: str | None = None

    @property
    def answer_text(self) -> str:
        if isinstance(self.answer, WrittenAnswer):
            return self.answer.text
        return "|".join(item.text for item in self.answer)

    def on(self, table: Table) -> "Question":
        """Ready for grading, which for a user's answer depends on the table."""
        if isinstance(self.answer, WrittenAnswer):
            return replace(self, answer=self.answer.on(table))
        return self

    def accepts(self, items: Iterable[str]) -> bool:
        """By meaning in a user's file, and by the official rules in the data set's format."""
        if isinstance(self.answer, WrittenAnswer):
            return self.answer.accepts(items)
        return is_correct(self.answer, items)


class Example(NamedTuple):
    """A problem to train on."""

    problem: Problem
    target: Target


def read_split(data: Path | str, split: Split | None = None) -> list[Question]:
    """Questions with their answers, from a file, a folder of splits, or `wtq`.

    With no split, they are all of a file, or dev of a folder.
    """
    path = locate(data)
    if path.is_dir():
        return _folder_split(path, split or "dev")
    if not path.exists():
        raise DataError(
            f"{path}: no such file or folder. Give a file with the columns question, table and "
            "answer; a WikiTableQuestions folder; or wtq, to download that."
        )
    if split == "test":
        raise DataError(
            f"{path}: a file has no test split. Keep test questions in a file of their own, "
            "and grade all of it, with no --split."
        )
    if _is_wtq_file(path):
        questions = _wtq_questions(path, None, {})
    else:
        questions = _user_questions(path, path.parent, with_answers=True)
    if split is None or len(questions) == 1:
        return questions
    dev = _held_out(questions, path.parent)
    return [
        question for index, question in enumerate(questions) if (index in dev) == (split == "dev")
    ]


def read_questions(path: Path, tables: Path | None = None) -> list[Question]:
    """Questions to answer, whose tables' paths start from `tables`. Any answers stay unread."""
    if not _is_wtq_file(path):
        return _user_questions(path, tables or path.parent, with_answers=False)
    records = list(_records(path, "id", "utterance", "context"))
    tables = tables or _wtq_root(path, records)
    return [Question(id_, _unescape(text), tables / table) for id_, text, table in records]


def _user_questions(path: Path, tables: Path, with_answers: bool) -> list[Question]:
    needed = ("question", "table", "answer") if with_answers else ("question", "table")
    questions, faults = [], []
    for number, row in _user_rows(path, needed):
        answer = WrittenAnswer.read(row["answer"] if with_answers else "")
        question = Question(
            id=row.get("id") or str(number),
            text=row["question"],
            table=tables / row["table"].replace("\\", "/"),
            answer=answer,
            sheet=row.get("sheet") or None,
        )
        questions.append(question)
        parts = {"question": question.text, "table": row["table"], "answer": answer.items}
        if empty := [name for name in needed if not parts[name]]:
            sample = question.text or answer.text or row["table"]
            faults.append(f"row {number} ({sample[:40]!r}) has no {' or '.join(empty)}")
    # With nothing to grade, such a row only goes unanswered.
    if faults and with_answers:
        named = first_few(faults, len(faults), "; ")
        raise DataError(f"{path}: {named}. Fill in or delete such rows.")
    return questions


def _user_rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, counting the header but no empty row, and its cells by column."""
    try:
        grid = read_grid(path)
    except TableError as fault:
        raise DataError(str(fault)) from fault
    header = [title.strip().lower() for title in grid.header]
    if missing := [name for name in needed if name not in header]:
        raise DataError(
            f"{path}: a file of questions needs the columns {', '.join(needed)}; "
            f"it lacks {', '.join(missing)}, or has left that empty"
        )
    if twice := [name for name in (*needed, "sheet") if header.count(name) > 1]:
        raise DataError(f"{path}: more than one column is named {twice[0]}")
    first = 1 if "json" in path.suffix.lower() else 2
    for number, row in enumerate(zip(*grid.columns, strict=True), start=first):
        yield number, dict(zip(header, map(str.strip, row), strict=True))


def _held_out(questions: Sequence[Question], folder: Path) -> set[int]:
    """The indices of about a fifth, as whole tables if there are enough of a fitting size.

    They are drawn by a hash, so neither the order of rows nor the folder's place changes them.
    """
    tables = [(os.path.relpath(question.table, folder), question.sheet) for question in questions]
    wanted = max(1, round(_DEV_SHARE * len(questions)))
    if len(set(tables)) >= _TABLES_FOR_SPLIT:
        drawn = _draw(tables, wanted)
        if 2 * len(drawn) >= wanted:
            return drawn
    texts = [
        (table, question.text.lower()) for table, question in zip(tables, questions, strict=True)
    ]
    # A question that is there twice stays on one side, unless there are only such.
    return _draw(texts, wanted) or _draw(list(enumerate(texts)), wanted)


def _draw(keys: Sequence[object], wanted: int) -> set[int]:
    """The indices of whole groups of equal keys, until there are enough, but never twice that."""
    groups: dict[bytes, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        groups[hashlib.sha256(ascii(key).encode()).digest()].append(index)
    drawn: set[int] = set()
    for _, group in sorted(groups.items()):
        if len(drawn) < wanted and len(drawn) + len(group) < 2 * wanted:
            drawn.update(group)
    return drawn


def _folder_split(folder: Path, split: Split) -> list[Question]:
    """One split of a WikiTableQuestions folder, or `<split>.tsv` of a folder in its format."""
    name = _WTQ_SPLITS[split]
    for path in (folder / "data" / f"{name}.tsv", folder / f"{split}.tsv"):
        if path.is_file():
            break
    else:
        raise DataError(
            f"{folder}: found neither data/{name}.tsv nor {split}.tsv. "
            "Give a WikiTableQuestions folder, one with train.tsv and dev.tsv, "
            "or the file of your questions itself."
        )
    tagged = folder / "tagged" / "data" / f"{name}.tagged"
    canonical = {}
    if tagged.is_file():
        canonical = {id_: _items(forms) for id_, forms in _records(tagged, "id", "targetCanon")}
    return _wtq_questions(path, folder, canonical)


def _is_wtq_file(path: Path) -> bool:
    if path.suffix.lower() != ".tsv":
        return False
    try:
        with path.open("rb") as file:
            return b"utterance" in file.readline().lower()
    except OSError as fault:
        raise DataError(f"{path}: {fault.strerror}") from fault


def _wtq_questions(
    path: Path, tables: Path | None, canonical: dict[str, list[str]]
) -> list[Question]:
    records = list(_records(path, "id", "utterance", "context", "targetValue"))
    tables = tables or _wtq_root(path, records)
    return [
        Question(
            id_,
            _unescape(text),
            tables / table,
            gold_answer(_items(gold), canonical.get(id_)),
        )
        for id_, text, table, gold in records
    ]


def _wtq_root(path: Path, records: Sequence[Sequence[str]]) -> Path:
    """Where the tables' paths start: the file's folder or, as in the data set, its parent."""
    beside = any((path.parent / record[2]).exists() for record in records)
    return path.parent if beside else path.absolute().parent.parent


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


def pose_by_table(
    questions: Sequence[Question], faults: list[str], language: Language = LANGUAGE
) -> Iterator[dict[int, Problem]]:
    """Each table's problems, by their index in `questions`.

    A table or question that cannot be read gives no problem, and is named in `faults`.
    """
    groups: dict[tuple[Path, str | None], list[int]] = defaultdict(list)
    for index, question in enumerate(questions):
        groups[question.table, question.sheet].append(index)
    for (path, sheet), indices in groups.items():
        try:
            maker = ProblemMaker(read_table(path, sheet), language)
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


def make_examples(
    questions: Sequence[Question], faults: list[str], language: Language = LANGUAGE
) -> dict[int, Example]:
    """The example of each question that can be read, by its index and in that order."""
    examples = {}
    for problems in pose_by_table(questions, faults, language):
        table, finder = next(iter(problems.values())).table, None
        for index, problem in problems.items():
            gold = questions[index].answer
            if isinstance(gold, WrittenAnswer):
                target = gold.target(table, problem.truth_words)
            else:
                finder = finder or TargetFinder(table)
                target = finder.target(gold, problem.truth_words)
            examples[index] = Example(problem, target)
    return dict(sorted(examples.items()))
