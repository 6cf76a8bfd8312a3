"""Policies that write a program one action at a time, in the Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlsys.actors.agent import Agent, unwrap
from rlsys.actors.tables.candidates import TablePolicy
from rlsys.actors.tables.tree import ACTION, END_EDGE, FIRST_EDGE, ROOT, expand, new_tree
from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import AgentError
from rlsys.envs.jit import kernel
from rlsys.envs.tables.env import Observation, TableQAEnv
from rlsys.envs.tables.features.batches import collate
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.language.results import NO_TARGET, Target
from rlsys.envs.tables.language.world import TableWorld


class TableAgent(Agent):
    """The mixture of some policies' distributions over programs.

    An observation holds only a digest of the question, so the agent reads the question and its
    table, but never the answer, from the environment. The networks run once for each question.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], policies: Sequence[TablePolicy], language: Language
    ) -> None:
        self._env = unwrap(env, TableQAEnv, "rlsys.envs:TableQA-v0")
        if self._env.language != language:
            raise AgentError(
                "the environment offers other operators than the model knows; "
                "give gymnasium.make the argument language=model.language"
            )
        self._policies = policies
        self._problem: Problem | None = None
        self._scores: list[Floats] = []

    def _logits(self, observation: Observation) -> Floats:
        if not self._env.is_current(observation):
            raise AgentError(
                "act takes the latest observation of the agent's own environment, "
                "in an episode that has not ended"
            )
        problem, program = self._env.problem, observation["program"]
        if problem is not self._problem:
            batch = collate([problem.features])
            self._scores = [policy.score_actions(batch).ravel() for policy in self._policies]
            self._problem = problem
        prefix = (program[program > 0] - 1).astype(np.int32)
        logits = np.full(len(observation["action_mask"]), -np.inf)
        for scores in self._scores:
            offered, log_probs = _extensions(problem.world, NO_TARGET, scores, prefix)
            # Each includes the prefix's probability, which is the policy's weight in the mixture.
            logits[offered] = np.logaddexp(logits[offered], log_probs)
        return logits


@kernel
def _extensions(
    world: TableWorld, no_target: Target, scores: Floats, prefix: Ints
) -> tuple[Ints, Floats]:
    """The actions offered after a prefix, and the log-probability of the prefix with each."""
    tree, space = new_tree(world, no_target, scores, world.max_length, False)
    decision = ROOT
    for action in prefix:
        for edge in range(tree.decisions[decision, FIRST_EDGE], tree.decisions[decision, END_EDGE]):
            if tree.edges[edge, ACTION] == action:
                decision = expand(tree, space, edge)
                break
    first, end = tree.decisions[decision, FIRST_EDGE], tree.decisions[decision, END_EDGE]
    return tree.edges[first:end, ACTION], tree.log_probs[first:end]
