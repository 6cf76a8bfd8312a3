"""The policy as an RLModule, and its update step as an RLlib Learner."""

from typing import Any

import numpy as np
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from rlsys.learners.policy import Policy
from rlsys.learners.update import PolicyLearner, policy_loss


class PolicyModule(TorchRLModule):
    """Maps `batch["questions"]` to `"scores"`. Its model config holds `Policy`'s arguments."""

    def setup(self) -> None:
        self.policy = Policy(
            self.model_config["encoder"], np.array(self.model_config["vocabulary"], np.int32)
        ).eval()

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Tensor]:
        return {"scores": self.policy(batch["questions"])}


class MAPOLearner(TorchLearner):
    """Gives RLlib's module and device to a `PolicyLearner`, which takes the steps.

    A batch is a tree of decisions, which RLlib's row-wise slicing would cut apart. So steps come
    through `LearnerGroup.foreach_learner`, not `LearnerGroup.update`.
    """

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        policy = self.module[module_id].unwrapped().policy
        self.core = PolicyLearner(policy, self.config.settings.update)
        self.register_optimizer(
            module_id=module_id,
            optimizer=self.core.descent.optimizer,
            params=list(policy.parameters()),
        )

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Tensor]
    ) -> Tensor:
        return policy_loss(fwd_out["scores"], batch["trajectories"], self.core.settings)[0]
