"""Any deterministic Gymnasium environment with an action mask, as a tree that can be searched."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.errors import RlsysError

Actions = tuple[int, ...]
# A Gymnasium id, or a function that makes the environment.
EnvSource = str | Callable[[], gymnasium.Env[Any, Any]]

_REMEMBERED_BYTES = 100_000_000


class State(NamedTuple):
    """The flattened observation, and the sum of the rewards so far."""

    observation: Floats
    mask: Flags
    reward: float
    ended: bool


def flatten(space: gymnasium.Space[Any], observation: Any) -> Floats:
    return np.array(spaces.flatten(space, observation), np.float32)


def action_mask(env: gymnasium.Env[Any, Any], observation: Any) -> Flags:
    """[action] which actions are legal after the environment's latest observation."""
    if isinstance(observation, dict) and "action_mask" in observation:
        return np.array(observation["action_mask"], bool)
    if env.has_wrapper_attr("action_masks"):
        return np.array(env.get_wrapper_attr("action_masks")(), bool)
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    raise RlsysError(f"{name}: needs an `action_mask` observation, or `action_masks()`")


class Replayer:
    """Reaches a state by `reset(seed=problem)` and the actions, so nothing need be copied."""

    def __init__(self, env: EnvSource, max_steps: int) -> None:
        try:
            self._env = env() if callable(env) else gymnasium.make(env, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as fault:
            raise RlsysError(f"cannot make {env}: {fault}. Name it as module:Name-v0.") from fault
        env_id = type(self._env.unwrapped).__name__ if callable(env) else env
        actions = self._env.action_space
        if not isinstance(actions, spaces.Discrete) or actions.start != 0:
            raise RlsysError(f"{env_id}: its actions must be Discrete, and start from 0")
        self.max_steps, self.action_count = max_steps, int(actions.n)
        self.observation_space = self._env.observation_space
        self.observation_size = spaces.flatdim(self.observation_space)
        self.env_id, self._reward = env_id, 0.0
        self._at: tuple[int, Actions] | None = None
        self._check_determinism()
        size = 4 * self.observation_size + self.action_count + 500
        self.state = lru_cache(maxsize=_REMEMBERED_BYTES // size)(self._play)

    def _play(self, problem: int, actions: Actions) -> State:
        remaining, ended = actions[-1:], False
        if not actions or self._at != (problem, actions[:-1]):
            observation, _ = self._env.reset(seed=problem)
            remaining, self._reward = actions, 0.0
        for action in remaining:
            observation, reward, terminated, truncated, _ = self._env.step(action)
            self._reward, ended = self._reward + float(reward), terminated or truncated
        self._at, mask = (problem, actions), action_mask(self._env, observation)
        flat = flatten(self.observation_space, observation)
        ended = ended or len(actions) == self.max_steps or not mask.any()
        return State(flat, mask, self._reward, ended)

    def _check_determinism(self) -> None:
        """A memory of action sequences would be quietly wrong otherwise."""
        random = np.random.default_rng(0)
        for problem in range(8):
            actions: Actions = ()
            states = [self._play(problem, actions)]
            while not states[-1].ended:
                actions += (int(random.choice(np.flatnonzero(states[-1].mask))),)
                states.append(self._play(problem, actions))
            for length, first in enumerate(states):
                again = self._play(problem, actions[:length])
                if first[2:] != again[2:] or not np.array_equal(np.r_[first[:2]], np.r_[again[:2]]):
                    raise RlsysError(
                        f"{self.env_id}: one seed and the same actions gave two outcomes. "
                        "Draw all its randomness from `self.np_random`."
                    )
