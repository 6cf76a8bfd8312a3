"""A learned priority that pops one item at a time, in the Gymnasium environment."""

import numpy as np

from rlsys.actors.agent import Agent
from rlsys.actors.parsing.decoders import Ordering
from rlsys.envs.arrays import Floats
from rlsys.envs.parsing.env import AgendaParsingEnv, Observation


class ParserAgent(Agent):
    """The Boltzmann policy over the priorities of the items on offer.

    If the environment keeps its agenda by the same priority, the best item of all is on offer, and
    the greedy episode is the agenda decoder's.
    """

    def __init__(self, env: AgendaParsingEnv, ordering: Ordering) -> None:
        self._weights = np.array(ordering.weights, np.float64)
        self._offers_are_sorted = np.array_equal(env.weights, self._weights)

    def _logits(self, observation: Observation) -> Floats:
        priorities = observation["features"] @ self._weights
        if self._offers_are_sorted:
            # Observations are rounded to 32 bits, which must not overturn a near tie.
            priorities = np.minimum.accumulate(priorities)
        return np.where(observation["action_mask"], priorities, -np.inf)
