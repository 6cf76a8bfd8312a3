"""MAPO as an RLlib Algorithm: a shell that lends Ray's actors to the `Trainer`."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from rlsys.actors.actor import Actor
from rlsys.actors.rllib import NO_SPACES, SearchRunner
from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.datasets import Example
from rlsys.learners.encoder import build_vocabulary
from rlsys.learners.rllib import MAPOLearner, PolicyModule
from rlsys.learners.update import PolicyLearner
from rlsys.qa.crew import Result
from rlsys.qa.settings import Resources, TrainSettings
from rlsys.qa.trainer import Metrics, Trainer, explore

# One job to work on and one in hand, so that an actor never waits for the driver.
_JOBS_PER_ACTOR = 2


class ActorError(RlsysError):
    """An actor failed or died."""


class MAPOConfig(AlgorithmConfig):
    """`MAPOConfig().task(examples, settings).env_runners(num_env_runners=2).build_algo()`"""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or MAPO)
        self.settings = TrainSettings()
        self.max_lag = Resources().max_lag
        self.examples: Any = None
        self.vocabulary: list[int] = []
        self.env_runner_cls = SearchRunner
        self.num_env_runners = 1
        self.observation_space, self.action_space = NO_SPACES
        self.restart_failed_env_runners = False
        self.merge_env_runner_states = self.broadcast_env_runner_states = False
        self.log_sys_usage = False
        self.min_time_s_per_iteration = 0

    def task(self, examples: Sequence[Example], settings: TrainSettings) -> "MAPOConfig":
        """Set what to learn from, and how. The examples go into the object store once."""
        self.settings = settings
        self.examples = ray.put(pickle.dumps(list(examples)))
        self.vocabulary = build_vocabulary(
            [problem for problem, _ in examples], settings.encoder.min_tables
        ).tolist()
        return self

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model = {"encoder": self.settings.encoder, "vocabulary": self.vocabulary}
        return RLModuleSpec(PolicyModule, *NO_SPACES, model_config=model)

    def get_default_learner_class(self) -> type:
        return MAPOLearner


class RayCrew:
    """Hands jobs to an Algorithm's EnvRunners in turn, and to its Learner."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._learners = algorithm.learner_group
        self._runners = list(algorithm.env_runner_group._worker_manager.actors().values())
        self._examples = algorithm.config.examples
        self._turn = 0
        self.capacity = _JOBS_PER_ACTOR * len(self._runners)

    def act(self, job: Callable[[Actor], Result]) -> Callable[[], Result]:
        runner = self._runners[self._turn % len(self._runners)]
        self._turn += 1
        # In a list, the reference reaches the runner unfetched.
        reply = runner.sample.remote(
            job=pickle.dumps(job), examples=[self._examples], weights=self.learn(_weights)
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

    def learn(self, job: Callable[[PolicyLearner], Result]) -> Result:
        (result,) = self._learners.foreach_learner(lambda learner: job(learner.core))
        return result.get()


class MAPO(Algorithm):
    """Each `train()` is one epoch.

    Attributes:
        trainer: Explores and trains on all the examples, unless another is put in its place.
        on_step: Sees the metrics of each update, and ends the epoch early by returning False.
    """

    config: MAPOConfig

    @classmethod
    def get_default_config(cls) -> MAPOConfig:
        return MAPOConfig()

    def setup(self, config: MAPOConfig) -> None:
        if config.examples is None or config.num_env_runners < 1 or config.num_learners:
            raise ValueError("MAPO needs a task(), at least one env runner, and num_learners=0")
        super().setup(config)
        self.crew = RayCrew(self)
        self.trainer: Trainer | None = None
        self.on_step: Callable[[Metrics], bool] = lambda _: True

    def training_step(self) -> None:
        def on_step(metrics: Metrics) -> bool:
            self.metrics.log_dict({name: float(value) for name, value in metrics.items()})
            return self.on_step(metrics)

        self._trainer().run_epoch(on_step)

    def run_epoch(self, trainer: Trainer, on_step: Callable[[Metrics], bool]) -> None:
        self.trainer, self.on_step = trainer, on_step
        self.train()

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().get_state(*args, **kwargs) | {"trainer": self._trainer().state()}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if "trainer" in state:
            self._trainer().restore(state["trainer"])

    def _trainer(self) -> Trainer:
        if self.trainer is None:
            settings, examples = self.config.settings, pickle.loads(ray.get(self.config.examples))
            memory = explore(self.crew, len(examples), settings.search)
            self.trainer = Trainer(
                settings, self.crew, examples, memory, range(len(examples)), self.config.max_lag
            )
        return self.trainer

    def _setup_logdir(self) -> None:
        """Outside Tune, RLlib would leave an empty folder in `~/ray_results` for each run."""
        if self._storage:
            super()._setup_logdir()
        else:
            self._logdir = str(Path.cwd())


def _weights(learner: PolicyLearner) -> Any:
    return torch.nn.utils.parameters_to_vector(learner.policy.parameters()).detach().cpu().numpy()
