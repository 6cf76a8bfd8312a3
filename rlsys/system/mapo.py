"""MAPO's actor-learner loop, for any environment whose actor can visit a question."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import Field

from rlsys.envs.experience import Assignment, Budget, Experience, NewPrograms
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.mapo.update import PolicyLearner, Shard, UpdateSettings, shards_of
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.system.crew import Crew, Metrics, OnStep, pipeline

_MAX_BATCHES_PER_JOB = 4
_BATCHES_SORTED_TOGETHER = 16
_ORDER, _SEARCH, _DROPOUT = range(3)


class RolloutSettings(Settings):
    explored: int = Field(default=4, ge=0, le=1000)
    """Untried programs that a visit takes by beam search, and again by sampling."""
    replayed: int = Field(default=32, ge=1, le=1000)
    """Programs of the memory, the most probable, over which the expectation is taken."""
    sampled: int = Field(default=1, ge=1, le=1000)
    """On-policy samples outside those."""


class MapoSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31)
    epochs: int = Field(default=6, ge=1)
    min_steps: int = Field(default=300, ge=0)
    """On a small data set, an epoch makes several passes so that the run has this many steps."""
    batch_size: int = Field(default=32, ge=1)
    search: RolloutSettings = RolloutSettings()
    update: UpdateSettings = UpdateSettings()


class Visitor(Protocol):
    def collect(
        self, assignment: Assignment, version: int
    ) -> tuple[Experience, list[NewPrograms]]: ...


class Batch(NamedTuple):
    """A shard for each learner, and what was found for the questions that had news."""

    shards: list[Shard]
    findings: dict[int, NewPrograms]


class MapoTrainer:
    """Trains the crew's policy on some of the questions.

    Attributes:
        step: Updates so far, which is also the version of the learner's weights.
    """

    def __init__(
        self,
        settings: MapoSettings,
        crew: Crew[Any, PolicyLearner],
        sizes: Sequence[int],
        memory: Memory,
        questions: Sequence[int],
        max_lag: int,
    ) -> None:
        """Start afresh, from this memory. A batch holds questions of like `sizes`."""
        self.settings, self.crew, self.memory = settings, crew, Memory(memory.records)
        self.step, self.batch_size = 0, settings.batch_size
        self._questions, self._sizes = list(questions), np.array(sizes)
        crew.learn(PolicyLearner.restart)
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
                for batch in collected:
                    for question, found in batch.findings.items():
                        self.memory.add(question, found)
                    if not on_step(self._update(batch.shards)):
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

    def _update(self, shards: list[Shard]) -> Metrics:
        seed = int(self._random(_DROPOUT, self.step).integers(2**63))
        update = partial(PolicyLearner.update, progress=self.step / self.total_steps)
        metrics = self.crew.learn_each(
            [partial(update, shard=shard, seed=seed + rank) for rank, shard in enumerate(shards)]
        )[0]
        lag = self.step - shards[0].experience.version
        self.step += 1
        return {**prefixed("learner", metrics), "actors/policy_lag": lag}

    def _jobs(self) -> Iterator[Callable[[Visitor], list[Batch]]]:
        """The rest of the present pass over the questions."""
        pass_number, done = divmod(self.step, self._pass_steps)
        steps = list(enumerate(self._batches(pass_number), start=self.step - done))[done:]
        for start in range(0, len(steps), self._batches_per_job):
            chosen = steps[start : start + self._batches_per_job]
            assignments = [self._assign(step, questions) for step, questions in chosen]
            yield partial(
                _collect, assignments=assignments, version=self.step, count=self.crew.learner_count
            )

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
        seeds = np.random.default_rng(random.integers(2**63)).integers(2**32, size=len(questions))
        return Assignment(questions, records, budget, seeds.tolist())

    def _random(self, purpose: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, index])


def _collect(
    actor: Visitor, assignments: list[Assignment], version: int, count: int
) -> list[Batch]:
    return [_visit(actor, assignment, version, count) for assignment in assignments]


def _visit(actor: Visitor, whole: Assignment, version: int, count: int) -> Batch:
    experiences, sizes = [], []
    findings: dict[int, NewPrograms] = {}
    for rank in range(count):
        sizes.append(len(whole.questions[rank::count]))
        # With no shard at all, a learner would leave the others waiting for its gradient.
        own = slice(rank, None, count) if sizes[-1] else slice(1)
        part = Assignment(whole.questions[own], whole.records[own], whole.budget, whole.seeds[own])
        experience, found = actor.collect(part, version)
        experiences.append(experience)
        counted = zip(part.questions[: sizes[-1]], found, strict=False)
        findings |= {question: own for question, own in counted if len(own.tried)}
    return Batch(shards_of(experiences, sizes), findings)
