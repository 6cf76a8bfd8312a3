import math
from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlsys.custom import CustomSettings, Solver, train
from rlsys.custom.task import CustomTrainer
from rlsys.envs.errors import RlsysError
from rlsys.envs.experience import Assignment, Budget
from rlsys.examples.countdown import Countdown
from rlsys.runs import report
from rlsys.sweep.run import read_sweep
from rlsys.training.mapo import MapoRequest

ENV = "rlsys.examples.countdown:Countdown-v0"


def all_episodes(seed):
    """The reward of each whole sequence of allowed actions, by brute force."""
    env, found = Countdown(), {}
    for actions in product(range(6), repeat=4):
        observation, _ = env.reset(seed=seed)
        for step, action in enumerate(actions):
            if not observation["action_mask"][action]:
                break
            observation, reward, ended, _, _ = env.step(action)
            if ended:
                found[actions[: step + 1]] = reward
                break
    return found


def untrained():
    trainer = CustomTrainer(ENV, CustomSettings(), max_lag=0)
    return trainer.model(trainer.network.state_dict())


def test_the_example_is_a_short_and_valid_environment(pytestconfig):
    check_env(gymnasium.make(ENV).unwrapped, skip_render_check=True)
    assert (pytestconfig.rootpath / "rlsys/examples/countdown.py").read_text().count("\n") < 100


def test_it_learns_to_solve_problems_that_it_never_saw(tmp_path):
    def solved(solver):
        return np.mean([beam[0].reward for beam in solver.solve_many(range(5000, 5200))])

    train(ENV, tmp_path, CustomSettings(problems=600, epochs=8, min_steps=0))
    assert solved(Solver.load(tmp_path, ENV)) > 0.8
    assert solved(untrained()) < 0.5
    assert "Learning curves" in report(tmp_path).read_text("utf-8")


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_is_every_episode_with_its_probability(seed):
    beam = untrained().solve(seed, width=2000)
    assert {solution.actions: solution.reward for solution in beam} == all_episodes(seed)
    assert math.fsum(solution.probability for solution in beam) == pytest.approx(1, abs=1e-4)
    assert beam == sorted(beam, key=lambda solution: -solution.probability)


def test_exploration_finds_each_rewarded_episode_once_and_then_stops():
    trainer = CustomTrainer(ENV, CustomSettings(problems=1), max_lag=0)
    memory, actor = trainer.memory, trainer.make_actor(trainer.network)
    for seed in range(40):
        assignment = Assignment([0], memory.records, Budget(20, 2, 1), [seed])
        (sample,) = actor.sample(MapoRequest([assignment], version=0, learner_count=1))
        for problem, found in sample.new_programs.items():
            memory.add(problem, found)
    stored = sorted(tuple(row[row >= 0]) for row in memory.records[0].rewarded)
    assert stored == sorted(actions for actions, reward in all_episodes(0).items() if reward)
    assert not sample.new_programs


class Fickle(Countdown):
    random = np.random.default_rng(0)

    def reset(self, **_):
        return super().reset(seed=int(self.random.integers(1000)))


gymnasium.register("Fickle-v0", entry_point=Fickle)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Fickle-v0", "two outcomes"),
        ("CartPole-v1", "action_mask"),
        ("Pendulum-v1", "must be Discrete"),
        ("nowhere:Thing-v0", "cannot make"),
    ],
)
def test_an_environment_that_cannot_be_searched_is_refused(tmp_path, env, message):
    with pytest.raises(RlsysError, match=message):
        train(env, tmp_path)


def test_a_sweep_refuses_an_arms_own_seed(tmp_path):
    (tmp_path / "sweep.toml").write_text(f'task = "custom"\nenv = "{ENV}"\narms.plain.seed = 3')
    with pytest.raises(RlsysError, match=r"seeds, in place of arms\.plain\.seed"):
        read_sweep(tmp_path / "sweep.toml")
