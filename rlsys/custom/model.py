"""A policy for a user's environment: searching with it, and its folder."""

from collections.abc import Sequence
from math import exp
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from pydantic import Field

from rlsys.actors.agent import Agent
from rlsys.actors.custom import CustomAgent, ReplayActor
from rlsys.envs.replay import Actions, EnvSource, Replayer
from rlsys.learners.custom import FlatPolicy, NetworkSettings
from rlsys.learners.tensors import Tensors
from rlsys.storage import read_model, write_model
from rlsys.training.mapo import MapoSettings, RolloutSettings


class CustomSettings(MapoSettings):
    """What decides the result of a run."""

    problems: int = Field(default=1000, ge=1, le=10_000_000)
    """The seeds from 0 that are trained on."""
    held_out: int = Field(default=200, ge=1, le=10_000_000)
    """The seeds after those, which are graded after each epoch."""
    horizon: int = Field(default=16, ge=1, le=1000)
    """An episode is cut off after this many actions."""
    beam_width: int = Field(default=5, ge=1, le=10_000)
    epochs: int = Field(default=12, ge=1)
    search: RolloutSettings = RolloutSettings(replayed=8)
    network: NetworkSettings = NetworkSettings()


class Solution(NamedTuple):
    actions: Actions
    probability: float
    reward: float


class Solver:
    def __init__(
        self, env: EnvSource | Replayer, settings: CustomSettings, weights: Tensors
    ) -> None:
        self.settings = settings
        self._replayer = env if isinstance(env, Replayer) else Replayer(env, settings.horizon)
        sizes = (self._replayer.observation_size, self._replayer.action_count)
        self.policy = FlatPolicy(settings.network, *sizes)
        self.policy.load_state_dict(weights)

    def solve(self, seed: int, width: int | None = None) -> list[Solution]:
        """The beam for the problem of `reset(seed=seed)`, most probable first."""
        return self.solve_many([seed], width)[0]

    def solve_many(self, seeds: Sequence[int], width: int | None = None) -> list[list[Solution]]:
        beams = ReplayActor(self._replayer, self.policy).search(
            seeds, width or self.settings.beam_width
        )
        return [
            [
                Solution(actions, exp(log_prob), self._replayer.state(seed, actions).reward)
                for log_prob, actions in beam
            ]
            for seed, beam in zip(seeds, beams, strict=True)
        ]

    def agent(self, env: gymnasium.Env[Any, Any]) -> Agent:
        """The policy, to act step by step in an instance of its environment."""
        return CustomAgent(env, self._replayer, self.policy)

    def save(self, folder: Path | str) -> None:
        description = {"settings": self.settings.model_dump(mode="json")}
        write_model(Path(folder), "custom", description, self.policy.state_dict())

    @classmethod
    def load(cls, path: Path | str, env: EnvSource) -> "Solver":
        """The caller names the environment, so that a model's file can never import a module."""
        with read_model(Path(path), "custom") as (description, _):
            settings = CustomSettings(**description["settings"])
        # Apart, so that what the user's code raises or allocates is not blamed on the files.
        replayer = Replayer(env, settings.horizon)
        with read_model(Path(path), "custom") as (_, weights):
            return cls(replayer, settings, weights)
