"""The ranker's update step. Its members are trained one after another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from rlsys.envs.arrays import Flags
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.envs.tables.features.problem import Problem
from rlsys.learners.descent import Descent
from rlsys.learners.tables.ranker import Ranker, listwise_loss, pairwise_loss
from rlsys.learners.tensors import Tensors, copied, device_of, seeded, to_tensors


class RankingExample(NamedTuple):
    problem: Problem
    beam: Candidates
    right: list[bool]


class Marks(NamedTuple):
    right: Flags


class Shard(NamedTuple):
    """One learner's part of a batch, as arrays, and its share of the batch."""

    questions: Any
    evidence: Any
    marks: Marks
    share: float

    @classmethod
    def of(cls, batch: Sequence[RankingExample], rank: int, count: int) -> "Shard":
        own = batch[rank::count]
        problems, beams, marks = zip(*(own or batch[:1]), strict=True)
        width = max(map(len, marks))
        right = np.array([row + [False] * (width - len(row)) for row in marks])
        return cls(*gather_evidence(problems, beams), Marks(right), len(own) / len(batch))


class RankerLearner:
    def __init__(self, network: Ranker) -> None:
        self.network, self._device = network, device_of(network)
        self._loss = pairwise_loss if network.settings.loss == "pairwise" else listwise_loss

    def study(self, shards: Sequence[Shard]) -> None:
        """Put all the batches on the device, ahead of the steps."""
        self._shards: list[tuple[Any, ...]] = [
            (*(to_tensors(part, self._device) for part in shard[:3]), shard.share)
            for shard in shards
        ]

    def begin(self, member: int, seed: int) -> None:
        self._descent = Descent(self.network.members[member].train(), self.network.settings)
        self._dropout = seeded(seed, self._device)

    def update(self, batch: int, progress: float) -> dict[str, Tensor]:
        questions, evidence, marks, share = self._shards[batch]
        with self._dropout:
            scores = self._descent.forward(questions, evidence).sum(-1)
        loss = self._loss(scores, marks.right, evidence.present)
        return {"loss": loss.detach(), "gradient_norm": self._descent.step(share * loss, progress)}

    def finish(self) -> Tensors:
        """Give the member its averaged weights, and return those of the whole ranker."""
        self._descent.network.eval().load_state_dict(self._descent.averaged_weights())
        return copied(self.network.state_dict())

    def restore(self, weights: Tensors) -> None:
        self.network.load_state_dict(weights)
