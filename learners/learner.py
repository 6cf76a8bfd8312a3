"""What every learner is: a forward pass, a loss and a step, which RLlib can drive one by one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from rlsys.learners.tensors import Tensors


@dataclass(frozen=True)
class TrainBatch:
    """One learner's part of the data for one update.

    Attributes:
        inputs: The network's arguments, each a named tuple of arrays.
        targets: Whatever else the loss needs.
        progress: The share of the run that lies before this update.
        seed: Of the dropout. A batch with the seed of the one before continues its stream.
        share: The weight of this part, where several learners divide the data.
        episodes: How many episodes the actors played for it, and `env_steps`, how many actions.
    """

    inputs: tuple[Any, ...]
    targets: Any
    progress: float = 0.0
    seed: int = 0
    share: float = 1.0
    episodes: int = 0
    env_steps: int = 0


class Learner(ABC):
    network: nn.Module

    @abstractmethod
    def forward(self, batch: TrainBatch) -> Any:
        """The network's output."""

    @abstractmethod
    def loss(self, output: Any, batch: TrainBatch) -> tuple[Tensor, Tensors]:
        """The loss, and its metrics."""

    @abstractmethod
    def step(self, progress: float) -> Tensors:
        """Move the weights against their gradients, and return the metrics of that."""

    @abstractmethod
    def averaged_weights(self) -> Tensors:
        """The weights to use, were training to stop here. They are a copy, on the CPU."""

    @abstractmethod
    def state(self) -> Tensors:
        """A copy, on the CPU, of everything that the next update depends on."""

    @abstractmethod
    def restore(self, state: Tensors) -> None: ...

    def backward(self, loss: Tensor) -> None:
        self.network.zero_grad()
        loss.backward()

    def update(self, batch: TrainBatch) -> Tensors:
        loss, metrics = self.loss(self.forward(batch), batch)
        self.backward(batch.share * loss)
        return metrics | self.step(batch.progress)
