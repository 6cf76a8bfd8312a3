"""The stages of a table QA run, taken one at a time so that each can be timed."""

import tempfile
from pathlib import Path

from rlsys.distributed.placement import Placement
from rlsys.distributed.pool import Pool
from rlsys.learners.mapo.memory import Memory
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.data import QaData
from rlsys.qa.settings import PolicySettings, SearchSettings
from rlsys.qa.stages.exploration import ExplorationStage
from rlsys.qa.stages.policy import PolicyStage, PolicyTrainer
from rlsys.settings import Resources
from rlsys.training.stage import Context


def explore(pool: Pool, search: SearchSettings) -> Memory:
    corpus = pool.data.corpus
    with tempfile.TemporaryDirectory() as folder:
        stage = ExplorationStage.of(search, corpus, len(corpus.examples))
        return stage.memory(Context(Path(folder), pool))


def policy_trainer(corpus: Corpus, count: int | None = None) -> PolicyTrainer:
    """For the first so many questions, or for all, with no drills."""
    questions, settings = (
        Subset(frozenset(range(count or len(corpus.examples)))),
        PolicySettings(drills=0, min_steps=0),
    )
    stage = PolicyStage(
        settings=settings,
        exploration=ExplorationStage.of(settings.search, corpus, questions.size),
        training=questions,
        known=questions,
        validation=Subset(frozenset()),
    )
    with tempfile.TemporaryDirectory() as folder:
        placement = Placement(max_lag=Resources().max_lag)
        return stage.trainer(Context(Path(folder), Pool(QaData(corpus)), placement))
