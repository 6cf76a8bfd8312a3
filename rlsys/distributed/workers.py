"""Actors and learners as a trainer sees them, and the workers that need no Ray."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, SupportsFloat

import numpy as np

from rlsys.envs.errors import RlsysError
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.tensors import Tensors

Metrics = dict[str, SupportsFloat]


class WorkerError(RlsysError):
    """An actor or a learner failed."""

    @classmethod
    def of(cls, event: str, cause: object) -> "WorkerError":
        return cls(f"{event}; the same command resumes the run.\n{cause}")


class Actor(Protocol):
    def sample(self, request: Any) -> Any:
        """Search under the network's present weights. An actor keeps no state between requests."""


class Pending(NamedTuple):
    """A request that an actor has been given.

    Attributes:
        result: Waits for the sample.
        weights: Those that it is drawn under, unless it is already drawn.
    """

    result: Callable[[], Any]
    weights: np.ndarray | None = None


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many requests it pays to have under way."""

    @property
    def learner_count(self) -> int: ...

    def sample(self, request: Any, weights: np.ndarray | None = None) -> Pending:
        """Start a request under the learners' present weights, or under earlier ones."""

    def update(self, batches: Sequence[TrainBatch]) -> Metrics:
        """Take one step, with a batch for each learner."""

    def averaged_weights(self) -> Tensors: ...

    def learner_state(self) -> Tensors: ...

    def restore_learners(self, state: Tensors) -> None: ...


class LocalWorkers:
    """One actor and one learner, taking turns on one network in this process."""

    capacity = learner_count = 1

    def __init__(self, actor: Actor | None, learner: Learner) -> None:
        self._actor, self._learner = actor, learner

    def sample(self, request: Any, weights: np.ndarray | None = None) -> Pending:
        assert self._actor
        sample = self._actor.sample(request)
        return Pending(lambda: sample)

    def update(self, batches: Sequence[TrainBatch]) -> Metrics:
        return {**self._learner.update(batches[0])}

    def averaged_weights(self) -> Tensors:
        return self._learner.averaged_weights()

    def learner_state(self) -> Tensors:
        return self._learner.state()

    def restore_learners(self, state: Tensors) -> None:
        self._learner.restore(state)
