"""The questions whose answer no program was found to give."""

import csv
import io
import re
from collections import defaultdict
from pathlib import Path

from rlsys.console import log
from rlsys.envs.arrays import Flags
from rlsys.envs.tables.datasets.questions import Question
from rlsys.qa.corpus import Corpus
from rlsys.storage import write_atomically

UNSOLVED = "unsolved.csv"

_LOGGED = 5
# What a spreadsheet would run as a formula, which a plain number is not.
_FORMULA = re.compile(r"(?![-+][\d.,]+%?\Z)\s*[-+=@]")


def report_unsolved(out: Path, corpus: Corpus, solved: Flags) -> None:
    """Log a few and write them all."""
    count, total = solved[: len(corpus.splits["train"])].sum(), corpus.subset("train").size
    log.info(
        f"{count} of {total} training questions have a rewarded program; {total - count} have none"
    )
    if questions := write_unsolved(out, corpus, solved):
        log.info(f"{out / UNSOLVED} lists the questions with no program, such as:")
    for question in questions[:_LOGGED]:
        log.info(f"  {question.id}: {question.text!r:.120} -> {question.answer_text!r:.60}")


def report_coverage(corpus: Corpus, enumerated: Flags, solved: Flags) -> None:
    """For each set, log how many of its questions have a program, and how they came by it."""
    by_set: dict[int, list[int]] = defaultdict(list)
    for index in corpus.splits["train"]:
        if (question := corpus.questions[index]).is_answerable and not question.is_rewording:
            by_set[question.source].append(index)
    for source, indices in sorted(by_set.items()):
        count = solved[indices].sum()
        log.info(
            f"set {source + 1}: {count} of {len(indices)} training questions have a rewarded "
            f"program, and for {count - enumerated[indices].sum()} only the beam found one"
        )


def write_unsolved(out: Path, corpus: Corpus, solved: Flags) -> list[Question]:
    """`solved` covers the corpus's first questions, which are those that were searched."""
    faults = [
        (question, "no program was found that gives this answer")
        for question, is_solved in zip(corpus.questions, solved, strict=False)
        if question.is_answerable and not is_solved
    ] + [(question, "the question or its table cannot be read") for question in corpus.unread]

    text = io.StringIO()
    # Quoted, so that a spreadsheet that expects semicolons starts no cell within one.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["id", "question", "table", "sheet", "answer", "reason"])
    for question, reason in faults:
        row = [
            question.id,
            question.text,
            str(question.table),
            question.sheet or "",
            question.answer_text,
            reason,
        ]
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in row)
    # Excel takes a file for UTF-8 only by its byte order mark.
    write_atomically(out / UNSOLVED, text.getvalue().encode("utf-8-sig", "replace"))
    return [question for question, _ in faults]
