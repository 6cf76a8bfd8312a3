"""rlsys's algorithms for users of RLlib and Tune: MAPO, the parser's I+, and any task's own.

An algorithm trains a task's main stage, just as the task's `train` command does. Each of RLlib's
settings is either honoured or refused by name.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Self

import gymnasium
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.env_context import EnvContext
from ray.rllib.utils import force_list
from ray.rllib.utils import metrics as names
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

from rlsys.distributed.algorithm import TrainerAlgorithm, TrainerConfig
from rlsys.distributed.placement import Placement
from rlsys.distributed.pool import Pool
from rlsys.envs.errors import RlsysError
from rlsys.learners.arithmetic import small_network_mode
from rlsys.learners.parsing.priority import PrioritySettings
from rlsys.learners.settings import Settings
from rlsys.settings import Resources, merged, nested, validated
from rlsys.task import Source, Task, find_task
from rlsys.training.schedule import run_stages
from rlsys.training.stage import Context, main_stage

__all__ = ["MAPO", "IPlus", "IPlusConfig", "MAPOConfig", "TaskAlgorithm", "TaskConfig"]

_TASKS_BY_ENV = {"TableQA-v0": "qa", "AgendaParsing-v0": "parser"}
# RLlib's settings that are a task's under another name, where the task has that setting.
_TRANSLATED = {
    "lr": "update.learning_rate",
    "grad_clip": "update.max_gradient_norm",
    "gamma": "update.discount",
    "seed": "seed",
    "train_batch_size": "batch_size",
}
# Those that take effect as they are, by their keys in `to_dict()`.
_HONOURED = """
    env env_config rlsys_task settings max_lag directory train_batch_size_per_learner
    num_env_runners num_cpus_per_env_runner custom_resources_per_env_runner sample_timeout_s
    restart_failed_env_runners max_num_env_runner_restarts env_runner_health_probe_timeout_s
    num_learners num_gpus_per_learner num_cpus_per_learner custom_resources_per_learner
    local_gpu_idx torch_ddp_kwargs
    num_cpus_for_main_process custom_resources_for_main_process placement_strategy
    evaluation_interval custom_eval_function log_level log_sys_usage
    callbacks callbacks_on_algorithm_init callbacks_on_train_result callbacks_on_checkpoint_loaded
    callbacks_on_evaluate_start callbacks_on_evaluate_end callbacks_on_env_runners_recreated
""".split()
# RLlib sets these itself, as it copies and checks a config.
_BOOKKEEPING = ("class", "simple_optimizer", "is_atari", "per_module_overrides", "network_config")
# Actors search whole trees of programs in compiled code, so there is no episode to show a callback.
_EPISODE_CALLBACKS = ("on_episode_", "on_sample_end", "on_environment_created")


class ConfigError(RlsysError, ValueError):
    """An algorithm cannot do what its config asks."""


class TaskConfig(TrainerConfig):
    """The config for any task: `TaskConfig().task(MY_TASK).environment(env_config={...})`.

    `env_config` says where the task's data is. `lr`, `grad_clip`, `seed` and `train_batch_size` are
    the task's own until they are set.
    """

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or TaskAlgorithm)
        self.rlsys_task: Task[Any, Any, Any] | str | None = None
        self.settings: dict[str, Any] = {}
        self.max_lag = Resources().max_lag
        # Relative paths start here, because Tune runs each trial in a folder of its own.
        self.directory = str(Path.cwd())
        self.lr, self.gamma, self.train_batch_size = None, 1.0, 0
        self.evaluation_interval, self.custom_evaluation_function = 1, _validate_on_dev

    def task(self, task: Task[Any, Any, Any] | str) -> Self:
        """Train this task, or the one that `module:VARIABLE` names."""
        self.rlsys_task = task
        return self

    def training(self, *, max_lag: int | None = None, **settings: Any) -> Self:
        """Set RLlib's settings, and beside them the keys of the task's `--config` file.

        Args:
            max_lag: Most updates between the weights that draw a batch and its use.
        """
        for_rllib = {key: settings.pop(key) for key in list(settings) if hasattr(self, key)}
        if (seed := for_rllib.pop("seed", None)) is not None:
            self.debugging(seed=seed)
        super().training(**for_rllib)
        self.settings = merged(self.settings, nested(settings))
        self.max_lag = self.max_lag if max_lag is None else max_lag
        return self

    def validate(self) -> None:
        # RLlib derives the config of its evaluation from one that has passed.
        if not self.in_evaluation:
            self._refuse_what_would_be_ignored()
            self.task_settings()
        super().validate()

    def find_task(self) -> Task[Any, Any, Any]:
        if isinstance(self.rlsys_task, Task):
            return self.rlsys_task
        if not (self.rlsys_task or self.env):
            raise ConfigError("the config needs an environment() or a task()")
        env = self.env.rpartition(":")[2] if isinstance(self.env, str) else None
        return find_task(self.rlsys_task or _TASKS_BY_ENV.get(env or "", "custom"))

    def task_settings(self) -> tuple[Source | None, Settings]:
        """Where the data is, unless the environment makes it, and the settings to train with."""
        task, values, source = self.find_task(), self.settings, None
        try:
            if task.name != "custom":
                # An environment's arguments may be settings here, as the parser's λ is.
                shared = self.env_config.keys() & task.Config.model_fields.keys()
                values = {key: self.env_config[key] for key in shared} | values
                rest = {key: value for key, value in self.env_config.items() if key not in shared}
                source = validated(task.Source, rest, "env_config").within(Path(self.directory))
            validated(Resources, {"max_lag": self.max_lag}, "training")
            return source, validated(task.Config, self._with_translated(task, values), "training")
        except RlsysError as fault:
            raise ConfigError(str(fault)) from None

    def _with_translated(self, task: Task[Any, Any, Any], values: dict[str, Any]) -> dict[str, Any]:
        default, has = type(self)(), _dotted(task.Config().model_dump())
        given = {name: getattr(self, name) for name in _TRANSLATED}
        if self.train_batch_size_per_learner != self.train_batch_size // (self.num_learners or 1):
            if self.train_batch_size:
                raise ConfigError(
                    "set only one of train_batch_size and train_batch_size_per_learner"
                )
            given["train_batch_size"] = self.total_train_batch_size
        for name, value in given.items():
            if value == getattr(default, name):
                continue
            if (setting := _TRANSLATED[name]) not in has:
                raise ConfigError(f"{name} has no meaning for the task {task.name}")
            if setting in _dotted(values):
                raise ConfigError(f"{name} and {setting} are one setting; give only one")
            values = merged(values, nested({setting: value}))
        return values

    def _refuse_what_would_be_ignored(self) -> None:
        given, default = self.to_dict(), type(self)().to_dict()
        changed = {
            key.lstrip("_")
            for key, value in given.items()
            # Tune adds keys with such names for its own use.
            if not key.startswith("__") and (key not in default or value != default[key])
        }
        refused = sorted(changed - {*_HONOURED, *_TRANSLATED, *_BOOKKEEPING})
        refused += [
            f"{kind.__name__}.{name}"
            for kind in force_list(self.callbacks_class)
            for name, method in vars(RLlibCallback).items()
            if name.startswith(_EPISODE_CALLBACKS) and getattr(kind, name, method) is not method
        ]
        if refused:
            algorithm = type(self).__name__.removesuffix("Config")
            raise ConfigError(
                f"{algorithm} cannot honour {', '.join(refused)}. "
                "docs/rllib.md lists the settings that it takes."
            )


class TaskAlgorithm(TrainerAlgorithm):
    """Reads the data, runs the stages that the main stage needs, and then trains that one."""

    config: TaskConfig

    @classmethod
    def get_default_config(cls) -> TaskConfig:
        return TaskConfig()

    @small_network_mode()
    def setup(self, config: TrainerConfig) -> None:
        task, (source, settings) = self.config.find_task(), self.config.task_settings()
        data = task.load_data(source or task.Source(env=self._env_source()))  # type: ignore[call-arg]
        self.stage = main_stage(task.stages(task.resolve(settings, data), data))
        self._refuse_unread_settings(task, settings, data)
        if self.config.num_learners > 1 and not self.stage.is_data_parallel:
            raise ConfigError(f"num_learners must be 0 or 1 for the task {task.name}")
        if self.config.num_gpus_per_learner and not self.stage.uses_gpu:
            raise ConfigError(f"num_gpus_per_learner must be 0 for the task {task.name}")
        with tempfile.TemporaryDirectory(prefix="rlsys-") as folder:
            # The runners' CPUs are free until those start, and a pool's task takes a whole one.
            spare = self.config.num_env_runners if self.config.num_cpus_per_env_runner >= 1 else 0
            context = Context(
                Path(folder), Pool(data, spare), Placement(max_lag=self.config.max_lag)
            )
            run_stages(self.stage.needs, context)
            self.trainer = self.stage.trainer(context)
        super().setup(config)

    def _refuse_unread_settings(
        self, task: Task[Any, Any, Any], given: Settings, data: Any
    ) -> None:
        """Such as the ranker's, which is a later stage."""
        default = task.Config()
        for name, value in given:
            if value != getattr(default, name):
                without = task.resolve(
                    given.model_copy(update={name: getattr(default, name)}), data
                )
                if main_stage(task.stages(without, data)) == self.stage:
                    raise ConfigError(
                        f"{name} has no bearing on the policy, which is all that RLlib trains"
                    )

    def _env_source(self) -> Any:
        """A user's environment, as RLlib itself would make it."""
        env, arguments = self.config.env, self.config.env_config
        if isinstance(env, str) and ":" in env:
            return (
                partial(gymnasium.make, env, disable_env_checker=True, **arguments)
                if arguments
                else env
            )
        return partial(self.env_creator, EnvContext(arguments, worker_index=0))


class MAPOConfig(TaskConfig):
    """MAPO, on `rlsys.envs:TableQA-v0` or on any deterministic environment with an action mask."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or MAPO)

    def validate(self) -> None:
        if self.find_task().name == "parser":
            raise ConfigError("the parser learns by I+, so its config is IPlusConfig")
        super().validate()


class MAPO(TaskAlgorithm):
    @classmethod
    def get_default_config(cls) -> MAPOConfig:
        return MAPOConfig()


class IPlusConfig(TaskConfig):
    """I+, which learns the priority of an agenda parser on `rlsys.envs:AgendaParsing-v0`."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or IPlus)
        self.env = "rlsys.envs:AgendaParsing-v0"

    def validate(self) -> None:
        if self.find_task().name != "parser":
            raise ConfigError("I+ needs the parser's oracle, so its env is AgendaParsing-v0")
        update = self.task_settings()[1].model_dump()["update"]
        if self.gamma != 1 and not PrioritySettings(**update).discounts:
            raise ConfigError(
                'gamma is used only with update.method "shaped", or update.exploration "actions"'
            )
        super().validate()


class IPlus(TaskAlgorithm):
    @classmethod
    def get_default_config(cls) -> IPlusConfig:
        return IPlusConfig()


@small_network_mode()
def _validate_on_dev(algorithm: TaskAlgorithm, _: Any) -> tuple[dict[str, Any], int, int]:
    """The mean return is the metric that the stage is judged by, such as accuracy on dev."""
    summary = algorithm.trainer.validate(algorithm.workers.averaged_weights())
    metrics = {name.replace("/", "_"): value for name, value in summary.items()}
    metrics[names.EPISODE_RETURN_MEAN] = summary[str(algorithm.stage.metric)]
    # RLlib reads an evaluation only from what was merged into its logger, as a runner's would be.
    runner = MetricsLogger(root=False)
    runner.log_dict(metrics, window=1)
    key = (names.EVALUATION_RESULTS, names.ENV_RUNNER_RESULTS)
    algorithm.metrics.aggregate([runner.reduce()], key=key)
    return {names.ENV_RUNNER_RESULTS: metrics}, 0, 0


def _dotted(values: dict[str, Any]) -> set[str]:
    inner = {k: _dotted(value) for k, value in values.items() if isinstance(value, dict)}
    return {*values, *(f"{key}.{name}" for key, names in inner.items() for name in names)}
