"""Any `Trainer` as an RLlib Algorithm: EnvRunners sample, and Learners update."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ray import cloudpickle
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import metrics as names

from rlsys.actors.rllib import NO_SPACES, SearchRunner
from rlsys.distributed.internals import WithoutLogFolder, keep_rendezvous_on_loopback
from rlsys.distributed.ray_workers import RayWorkers
from rlsys.distributed.trainer import OnStep, Trainer, summarise
from rlsys.distributed.workers import Metrics
from rlsys.learners.arithmetic import small_network_mode
from rlsys.learners.rllib import ModuleLearner, NetworkModule
from rlsys.learners.tensors import section
from rlsys.settings import merged

_TRAINER = "trainer"


class LoopbackLearner(ModuleLearner):
    """Under `local_ray`, several of these find each other without listening on the network."""

    def __init__(self, **kwargs: Any) -> None:
        keep_rendezvous_on_loopback()
        super().__init__(**kwargs)


class TrainerConfig(AlgorithmConfig):
    """RLlib's settings as every algorithm of ours needs them."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or TrainerAlgorithm)
        # The algorithm fills this in while it starts its workers.
        self.network_config: dict[str, bytes] = {}
        self.env_runner_cls = SearchRunner
        self.observation_space, self.action_space = NO_SPACES
        self.sample_timeout_s = 900.0
        self.delay_between_env_runner_restarts_s = 0
        self.env_runner_health_probe_timeout_s = 1
        self.merge_env_runner_states = self.broadcast_env_runner_states = False
        # A batch may leave a part of the network unused, and no buffer changes in training.
        self.torch_ddp_kwargs = {"find_unused_parameters": True, "broadcast_buffers": False}
        self.log_sys_usage = False

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(NetworkModule, *NO_SPACES, model_config=self.network_config)

    def get_default_learner_class(self) -> type:
        return LoopbackLearner


class TrainerAlgorithm(Algorithm):
    """Each `train()` is one epoch. The last result has `done` set, and later ones repeat it."""

    config: TrainerConfig
    trainer: Trainer

    def __init__(self, config: Any = None, trainer: Trainer | None = None, **kwargs: Any) -> None:
        """A subclass that is given no trainer builds one at the start of its `setup`."""
        if trainer:
            self.trainer = trainer
        self._on_step: OnStep = lambda _: True
        self._last_epoch: dict[str, Any] = {}
        super().__init__(config, **kwargs)

    @classmethod
    def get_default_config(cls) -> TrainerConfig:
        return TrainerConfig()

    def setup(self, config: TrainerConfig) -> None:
        given = self.config
        self.config = given.copy(copy_frozen=False)
        self.config.network_config = {
            "network": cloudpickle.dumps(self.trainer.network),
            "learner": cloudpickle.dumps(self.trainer.make_learner),
        }
        # An actor's data takes seconds to pickle, and the runners take as long to start.
        with ThreadPoolExecutor(1) as thread:
            sent = self.trainer.make_actor if self.config.num_env_runners else None
            pickled = thread.submit(cloudpickle.dumps, sent)
            super().setup(self.config)
        # Results and checkpoints hold the config, and should not hold the network with it.
        self.config = given
        self.workers = RayWorkers(self, self.trainer.make_actor, pickled.result())

    def train_epoch(self, on_step: OnStep) -> None:
        """`train()`, which ends early if `on_step` returns False."""
        self._on_step = on_step
        self.train()

    @small_network_mode()
    def training_step(self) -> None:
        steps: list[Metrics] = []

        def on_step(metrics: Metrics) -> bool:
            steps.append(metrics)
            return self._on_step(metrics)

        workers = self.workers
        workers.episodes, workers.env_steps, workers.learner_results = 0, 0, []
        self.trainer.run_epoch(workers, on_step)
        if steps:
            self.metrics.aggregate(workers.learner_results, key=names.LEARNER_RESULTS)
            summary: Any = summarise(steps)
            sampled = section("actors", summary)
            if workers.episodes:
                sampled[names.EPISODE_RETURN_MEAN] = summary["learner/reward"]
                sampled[names.EPISODE_LEN_MEAN] = workers.env_steps / workers.episodes
            self._last_epoch = {
                names.LEARNER_RESULTS: {DEFAULT_MODULE_ID: section("learner", summary)},
                names.ENV_RUNNER_RESULTS: sampled,
            }
        for name, count in [
            (names.NUM_EPISODES, workers.episodes),
            (names.NUM_ENV_STEPS_SAMPLED, workers.env_steps),
        ]:
            self.metrics.log_value((names.ENV_RUNNER_RESULTS, name), count, reduce="sum")
            lifetime = (names.ENV_RUNNER_RESULTS, f"{name}_lifetime")
            self.metrics.log_value(lifetime, count, reduce="lifetime_sum")

    def step(self) -> dict[str, Any]:
        result = merged(_without_gaps(super().step()), self._last_epoch)
        return result | {"done": self.trainer.finished}

    def get_model(self) -> Any:
        """The task's model with the policy's averaged weights, as they are evaluated."""
        return self.trainer.model(self.workers.averaged_weights())

    def get_module(self, module_id: str = DEFAULT_MODULE_ID) -> NetworkModule | None:
        """A module whose `network` has the policy's averaged weights."""
        if module_id != DEFAULT_MODULE_ID:
            return None
        module = self.env_runner.config.get_default_rl_module_spec().build()
        module.network.load_state_dict(self.workers.averaged_weights())
        return module

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(components, **kwargs)
        if components is None:
            state[_TRAINER] = self.trainer.state(), self.trainer.epoch_steps, self._last_epoch
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.workers.forget_weights()
        if _TRAINER in state:
            trainer_state, epoch_steps, self._last_epoch = state[_TRAINER]
            self.trainer.restore(trainer_state)
            # A scheduler such as PBT may have changed the batch size, and with it an epoch's steps.
            self.trainer.step = self.trainer.step * self.trainer.epoch_steps // epoch_steps

    def cleanup(self) -> None:
        # RLlib would ask each runner to stop, and wait for ever for one that is stuck or gone.
        self.env_runner_group.reset([])
        super().cleanup()


class CommandAlgorithm(WithoutLogFolder, TrainerAlgorithm):
    """The algorithm as a command runs it, in the run's folder."""


def _without_gaps(result: dict[str, Any]) -> dict[str, Any]:
    """RLlib reports NaN for whatever it has logged before and did not log in this iteration."""
    return {
        name: _without_gaps(value) if isinstance(value, dict) else value
        for name, value in result.items()
        if not (isinstance(value, float) and math.isnan(value))
    }
