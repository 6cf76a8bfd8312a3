"""MAPO for table QA: the recipe, and the enumeration that fills its first memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from rlsys.actors.tables.actor import TableActor, closed_record
from rlsys.actors.tables.enumeration import has_untried
from rlsys.envs.arrays import Ints
from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.drills import Drill
from rlsys.envs.tables.datasets.questions import Example
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.mapo.update import PolicyLearner
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import Tensors
from rlsys.qa.fine_tuning import with_words
from rlsys.qa.settings import SearchSettings, TrainSettings
from rlsys.settings import Resources
from rlsys.system.crew import Crew, pipeline
from rlsys.system.mapo import MapoTrainer

_ENUMERATED_PER_JOB = 256
_QUEUE_LENGTH = 8

TableCrew = Crew[TableActor, PolicyLearner]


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

    def actor(self, data: Sequence[Example], network: Policy) -> TableActor:
        return TableActor(data, network)

    def learner(self, network: Policy) -> PolicyLearner:
        return PolicyLearner(network, self.settings.update)

    def trainer(self, crew: TableCrew, data: Sequence[Example]) -> "Trainer":
        memory = explore(crew, len(data), self.settings.search)
        return Trainer(self.settings, crew, data, memory, range(len(data)), Resources().max_lag)


def explore(crew: TableCrew, question_count: int, settings: SearchSettings) -> Memory:
    """Enumerate the programs of every question, on all actors."""
    jobs = (
        partial(
            TableActor.enumerate,
            questions=range(start, min(start + _ENUMERATED_PER_JOB, question_count)),
            budget=settings.enumerated,
            limit=settings.stored,
        )
        for start in range(0, question_count, _ENUMERATED_PER_JOB)
    )
    # These jobs need no weights and vary in size, so a long queue keeps every actor busy.
    return Memory(chain.from_iterable(pipeline(crew, jobs, _QUEUE_LENGTH * crew.capacity)))


class Trainer(MapoTrainer):
    """Leaves out the questions whose programs are all tried and all wrong.

    The crew's data must be `examples`, each of which has a record in `memory`, and then those of
    `drills`. The drills take turns, so that many different ones cost no more than a few.
    """

    settings: TrainSettings

    def __init__(
        self,
        settings: TrainSettings,
        crew: TableCrew,
        examples: Sequence[Example],
        memory: Memory,
        questions: Sequence[int],
        max_lag: int,
        drills: Sequence[Drill] = (),
    ) -> None:
        records = memory.records
        hopeful = [
            q for q in questions if len(records[q].rewarded) or has_untried(records[q].frontier)
        ]
        if not hopeful:
            raise DataError(
                "no program gives the answer to any training question, so there is nothing to learn"
            )
        sizes = [own.problem.size for own in examples] + [own.problem.size for own in drills]
        memory = Memory([*records, *(closed_record(drill.actions) for drill in drills)])
        self._real, self._drills = hopeful, range(len(records), len(memory.records))
        self._turn = min(len(drills), settings.drills_per_pass(len(questions)))
        super().__init__(settings, crew, sizes, memory, self._questions_of(0), max_lag)

    def _questions_of(self, pass_number: int) -> list[int]:
        turns = range(pass_number * self._turn, (pass_number + 1) * self._turn)
        return self._real + [self._drills[turn % len(self._drills)] for turn in turns]

    def _batches(self, pass_number: int) -> list[list[int]]:
        self._questions = self._questions_of(pass_number)
        return super()._batches(pass_number)
