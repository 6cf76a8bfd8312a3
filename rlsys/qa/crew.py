"""The actors and the learner as a trainer sees them, and the crew that needs no Ray."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import torch

from rlsys.actors.actor import Actor
from rlsys.envs.tables.datasets import Example
from rlsys.learners.encoder import build_vocabulary
from rlsys.learners.policy import Policy
from rlsys.learners.update import PolicyLearner
from rlsys.qa.settings import TrainSettings

Result = TypeVar("Result")


class Crew(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs it pays to have under way."""

    def act(self, job: Callable[[Actor], Result]) -> Callable[[], Result]:
        """Start a job under the learner's present weights; the function returned waits for it."""

    def learn(self, job: Callable[[PolicyLearner], Result]) -> Result:
        """Run a job on the learner."""


class LocalCrew:
    """One actor and the learner, taking turns on one policy in this process."""

    capacity = 1

    def __init__(
        self,
        examples: Sequence[Example],
        settings: TrainSettings,
        device: torch.device,
        vocabulary_from: Sequence[int] | None = None,
    ) -> None:
        vocabulary = build_vocabulary(
            (examples[i].problem for i in vocabulary_from or range(len(examples))),
            settings.encoder.min_tables,
        )
        policy = Policy.from_seed(settings.encoder, vocabulary, settings.seed).to(device)
        self._learner = PolicyLearner(policy, settings.update)
        self._actor = Actor(examples, policy)

    def act(self, job: Callable[[Actor], Result]) -> Callable[[], Result]:
        result = job(self._actor)
        return lambda: result

    def learn(self, job: Callable[[PolicyLearner], Result]) -> Result:
        return job(self._learner)


def pipeline(crew: Crew, jobs: Iterable[Callable[[Actor], Result]], depth: int) -> Iterator[Result]:
    """The jobs' results in order, with at most `depth` jobs begun and not yet dealt with.

    A job is drawn from `jobs` only when it is begun, so timing never affects what it sees.
    """
    waiting: deque[Callable[[], Result]] = deque()
    for job in jobs:
        waiting.append(crew.act(job))
        if len(waiting) == depth:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
