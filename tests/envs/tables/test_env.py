import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlsys.envs.tables.language.literals import Kind
from rlsys.envs.tables.linking.linker import IN_HEADER, RELATION_COUNT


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
        result = env.problem.program(actions).run()
        assert reward == env.question.accepts(result.answer, len(result.columns))
        rewards.append(reward)
    assert 0 < sum(rewards) < len(rewards)


def test_the_observation_describes_both_fields_and_the_literal(tmp_path):
    (tmp_path / "shops.csv").write_text("Shop,Sold,Target\nash,3,4\nelm,5,2\noak,1,1\n")
    question = "which shop other than oak sold more than its target?"
    (tmp_path / "asked.csv").write_text(f"question,table,answer\n{question},shops.csv,elm\n")
    env = gymnasium.make("rlsys.envs:TableQA-v0", data=tmp_path / "asked.csv").unwrapped
    actions = env.reset()[0]["actions"].tolist()
    described = {str(env.problem.program([action])): row for action, row in enumerate(actions)}
    named, nothing = [int(relation == IN_HEADER) for relation in range(RELATION_COUNT)], [0] * 8
    # Text is the first view, and the number the second.
    assert described['exceeds("Sold", "Target")'][1:] == [0, 0, 0, 2, 2, *named, 3, 2, *named]
    assert described['sum("Target")'][1:] == [0, 0, 0, 3, 2, *named, *nothing]
    assert described['where_not("Shop", "oak")'][1:6] == [1 + Kind.CELL, 5, 6, 1, 1]
    assert described["count()"][1:] == [0, 0, 0, *nothing, *nothing]


def test_a_forbidden_action_ends_the_episode(env):
    observation, _ = env.reset(options={"question": 0})
    _, reward, ended, _, info = env.step(np.argmin(observation["action_mask"]))
    assert (reward, ended, info) == (0, True, {"invalid_action": True})
