"""`rlsys qa predict`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from rlsys.console import escaped, log, one_line
from rlsys.envs.tables.datasets.questions import read_questions
from rlsys.flags import ModelPath
from rlsys.qa.answering.declining import THRESHOLD
from rlsys.qa.answering.omissions import omission_warnings
from rlsys.qa.commands.options import AlwaysAnswer, GlossaryFlags, NoRanker, Threshold, load_model


@dataclass(frozen=True, kw_only=True)
class QaPredictCommand:
    """Answer a file of questions, with one line `id<TAB>item<TAB>...` for each, or a bare id."""

    questions: Positional[Path]
    """A file with the columns question and table, or a TSV file with id, utterance and context."""
    tables: Path | None = None
    """The folder that the tables' paths start from. By default, that of the file."""
    terms: GlossaryFlags
    model: ModelPath = None
    no_ranker: NoRanker = False
    always_answer: AlwaysAnswer = False
    threshold: Threshold = THRESHOLD

    def run(self) -> None:
        glossary = self.terms.read()
        questions = read_questions(self.questions, self.tables)
        model = load_model(self.model, self.no_ranker)
        answers = model.predict(
            questions, glossary=glossary, always_answer=self.always_answer, threshold=self.threshold
        )
        items = {}
        for index, answer in answers:
            items[index] = answer.items
            for remark in [answer.reason] if answer.reason else omission_warnings(answer.program):
                log.info(f"question {escaped(questions[index].id)}: {one_line(remark)}")
        for index, question in enumerate(questions):
            print("\t".join([escaped(question.id), *map(one_line, items.get(index, ()))]))
