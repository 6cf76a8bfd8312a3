import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlsys.envs.tables.scoring import is_correct


@pytest.fixture(scope="module")
def env():
    return gymnasium.make("rlsys.envs:TableQA-v0").unwrapped


@pytest.mark.filterwarnings("error")
def test_it_passes_check_env(env):
    check_env(env)


def test_masked_play_ends_in_a_program_whose_reward_is_its_official_score(env):
    env.action_space.seed(0)
    rewards = []
    for seed in range(500):
        observation, _ = env.reset(seed=seed)
        actions, ended = [], False
        while not ended:
            actions.append(env.action_space.sample(observation["action_mask"]))
            observation, reward, ended, _, info = env.step(actions[-1])
            assert observation in env.observation_space
            assert observation["action_mask"].any()
            assert not info
        assert reward == is_correct(env.question.answer, env.problem.program(actions).run().answer)
        rewards.append(reward)
    assert 0 < sum(rewards) < len(rewards)


def test_a_forbidden_action_ends_the_episode(env):
    observation, _ = env.reset(options={"question": 0})
    _, reward, ended, _, info = env.step(np.argmin(observation["action_mask"]))
    assert (reward, ended, info) == (0, True, {"invalid_action": True})
