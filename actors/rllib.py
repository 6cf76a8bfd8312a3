"""An actor as an RLlib EnvRunner."""

import gc
import pickle
import traceback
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


class SearchRunner(EnvRunner, Checkpointable):
    """Samples by search. Each request names its weights, so it has no state to save."""

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.module = config.get_default_rl_module_spec().build()
        self._actor: Any = None
        self._weights: Any = None

    def sample(self, *, request: bytes, make_actor: list[Any], weights: list[Any]) -> bytes:
        """The pickle of the actor's `(sample, None)`, or of `(None, traceback)`.

        Plain pickles are quicker than Ray's for many small arrays, and keep them writable, as the
        compiled kernels expect. An exception would reach the driver without its cause.

        Args:
            make_actor: A reference to the pickled function that makes the actor, with its data.
                In a list, a reference arrives unfetched.
            weights: Likewise, to the network's parameters as one vector.
        """
        try:
            if self._actor is None:
                self._actor = pickle.loads(ray.get(make_actor[0]))(self.module.network)
                # The process is the runner's own, so it is set up as a command's is.
                gc.freeze()
                gc.set_threshold(100_000)
                torch.set_flush_denormal(True)
            if weights != self._weights:
                self.module.set_flat_weights(ray.get(weights[0]))
                self._weights = weights
            return pickle.dumps((self._actor.sample(pickle.loads(request)), None))
        except Exception:
            return pickle.dumps((None, traceback.format_exc()))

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
