"""Decoding: the best programs of each question under a policy, and what they return."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rlsys.actors.tables.beam import beam_search
from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.features.batches import QuestionBatch, collate
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem, batches_by_size
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.program import render_answer
from rlsys.envs.tables.language.space import FIELD, NONE, OPERATOR, trace
from rlsys.envs.tables.table.rowsets import RowSet, ends

_BATCH_SIZE = 64


class TablePolicy(Protocol):
    """All that an actor knows of a policy."""

    def score_actions(self, questions: QuestionBatch) -> Floats:
        """[action, context] scores of the batch's actions; see `features.contexts`."""

    def score_and_attend(self, questions: QuestionBatch) -> tuple[Floats, Floats]:
        """Those scores, and each action's [action, word] attention over its question."""


def decode(policy: TablePolicy, problems: Sequence[Problem], width: int) -> list[Candidates]:
    decoded = {}
    for batch in batches_by_size(problems, _BATCH_SIZE):
        scores, attention = policy.score_and_attend(collate([problems[i].features for i in batch]))
        end = 0
        for index in batch:
            start, end = end, end + len(problems[index].world.actions)
            decoded[index] = _decode_one(
                problems[index], scores[start:end], attention[start:end], width
            )
    return [decoded[index] for index in range(len(problems))]


def _decode_one(problem: Problem, scores: Floats, attention: Floats, width: int) -> Candidates:
    programs, step_log_probs = beam_search(problem.world, scores, width)
    sets, values = trace(problem.world, programs)
    taken = programs != NONE
    lengths = taken.sum(axis=1)
    last = np.arange(len(programs)), lengths - 1
    outputs = problem.world.actions[programs[last]].tolist()
    return Candidates(
        programs=programs,
        step_log_probs=step_log_probs,
        attention=attention[programs, : len(problem.words)] * taken[:, :, None],
        row_counts=np.bitwise_count(sets).sum(axis=2, dtype=np.int64),
        row_ends=ends(sets.reshape(programs.size, -1)).reshape(*programs.shape, 2),
        support=_support(problem, sets, lengths),
        answers=[
            render_answer(
                problem.table,
                problem.truth_words,
                OPERATORS[output[OPERATOR]].gives,
                output[FIELD],
                rows,
                value,
            )
            for output, rows, value in zip(outputs, sets[last], values.tolist(), strict=True)
        ],
    )


def _support(problem: Problem, sets: RowSet, lengths: Ints) -> Floats:
    """[program, word] the largest share of its final rows that match a literal on the word."""
    first_word, last_word = problem.features.mentions.T[:, :, None]
    positions = np.arange(len(problem.words))
    covers = (first_word <= positions) & (positions <= last_word)
    rows = sets[np.arange(len(sets)), lengths - 2]
    rows[lengths == 1] = ~np.uint64(0)
    counts = np.bitwise_count(rows).sum(axis=1, keepdims=True).clip(1, problem.table.row_count)
    shares = np.bitwise_count(rows[:, None] & problem.world.matches[:-1]).sum(axis=2) / counts
    return (shares[:, :, None] * covers).max(axis=1, initial=0).astype(np.float32)
