"""What actors hand to the learner of a priority function."""

from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats

POLICY, ORACLE = range(2)


class Rollouts(NamedTuple):
    """Several episodes of each sentence, as sums over their steps, so their length costs nothing.

    A step's score is the gradient of its log probability under the policy, whoever chose it. The
    axis `chooser` keeps the POLICY's steps apart from the ORACLE's.

    Attributes:
        rewards: [sentence, sample]
        pops: [sentence, sample]
        scores: [sentence, sample, chooser, feature]
        credits: Likewise, each score times the discounted shaped rewards from its step on.
        fisher: [sentence, feature, feature] the covariance of the scores, over all its steps.
    """

    rewards: Floats
    pops: Floats
    scores: Floats
    credits: Floats
    fisher: Floats

    @classmethod
    def zeros(cls, sentences: int, samples: int, features: int) -> "Rollouts":
        rewards, pops = np.zeros((2, sentences, samples))
        scores, credits = np.zeros((2, sentences, samples, 2, features))
        return cls(rewards, pops, scores, credits, np.zeros((sentences, features, features)))


class Probes(NamedTuple):
    """Two greedy episodes of each sentence, with the weights moved one way and then the other.

    Attributes:
        noise: [sentence, feature] standard normal; the move is the policy's `spread` times this.
        rewards: [sentence, 2]
        pops: [sentence, 2]
    """

    noise: Floats
    rewards: Floats
    pops: Floats
