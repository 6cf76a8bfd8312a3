"""A task's network as an RLModule, and its update step as an RLlib Learner."""

from typing import Any

from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule

from rlsys.learners.peers import join_peers


class NetworkModule(TorchRLModule):
    """Holds the network of its model config's recipe."""

    def setup(self) -> None:
        self.network = self.model_config["recipe"].network()


class JobLearner(TorchLearner):
    """Gives RLlib's module and device to the recipe's learner, which takes the steps.

    A batch is a tree of decisions, which RLlib's row-wise slicing would cut apart. So steps come
    as jobs, and not through `LearnerGroup.update`.
    """

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        self.core = self.config.recipe.learner(self.module[module_id].unwrapped().network)

    def _make_modules_ddp_if_necessary(self) -> None:
        """Learners sum their gradients themselves, each weighted by its share of the batch."""
        if self.config.num_learners > 1:
            join_peers()

    def compute_loss_for_module(self, **_: Any) -> Any:
        raise TypeError("train through the Algorithm: `LearnerGroup.update` cannot split a batch")
