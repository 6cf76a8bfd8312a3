"""Any task's `Trainer` as an RLlib Algorithm: a shell that lends it Ray's actors."""

import pickle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.env_runner_group import EnvRunnerGroup

from rlsys.actors.rllib import NO_SPACES, SearchRunner
from rlsys.learners.rllib import JobLearner, NetworkModule
from rlsys.system.crew import Metrics, OnStep, Recipe, Trainer
from rlsys.system.ray_crew import RayCrew
from rlsys.system.run import summarise

_make_worker = EnvRunnerGroup._make_worker


class ActorLearnerConfig(AlgorithmConfig):
    """`ActorLearnerConfig().task(recipe, data).env_runners(num_env_runners=2).build_algo()`"""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or ActorLearner)
        self.recipe: Any = None
        self.data: Any = None
        self.env_runner_cls = SearchRunner
        self.num_env_runners = 1
        self.observation_space, self.action_space = NO_SPACES
        self.delay_between_env_runner_restarts_s = self.env_runner_health_probe_timeout_s = 0
        self.ignore_env_runner_failures = True
        self.merge_env_runner_states = self.broadcast_env_runner_states = False
        self.log_sys_usage = False
        self.min_time_s_per_iteration = 0

    def task(self, recipe: Recipe[Any, Any], data: Any) -> "ActorLearnerConfig":
        """Set how to learn, and from what. The data goes into the object store once."""
        self.recipe, self.data = recipe, ray.put(pickle.dumps(data))
        return self

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(NetworkModule, *NO_SPACES, model_config={"recipe": self.recipe})

    def get_default_learner_class(self) -> type:
        return JobLearner


class ActorLearner(Algorithm):
    """Each `train()` is one epoch.

    Attributes:
        trainer: Trains on all the data, unless another is put in its place.
        on_step: Sees the metrics of each update, and ends the epoch early by returning False.
    """

    config: ActorLearnerConfig

    @classmethod
    def get_default_config(cls) -> ActorLearnerConfig:
        return ActorLearnerConfig()

    def setup(self, config: ActorLearnerConfig) -> None:
        if config.recipe is None:
            raise ValueError("the config needs a task()")
        # Ray logs an error if restarting a runner would need the object store, so they get the
        # config by value and without its data.
        frozen: Any = vars(self.config)
        data, frozen["data"] = self.config.data, None
        with patch.object(EnvRunnerGroup, "_make_worker", _make_runner):
            super().setup(self.config)
        frozen["data"] = data
        self.crew = RayCrew(self)
        self.trainer: Trainer | None = None
        self.on_step: OnStep = lambda _: True

    def training_step(self) -> None:
        steps: list[Metrics] = []

        def on_step(metrics: Metrics) -> bool:
            steps.append(metrics)
            return self.on_step(metrics)

        self._trainer().run_epoch(on_step)
        # Only now, because reading a metric waits for the GPU.
        self.metrics.log_dict(summarise(steps), window=1)

    def cleanup(self) -> None:
        self.crew.dismiss()

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().get_state(*args, **kwargs) | {"trainer": self._trainer().state()}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if "trainer" in state:
            self._trainer().restore(state["trainer"])

    def _trainer(self) -> Trainer:
        if self.trainer is None:
            data = pickle.loads(ray.get(self.config.data))
            self.trainer = self.config.recipe.trainer(self.crew, data)
        return self.trainer

    def _setup_logdir(self) -> None:
        """Outside Tune, RLlib would leave an empty folder in `~/ray_results` for each run."""
        if self._storage:
            super()._setup_logdir()
        else:
            self._logdir = str(Path.cwd())


def _make_runner(group: Any, *, config: Any, **options: Any) -> Any:
    by_value = ray.get(config) if isinstance(config, ray.ObjectRef) else config
    return _make_worker(group, config=by_value, **options)
