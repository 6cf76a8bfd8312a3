"""Files of questions: a user's own, and those in the layout of WikiTableQuestions."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from rlsys.envs.errors import DataError, TableError, first_few
from rlsys.envs.tables.datasets.download import WRITTEN, locate
from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.records import (
    read_flag,
    read_headers,
    unescape,
    user_rows,
    wtq_items,
    wtq_records,
)
from rlsys.envs.tables.datasets.scoring import TargetFinder, Value, gold_answer, is_correct
from rlsys.envs.tables.features.problem import Problem, ProblemMaker, chunk_size
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.results import Target
from rlsys.envs.tables.language.world import MARKED
from rlsys.envs.tables.linking.glossary.entries import Entry, Glossary
from rlsys.envs.tables.linking.glossary.terms import Misfit, described, terms_on
from rlsys.envs.tables.reading.formats.wtq import is_wtq_file
from rlsys.envs.tables.reading.reader import read_table
from rlsys.envs.tables.table import Table

Split = Literal["train", "dev", "test"]
# One set of questions, or several.
Data = Path | str | Sequence[Path | str]

EXAMPLE_SET = Path(__file__).parents[1] / "example"
# Why a question may be out of reach: its table lacks a value or a column, or the language an
# operation. A file may also give a cause that no one word is to blame for.
CAUSES = ("value", "column", "operation")
_STATED_CAUSES = (*CAUSES, "ambiguous")
_WTQ_SPLITS = {
    "train": "random-split-1-train",
    "dev": "random-split-1-dev",
    "test": "pristine-unseen-tables",
}
_DEV_SHARE = 0.2
_TABLES_FOR_SPLIT = 5
_FORMATS = ".tsv .csv .jsonl .json .ndjson .parquet .pq .xlsx .xlsm .xlsb .xls .ods .txt".split()


@dataclass(frozen=True, slots=True)
class Question:
    """A question, its table's file, and its gold answer, which is empty where none is known.

    Attributes:
        may_decline: Declining is right too.
        columns: The headers that the right program reads, if they are known.
        cause: Why the table cannot answer, as one of `CAUSES` or `ambiguous`, if that is known.
        cause_words: The words of the question that are at fault.
        source: Which of the given sets it came from.
        reworded: The same question in other words, if it has been put so.
    """

    id: str
    text: str
    table: Path
    answer: tuple[Value, ...] | WrittenAnswer = ()
    sheet: str | None = None
    may_decline: bool = False
    columns: tuple[str, ...] = ()
    cause: str = ""
    cause_words: str = ""
    source: int = 0
    reworded: str = ""

    @property
    def is_answerable(self) -> bool:
        return not isinstance(self.answer, WrittenAnswer) or self.answer.is_answerable

    @property
    def is_rewording(self) -> bool:
        return self.text == self.reworded and self.id.endswith("-reworded")

    @property
    def is_ordered(self) -> bool:
        return isinstance(self.answer, WrittenAnswer) and self.answer.is_ordered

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

    def accepts(self, items: Iterable[str], width: int = 1) -> bool:
        """By meaning in a user's file, and by the official rules in the data set's format.

        Args:
            items: The answer's cells, row by row.
        """
        if isinstance(self.answer, WrittenAnswer):
            return self.answer.accepts(items, width)
        return width == 1 and is_correct(self.answer, items)

    def rewording(self) -> "Question | None":
        """The question that `reworded` asks, if that differs."""
        if self.reworded in ("", self.text):
            return None
        answer, words = self.answer, self.cause_words
        return replace(
            self,
            id=f"{self.id}-reworded",
            text=self.reworded,
            answer=answer.to(self.reworded) if isinstance(answer, WrittenAnswer) else answer,
            cause_words=words if words.lower() in self.reworded.lower() else "",
        )


class Example(NamedTuple):
    """A problem to train on."""

    problem: Problem
    target: Target


def sets_of(data: Data) -> list[Path]:
    sets = [Path(data)] if isinstance(data, str | os.PathLike) else list(map(Path, data))
    if not sets:
        raise DataError("no set of questions was given")
    return sets


def read_split(data: Data, split: Split | None = None, reworded: bool = False) -> list[Question]:
    """Questions with their answers, from files, folders of splits, `wtq` or `written`.

    With no split, they are all of a file, or dev of a folder. The test split comes from the sets
    that have one.

    Args:
        reworded: Give each question that has a rewording in those words.
    """
    paths = list(map(locate, sets_of(data)))
    untested = [split == "test" and _lacks_test(path) for path in paths]
    questions: list[Question] = []
    for source, path in enumerate(paths):
        # If no set has one, the first says what it lacks.
        if untested[source] and not all(untested):
            continue
        found = _set_split(path, split)
        if path == WRITTEN and split == "train":
            found += _borrowed([other for other in paths if other != WRITTEN])
        questions += (replace(question, source=source) for question in found) if source else found
    if not reworded:
        return questions
    if not any(question.reworded for question in questions):
        raise DataError(
            f"{', '.join(map(str, paths))}: no question is reworded. "
            "Give the other wordings in a column named reworded."
        )
    return [question.rewording() or question for question in questions]


def _lacks_test(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and not _split_file(path, "test"))


def _borrowed(others: Sequence[Path]) -> list[Question]:
    """The written questions on tables that we may not ship, where these sets hold those."""
    path = WRITTEN / "borrowed.jsonl"
    if not others or not path.is_file():
        return []
    folders = [other if other.is_dir() else other.parent for other in others]
    questions = []
    for question in _user_questions(path, Path(), with_answers=True):
        tables = (folder / question.table for folder in folders)
        if table := next(filter(Path.is_file, tables), None):
            questions.append(replace(question, table=table))
    return questions


def _set_split(path: Path, split: Split | None) -> list[Question]:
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
    if is_wtq_file(path):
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
    if not is_wtq_file(path):
        return _user_questions(path, tables or path.parent, with_answers=False)
    records = list(wtq_records(path, "id", "utterance", "context"))
    tables = tables or _wtq_root(path, records)
    return [Question(id_, unescape(text), tables / table) for id_, text, table in records]


def _user_questions(path: Path, tables: Path, with_answers: bool) -> list[Question]:
    needed = ("question", "table", "answer") if with_answers else ("question", "table")
    questions, faults = [], []
    for number, row in user_rows(path, needed):
        question = Question(
            id=row.get("id") or str(number),
            text=row["question"],
            table=tables / row["table"].replace("\\", "/"),
            answer=WrittenAnswer(""),
            sheet=row.get("sheet") or None,
        )
        try:
            questions.append(_labelled(question, row) if with_answers else question)
        except DataError as fault:
            sample = question.text or row["answer"] or row["table"]
            faults.append(f"row {number} ({sample[:40]!r}) {fault}")
    if faults:
        named = first_few(faults, len(faults), "; ")
        raise DataError(f"{path}: {named}. Fill in or delete such rows.")
    return questions


def _labelled(question: Question, row: dict[str, str]) -> Question:
    """With its answer, and all else that its row says of that."""
    answer = WrittenAnswer.read(row["answer"], read_flag(row, "ordered"))
    has_answer = bool(answer.items) or not answer.is_answerable
    parts = {"question": question.text, "table": row["table"], "answer": has_answer}
    if empty := [name for name, part in parts.items() if not part]:
        raise DataError(f"has no {' or '.join(empty)}")
    may_decline = read_flag(row, "may_decline")
    # Where there is nothing to decline, a column of that name is the user's own.
    cause = row.get("cause", "").lower() if may_decline or not answer.is_answerable else ""
    if cause and cause not in _STATED_CAUSES:
        choices = ", ".join(_STATED_CAUSES)
        raise DataError(f"has {cause[:40]!r} as cause, which must be one of {choices}")
    return replace(
        question,
        answer=answer.to(question.text),
        may_decline=may_decline,
        columns=read_headers(row, "columns"),
        cause=cause,
        cause_words=row.get("words", "") if cause else "",
        reworded=row.get("reworded", ""),
    )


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


def _split_file(folder: Path, split: Split) -> Path | None:
    """The first there is, so that a folder's TSV files mean what they always have."""
    own = (folder / f"{split}{suffix}{packed}" for packed in ("", ".gz") for suffix in _FORMATS)
    return next(filter(Path.is_file, [folder / "data" / f"{_WTQ_SPLITS[split]}.tsv", *own]), None)


def _folder_split(folder: Path, split: Split) -> list[Question]:
    """One split of a WikiTableQuestions folder, or a folder's file that is named for the split."""
    name, path = _WTQ_SPLITS[split], _split_file(folder, split)
    if not path:
        raise DataError(
            f"{folder}: found neither data/{name}.tsv nor {split}.tsv, {split}.csv, {split}.jsonl "
            "or the like. Give a WikiTableQuestions folder, one with train and dev files, "
            "or the file of your questions itself."
        )
    if path.parent == folder and not is_wtq_file(path):
        return _user_questions(path, folder, with_answers=True)
    tagged = folder / "tagged" / "data" / f"{name}.tagged"
    canonical = {}
    if tagged.is_file():
        canonical = {
            id_: wtq_items(forms) for id_, forms in wtq_records(tagged, "id", "targetCanon")
        }
    return _wtq_questions(path, folder, canonical)


def _wtq_questions(
    path: Path, tables: Path | None, canonical: dict[str, list[str]]
) -> list[Question]:
    records = list(wtq_records(path, "id", "utterance", "context", "targetValue"))
    tables = tables or _wtq_root(path, records)
    return [
        Question(
            id_,
            unescape(text),
            tables / table,
            gold_answer(wtq_items(gold), canonical.get(id_)),
        )
        for id_, text, table, gold in records
    ]


def _wtq_root(path: Path, records: Sequence[Sequence[str]]) -> Path:
    """Where the tables' paths start: the file's folder or, as in the data set, its parent."""
    beside = any((path.parent / record[2]).exists() for record in records)
    return path.parent if beside else path.absolute().parent.parent


def pose_by_table(
    questions: Sequence[Question],
    faults: list[str],
    language: Language = LANGUAGE,
    glossary: Glossary = (),
) -> Iterator[dict[int, Problem]]:
    """The problems by their index in `questions`, in chunks that each have one table.

    A table or question that cannot be read gives no problem, and is named in `faults`. So is an
    entry of the glossary that fits none of the tables.
    """
    unused: dict[Entry, Misfit] | None = None
    groups: dict[tuple[Path, str | None], list[int]] = defaultdict(list)
    for index, question in enumerate(questions):
        groups[question.table, question.sheet].append(index)
    for (path, sheet), indices in groups.items():
        try:
            maker = ProblemMaker(read_table(path, sheet), language)
        except TableError as fault:
            faults.append(f"{fault} (questions affected: {len(indices)})")
            continue
        terms, misfits = terms_on(maker.table, glossary)
        known = misfits if unused is None else unused
        unused = {entry: max(known[entry], misfits[entry]) for entry in misfits if entry in known}
        maker, size = maker.with_terms(terms), chunk_size(maker.table)
        for start in range(0, len(indices), size):
            problems = {}
            for index in indices[start : start + size]:
                try:
                    problems[index] = maker.pose(questions[index].text)
                except DataError as fault:
                    faults.append(f"question {questions[index].id}: {fault}")
            if problems:
                yield problems
    if unused:
        faults.append(str(described(unused)))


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
            if headers := questions[index].columns:
                target = target._replace(columns=_column_bits(headers, table))
            examples[index] = Example(problem, target)
    return dict(sorted(examples.items()))


def _column_bits(headers: Sequence[str], table: Table) -> int:
    """A bit for each, or none at all: a part of them would rule out the right program."""
    names = {" ".join(header.split()) for header in headers}
    known = table.names[:MARKED]
    return sum(1 << known.index(name) for name in names) if names <= set(known) else 0
