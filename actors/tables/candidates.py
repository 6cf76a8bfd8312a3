"""Decoding: the best programs of each question under a policy, and what they return."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rlsys.actors.tables.beam import beam_search
from rlsys.envs.arrays import Floats
from rlsys.envs.tables.features.batches import QuestionBatch, collate
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem, batches_by_shape
from rlsys.envs.tables.language.literals import Condition
from rlsys.envs.tables.language.program import READING_ROLES, render_answer
from rlsys.envs.tables.language.results import trace
from rlsys.envs.tables.language.world import END, FIELD, NONE, OPERATOR, ROLES
from rlsys.envs.tables.table.rowsets import RowSet, ends

# The rows of a candidate's answer that are written out. The chosen one is run again, in full.
MOST_ROWS = 500

_READS = np.isin(ROLES, READING_ROLES)


class TablePolicy(Protocol):
    """All that an actor knows of a policy."""

    def score_actions(self, questions: QuestionBatch) -> Floats:
        """[action, context] scores of the batch's actions; see `features.contexts`."""

    def score_and_attend(self, questions: QuestionBatch) -> tuple[Floats, Floats]:
        """Those scores, and each action's [action, word] attention over its question."""


def decode(
    policy: TablePolicy,
    problems: Sequence[Problem],
    width: int,
    attends: bool = False,
    least_share: float = 0.0,
) -> list[Candidates]:
    """Unless `attends`, the beams' attention has no words. Only the paper's ranker reads it."""
    decoded = {}
    for batch in batches_by_shape(problems):
        questions, end = collate([problems[index].features for index in batch]), 0
        if attends:
            scores, attention = policy.score_and_attend(questions)
        else:
            scores = policy.score_actions(questions)
            attention = scores[:, :0]
        for index in batch:
            start, end = end, end + len(problems[index].world.actions)
            decoded[index] = _decode_one(
                problems[index], scores[start:end], attention[start:end], width, least_share
            )
    return [decoded[index] for index in range(len(problems))]


def _decode_one(
    problem: Problem, scores: Floats, attention: Floats, width: int, least_share: float
) -> Candidates:
    # A glossary's term may call for a program that the policy thinks little of.
    if any(isinstance(literal.value, Condition) for literal in problem.literals):
        least_share = 0.0
    programs, step_log_probs = beam_search(problem.world, scores, width, least_share)
    operators = problem.world.actions[programs, OPERATOR]
    # To stop is no token of a program, so the step before takes its probability.
    stopped, last = np.nonzero((ROLES[operators] == END) & (programs != NONE))
    step_log_probs[stopped, last - 1] += step_log_probs[stopped, last]
    programs[stopped, last], step_log_probs[stopped, last] = NONE, 0

    traces, taken = trace(problem.world, programs, MOST_ROWS), programs != NONE
    parts = np.dstack([operators, problem.world.actions[programs, FIELD]]).tolist()
    rendered = [
        render_answer(
            problem.table,
            problem.truth_words,
            [steps[entry] for entry in entries if entry != NONE],
            traces,
            index,
        )
        for index, (steps, entries) in enumerate(zip(parts, traces.entries.tolist(), strict=True))
    ]
    read = np.bitwise_or.reduce(traces.given * (_READS[operators] & taken)[..., None], axis=1)
    sizes = [traces.heights, [width for _, width in rendered], np.bitwise_count(read).sum(axis=1)]
    return Candidates(
        programs=programs,
        step_log_probs=step_log_probs,
        attention=attention[programs, : len(problem.words)] * taken[:, :, None],
        row_counts=np.bitwise_count(traces.sets).sum(axis=2, dtype=np.int32),
        row_ends=ends(traces.sets.reshape(programs.size, -1)).reshape(*programs.shape, 2),
        support=_support(problem, read),
        sizes=np.array(sizes, np.int32).T,
        answers=[cells for cells, _ in rendered],
    )


def _support(problem: Problem, rows: RowSet) -> Floats:
    """[program, word] the largest share of the rows it read that match a literal on the word."""
    if not problem.literals:
        return np.zeros((len(rows), len(problem.words)), np.float32)
    first_word, last_word = problem.features.mentions.T[:, :, None]
    positions = np.arange(len(problem.words))
    covers = (first_word <= positions) & (positions <= last_word)
    counts = np.bitwise_count(rows).sum(axis=1, keepdims=True).clip(1, problem.table.row_count)
    shares = np.bitwise_count(rows[:, None] & problem.world.matches[:-1]).sum(axis=2) / counts
    return (shares[:, :, None] * covers).max(axis=1, initial=0).astype(np.float32)
