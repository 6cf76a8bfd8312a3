"""The policy's update step."""

from typing import Any

from pydantic import Field
from torch import Tensor

from rlsys.envs.tables.experience import Experience
from rlsys.learners.descent import Descent, DescentSettings
from rlsys.learners.objectives import Objective, memory_weight, path_statistics, program_weights
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import seeded, to_tensors


class UpdateSettings(DescentSettings):
    objective: Objective = "mapo"
    memory_floor: float = Field(default=0.3, ge=0, le=1)
    """Least weight that MAPO gives a question's memory; 0 turns clipping off."""
    entropy_bonus: float = Field(default=0.01, ge=0)


def policy_loss(
    scores: Tensor, batch: Any, settings: UpdateSettings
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


class PolicyLearner:
    """Updates a policy, and keeps the running average of its weights that is used for answering."""

    def __init__(self, policy: Policy, settings: UpdateSettings) -> None:
        self.network = policy
        self.settings = settings
        self.descent = Descent(policy, settings)

    def restart(self, seed: int) -> None:
        """Begin again from the random weights of this seed."""
        encoder = self.network.encoder
        fresh = Policy.from_seed(encoder.settings, encoder.vocabulary.cpu().numpy(), seed)
        self.descent.restart(fresh.state_dict())

    def update(self, experience: Experience, *, progress: float, seed: int) -> dict[str, Tensor]:
        """Learn from one batch. The metrics stay on the device, so the step never waits for it."""
        device = self.network.device
        with seeded(seed, device):
            scores = self.network.train()(to_tensors(experience.questions, device))
        self.network.eval()
        loss, metrics = policy_loss(
            scores, to_tensors(experience.trajectories, device), self.settings
        )
        return metrics | {"gradient_norm": self.descent.step(loss, progress)}
