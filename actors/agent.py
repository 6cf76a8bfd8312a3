"""A trained policy that acts one step at a time in a Gymnasium environment."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

import gymnasium
import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.errors import AgentError

Environment = TypeVar("Environment", bound=gymnasium.Env[Any, Any])


class Agent(ABC):
    """It belongs to the environment that it was made for, and keeps no state of an episode."""

    def act(self, observation: Any, random: np.random.Generator | None = None) -> int:
        """The most probable legal action or, given a generator, a draw from the policy."""
        probabilities = self.probabilities(observation)
        if random is None:
            return int(probabilities.argmax())
        return int(random.choice(len(probabilities), p=probabilities))

    def probabilities(self, observation: Any) -> Floats:
        """[action] the policy's distribution, which is 0 where the mask forbids an action."""
        logits = self._logits(observation).astype(np.float64)
        if logits.max() == -np.inf:
            raise AgentError("no action is legal, so the episode is over; reset the environment")
        weights = np.exp(logits - logits.max())
        return weights / weights.sum()

    @abstractmethod
    def _logits(self, observation: Any) -> Floats:
        """[action] logits, with minus infinity for a forbidden action."""


def unwrap(env: gymnasium.Env[Any, Any], kind: type[Environment], env_id: str) -> Environment:
    """The environment inside the wrappers, which must leave its spaces as they are."""
    inner = getattr(env, "unwrapped", env)
    if not isinstance(inner, kind):
        raise AgentError(
            f'this model acts in one environment from gymnasium.make("{env_id}"), '
            f"not in {type(inner).__name__}"
        )
    if (env.observation_space, env.action_space) != (inner.observation_space, inner.action_space):
        raise AgentError(
            f"a wrapper changes the observations or actions of {env_id}, "
            "and the agent needs them as they are; leave that wrapper out"
        )
    return inner
