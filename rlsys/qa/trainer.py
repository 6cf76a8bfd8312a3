"""MAPO for table QA: the recipe, and the enumeration that fills its first memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from rlsys.actors.tables.actor import Actor
from rlsys.actors.tables.enumeration import has_untried
from rlsys.envs.arrays import Ints
from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets import Example
from rlsys.learners.mapo import PolicyLearner
from rlsys.learners.memory import Memory
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import Tensors
from rlsys.qa.fine_tuning import with_words
from rlsys.qa.settings import SearchSettings, TrainSettings
from rlsys.system.crew import Crew, pipeline
from rlsys.system.mapo import MapoTrainer
from rlsys.system.settings import Resources

_ENUMERATED_PER_JOB = 256
_QUEUE_LENGTH = 8

TableCrew = Crew[Actor, PolicyLearner]


@dataclass(frozen=True)
class Mapo:
    """The recipe for table QA. Its data is a list of examples.

    Attributes:
        start: The weights of a trained policy, to begin from.
    """

    settings: TrainSettings
    vocabulary: Ints
    start: Tensors | None = None

    @classmethod
    def of(
        cls, examples: Iterable[Example], settings: TrainSettings, start: Tensors | None = None
    ) -> "Mapo":
        problems = (problem for problem, _ in examples)
        return cls(settings, build_vocabulary(problems, settings.encoder.min_tables), start)

    def network(self) -> Policy:
        if self.start:
            weights = with_words(self.start, self.vocabulary)
            return Policy.from_weights(self.settings.encoder, weights)
        return Policy.from_seed(self.settings.encoder, self.vocabulary, self.settings.seed)

    def actor(self, data: Sequence[Example], network: Policy) -> Actor:
        return Actor(data, network)

    def learner(self, network: Policy) -> PolicyLearner:
        return PolicyLearner(network, self.settings.update)

    def trainer(self, crew: TableCrew, data: Sequence[Example]) -> "Trainer":
        memory = explore(crew, len(data), self.settings.search)
        return Trainer(self.settings, crew, data, memory, range(len(data)), Resources().max_lag)


def explore(crew: TableCrew, question_count: int, settings: SearchSettings) -> Memory:
    """Enumerate the programs of every question, on all actors."""
    jobs = (
        partial(
            Actor.enumerate,
            questions=range(start, min(start + _ENUMERATED_PER_JOB, question_count)),
            budget=settings.enumerated,
            limit=settings.stored,
        )
        for start in range(0, question_count, _ENUMERATED_PER_JOB)
    )
    # These jobs need no weights and vary in size, so a long queue keeps every actor busy.
    return Memory(chain.from_iterable(pipeline(crew, jobs, _QUEUE_LENGTH * crew.capacity)))


class Trainer(MapoTrainer):
    """Leaves out the questions whose programs are all tried and all wrong."""

    settings: TrainSettings

    def __init__(
        self,
        settings: TrainSettings,
        crew: TableCrew,
        examples: Sequence[Example],
        memory: Memory,
        questions: Sequence[int],
        max_lag: int,
    ) -> None:
        records = memory.records
        hopeful = [
            q for q in questions if len(records[q].rewarded) or has_untried(records[q].frontier)
        ]
        if not hopeful:
            raise DataError(
                "no program gives the answer to any training question, so there is nothing to learn"
            )
        sizes = [problem.size for problem, _ in examples]
        super().__init__(settings, crew, sizes, memory, hopeful, max_lag)
