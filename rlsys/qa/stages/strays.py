"""Questions that their tables do not answer, from which a ranker learns to reject a whole beam."""

from collections.abc import Sequence

import numpy as np

from rlsys.actors.tables.candidates import decode
from rlsys.envs.tables.features.problem import MAX_QUESTION_WORDS, Problem, ProblemMaker
from rlsys.envs.tables.table import Table
from rlsys.learners.tables.policy import Policy
from rlsys.qa.stages.beams import RankingExample


def stray_examples(
    examples: Sequence[RankingExample], policy: Policy, share: float, width: int, seed: int
) -> list[RankingExample]:
    """Up to `share` as many again: questions put to another table, or with a name swapped."""
    random = np.random.default_rng(seed)
    pairs = random.integers(len(examples), size=(round(share * len(examples)), 2)).tolist()
    makers: dict[Table, ProblemMaker] = {}
    problems: list[Problem] = []
    for turn, (first, second) in enumerate(pairs):
        native, foreign, is_whole = examples[first], examples[second], turn % 3 == 0
        question = foreign.problem.words if is_whole else _with_foreign_name(native, foreign)
        if question:
            table = native.problem.table
            maker = makers[table] = makers.get(table) or ProblemMaker(table, policy.language)
            problem = maker.pose(" ".join(question[:MAX_QUESTION_WORDS]))
            # A question such as "how many rows are there" is at home on any table.
            if not is_whole or 2 * _linked_words(problem) < _linked_words(foreign.problem):
                problems.append(problem)
    return [
        RankingExample(problem, beam, [False] * len(beam.programs))
        for problem, beam in zip(problems, decode(policy, problems, width), strict=True)
    ]


def _linked_words(problem: Problem) -> int:
    return int(problem.features.relations.any(axis=(0, 2)).sum())


def _with_foreign_name(native: RankingExample, foreign: RankingExample) -> list[str]:
    """A table's own question, about something that only another table has."""
    table, question = native.problem.table, native.problem.words
    for ours, theirs in zip(_names(native), _names(foreign), strict=False):
        name = foreign.problem.words[theirs.start : theirs.stop]
        if not any(map(table.words.has, name)):
            return question[: ours.start] + name + question[ours.stop :]
    return []


def _names(example: RankingExample) -> list[range]:
    """The words that the best program finds in cells, if it is right."""
    return (
        example.problem.spelled_spans(example.beam.programs[0].tolist()) if example.right[0] else []
    )
