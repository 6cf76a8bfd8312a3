"""MAPO's actor-learner loop, for any environment whose actor can roll out a question."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from pydantic import Field
from torch import nn

from rlsys.console import log
from rlsys.distributed.trainer import Trainer
from rlsys.distributed.workers import Metrics, Pending, Workers
from rlsys.envs.experience import Assignment, Budget, Experience, NewPrograms
from rlsys.learners.learner import TrainBatch
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.mapo.update import PolicyLearner, UpdateSettings, train_batches
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import Tensors, prefixed, section

_MAX_STEPS_PER_REQUEST = 4
_BATCHES_SORTED_TOGETHER = 16
_ORDER, _SEARCH, _DROPOUT = range(3)


class RolloutSettings(Settings):
    explored: int = Field(default=4, ge=0, le=1000)
    """Most new programs that each of a rollout's searches takes; 0 turns exploration off."""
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


class Searcher(Protocol):
    """A task's search: it explores, replays the memory, and samples outside it."""

    def collect(
        self, assignment: Assignment, version: int
    ) -> tuple[Experience, list[NewPrograms]]: ...


class MapoRequest(NamedTuple):
    """The questions of some consecutive steps."""

    assignments: list[Assignment]
    version: int
    learner_count: int


class MapoSample(NamedTuple):
    """One step's batch for each learner, and the programs that were tried for the first time."""

    batches: list[TrainBatch]
    new_programs: dict[int, NewPrograms]


class MapoActor:
    def __init__(self, make_searcher: Callable[[Any], Searcher], network: nn.Module) -> None:
        self._searcher = make_searcher(network)

    def sample(self, request: MapoRequest) -> list[MapoSample]:
        return [self._roll_out(assignment, request) for assignment in request.assignments]

    def _roll_out(self, whole: Assignment, request: MapoRequest) -> MapoSample:
        experiences, sizes, count = [], [], request.learner_count
        new_programs: dict[int, NewPrograms] = {}
        for rank in range(count):
            sizes.append(len(whole.questions[rank::count]))
            # With no batch at all, a learner would leave the others waiting for its gradient.
            shard = slice(rank, None, count) if sizes[-1] else slice(1)
            questions = whole.questions[shard]
            part = Assignment(questions, whole.records[shard], whole.budget, whole.seeds[shard])
            experience, found = self._searcher.collect(part, request.version)
            experiences.append(experience)
            counted = zip(questions[: sizes[-1]], found, strict=False)
            new_programs |= {question: new for question, new in counted if len(new.tried)}
        return MapoSample(train_batches(experiences, sizes), new_programs)


@dataclass
class _InFlight:
    """A request whose steps have not all been taken."""

    steps: range
    version: int
    pending: Pending

    @cached_property
    def samples(self) -> list[MapoSample]:
        return self.pending.result()


class MapoTrainer(Trainer):
    """Hands batches of questions to the actors, and updates on them in that same order.

    A task's subclass gives `model` and `validate`.

    Args:
        memory: The one to start from, with a record for every question that the searcher has.
        questions: Those to train on. By default, all.
        sizes: Of each question, so that a batch can hold questions of like size.
        max_lag: Most updates between the weights that draw a batch and its use.
        fingerprint: Changes whenever the numbers of the actions in the memory would.
    """

    def __init__(
        self,
        settings: MapoSettings,
        network: nn.Module,
        make_searcher: Callable[[Any], Searcher],
        memory: Memory,
        *,
        questions: Sequence[int] | None = None,
        sizes: Sequence[int] | None = None,
        max_lag: int = 0,
        fingerprint: int = 0,
    ) -> None:
        self.settings, self.network, self.memory = settings, network, Memory(memory.records)
        self.make_actor = partial(MapoActor, make_searcher)
        self.make_learner = partial(PolicyLearner, settings=settings.update)
        self._questions = list(range(len(memory.records)) if questions is None else questions)
        self._sizes = np.array([0] * len(memory.records) if sizes is None else sizes)
        self._first_memory, self._max_lag, self._fingerprint = memory, max_lag, fingerprint
        self.batch_size = settings.batch_size
        self._pass_steps = math.ceil(len(self._questions_of(0)) / settings.batch_size)
        passes = max(1, math.ceil(settings.min_steps / (settings.epochs * self._pass_steps)))
        self.epoch_steps = passes * self._pass_steps
        self.total_steps = settings.epochs * self.epoch_steps
        self._batches_of = lru_cache(maxsize=1)(self._batches)
        self._in_flight: deque[_InFlight] = deque()
        self._queue_shape = (0, 0)
        self._interrupted: Tensors = {}

    def update(self, workers: Workers) -> Metrics:
        self._keep_actors_busy(workers)
        oldest = self._in_flight[0]
        sample = oldest.samples[self.step - oldest.steps.start]
        if self.step == oldest.steps[-1]:
            self._in_flight.popleft()
        for question, new in sample.new_programs.items():
            self.memory.add(question, new)
        seed = int(self._random(_DROPOUT, self.step).integers(2**63))
        batches = [replace(batch, seed=seed + rank) for rank, batch in enumerate(sample.batches)]
        return self.learn(workers, batches) | {"actors/policy_lag": self.step - oldest.version}

    def state(self) -> Tensors:
        memory = self.memory.state() | {"fingerprint": torch.tensor(self._fingerprint)}
        # With the weights of the requests under way, a resumed run draws the same samples.
        queue = {"shape": torch.tensor(self._queue_shape)} if self._in_flight else {}
        for place, request in enumerate(self._in_flight):
            queue[f"{place}/weights"] = torch.tensor(request.pending.weights)
            queue[f"{place}/steps"] = torch.tensor([request.version, request.steps.stop])
        return super().state() | prefixed("memory", memory) | prefixed("queue", queue)

    def restore(self, state: Tensors) -> None:
        super().restore(state)
        self._in_flight.clear()
        self._interrupted = section("queue", state)
        self.memory = Memory.from_state(section("memory", state))
        is_numbered_alike = state.get("memory/fingerprint", self._fingerprint) == self._fingerprint
        if not (is_numbered_alike and self.memory.extends(self._first_memory)):
            log.info("the questions' actions have changed, so their memory is explored again")
            self.memory = Memory(self._first_memory.records)

    def _keep_actors_busy(self, workers: Workers) -> None:
        # A batch waits for at most depth * length - 1 updates.
        depth = min(workers.capacity, self._max_lag + 1)
        length = min((self._max_lag + 1) // depth, _MAX_STEPS_PER_REQUEST) if depth > 1 else 1
        self._queue_shape = (depth, length)
        stored, self._interrupted = self._interrupted, {}
        if stored and tuple(stored["shape"].tolist()) == self._queue_shape:
            while request := section(str(len(self._in_flight)), stored):
                version, stop = request["steps"].tolist()
                self._request(workers, stop, version, request["weights"].numpy())
        # A pass drains before the next begins, so no question is with two actors at once.
        end = (self.step // self._pass_steps + 1) * self._pass_steps
        while len(self._in_flight) < depth and self._next_unrequested < end:
            self._request(workers, min(self._next_unrequested + length, end), self.step)

    @property
    def _next_unrequested(self) -> int:
        return self._in_flight[-1].steps.stop if self._in_flight else self.step

    def _request(
        self, workers: Workers, stop: int, version: int, weights: np.ndarray | None = None
    ) -> None:
        steps = range(self._next_unrequested, stop)
        batches = self._batches_of(self.step // self._pass_steps)
        assignments = [self._assign(step, batches[step % self._pass_steps]) for step in steps]
        request = MapoRequest(assignments, version, workers.learner_count)
        self._in_flight.append(_InFlight(steps, version, workers.sample(request, weights)))

    def _questions_of(self, pass_number: int) -> list[int]:
        """Every pass must have as many."""
        return self._questions

    def _batches(self, pass_number: int) -> list[list[int]]:
        """Shuffled batches, each of questions of like size so that little of it is padding."""
        random, size = self._random(_ORDER, pass_number), self.settings.batch_size
        shuffled = random.permutation(self._questions_of(pass_number))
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
        if objective == "iml":
            # IML weighs the whole memory alike, so it replays a random part and not the best.
            records = [
                r._replace(rewarded=random.permutation(r.rewarded)[: search.replayed])
                for r in records
            ]
        seeds = np.random.default_rng(random.integers(2**63)).integers(2**32, size=len(questions))
        return Assignment(questions, records, self._budget(), seeds.tolist())

    def _budget(self) -> Budget:
        search = self.settings.search
        if self.settings.update.objective == "reinforce":
            return Budget(0, 0, search.replayed + search.sampled)
        return Budget(search.explored, search.replayed, search.sampled)

    def _random(self, purpose: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, index])
