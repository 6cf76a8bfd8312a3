"""The flat arrays that MAPO's actors and learners exchange, whatever the environment."""

from typing import Any, NamedTuple

from rlsys.envs.arrays import Flags, Floats, Ints


class Record(NamedTuple):
    """What exploration has learned about one question. Programs are padded rows of actions.

    Attributes:
        rewarded: [program, step] the memory.
        frontier: [step] where enumeration stopped; see `actors.tables.enumeration`.
        tried: [program] keys of the programs that were tried beyond the frontier.
    """

    rewarded: Ints
    frontier: Ints
    tried: Ints


class NewPrograms(NamedTuple):
    """What one rollout adds to a record: programs that had never been tried."""

    rewarded: Ints
    tried: Ints


class Budget(NamedTuple):
    """How many programs a rollout takes of each kind."""

    explored: int  # Untried ones by beam search, and as many again by sampling.
    replayed: int
    sampled: int
    sought: int = 0  # Prefixes that the search for new programs may expand, where they compose.
    least_share: float = 0.0  # Of the best replayed program's probability, for another to be.


class Assignment(NamedTuple):
    """Some questions to roll out, each with a seed of its own."""

    questions: list[int]
    records: list[Record]
    budget: Budget
    seeds: list[int]


class Trajectories(NamedTuple):
    """Programs, with every choice that the policy had along them.

    A decision is a distinct prefix, and an edge is one action offered there.
    """

    lookups: Ints  # [edge, lookup] flat indices into the [action, context] scores
    edge_decisions: Ints  # [edge]
    decision_questions: Ints  # [decision]
    paths: Ints  # [question, program, step] edges, -1 for padding
    rewards: Floats  # [question, program]
    replayed: Flags  # [question, program] taken from the memory
    sampled: Flags  # [question, program] drawn from the policy, outside those replayed


class Experience(NamedTuple):
    """One learner batch, and the version of the weights that chose its programs."""

    questions: Any  # The network's input: a named tuple of arrays.
    trajectories: Trajectories
    version: int
