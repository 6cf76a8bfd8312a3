import numpy as np
import pytest

from rlsys.actors.parsing.rollouts import run_sampled
from rlsys.envs.parsing.mdp.episode import Terms
from rlsys.envs.parsing.mdp.experience import ORACLE, POLICY, Rollouts
from rlsys.envs.parsing.treebank.trees import Tree
from tests.support.grammars import random_grammar, world_of

GOLD = Tree(("p", "q"), ("A", "B"), (("X", 0, 2), ("Y", 0, 1)))
WEIGHTS = np.array([0.6, 0.3, 0.3, 0.5])


def sampled(weights, samples, oracle_share=0.0, seed=0, gold=GOLD):
    world, out = world_of(random_grammar(5, density=1), "merit"), Rollouts.zeros(1, samples, 4)
    episode = world.episode(world.pose_gold(gold), Terms(0.02), weights, soft=True)
    run_sampled(episode, out, 0, oracle_share, 1.0, seed)
    return out


def test_plain_and_shaped_gradients_are_the_slope_of_the_expected_reward():
    count, step = 20_000, 0.1
    slopes = [
        (sampled(WEIGHTS + move, count).rewards - sampled(WEIGHTS - move, count).rewards).mean()
        for move in step * np.eye(4)
    ]
    out = sampled(WEIGHTS, count, seed=1)
    plain = ((out.rewards - out.rewards.mean())[..., None] * out.scores[:, :, POLICY]).mean((0, 1))
    expected = np.array(slopes) / (2 * step)
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(plain, expected, atol=0.03)
    np.testing.assert_allclose(out.credits[:, :, POLICY].mean((0, 1)), expected, atol=0.03)


def test_the_fisher_matrix_is_the_covariance_of_the_scores():
    out = sampled(WEIGHTS, 20_000)
    # Four rivals in place of the mean add a quarter to a score's variance.
    covariance = np.cov(out.scores[0, :, POLICY].T) / 1.25
    np.testing.assert_allclose(out.fisher[0] / 20_000, covariance, atol=0.06 * covariance.max())


def test_the_oracle_pops_the_gold_derivation_and_nothing_else():
    gold = Tree(("p", "q", "r"), ("A", "B", "A"), (("X", 0, 3), ("Y", 1, 3)))
    out = sampled(WEIGHTS, 20, oracle_share=1.0, gold=gold)
    assert (out.pops == len(gold.binarised())).all()
    assert out.rewards == pytest.approx(1 - 0.02 * out.pops)
    assert out.scores[:, :, ORACLE].any()
    assert not out.scores[:, :, POLICY].any()
