"""A policy for any environment: a small network over the flattened observation."""

from itertools import pairwise
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.envs.arrays import Floats
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import device_of, seeded


class NetworkSettings(Settings):
    width: int = Field(default=256, ge=1, le=8192)
    layers: int = Field(default=2, ge=0, le=16)


class FlatPolicy(nn.Module):
    def __init__(self, settings: NetworkSettings, inputs: int, actions: int, seed: int = 0) -> None:
        super().__init__()
        sizes = [inputs, *[settings.width] * settings.layers]
        with seeded(seed):
            hidden = (layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU()))
            self.layers = nn.Sequential(*hidden, nn.Linear(sizes[-1], actions))

    def forward(self, states: Any) -> Tensor:
        """[state, action] logits of a `States` of tensors."""
        return self.layers(states.observations)

    @torch.inference_mode()
    def score_actions(self, observations: Floats) -> Floats:
        return self.layers(torch.from_numpy(observations).to(device_of(self))).cpu().numpy()
