"""A scorer's update. It scores each [question, program, step], and a program has their sum."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor

from rlsys.envs.arrays import Flags
from rlsys.learners.descent import DescentSettings, GradientLearner
from rlsys.learners.learner import TrainBatch
from rlsys.learners.ranker.losses import listwise_loss, pairwise_loss
from rlsys.learners.tensors import Tensors, to_tensors


class RankingSettings(DescentSettings):
    """How each scorer of a ranker is trained."""

    loss: Literal["listwise", "pairwise"] = "listwise"
    epochs: int = Field(default=6, ge=1)
    min_steps: int = Field(default=100, ge=0)
    batch_size: int = Field(default=32, ge=1)

    @property
    def abstains(self) -> bool:
        """Whether it learns that a whole beam can be wrong."""
        return self.loss == "listwise"


class MarkedBeams(NamedTuple):
    """[question, program] flags, false on padding."""

    right: Flags
    present: Flags


def marked_beams(right: Sequence[list[bool]]) -> MarkedBeams:
    lengths = np.array(list(map(len, right)))
    padded = [marks + [False] * (lengths.max() - len(marks)) for marks in right]
    return MarkedBeams(np.array(padded), np.arange(lengths.max()) < lengths[:, None])


class ScorerLearner(GradientLearner):
    settings: RankingSettings

    def loss(self, output: Tensor, batch: TrainBatch) -> tuple[Tensor, Tensors]:
        targets = to_tensors(batch.targets, self.device)
        return self.ranking_loss(output, targets.right, targets.present)

    def ranking_loss(
        self, scores: Tensor, right: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensors]:
        objective = listwise_loss if self.settings.abstains else pairwise_loss
        loss = objective(scores.sum(-1), right, present)
        return loss, {"loss": loss.detach()}
