"""The algorithms as a user of RLlib and Tune meets them."""

import json
import math

import gymnasium
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.tune.schedulers import ASHAScheduler
from ray.tune.utils import flatten_dict

import rlsys
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.examples.countdown import Countdown
from rlsys.rllib import ConfigError, IPlusConfig, MAPOConfig

RETURN = "evaluation/env_runners/episode_return_mean"
COUNTDOWN = "rlsys.examples.countdown:Countdown-v0"
SMALL_QA = {"epochs": 4, "min_steps": 0, "encoder": {"width": 32}, "search": {"enumerated": 10}}
SMALL_COUNTDOWN = {"problems": 24, "held_out": 8, "epochs": 3, "min_steps": 0, "batch_size": 8}


def table_qa():
    config = MAPOConfig().environment("rlsys.envs:TableQA-v0", env_config={"data": EXAMPLE_SET})
    return config.training(**SMALL_QA)


def countdown():
    return MAPOConfig().environment(COUNTDOWN).training(**SMALL_COUNTDOWN)


def dev_return(result):
    return result["evaluation"]["env_runners"]["episode_return_mean"]


def weights(algorithm):
    return algorithm.get_module().network.state_dict()


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_the_tuner_example(ray_cluster, tmp_path):
    config = (
        table_qa()
        .training(lr=tune.loguniform(1e-5, 1e-2))
        .env_runners(num_env_runners=0)
        .learners(num_learners=0)
        .debugging(seed=0)
    )
    # One at a time, and the best first, so that ASHA's choice does not depend on timing.
    rates = [{"lr": rate} for rate in (1e-2, 1e-2, 1e-5)]
    results = tune.Tuner(
        config.algo_class,
        param_space=config,
        tune_config=tune.TuneConfig(
            metric=RETURN,
            mode="max",
            scheduler=ASHAScheduler(grace_period=2),
            num_samples=3,
            search_alg=tune.search.BasicVariantGenerator(rates, max_concurrent=1),
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    assert not results.errors
    first, again, slow = (
        list(result.metrics_dataframe["learners/default_policy/loss"]) for result in results
    )
    assert first == again
    assert len(first) == 4
    assert len(slow) == 2
    assert slow != first[:2]

    best = results.get_best_result()
    algorithm = Algorithm.from_checkpoint(best.checkpoint)
    assert algorithm.config.lr == 1e-2
    assert algorithm.evaluate()["env_runners"]["episode_return_mean"] == dev_return(best.metrics)
    algorithm.stop()


def test_it_trains_as_the_command_does_and_goes_on_from_a_checkpoint(ray_cluster, tmp_path):
    rlsys.train(
        EXAMPLE_SET,
        tmp_path / "run",
        actors=1,
        seed=3,
        batch_size=16,
        update={"learning_rate": 0.01, "max_gradient_norm": 1.0},
        ranker={"kind": "none"},
        **SMALL_QA,
    )
    history = json.loads((tmp_path / "run/history.json").read_text())["epochs"]
    config = table_qa().env_runners(num_env_runners=1).debugging(seed=3)
    algorithm = config.training(lr=0.01, grad_clip=1.0, train_batch_size=16).build_algo()
    results = [algorithm.train() for _ in range(2)]
    algorithm.save_to_path(tmp_path / "checkpoint")
    algorithm.stop()
    algorithm = Algorithm.from_checkpoint(str(tmp_path / "checkpoint"))
    results += [algorithm.train() for _ in range(3)]

    assert list(map(dev_return, results[:4])) == [epoch["dev/accuracy"] for epoch in history]
    losses = [result["learners"]["default_policy"]["loss"] for result in results]
    assert losses[:4] == [epoch["learner/loss"] for epoch in history]
    assert [result["done"] for result in results] == [False, False, False, True, True]
    assert (losses[4], dev_return(results[4])) == (losses[3], dev_return(results[3]))
    sampled = [result["env_runners"] for result in results]
    assert all(0 < part["episode_return_mean"] <= 1 <= part["episode_len_mean"] for part in sampled)
    steps = sum(part["num_env_steps_sampled"] for part in sampled)
    assert results[-1]["num_env_steps_sampled_lifetime"] == steps > 0
    assert "total_loss" in results[0]["learners"]["default_policy"]
    reported = (value for result in results for value in flatten_dict(result["learners"]).values())
    assert all(map(math.isfinite, reported))

    env = gymnasium.make("rlsys.envs:TableQA-v0")
    observation, _ = env.reset(seed=0)
    assert observation["action_mask"][algorithm.get_model().agent(env).act(observation)]
    algorithm.stop()


def test_an_environment_may_be_an_id_or_a_registered_function_and_callbacks_run(ray_cluster):
    seen = []

    class Recorder(RLlibCallback):
        def on_train_result(self, *, result, **_):
            seen.append(result["training_iteration"])

        def on_evaluate_end(self, *, evaluation_metrics, **_):
            seen.append("episode_return_mean" in evaluation_metrics["env_runners"])

    tune.register_env("my-countdown", lambda _: Countdown())
    found = []
    for config in (countdown().callbacks(Recorder), countdown().environment("my-countdown")):
        algorithm = config.build_algo()
        algorithm.train()
        found.append(weights(algorithm))
        algorithm.stop()
    assert seen == [True, 1]
    assert_same(*found)


def test_i_plus_learns_the_commands_priority_through_a_checkpoint(
    ray_cluster, grammar, rlsys, tmp_path
):
    flags = ["--epochs", 2, "--epoch-steps", 2, "--batch-size", 4, "--lambda", 0.01, "--actors", 0]
    sources = ["--grammar", grammar, "--treebank", EXAMPLE_TREEBANK]
    rlsys("parser", "train", *sources, "--out", tmp_path / "run", *flags)
    given = {"grammar": grammar, "treebank": EXAMPLE_TREEBANK, "price": 0.01}
    config = IPlusConfig().environment(env_config=given)
    algorithm = config.training(
        epochs=2, epoch_steps=2, train_batch_size_per_learner=4
    ).build_algo()
    algorithm.train()
    algorithm.save_to_path(tmp_path / "checkpoint")
    algorithm.stop()
    algorithm = Algorithm.from_checkpoint(str(tmp_path / "checkpoint"))
    result = algorithm.train()
    stored = json.loads((tmp_path / "run/priority.json").read_text())["ordering"]
    assert list(algorithm.get_model().ordering.weights) == stored[2]
    history = json.loads((tmp_path / "run/history.json").read_text())["epochs"]
    assert dev_return(result) == history[-1]["dev/reward"]
    algorithm.stop()


def test_a_checkpoint_keeps_its_epoch_under_another_batch_size(ray_cluster):
    small = {key: value for key, value in SMALL_COUNTDOWN.items() if key != "batch_size"}
    config = MAPOConfig().environment(COUNTDOWN).training(**small)
    first, second = (config.training(train_batch_size=size).build_algo() for size in (4, 12))
    first.train()
    first.train()
    second.set_state(first.get_state())
    result = second.train()
    first.stop()
    second.stop()
    assert result["done"]
    assert result["learners"]["default_policy"]["default_optimizer_learning_rate"] > 0


def test_paths_start_from_where_the_config_was_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = table_qa().environment(env_config={"data": tune.grid_search(["mine"])}).to_dict()
    monkeypatch.chdir("/")
    trial = MAPOConfig().update_from_dict(given | {"env_config": {"data": "mine"}})
    assert trial.task_settings()[0].data == tmp_path / "mine"


class EpisodeWatcher(RLlibCallback):
    def on_episode_end(self, **_):
        pass


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (lambda: countdown().training(gamma=0.99), "gamma"),
        (
            lambda: countdown().training(num_epochs=3, minibatch_size=4),
            "minibatch_size, num_epochs",
        ),
        (lambda: countdown().training(entropy_coeff=0.1), "entropy_coeff"),
        (lambda: countdown().training(lr=[[0, 0.1], [10, 0.01]]), "learning_rate"),
        (lambda: countdown().training(lr=0.1, update={"learning_rate": 0.2}), "lr and update"),
        (lambda: countdown().training(train_batch_size=4), "train_batch_size and batch_size"),
        (lambda: countdown().env_runners(num_envs_per_env_runner=4), "num_envs_per_env_runner"),
        (lambda: countdown().rl_module(model_config={"fcnet_hiddens": [8]}), "model_config"),
        (lambda: countdown().evaluation(evaluation_duration=5), "evaluation_duration"),
        (lambda: countdown().callbacks(EpisodeWatcher), "EpisodeWatcher.on_episode_end"),
        (lambda: countdown().callbacks(on_episode_end=print), "callbacks_on_episode_end"),
        (lambda: countdown().update_from_dict({"learning_rat": 0.1}), "learning_rat"),
        (lambda: table_qa().environment(env_config={"split": "dev"}), "env_config: split"),
        (lambda: table_qa().training(ranker={"members": 3}), "ranker has no bearing"),
        (lambda: IPlusConfig().training(gamma=0.9), "gamma is used only"),
        (lambda: IPlusConfig().training(lr=0.1), "lr has no meaning"),
        (lambda: IPlusConfig().environment(COUNTDOWN), "AgendaParsing-v0"),
        (lambda: MAPOConfig().environment("rlsys.envs:AgendaParsing-v0"), "IPlusConfig"),
        (MAPOConfig, "needs an environment"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(ray_cluster, config, named):
    with pytest.raises(ConfigError, match=named):
        config().build_algo()
