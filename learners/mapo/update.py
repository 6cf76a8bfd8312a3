"""MAPO's update step, for any network that scores actions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from rlsys.envs.experience import Experience
from rlsys.learners.descent import Descent, DescentSettings
from rlsys.learners.mapo.objectives import (
    Objective,
    memory_weight,
    path_statistics,
    program_weights,
)
from rlsys.learners.tensors import copied, device_of, seeded, to_tensors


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
    return loss, {
        "loss": loss.detach(),
        "entropy": entropy.detach(),
        "memory_mass": mass.mean(),
        "clipped_share": ((mass > 0) & (mass < settings.memory_floor)).float().mean(),
        "sample_reward": (batch.rewards * batch.sampled).sum() / batch.sampled.sum().clamp(min=1),
    }


class Shard(NamedTuple):
    """One learner's part of a batch, and what it needs to know of the rest."""

    experience: Experience
    share: float
    elsewhere: tuple[float, float]


def shards_of(experiences: Sequence[Experience], sizes: Sequence[int]) -> list[Shard]:
    """Shards whose gradients sum to that of the joined batch. One of size 0 counts for nothing."""
    parts = [experience.trajectories for experience in experiences]
    sums = np.array([((own.rewards * own.sampled).sum(), own.sampled.sum()) for own in parts])
    sums[np.array(sizes) == 0] = 0
    return [
        Shard(experience, size / sum(sizes), tuple((sums.sum(0) - own).tolist()))
        for experience, size, own in zip(experiences, sizes, sums, strict=True)
    ]


class PolicyLearner:
    """Updates a policy, and keeps the running average of its weights that is used for answering."""

    def __init__(self, network: nn.Module, settings: UpdateSettings) -> None:
        self.network, self.settings = network, settings
        self.descent = Descent(network, settings)
        self._start = copied(network.state_dict())

    def restart(self) -> None:
        """Begin again from the weights that the network came with."""
        self.descent.restart(self._start)

    def update(self, shard: Shard, *, progress: float, seed: int) -> dict[str, Tensor]:
        """Learn from one batch. The metrics stay on the device, so the step never waits for it."""
        device = device_of(self.network)
        self.network.train()
        with seeded(seed, device):
            scores = self.descent.forward(to_tensors(shard.experience.questions, device))
        self.network.eval()
        batch = to_tensors(shard.experience.trajectories, device)
        loss, metrics = policy_loss(scores, batch, self.settings, shard.elsewhere)
        return metrics | {"gradient_norm": self.descent.step(shard.share * loss, progress)}
