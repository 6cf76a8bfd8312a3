"""Systematic exploration: the enumeration that fills MAPO's first memory."""

import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rlsys.actors.tables.actor import first_record, warm_up
from rlsys.envs.experience import Record
from rlsys.learners.mapo.memory import Memory
from rlsys.qa.corpus import Corpus
from rlsys.qa.data import QaData
from rlsys.qa.settings import SearchSettings
from rlsys.storage import checkpoints
from rlsys.training.stage import Context, Stage, StageResult

_CHUNK = 256


@dataclass(frozen=True, kw_only=True)
class ExplorationStage(Stage):
    """Enumerates the programs of the corpus's first so many questions."""

    question_count: int
    enumerated: int
    stored: int
    is_scratch: ClassVar[bool] = True

    @classmethod
    def of(cls, search: SearchSettings, corpus: Corpus, question_count: int) -> "ExplorationStage":
        return cls(
            folder=f"exploration-{search.enumerated}-{search.stored}-{corpus.action_fingerprint:08x}",
            question_count=question_count,
            enumerated=search.enumerated,
            stored=search.stored,
        )

    def run(self, context: Context) -> StageResult:
        return {"solved": int(self.memory(context).solved().sum())}

    def memory(self, context: Context) -> Memory:
        """The records of all its questions. Those that no checkpoint holds are made now."""
        # Once, here, and not in every worker.
        warm_up(context.data.corpus.examples[0])
        folder, checkpointed = context.folder(self), time.monotonic()
        stored = checkpoints.read_checkpoint(folder)
        memory = Memory.from_state(stored[0]) if stored else Memory([])
        left = range(len(memory.records), self.question_count)
        chunks = [left[start : start + _CHUNK] for start in range(0, len(left), _CHUNK)]
        explore = partial(_enumerate, budget=self.enumerated, limit=self.stored)
        for records in context.pool.map(explore, chunks):
            memory.records += records
            is_due = time.monotonic() - checkpointed >= checkpoints.CHECKPOINT_SECONDS
            if is_due or len(memory.records) == self.question_count:
                checkpoints.write_checkpoint(folder, memory.state())
                checkpointed = time.monotonic()
        return memory


def _enumerate(data: QaData, questions: range, budget: int, limit: int) -> list[Record]:
    return [first_record(data.corpus.examples[question], budget, limit) for question in questions]
