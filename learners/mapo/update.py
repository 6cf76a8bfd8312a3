"""MAPO's loss, for any network that scores actions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rlsys.envs.experience import Experience, Trajectories
from rlsys.learners.descent import DescentSettings, GradientLearner
from rlsys.learners.learner import TrainBatch
from rlsys.learners.mapo.objectives import (
    Objective,
    memory_weight,
    path_statistics,
    program_weights,
)
from rlsys.learners.tensors import Tensors, to_tensors


class UpdateSettings(DescentSettings):
    objective: Objective = "mapo"
    memory_floor: float = Field(default=0.3, ge=0, le=1)
    """Least weight that MAPO gives a question's memory; 0 turns clipping off."""
    entropy_bonus: float = Field(default=0.01, ge=0)


def policy_loss(
    scores: Tensor, batch: Any, settings: UpdateSettings, elsewhere: tuple[float, float] = (0, 0)
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss of a `Trajectories` of tensors under [action, context] scores, and its metrics."""
    logits = (
        scores.flatten().index_select(0, batch.lookups.flatten()).view(batch.lookups.shape).sum(-1)
    )
    log_probs, entropies = path_statistics(
        logits, batch.edge_decisions.long(), len(batch.decision_questions), batch.paths
    )
    shares, advantages = program_weights(
        settings.objective,
        log_probs,
        batch.rewards,
        batch.replayed,
        batch.sampled,
        floor=settings.memory_floor,
        elsewhere=elsewhere,
    )
    entropy = (shares * entropies).sum(-1).mean()
    loss = -(shares * advantages * log_probs).sum(-1).mean() - settings.entropy_bonus * entropy
    mass = memory_weight(log_probs.detach(), batch.replayed, floor=0.0)
    replayed = torch.where(batch.replayed, log_probs.detach().exp() * batch.rewards, 0).sum(-1)
    sampled = (batch.rewards * batch.sampled).sum(-1) / batch.sampled.sum(-1).clamp(min=1)
    return loss, {
        "reward": (replayed + (1 - mass) * sampled).mean(),
        "loss": loss.detach(),
        "entropy": entropy.detach(),
        "memory_mass": mass.mean(),
        "clipped_share": ((mass > 0) & (mass < settings.memory_floor)).float().mean(),
        "sample_reward": (batch.rewards * batch.sampled).sum() / batch.sampled.sum().clamp(min=1),
    }


class PolicyTargets(NamedTuple):
    """`elsewhere` is the total reward and the number of the samples that other learners have."""

    trajectories: Trajectories
    elsewhere: tuple[float, float]


def train_batches(experiences: Sequence[Experience], sizes: Sequence[int]) -> list[TrainBatch]:
    """One for each learner, whose gradients sum to that of the joined batch.

    An experience of size 0 counts for nothing.
    """
    parts = [experience.trajectories for experience in experiences]
    sums = np.array([((part.rewards * part.sampled).sum(), part.sampled.sum()) for part in parts])
    sums[np.array(sizes) == 0] = 0
    return [
        TrainBatch(
            inputs=(experience.questions,),
            targets=PolicyTargets(part, tuple((sums.sum(0) - here).tolist())),
            share=size / sum(sizes),
            episodes=int((part.replayed | part.sampled).sum()) if size else 0,
            env_steps=int((part.paths >= 0).sum()) if size else 0,
        )
        for experience, part, size, here in zip(experiences, parts, sizes, sums, strict=True)
    ]


class PolicyLearner(GradientLearner):
    settings: UpdateSettings

    def loss(self, output: Tensor, batch: TrainBatch) -> tuple[Tensor, Tensors]:
        trajectories = to_tensors(batch.targets.trajectories, self.device)
        return policy_loss(output, trajectories, self.settings, batch.targets.elsewhere)
