"""`rlsys qa ask`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from tyro.conf import Positional, arg

from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.reading.sources import local_path
from rlsys.flags import ModelPath, Switch
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.declining import THRESHOLD
from rlsys.qa.commands import replies
from rlsys.qa.commands.options import (
    AlwaysAnswer,
    GlossaryFlags,
    ReadingFlags,
    TablePath,
    Threshold,
    load_model,
    load_table,
)

# Larger batches are no faster, and on a large table they take more memory.
_BATCH = 32
_PROMPT = "> "

AskMany = Callable[[Sequence[str]], list[Answer]]


@dataclass(frozen=True, kw_only=True)
class QaAskCommand:
    """Answer questions about a table, and show the program behind each answer."""

    table: TablePath
    question: Annotated[Positional[str | None], arg(metavar="[QUESTION]")] = None
    """Without it, questions are read from standard input, one a line."""
    reading: ReadingFlags
    terms: GlossaryFlags
    model: ModelPath = None
    json: Switch = False
    """Print one line of JSON for each question."""
    csv: Switch = False
    """Print the answer as CSV. For a series of questions, each of its cells gets a line."""
    html: Path | None = None
    """Write a page that explains the answer. The pages of a series are numbered from 1."""
    always_answer: AlwaysAnswer = False
    threshold: Threshold = THRESHOLD

    imports_torch_first: ClassVar[bool] = False

    def run(self) -> None:
        if self.json and self.csv:
            raise RlsysError("give either --json or --csv")
        if self.table == "-" and self.question is None:
            raise RlsysError(
                "standard input cannot hold both the table and the questions; "
                "give a question, or a table's file"
            )
        glossary = self.terms.read()
        table = load_table(self.table, self.reading)

        # A large table's words are indexed by a kernel, which can run while torch is imported.
        with ThreadPoolExecutor(1) as thread:
            indexing = thread.submit(lambda: table.words)
            model = load_model(self.model)
            indexing.result()

        from rlsys.learners.arithmetic import small_network_mode

        with small_network_mode():
            options: dict[str, Any] = {
                "glossary": glossary,
                "always_answer": self.always_answer,
                "threshold": self.threshold,
            }
            if self.question is None:
                self._answer_series(partial(model.ask_many, table, **options))
            else:
                self._answer_one(model.ask(table, self.question, **options))

    def _answer_one(self, answer: Answer) -> None:
        if self.html:
            self._write_page(answer, self.html)
        if self.csv:
            print(answer.to_csv(), end="")
            replies.log_beside_csv(answer)
        else:
            print(replies.as_json(answer) if self.json else replies.as_text(answer))
        sys.stdout.flush()

    def _answer_series(self, ask_many: AskMany) -> None:
        # A mistake in the flags is found now, before any question is typed.
        ask_many([])
        is_typed = sys.stdin.isatty()
        if self.csv:
            print(replies.SERIES_HEADER, end="", flush=True)
        series = (r for batch in _questions(is_typed) for r in ask_many(batch))
        for number, reply in enumerate(series, start=1):
            if self.html:
                self._write_page(
                    reply, self.html.parent / f"{self.html.stem}-{number}{self.html.suffix}"
                )
            if self.csv:
                print(replies.as_series_csv(reply), end="")
            elif self.json:
                print(replies.as_json(reply))
            else:
                print(replies.as_text(reply, with_question=not is_typed), end="\n\n")
            sys.stdout.flush()

    def _write_page(self, answer: Answer, page: Path) -> None:
        table = local_path(self.table)
        if page.exists() and table.exists() and page.samefile(table):
            raise RlsysError(f"--html would overwrite the table {self.table}")
        answer.write_html(page)


def _questions(is_typed: bool) -> Iterator[list[str]]:
    """The lines that have arrived, in batches, so that none waits for another to be written."""
    stream: Any = sys.stdin.buffer
    waiting, block = bytearray(), None
    while block != b"":
        if is_typed:
            print(_PROMPT, end="", file=sys.stderr, flush=True)
        waiting += (block := stream.read1())
        if block and b"\n" not in block:
            continue
        whole = waiting.rfind(b"\n") + 1 if block else len(waiting)
        lines, waiting = waiting[:whole].splitlines(), waiting[whole:]
        questions = [
            text for line in lines if (text := line.decode("utf-8-sig", "replace").strip())
        ]
        for start in range(0, len(questions), _BATCH):
            yield questions[start : start + _BATCH]
    if is_typed:
        print(file=sys.stderr)
