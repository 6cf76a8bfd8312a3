"""An actor for parsing: turns sentences into experience. It keeps no state worth saving."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rlsys.actors.parsing.rollouts import run_greedy, run_sampled
from rlsys.envs.arrays import Floats
from rlsys.envs.parsing.mdp.chart import POPS
from rlsys.envs.parsing.mdp.episode import Terms, World
from rlsys.envs.parsing.mdp.experience import Probes, Rollouts
from rlsys.envs.parsing.mdp.guide_scores import GuideScores
from rlsys.envs.parsing.treebank.trees import Tree

Example = tuple[Tree, GuideScores | None]


class PriorityPolicy(Protocol):
    def arrays(self) -> tuple[Floats, Floats]:
        """Its [feature] weights, and the [feature, feature] spread of their noise."""


class RolloutRequest(NamedTuple):
    """What to do with one sentence: so many sampled episodes, and perhaps a probe."""

    sentence: int
    seed: int
    is_sampled: bool
    is_probed: bool


class Sampling(NamedTuple):
    samples: int
    oracle_share: float
    discount: float


class ParserActor:
    def __init__(self, world: World, examples: Sequence[Example], policy: PriorityPolicy) -> None:
        self._world, self._examples, self._policy = world, examples, policy

    def collect(
        self, requests: Sequence[RolloutRequest], terms: Terms, sampling: Sampling
    ) -> tuple[Rollouts, Probes]:
        world, (weights, spread) = self._world, self._policy.arrays()
        sampled, probed = (sum(flags) for flags in list(zip(*requests, strict=True))[2:])
        rollouts = Rollouts.zeros(sampled, sampling.samples, len(weights))
        probes = Probes(np.zeros((probed, len(weights))), *np.zeros((2, probed, 2)))
        rollout_rows, probe_rows = iter(range(sampled)), iter(range(probed))
        for request in requests:
            sentence = world.pose_gold(*self._examples[request.sentence])
            if request.is_sampled:
                episode = world.episode(sentence, terms, weights, soft=True)
                run_sampled(episode, rollouts, next(rollout_rows), *sampling[1:], request.seed)
            if request.is_probed:
                row = next(probe_rows)
                probes.noise[row] = np.random.default_rng(request.seed).normal(size=len(weights))
                move = spread @ probes.noise[row]
                for side, moved in enumerate((weights + move, weights - move)):
                    episode = world.episode(sentence, terms, moved, soft=False)
                    probes.rewards[row, side] = run_greedy(episode).reward
                    probes.pops[row, side] = episode.state.chart.counts[POPS]
        return rollouts, probes
