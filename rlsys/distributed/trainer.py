"""The driver's part of training: what to ask of the actors, and what to give the learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import nn

from rlsys.distributed.workers import Actor, Metrics, Workers
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.tensors import Tensors, prefixed

Summary = dict[str, float]
# Sees the metrics of each update, and ends the epoch early by returning False.
OnStep = Callable[[Metrics], bool]


class Trainer(ABC):
    """Trains one network. Its next step depends only on its settings and its saved state.

    Attributes:
        network: As it is before the first step. Each worker gets a copy.
        make_learner: Builds a learner around such a copy, in any process.
        make_actor: Likewise an actor, with the data that it needs. Supervised training has none.
        step: Updates so far, which is also the version of the learners' weights.
    """

    network: nn.Module
    make_learner: Callable[[Any], Learner]
    make_actor: Callable[[Any], Actor] | None = None
    batch_size: int
    epoch_steps: int
    total_steps: int
    step = 0

    @abstractmethod
    def update(self, workers: Workers) -> Metrics:
        """Get the batches of the update whose number is `step`, and `learn` from them."""

    @abstractmethod
    def model(self, weights: Tensors) -> Any:
        """The model that has these averaged weights."""

    def validate(self, weights: Tensors) -> Summary:
        """The metrics of these averaged weights on held-out data, after an epoch."""
        return {}

    def save(self, weights: Tensors, folder: Path) -> None:
        """Write the weights that are to be kept into the stage's folder."""
        self.model(weights).save(folder / "best")

    def state(self) -> Tensors:
        """Everything but the learners' state that the next step depends on."""
        return {"step": torch.tensor(self.step)}

    def restore(self, state: Tensors) -> None:
        self.step = int(state["step"])

    def learn(self, workers: Workers, batches: Sequence[TrainBatch]) -> Metrics:
        """Update on a batch for each learner, at this step's place in the schedule."""
        progress = self.step / self.total_steps
        metrics = workers.update([replace(batch, progress=progress) for batch in batches])
        return prefixed("learner", metrics)

    @property
    def finished(self) -> bool:
        return self.step >= self.total_steps

    def run_epoch(self, workers: Workers, on_step: OnStep) -> None:
        """Train to the end of the present epoch, or until `on_step` returns False."""
        while not self.finished:
            metrics = self.update(workers)
            self.step += 1
            if not on_step(metrics) or self.step % self.epoch_steps == 0:
                return


def summarise(steps: Sequence[Metrics]) -> Summary:
    """The mean of each metric over these updates, and the most lag."""
    means = {name: fmean(float(step[name]) for step in steps) for name in steps[0]}
    lags = (float(step.get("actors/policy_lag", 0)) for step in steps)
    return means | {"actors/max_policy_lag": max(lags)}
