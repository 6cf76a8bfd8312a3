"""The policy's update step."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.envs.tables.experience import Experience
from rlsys.learners.objectives import Objective, memory_weight, path_statistics, program_weights
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import to_tensors

_WARM_UP = 0.03


class UpdateSettings(Settings):
    objective: Objective = "mapo"
    memory_floor: float = Field(default=0.1, ge=0, le=1)
    """Least weight that MAPO gives a question's memory; 0 turns clipping off."""
    entropy_bonus: float = Field(default=0.01, ge=0)
    learning_rate: float = Field(default=3e-3, gt=0)
    """The peak: the rate rises to it, then falls in a line to 0 at the end of the run."""
    weight_decay: float = Field(default=0.05, ge=0)
    max_gradient_norm: float = Field(default=5.0, gt=0)


def policy_loss(scores: Tensor, batch: Any, settings: UpdateSettings) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss of a `Trajectories` of tensors under [action, context] scores, and its metrics."""
    logits = scores.flatten().index_select(0, batch.lookups.flatten()).view(batch.lookups.shape).sum(-1)
    log_probs, entropies = path_statistics(
        logits, batch.edge_decisions.long(), len(batch.decision_questions), batch.paths
    )
    shares, advantages = program_weights(
        settings.objective, log_probs, batch.rewards, batch.replayed, batch.sampled, floor=settings.memory_floor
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


def make_optimizer(network: nn.Module, learning_rate: float, weight_decay: float) -> torch.optim.AdamW:
    return torch.optim.AdamW(network.parameters(), learning_rate, (0.9, 0.98), weight_decay=weight_decay, fused=True)


def descend(loss: Tensor, optimizer: torch.optim.Optimizer, rate: float, max_norm: float) -> Tensor:
    """One step of the optimizer at the given rate. Returns the gradient's norm before clipping."""
    (group,) = optimizer.param_groups
    group["lr"] = rate
    optimizer.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(group["params"], max_norm, foreach=True)
    optimizer.step()
    return norm


def schedule(progress: float) -> float:
    """The share of the peak learning rate when this share of the run is done."""
    return max(0.0, min(0.1 + progress / _WARM_UP, 1 - progress))


def update(
    policy: nn.Module,
    optimizer: torch.optim.Optimizer,
    experience: Experience,
    settings: UpdateSettings,
    *,
    progress: float,
    seed: int,
) -> dict[str, Tensor]:
    """Learn from one batch. The metrics stay on the device, so the step never waits for it."""
    device = next(policy.parameters()).device
    torch.manual_seed(seed)
    policy.train()
    scores = policy(to_tensors(experience.questions, device))
    loss, metrics = policy_loss(scores, to_tensors(experience.trajectories, device), settings)
    rate = settings.learning_rate * schedule(progress)
    return metrics | {"gradient_norm": descend(loss, optimizer, rate, settings.max_gradient_norm)}
