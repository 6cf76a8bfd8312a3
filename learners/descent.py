"""Gradient descent as every learner does it: AdamW on a schedule, with averaged weights."""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.learners.peers import sum_gradients
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import Tensors, copied, device_of, prefixed, section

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
    """Run the network in bfloat16 on a GPU. Losses and weights stay in float32."""


class Descent:
    def __init__(self, network: nn.Module, settings: DescentSettings) -> None:
        self.network = network
        self.settings = settings
        self.steps = 0
        self._parameters = dict(network.named_parameters())
        self._averages = {name: p.detach().clone() for name, p in self._parameters.items()}
        self.optimizer = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )

    def forward(self, *inputs: Any) -> Any:
        """The network's output, or outputs, in float32."""
        if not self.settings.mixed_precision or device_of(self.network).type != "cuda":
            return self.network(*inputs)
        with torch.autocast("cuda", torch.bfloat16):
            output = self.network(*inputs)
        return tuple(own.float() for own in output) if isinstance(output, tuple) else output.float()

    def step(self, loss: Tensor, progress: float) -> Tensor:
        """Descend at the rate for this share of the run; return the gradient's unclipped norm."""
        linear = self.settings.schedule == "linear"
        share = min(0.1 + progress / _WARM_UP, 1 - progress) if linear else 1.0
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * share
        self.optimizer.zero_grad()
        loss.backward()
        parameters: list[Tensor] = list(self._parameters.values())
        sum_gradients(parameters)
        norm = nn.utils.clip_grad_norm_(parameters, self.settings.max_gradient_norm, foreach=True)
        self.optimizer.step()
        with torch.no_grad():
            pace = 1 / (1 + self.settings.averaged_share * self.steps)
            torch._foreach_lerp_(list(self._averages.values()), parameters, pace)
        self.steps += 1
        return norm

    def averaged_weights(self) -> Tensors:
        """A copy of the network's state on the CPU, with each parameter's running average."""
        return copied(self.network.state_dict() | self._averages)

    def state(self) -> Tensors:
        """A copy of everything that the next step depends on."""
        state = {"steps": torch.tensor(self.steps)}
        state |= prefixed("weights", self.network.state_dict()) | prefixed(
            "averages", self._averages
        )
        for index, moments in self.optimizer.state_dict()["state"].items():
            state |= prefixed(f"moments/{index}", moments)
        return copied(state)

    def restore(self, state: Tensors) -> None:
        self.steps = int(state["steps"])
        self.network.load_state_dict(section("weights", state))
        for name, average in section("averages", state).items():
            self._averages[name].copy_(average)
        moments = {i: copied(section(f"moments/{i}", state)) for i in range(len(self._parameters))}
        saved = {"state": {index: found for index, found in moments.items() if found}}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | saved)

    def restart(self, weights: Tensors) -> None:
        """Forget all steps, and start again from these weights."""
        averages = {name: weights[name] for name in self._averages}
        self.restore(
            {"steps": torch.tensor(0)}
            | prefixed("weights", weights)
            | prefixed("averages", averages)
        )
