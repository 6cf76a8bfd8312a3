"""The actors and the learner as a trainer sees them, and the crew that needs no Ray."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, SupportsFloat, TypeVar

import torch
from torch import nn

from rlsys.learners.tensors import Tensors

Actor = TypeVar("Actor", covariant=True)
Learner = TypeVar("Learner", covariant=True)
Result = TypeVar("Result")

Metrics = dict[str, SupportsFloat]
OnStep = Callable[[Metrics], bool]


class Trainer(Protocol):
    """A task's loop. Its next step depends only on its settings and its saved state."""

    step: int
    epoch_steps: int
    total_steps: int
    batch_size: int

    def run_epoch(self, on_step: OnStep) -> None:
        """Train to the end of the present epoch, or until `on_step` returns False."""

    def weights(self) -> Tensors:
        """The weights to use, were training to stop here."""

    def state(self) -> Tensors: ...

    def restore(self, state: Tensors) -> None: ...


class Recipe(Protocol[Actor, Learner]):
    """How to build a task's parts in any process. It is small; the data travels apart."""

    def network(self) -> nn.Module:
        """What the learner changes, and whose parameters go to the actors."""

    def actor(self, data: Any, network: Any) -> Actor: ...

    def learner(self, network: Any) -> Learner:
        """It has the network as `network`."""

    def trainer(self, crew: "Crew[Any, Any]", data: Any) -> Trainer:
        """The loop over all the data."""


class Crew(Protocol[Actor, Learner]):
    @property
    def capacity(self) -> int:
        """How many jobs it pays to have under way."""

    @property
    def learner_count(self) -> int: ...

    def act(self, job: Callable[[Actor], Result]) -> Callable[[], Result]:
        """Start a job under the learner's present weights; the function returned waits for it."""

    def learn(self, job: Callable[[Learner], Result]) -> Result:
        """Run a job on every learner, and return the first one's result."""

    def learn_each(self, jobs: Sequence[Callable[[Learner], Result]]) -> list[Result]:
        """Run one job on each learner, at the same time."""

    def run_epoch(self, trainer: Trainer, on_step: OnStep) -> None: ...


class LocalCrew(Generic[Actor, Learner]):
    """One actor and the learner, taking turns on one network in this process."""

    capacity = learner_count = 1

    def __init__(self, recipe: Recipe[Actor, Learner], data: Any, device: torch.device) -> None:
        network = recipe.network().to(device)
        self._learner, self._actor = recipe.learner(network), recipe.actor(data, network)

    def act(self, job: Callable[[Actor], Result]) -> Callable[[], Result]:
        result = job(self._actor)
        return lambda: result

    def learn(self, job: Callable[[Learner], Result]) -> Result:
        return job(self._learner)

    def learn_each(self, jobs: Sequence[Callable[[Learner], Result]]) -> list[Result]:
        return [job(self._learner) for job in jobs]

    def run_epoch(self, trainer: Trainer, on_step: OnStep) -> None:
        trainer.run_epoch(on_step)


def pipeline(
    crew: Crew[Actor, Any], jobs: Iterable[Callable[[Actor], Result]], depth: int
) -> Iterator[Result]:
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
