"""A network as an RLModule, and a learner of ours as an RLlib Learner."""

import pickle
from typing import Any

import numpy as np
import torch
from ray.rllib.core import COMPONENT_OPTIMIZER, DEFAULT_MODULE_ID
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from rlsys.learners.arithmetic import small_network_mode
from rlsys.learners.descent import GradientLearner
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.tensors import Tensors

# The keys that an update's results and a learner's state have beside RLlib's own.
STEP_METRICS, _STATE = "step_metrics", "learner_state"
_BATCH = "train_batch"


class _Column:
    """Holds a whole batch, which is a tree of decisions that RLlib must not cut into rows."""

    def __init__(self, batch: TrainBatch) -> None:
        self.batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        # Ray would hand the arrays over read-only, and torch warns of that.
        return _unpickled_column, (pickle.dumps(self.batch),)


def _unpickled_column(batch: bytes) -> _Column:
    return _Column(pickle.loads(batch))


def as_rllib_batch(batch: TrainBatch) -> MultiAgentBatch:
    columns = SampleBatch()
    columns[_BATCH] = _Column(batch)
    # RLlib skips an empty batch, and the other learners need this one's gradient even if it is 0.
    columns.count = max(batch.env_steps, 1)
    return MultiAgentBatch({DEFAULT_MODULE_ID: columns}, columns.count)


class NetworkModule(TorchRLModule):
    """Its model config holds the pickles of the network, and of the function that makes a learner.

    Attributes:
        learner: Set only in the copy that is being trained.
    """

    learner: Learner

    def setup(self) -> None:
        self.network = pickle.loads(self.model_config["network"])

    def set_flat_weights(self, weights: np.ndarray) -> None:
        torch.nn.utils.vector_to_parameters(torch.tensor(weights), self.parameters())

    def _forward_train(self, batch: SampleBatch, **_: Any) -> dict[str, Any]:
        return {"output": self.learner.forward(batch[_BATCH].batch)}


class ModuleLearner(TorchLearner):
    """Runs the forward pass, the loss and the step of its module's learner, under RLlib's DDP."""

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        module = self.module[module_id].unwrapped()
        self.core = module.learner = pickle.loads(module.model_config["learner"])(module.network)
        if isinstance(self.core, GradientLearner):
            parameters = list(module.parameters())
            self.register_optimizer(
                module_id=module_id, optimizer=self.core.optimizer, params=parameters
            )

    def update(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with small_network_mode():
            return super().update(*args, **kwargs) | {STEP_METRICS: self._step_metrics}

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: SampleBatch, fwd_out: dict[str, Any]
    ) -> torch.Tensor:
        self._batch: TrainBatch = batch[_BATCH].batch
        loss, self._loss_metrics = self.core.loss(fwd_out["output"], self._batch)
        # DDP takes the mean of the learners' gradients, and the shares already sum to 1.
        return self._batch.share * max(self.config.num_learners, 1) * loss

    def compute_gradients(self, loss_per_module: dict[str, torch.Tensor], **_: Any) -> Tensors:
        self.core.backward(loss_per_module[DEFAULT_MODULE_ID])
        return {name: p.grad for name, p in self.core.network.named_parameters()}

    def postprocess_gradients(self, gradients_dict: Tensors) -> Tensors:
        """The step clips them, so that it is the same with and without Ray."""
        return gradients_dict

    def apply_gradients(self, gradients_dict: Tensors) -> None:
        metrics = self._loss_metrics | self.core.step(self._batch.progress)
        self._step_metrics = {name: float(value) for name, value in metrics.items()}

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(components, **kwargs)
        if components is not None:
            return state
        # Ours has the moments, and beside them the averages and all the digits of a float64.
        state.pop(COMPONENT_OPTIMIZER, None)
        return state | {_STATE: self.core.state()}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if _STATE in state:
            self.core.restore(state[_STATE])
