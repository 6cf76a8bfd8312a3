"""Any task's `Trainer` as an RLlib Algorithm: a shell that lends it Ray's actors."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from rlsys.actors.rllib import NO_SPACES, SearchRunner
from rlsys.envs.errors import RlsysError
from rlsys.learners.rllib import JobLearner, NetworkModule
from rlsys.system.crew import Metrics, OnStep, Recipe, Result, Trainer

# One job to work on and one in hand, so that an actor never waits for the driver.
_JOBS_PER_ACTOR = 2


class ActorError(RlsysError):
    """An actor failed or died."""


class ActorLearnerConfig(AlgorithmConfig):
    """`ActorLearnerConfig().task(recipe, data).env_runners(num_env_runners=2).build_algo()`"""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or ActorLearner)
        self.recipe: Any = None
        self.data: Any = None
        self.env_runner_cls = SearchRunner
        self.num_env_runners = 1
        self.observation_space, self.action_space = NO_SPACES
        self.restart_failed_env_runners = False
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


class RayCrew:
    """Hands jobs to an Algorithm's EnvRunners in turn, and to its Learner."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._learners = algorithm.learner_group
        self._runners = list(algorithm.env_runner_group._worker_manager.actors().values())
        self._algorithm = algorithm
        self._turn = 0
        self.capacity = _JOBS_PER_ACTOR * len(self._runners)

    def act(self, job: Callable[[Any], Result]) -> Callable[[], Result]:
        runner = self._runners[self._turn % len(self._runners)]
        self._turn += 1
        # In a list, the reference reaches the runner unfetched.
        reply = runner.sample.remote(
            job=pickle.dumps(job), data=[self._algorithm.config.data], weights=self.learn(_weights)
        )

        def wait() -> Result:
            try:
                result, failure = pickle.loads(ray.get(reply))
            except ray.exceptions.RayError as fault:
                result, failure = None, str(fault)
            if failure:
                raise ActorError(f"an actor failed; the same command resumes the run.\n{failure}")
            return result

        return wait

    def learn(self, job: Callable[[Any], Result]) -> Result:
        (result,) = self._learners.foreach_learner(lambda learner: job(learner.core))
        return result.get()

    def run_epoch(self, trainer: Trainer, on_step: OnStep) -> None:
        self._algorithm.trainer, self._algorithm.on_step = trainer, on_step
        self._algorithm.train()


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
        if config.data is None or config.num_env_runners < 1 or config.num_learners:
            raise ValueError("it needs a task(), at least one env runner, and num_learners=0")
        super().setup(config)
        self.crew = RayCrew(self)
        self.trainer: Trainer | None = None
        self.on_step: OnStep = lambda _: True

    def training_step(self) -> None:
        def on_step(metrics: Metrics) -> bool:
            self.metrics.log_dict({name: float(value) for name, value in metrics.items()})
            return self.on_step(metrics)

        self._trainer().run_epoch(on_step)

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


def _weights(learner: Any) -> Any:
    return torch.nn.utils.parameters_to_vector(learner.network.parameters()).detach().cpu().numpy()
