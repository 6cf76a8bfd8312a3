"""The actor-learner loop. Its next step depends only on its settings and its saved state."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from rlsys.actors.tables.actor import Actor, Assignment
from rlsys.actors.tables.enumeration import has_untried
from rlsys.actors.tables.visit import Budget
from rlsys.envs.arrays import Ints
from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets import Example
from rlsys.envs.tables.experience import Experience, Findings
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.memory import Memory
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.update import PolicyLearner
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.qa.settings import SearchSettings, TrainSettings
from rlsys.system.crew import Crew, Metrics, OnStep, pipeline
from rlsys.system.settings import Resources

_ENUMERATED_PER_JOB = 256
_MAX_BATCHES_PER_JOB = 4
_BATCHES_SORTED_TOGETHER = 16
_ORDER, _SEARCH, _DROPOUT = range(3)

TableCrew = Crew[Actor, PolicyLearner]
Collected = list[tuple[Assignment, Experience, list[Findings]]]


@dataclass(frozen=True)
class Mapo:
    """The recipe for table QA. Its data is a list of examples."""

    settings: TrainSettings
    vocabulary: Ints

    @classmethod
    def of(cls, examples: Iterable[Example], settings: TrainSettings) -> "Mapo":
        problems = (problem for problem, _ in examples)
        return cls(settings, build_vocabulary(problems, settings.encoder.min_tables))

    def network(self) -> Policy:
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
    return Memory(chain.from_iterable(pipeline(crew, jobs, crew.capacity)))


class Trainer:
    """Trains the crew's policy on some of the examples.

    Attributes:
        step: Updates so far, which is also the version of the learner's weights.
    """

    def __init__(
        self,
        settings: TrainSettings,
        crew: TableCrew,
        examples: Sequence[Example],
        memory: Memory,
        questions: Sequence[int],
        max_lag: int,
    ) -> None:
        """Start afresh, from a memory as exploration left it."""
        self.settings, self.crew, self.memory = settings, crew, Memory(memory.records)
        self.step, self.batch_size = 0, settings.batch_size
        records = memory.records
        self._questions = [
            q for q in questions if len(records[q].rewarded) or has_untried(records[q].frontier)
        ]
        if not self._questions:
            raise DataError(
                "no program gives the answer to any training question, so there is nothing to learn"
            )
        crew.learn(partial(PolicyLearner.restart, seed=settings.seed))
        self._sizes = np.array([problem.size for problem, _ in examples])
        self._pass_steps = math.ceil(len(self._questions) / settings.batch_size)
        passes = max(1, math.ceil(settings.min_steps / (settings.epochs * self._pass_steps)))
        self.epoch_steps = passes * self._pass_steps
        self.total_steps = settings.epochs * self.epoch_steps
        # A batch waits for at most depth * batches_per_job - 1 updates.
        self._depth = min(crew.capacity, max_lag + 1)
        spare = min((max_lag + 1) // self._depth, _MAX_BATCHES_PER_JOB)
        self._batches_per_job = spare if self._depth > 1 else 1

    def run_epoch(self, on_step: OnStep) -> None:
        """Train to the end of the present epoch, or until `on_step` returns False."""
        end = min(self.total_steps, (self.step // self.epoch_steps + 1) * self.epoch_steps)
        while self.step < end:
            # A pass drains before the next begins, so no question is with two actors at once.
            for collected in pipeline(self.crew, self._jobs(), self._depth):
                for assignment, experience, findings in collected:
                    for question, found in zip(assignment.questions, findings, strict=True):
                        self.memory.add(question, found)
                    if not on_step(self._update(experience)):
                        return

    def weights(self) -> Tensors:
        return self.crew.learn(lambda learner: learner.descent.averaged_weights())

    def state(self) -> Tensors:
        learner = self.crew.learn(lambda learner: learner.descent.state())
        return prefixed("learner", learner) | prefixed("memory", self.memory.state())

    def restore(self, state: Tensors) -> None:
        self.crew.learn(lambda learner: learner.descent.restore(section("learner", state)))
        self.memory = Memory.from_state(section("memory", state))
        self.step = int(state["learner/steps"])

    def _update(self, experience: Experience) -> Metrics:
        seed = int(self._random(_DROPOUT, self.step).integers(2**63))
        progress = self.step / self.total_steps
        metrics = self.crew.learn(
            partial(PolicyLearner.update, experience=experience, progress=progress, seed=seed)
        )
        lag = self.step - experience.version
        self.step += 1
        return {**prefixed("learner", metrics), "actors/policy_lag": lag}

    def _jobs(self) -> Iterator[Callable[[Actor], Collected]]:
        """The rest of the present pass over the questions."""
        pass_number, done = divmod(self.step, self._pass_steps)
        steps = list(enumerate(self._batches(pass_number), start=self.step - done))[done:]
        for start in range(0, len(steps), self._batches_per_job):
            chosen = steps[start : start + self._batches_per_job]
            assignments = [self._assign(step, questions) for step, questions in chosen]
            yield partial(_collect, assignments=assignments, version=self.step)

    def _batches(self, pass_number: int) -> list[list[int]]:
        """Shuffled batches, each of questions of like size so that little of it is padding."""
        random, size = self._random(_ORDER, pass_number), self.settings.batch_size
        shuffled = random.permutation(self._questions)
        pools = np.arange(len(shuffled)) // (size * _BATCHES_SORTED_TOGETHER)
        ordered = shuffled[np.lexsort((self._sizes[shuffled], pools))].tolist()
        return [
            ordered[index * size : (index + 1) * size]
            for index in random.permutation(self._pass_steps)
        ]

    def _assign(self, step: int, questions: list[int]) -> Assignment:
        search, objective = self.settings.search, self.settings.update.objective
        random = self._random(_SEARCH, step)
        records = [self.memory.records[question] for question in questions]
        budget = Budget(search.explored, search.replayed, search.sampled)
        if objective == "reinforce":
            budget = Budget(0, 0, search.replayed + search.sampled)
        elif objective == "iml":
            # IML weighs the whole memory alike, so it replays a random part and not the best.
            records = [
                r._replace(rewarded=random.permutation(r.rewarded)[: search.replayed])
                for r in records
            ]
        return Assignment(questions, records, budget, int(random.integers(2**63)))

    def _random(self, purpose: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, index])


def _collect(actor: Actor, assignments: list[Assignment], version: int) -> Collected:
    return [(work._replace(records=[]), *actor.collect(work, version)) for work in assignments]
