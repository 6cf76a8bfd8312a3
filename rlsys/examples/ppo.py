"""RLlib's own PPO, with action masking, on either of our environments.

python -m rlsys.examples.ppo rlsys.envs:AgendaParsing-v0
"""

import sys
from typing import Any

import gymnasium
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from torch import Tensor, nn

from rlsys.local_ray import local_ray

WIDTH = 64
# Far enough down never to be drawn, and finite so that the entropy is.
FORBIDDEN = -1e9


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """Scores each action from its own row of the observation, and from the rest of it."""

    def setup(self) -> None:
        spaces = self.observation_space.spaces
        self.rows = "actions" if "actions" in spaces else "features"
        self.others = [name for name, space in spaces.items() if len(space.shape) == 1]
        self.others.remove("action_mask")
        columns = spaces[self.rows].shape[1]
        # The table language describes an action by categories, and the parser by numbers.
        self.kinds = int(spaces[self.rows].high.max()) + 1 if self.rows == "actions" else 0
        self.row = (
            nn.Embedding(columns * self.kinds, WIDTH) if self.kinds else nn.Linear(columns, WIDTH)
        )
        self.context = nn.Linear(1 + sum(spaces[name].shape[0] for name in self.others), WIDTH)
        self.policy, self.value = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 1)

    def embed(self, observation: dict[str, Tensor]) -> Tensor:
        rows, mask = observation[self.rows], observation["action_mask"].float()
        if self.kinds:
            offsets = self.kinds * torch.arange(rows.shape[-1], device=rows.device)
            embedded = self.row(rows.long() + offsets).mean(-2)
        else:
            embedded = self.row(rows.asinh())
        rest = [mask.mean(-1, keepdim=True), *(observation[name].float() for name in self.others)]
        return (embedded + self.context(torch.cat(rest, -1).asinh())[:, None]).tanh()

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Tensor]:
        observation = batch[Columns.OBS]
        logits = self.policy(self.embed(observation))[..., 0]
        masked = logits.masked_fill(observation["action_mask"] == 0, FORBIDDEN)
        return {Columns.ACTION_DIST_INPUTS: masked}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Tensor:
        mask = batch[Columns.OBS]["action_mask"].float()[..., None]
        pooled = (self.embed(batch[Columns.OBS]) * mask).sum(1) / mask.sum(1).clamp(min=1)
        return self.value(pooled)[:, 0]


def masked_ppo(env_id: str, **options: Any) -> PPOConfig:
    """The config, for `gymnasium.make(env_id, **options)`."""
    register_env(env_id, lambda _: gymnasium.make(env_id, disable_env_checker=True, **options))
    return (
        PPOConfig()
        .environment(env_id)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=4)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(lr=3e-3, train_batch_size_per_learner=1024, num_epochs=3)
    )


if __name__ == "__main__":
    with local_ray(cpus=1):
        algorithm = masked_ppo(sys.argv[1]).build_algo()
        for iteration in range(20):
            reward = algorithm.train()["env_runners"]["episode_return_mean"]
            print(f"iteration {iteration + 1}: mean reward {reward:.3f}")
        algorithm.stop()
