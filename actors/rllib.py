"""An actor as an RLlib EnvRunner."""

import gc
import pickle
import traceback
from collections.abc import Callable
from typing import Any

import gymnasium
import ray
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

# Each question or sentence has actions of its own, so there are no fixed spaces to give RLlib.
NO_SPACES = (gymnasium.spaces.Dict({}), gymnasium.spaces.Dict({}))


def replied(work: Callable[[], object]) -> bytes:
    """A worker's pickle of `(result, None)` or `(None, traceback)`.

    Plain pickles are quicker than Ray's for many small arrays, and keep them writable, as the
    compiled kernels expect. An exception would reach the driver without its cause.
    """
    try:
        return pickle.dumps((work(), None))
    except Exception:
        return pickle.dumps((None, traceback.format_exc()))


class SearchRunner(EnvRunner, Checkpointable):
    """Runs jobs on the recipe's actor. Weights come with each job, so it has no state to save."""

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.module = config.get_default_rl_module_spec().build()
        self._actor: Any = None
        self._weights: Any = None

    def sample(self, *, job: bytes, data: list[Any], weights: list[Any]) -> bytes:
        """Run a pickled function of an actor, and reply as `replied` does.

        Args:
            data: One reference to the pickled data, fetched on first use.
            weights: Likewise, to the network's parameters as one vector.
        """
        return replied(lambda: pickle.loads(job)(self._actor_with(data, weights)))

    def _actor_with(self, data: list[Any], weights: list[Any]) -> Any:
        if self._actor is None:
            fetched = pickle.loads(ray.get(data[0]))
            self._actor = self.config.recipe.actor(fetched, self.module.network)
            gc.freeze()
        if weights != self._weights:
            vector = torch.tensor(ray.get(weights[0]))
            torch.nn.utils.vector_to_parameters(vector, self.module.parameters())
            self._weights = weights
        return self._actor

    def get_spaces(self) -> dict[str, tuple[Any, Any]]:
        return {INPUT_ENV_SPACES: NO_SPACES, DEFAULT_MODULE_ID: NO_SPACES}

    def assert_healthy(self) -> None:
        assert self.module is not None

    def get_state(self, components: Any = None, **_: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """Ignore the weights that RLlib broadcasts: it drops them for a runner that is busy."""

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {"config": self.config}
