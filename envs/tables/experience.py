"""The flat arrays that actors and learners exchange."""

from typing import NamedTuple

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.features import QuestionBatch


class Record(NamedTuple):
    """What exploration has learned about one question. Programs are padded rows of actions.

    Attributes:
        rewarded: [program, step] the memory.
        frontier: [step] where enumeration stopped; see `actors.enumeration`.
        tried: [program] keys of the programs that were tried beyond the frontier.
    """

    rewarded: Ints
    frontier: Ints
    tried: Ints


class Findings(NamedTuple):
    """What one visit adds to a record: programs that had never been tried."""

    rewarded: Ints
    tried: Ints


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

    questions: QuestionBatch
    trajectories: Trajectories
    version: int


class Candidates(NamedTuple):
    """One question's beam, best first, with what the policy thought and what each step returned."""

    programs: Ints  # [program, step] actions, -1 for padding
    step_log_probs: Floats  # [program, step], 0 on padding
    attention: Floats  # [program, step, word]
    row_counts: Ints  # [program, step]
    support: Floats  # [program, word] share of the rows read by the output that hold the word
    answers: list[tuple[str, ...]]

    def best(self, count: int) -> "Candidates":
        return Candidates(*(part[:count] for part in self))  # type: ignore[arg-type]
