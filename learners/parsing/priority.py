"""The priority function and its learners (Jiang, Teichert, Daumé and Eisner 2012).

Steps follow the natural gradient, so the features need no scaling.
"""

from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.envs.parsing.mdp.experience import ORACLE, POLICY, Probes, Rollouts
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import Tensors, copied, to_tensors

Method = Literal["gradient", "shaped", "classification", "infused"]

_FISHER_DECAY = 0.9
# Without it, a feature that the oracle never goes against would get an infinite weight.
_RIDGE = 0.3
_IMITATION_RADIUS = 10.0
_AVERAGED_SHARE = 0.1


class PrioritySettings(Settings):
    method: Method = "infused"
    """Policy gradient, plain or with shaped rewards; the oracle's imitation; or I+, their mix."""
    exploration: Literal["weights", "actions"] = "weights"
    """How I+ credits the policy's own pops: by noise in its weights, or as the paper does."""
    oracle_decay: float = Field(default=0.8, ge=0, lt=1)
    """In I+, the oracle takes this share of the steps, to the power of the epoch."""
    discount: float = Field(default=1.0, ge=0, le=1)
    """Of shaped rewards."""
    radius: float = Field(default=0.005, gt=0)
    """The KL divergence, for each pop, that a first step of policy gradient makes."""
    noise: float = Field(default=0.25, gt=0)
    """How much a priority varies under each direction of the noise in the weights."""

    @property
    def probes(self) -> bool:
        return self.method == "infused" and self.exploration == "weights"

    @property
    def imitates(self) -> bool:
        """Whether sampled episodes teach only what the oracle would have done."""
        return self.method == "classification" or self.probes

    @property
    def discounts(self) -> bool:
        """Whether `discount` has any effect."""
        return not self.imitates and self.method != "gradient"

    def oracle_share(self, epoch: int) -> float:
        if self.method == "infused":
            return self.oracle_decay**epoch
        return float(self.method == "classification")


class Priority(nn.Module):
    """An item's priority is `weights · features`. `spread` shapes the noise that actors add."""

    def __init__(self, start: list[float]) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor(start, dtype=torch.float64))
        self.spread = nn.Parameter(torch.zeros_like(self.weights.diag()), requires_grad=False)

    def arrays(self) -> tuple[Any, Any]:
        return self.weights.detach().cpu().numpy(), self.spread.cpu().numpy()


def episode_gradient(rollouts: Any, settings: PrioritySettings) -> Tensor:
    """The mean over a `Rollouts` of tensors of the gradient that the method follows."""
    if settings.imitates:
        return rollouts.scores[:, :, ORACLE].mean((0, 1))
    credited = rollouts.credits[:, :, POLICY]
    if not settings.discounts or settings.discount == 1:
        # Less a baseline from the sentence's other episodes, the undiscounted rewards still to
        # come are the same at every step: the episode's advantage.
        rewards, samples = rollouts.rewards, rollouts.rewards.shape[1]
        baselines = (rewards.sum(1, keepdim=True) - rewards) / max(samples - 1, 1)
        credited = (rewards - baselines)[..., None] * rollouts.scores[:, :, POLICY]
    return (credited + rollouts.credits[:, :, ORACLE]).mean((0, 1))


class PriorityTargets(NamedTuple):
    rollouts: Rollouts
    probes: Probes
    oracle_share: float


class PriorityLearner(Learner):
    """Actors have already summed each episode's gradient, so the loss is linear in the weights."""

    network: Priority

    def __init__(self, network: Priority, settings: PrioritySettings) -> None:
        self.network, self.settings = network, settings
        weights = network.weights.data
        self._state = {
            "weights": weights,
            "spread": network.spread.data,
            "start": weights.clone(),
            "average": weights.clone(),
            "fisher": torch.zeros_like(network.spread.data),
            **{name: weights.new_zeros(()) for name in ("steps", "episodes", "pops")},
        }

    def forward(self, batch: TrainBatch) -> Tensor:
        return self.network.weights

    def loss(self, output: Tensor, batch: TrainBatch) -> tuple[Tensor, Tensors]:
        """A surrogate whose gradient is minus the natural gradient's step."""
        state, settings = self._state, self.settings
        rollouts, probes, oracle_share = batch.targets
        sampled, probed = (to_tensors(part, state["weights"].device) for part in (rollouts, probes))
        move = torch.zeros_like(state["weights"])
        if len(probes.rewards):
            ascent = (probed.rewards[:, 0] - probed.rewards[:, 1]) @ probed.noise
            move += (1 - oracle_share) * state["spread"] @ nn.functional.normalize(ascent, dim=0)
        if len(rollouts.rewards):
            move += (oracle_share if settings.probes else 1) * self._natural_step(sampled)
        shown = probed if len(probes.rewards) else sampled
        return -(move @ output), {"reward": shown.rewards.mean(), "pops": shown.pops.mean()}

    def step(self, progress: float) -> Tensors:
        state, gradient = self._state, self.network.weights.grad
        assert gradient is not None
        state["weights"] -= (1 - progress) * gradient
        state["average"].lerp_(state["weights"], 1 / (1 + _AVERAGED_SHARE * state["steps"]))
        state["steps"] += 1
        return {"step": gradient.norm()}

    def averaged_weights(self) -> Tensors:
        return copied({"weights": self._state["average"], "spread": self._state["spread"]})

    def _natural_step(self, sampled: Any) -> Tensor:
        """Also brings the Fisher matrix, and the spread that follows from it, up to date."""
        state, settings = self._state, self.settings
        news = (sampled.fisher.sum(0), sampled.rewards.numel(), sampled.pops.sum())
        for name, amount in zip(("fisher", "episodes", "pops"), news, strict=True):
            state[name].mul_(_FISHER_DECAY).add_(amount)
        fisher = state["fisher"] / state["episodes"]
        inverse = torch.linalg.inv_ex(fisher + (1e-3 * fisher.diag() + _RIDGE).diag()).inverse
        length = state["pops"] / state["episodes"]
        state["spread"].copy_(settings.noise * torch.linalg.cholesky_ex(inverse * length).L)

        gradient = episode_gradient(sampled, settings)
        if settings.imitates:
            gradient = gradient - _RIDGE * (state["weights"] - state["start"])
        step = inverse @ gradient
        divergence = (gradient @ step / 2).clamp(min=1e-30)
        if settings.imitates:
            # For a likelihood this is Newton's step, which needs only a limit.
            return step * (_IMITATION_RADIUS / divergence).sqrt().clamp(max=1)
        return step * (settings.radius * length / divergence).sqrt()

    def state(self) -> Tensors:
        return copied(self._state)

    def restore(self, state: Tensors) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(state[name])
