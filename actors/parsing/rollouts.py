"""Whole episodes: greedy ones to parse with, and sampled ones to learn from."""

import math
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel, leaf
from rlsys.envs.parsing.mdp import gold as golds
from rlsys.envs.parsing.mdp.agenda import ABSENT, choose, priority_of
from rlsys.envs.parsing.mdp.chart import POPS, find
from rlsys.envs.parsing.mdp.episode import Episode, begin, derive_parse, step, write_features
from rlsys.envs.parsing.mdp.experience import Rollouts
from rlsys.envs.parsing.treebank.trees import NONE

# Draws that stand in for the expectation over the whole agenda, which they estimate without bias.
_DRAWS = 4


class Outcome(NamedTuple):
    """The derivation, which is empty if there is no parse; and the episode's reward."""

    nodes: Ints
    reward: float


@kernel
def run_greedy(episode: Episode) -> Outcome:
    begin(episode)
    total, ended = 0.0, episode.state.agenda[1] == ABSENT
    while not ended:
        reward, ended = step(episode, choose(episode.state.agenda, False))
        total += reward
    return Outcome(episode.state.chart.derivation[: derive_parse(episode.state)].copy(), total)


@kernel
def run_sampled(
    episode: Episode, out: Rollouts, row: int, oracle_share: float, discount: float, seed: int
) -> None:
    """Fill a row of `out` with episodes of the Boltzmann policy, mixed with the oracle."""
    np.random.seed(seed)
    state, count = episode.state, len(episode.weights)
    score, draws = np.empty(count), np.empty((_DRAWS, count))
    for sample in range(out.rewards.shape[1]):
        begin(episode)
        # For the policy's steps and for the oracle's, the discounted sum of the scores so far.
        traces, ended = np.zeros((2, count)), state.agenda[1] == ABSENT
        while not ended:
            item = _consult_oracle(episode) if np.random.random() < oracle_share else NONE
            chooser = int(item != NONE)
            item = item if chooser else choose(state.agenda, True)
            _score_function(episode, item, draws, score, out.fisher[row])
            reward, ended = step(episode, item)
            out.rewards[row, sample] += reward
            for feature in range(count):
                out.scores[row, sample, chooser, feature] += score[feature]
                for kind in range(2):
                    traces[kind, feature] *= discount
                    traces[kind, feature] += score[feature] * (kind == chooser)
                    out.credits[row, sample, kind, feature] += reward * traces[kind, feature]
        out.pops[row, sample] = state.chart.counts[POPS]


@leaf
def _score_function(
    episode: Episode, item: int, draws: Floats, score: Floats, fisher: Floats
) -> None:
    """The gradient of the item's log probability, and this state's part of the Fisher matrix."""
    count, item_features = len(score), episode.state.item_features
    for draw in range(_DRAWS):
        write_features(episode, choose(episode.state.agenda, True))
        for feature in range(count):
            draws[draw, feature] = item_features[feature]
    write_features(episode, item)
    for feature in range(count):
        score[feature] = item_features[feature]
        for draw in range(_DRAWS):
            score[feature] -= draws[draw, feature] / _DRAWS
    for one in range(count):
        gap = (draws[0, one] - draws[1, one]) / 2
        for other in range(count if gap else 0):
            fisher[one, other] += gap * (draws[0, other] - draws[1, other])


@leaf
def _consult_oracle(episode: Episode) -> int:
    """A waiting item of the gold derivation, drawn by the policy among them; NONE if none waits."""
    state, gold = episode.state, episode.sentence.gold
    chosen, best = NONE, ABSENT
    for node in range(len(gold)):
        if gold[node, golds.SYMBOL] == NONE:
            continue
        item = find(
            state.chart, gold[node, golds.SYMBOL], gold[node, golds.START], gold[node, golds.END]
        )
        if item != NONE and priority_of(state.agenda, item) != ABSENT:
            perturbed = priority_of(state.agenda, item) - math.log(np.random.exponential())
            if perturbed > best:
                chosen, best = item, perturbed
    return chosen
