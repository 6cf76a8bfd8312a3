import math
from collections import Counter

import gymnasium
import numba
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

from rlsys.actors.parsing.rollouts import run_greedy
from rlsys.envs.parsing.mdp import agenda
from rlsys.envs.parsing.mdp import gold as golds
from rlsys.envs.parsing.mdp.chart import POPS, RULE_APPLICATIONS
from rlsys.envs.parsing.mdp.episode import Terms
from rlsys.envs.parsing.mdp.features import NAMES
from rlsys.envs.parsing.treebank.trees import NONE
from rlsys.parser.model import Parser
from tests.support.grammars import (
    random_grammar,
    rules_of,
    seeds,
    tree_probability,
    trees,
    world_of,
)


def recall(gold, tree):
    found = Counter(gold.brackets) & Counter(tree.brackets if tree else ())
    return found.total() / max(len(gold.brackets), 1)


@given(seeds, trees(), st.booleans(), st.sampled_from([5, 10**6]), st.sampled_from([1, np.inf]))
def test_shaped_rewards_sum_to_recall_less_the_price_of_time(seed, gold, by_rules, max_pops, beam):
    world = world_of(random_grammar(seed), "merit")
    weights = np.random.default_rng(seed).normal(size=4)
    terms = Terms(0.01, by_rules, max_pops, float(beam))
    episode = world.episode(world.pose_gold(gold), terms, weights, soft=False)
    nodes, reward = run_greedy(episode)
    time = episode.state.chart.counts[RULE_APPLICATIONS if by_rules else POPS]
    tree = world.grammar.tree_of(gold.words, nodes)
    assert reward == pytest.approx(recall(gold, tree) - 0.01 * time)
    assert episode.state.chart.counts[POPS] <= max_pops


@given(seeds, trees())
def test_the_oracle_has_the_best_derivation_of_the_gold_tree(seed, gold):
    world = world_of(random_grammar(seed, density=0.9))
    nodes, rules = gold.binarised(), {rule[:3]: rule[3] for rule in rules_of(world.grammar)}
    sentence = world.pose_gold(gold)
    symbols = [*sentence.gold[:, golds.SYMBOL].tolist(), NONE]
    best = tree_probability(world.grammar, gold.words, nodes, max)
    assert (symbols[-2] != NONE) == (best > 0)
    if best:
        factors = (
            sentence.emissions[node.start, symbol].item()
            if node.left == NONE
            else rules[symbol, symbols[node.left], symbols[node.right]]
            for node, symbol in zip(nodes, symbols, strict=False)
        )
        assert math.prod(factors) == pytest.approx(best, rel=1e-4, abs=0)


@numba.njit
def draws(tree, changes, soft, count, seed):
    np.random.seed(seed)
    for item, priority in changes:
        agenda.put(tree, int(item), priority, soft)
    return [agenda.choose(tree, soft) for _ in range(count)]


@settings(max_examples=20)
@given(seeds, st.sampled_from([-900, 0, 900]))
def test_the_agenda_draws_from_the_boltzmann_distribution(seed, level):
    random = np.random.default_rng(seed)
    changes = np.column_stack([random.integers(37, size=120), level + random.normal(size=120)])
    # Items far above the rest come and go, as would ruin a running total.
    passing = [(5, level + 300), (20, level + 700), (5, agenda.ABSENT), (20, agenda.ABSENT)]
    changes = np.vstack([changes[:60], passing, changes[60:]])
    final = {item: priority for item, priority in dict(changes.tolist()).items() if priority > -1e9}
    seen = Counter(draws(agenda.new_agenda(37), changes, True, 20_000, seed))
    assert set(seen) <= set(final)
    expected = 20_000 * softmax(list(final.values()))
    assert chisquare([seen[item] for item in final], expected).pvalue > 1e-4
    assert draws(agenda.new_agenda(37), changes, False, 1, seed) == [max(final, key=final.get)]


@pytest.mark.parametrize("features", ["merit", "poster"])
def test_the_environment_passes_gymnasiums_checks(features):
    env = gymnasium.make("rlsys.envs:AgendaParsing-v0", features=features, render_mode="ansi")
    check_env(env.unwrapped)
    assert env.observation_space["features"].shape == (32, len(NAMES[features]))


def test_random_play_earns_the_reward_of_the_tree_that_it_returns():
    env = gymnasium.make("rlsys.envs:AgendaParsing-v0", price=1e-3, offered=4)
    env.action_space.seed(0)
    for index, gold in enumerate(env.unwrapped.trees[:10]):
        (observation, _), total, ended = env.reset(options={"sentence": index}), 0, False
        while not ended:
            action = env.action_space.sample(observation["action_mask"])
            observation, reward, ended, _, info = env.step(action)
            total += reward
        assert total == pytest.approx(recall(gold, info["tree"]) - 1e-3 * info["pops"])


def test_always_taking_the_first_offer_is_the_actors_greedy_episode(grammar):
    env = gymnasium.make("rlsys.envs:AgendaParsing-v0", grammar=grammar)
    parser = Parser.load(grammar).using("merit", 0)
    for index, gold in enumerate(env.unwrapped.trees[:10]):
        env.reset(options={"sentence": index})
        while not (outcome := env.step(0))[2]:
            pass
        (parsed,) = parser.search([gold.words])
        assert (outcome[4]["tree"], outcome[4]["pops"]) == (parsed.tree, parsed.costs[0])


def test_a_forbidden_action_ends_the_episode_and_takes_back_its_rewards():
    env = gymnasium.make("rlsys.envs:AgendaParsing-v0", price=0).unwrapped
    env.reset(seed=0)
    earned = 0
    while not earned:
        earned = env.step(0)[1]
    assert env.step(99)[1:3] == (-earned, True)
