"""Gradient descent as every network learns by it: AdamW on a schedule, with averaged weights."""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import Tensors, copied, device_of, prefixed, section, seeded, to_tensors

_WARM_UP = 0.03


class DescentSettings(Settings):
    learning_rate: float = Field(default=3e-3, gt=0)
    schedule: Literal["linear", "constant"] = "linear"
    """A linear rate rises quickly to `learning_rate`, then falls to 0 at the end of the run."""
    weight_decay: float = Field(default=0.05, ge=0)
    max_gradient_norm: float = Field(default=5.0, gt=0)
    averaged_share: float = Field(default=0.1, ge=0, le=1)
    """The weights that answer are an average over about this share of the latest steps."""
    mixed_precision: bool = False
    """Run the network under torch's autocast on a GPU. Losses and weights stay in float32."""


class GradientLearner(Learner):
    """All of a learner but its loss."""

    def __init__(self, network: nn.Module, settings: DescentSettings) -> None:
        self.network, self.settings, self.device = network, settings, device_of(network)
        self.steps = 0
        self._parameters = dict(network.named_parameters())
        self._averages = {name: p.detach().clone() for name, p in self._parameters.items()}
        self._seed, self._dropout = 0, seeded(0, self.device)
        self.optimizer = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )

    def forward(self, batch: TrainBatch) -> Any:
        """The network's output, or outputs, in float32."""
        if batch.seed != self._seed:
            self._seed, self._dropout = batch.seed, seeded(batch.seed, self.device)
        inputs = [to_tensors(arrays, self.device) for arrays in batch.inputs]
        is_mixed = self.settings.mixed_precision and self.device.type == "cuda"
        self.network.train()
        with self._dropout, torch.autocast(self.device.type, torch.bfloat16, enabled=is_mixed):
            output = self.network(*inputs)
        # An actor in this process searches with the same network.
        self.network.eval()
        return tuple(map(Tensor.float, output)) if isinstance(output, tuple) else output.float()

    def step(self, progress: float) -> Tensors:
        linear = self.settings.schedule == "linear"
        share = min(0.1 + progress / _WARM_UP, 1 - progress) if linear else 1.0
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * share
        parameters: list[Tensor] = list(self._parameters.values())
        norm = nn.utils.clip_grad_norm_(parameters, self.settings.max_gradient_norm, foreach=True)
        self.optimizer.step()
        with torch.no_grad():
            pace = 1 / (1 + self.settings.averaged_share * self.steps)
            torch._foreach_lerp_(list(self._averages.values()), parameters, pace)
        self.steps += 1
        return {"gradient_norm": norm}

    def averaged_weights(self) -> Tensors:
        return copied(self.network.state_dict() | self._averages)

    def state(self) -> Tensors:
        state = {"steps": torch.tensor(self.steps)}
        state |= prefixed("weights", self.network.state_dict())
        state |= prefixed("averages", self._averages)
        dropout = {
            "seed": torch.tensor(self._seed),
            "state": self._dropout.state,
        }
        state |= prefixed(f"dropout/{self.device.type}", dropout)
        for index, moments in self.optimizer.state_dict()["state"].items():
            state |= prefixed(f"moments/{index}", moments)
        return copied(state)

    def restore(self, state: Tensors) -> None:
        self.steps = int(state["steps"])
        self.network.load_state_dict(section("weights", state))
        for name, average in section("averages", state).items():
            self._averages[name].copy_(average)
        # Another kind of device has another kind of generator, whose stream starts again.
        if dropout := section(f"dropout/{self.device.type}", state):
            self._seed, self._dropout.state = int(dropout["seed"]), dropout["state"].clone()
        moments = {i: copied(section(f"moments/{i}", state)) for i in range(len(self._parameters))}
        saved = {"state": {index: found for index, found in moments.items() if found}}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | saved)
