"""Training one scorer of a ranker on marked beams, for any task."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from rlsys.distributed.trainer import Trainer
from rlsys.distributed.workers import Metrics, Workers
from rlsys.learners.learner import TrainBatch
from rlsys.learners.ranker.update import RankingSettings, ScorerLearner
from rlsys.learners.tensors import Tensors
from rlsys.storage import WEIGHTS, write_tensors

# From some examples, the scorer's inputs and its learner's targets, such as `MarkedBeams`.
Collate = Callable[[Sequence[Any]], tuple[tuple[Any, ...], Any]]


class ScorerTrainer(Trainer):
    """All its passes over the examples are one epoch, since there is nothing to validate.

    Args:
        member: Which of the ranker's scorers this is. Each has an order of batches of its own.
        random: The ranker's generator, in the same state for each member.
    """

    def __init__(
        self,
        settings: RankingSettings,
        network: nn.Module,
        member: int,
        batches: Sequence[Sequence[Any]],
        collate: Collate,
        random: np.random.Generator,
        learner: type[ScorerLearner] = ScorerLearner,
    ) -> None:
        self.network, self.make_learner = network, partial(learner, settings=settings)
        self._batches, self._collate = batches, collate
        self._collated: dict[int, list[TrainBatch]] = {}
        passes = max(settings.epochs, math.ceil(settings.min_steps / len(batches)))
        for _ in range(member + 1):
            self._order = np.concatenate([random.permutation(len(batches)) for _ in range(passes)])
            self._seed = int(random.integers(2**63))
        self.batch_size = settings.batch_size
        self.epoch_steps = self.total_steps = len(self._order)

    def update(self, workers: Workers) -> Metrics:
        number, count = int(self._order[self.step]), workers.learner_count
        if number not in self._collated:
            self._collated[number] = [self._part(number, rank, count) for rank in range(count)]
        return self.learn(workers, self._collated[number])

    def model(self, weights: Tensors) -> Tensors:
        """A scorer is of use only as a part of its ranker."""
        return weights

    def save(self, weights: Tensors, folder: Path) -> None:
        write_tensors(folder / WEIGHTS, weights)

    def _part(self, number: int, rank: int, count: int) -> TrainBatch:
        batch = self._batches[number]
        part = batch[rank::count]
        # With no batch at all, a learner would leave the others waiting for its gradient.
        inputs, targets = self._collate(part or batch[:1])
        share = len(part) / len(batch)
        return TrainBatch(inputs, targets, seed=self._seed + rank, share=share)
