"""The programs that give a question's answer, if its unknown words may stand for any code."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rlsys.actors.tables.candidates import TablePolicy, decode
from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.literals import QUANTITIES, Condition
from rlsys.envs.tables.language.world import FIELD, LITERAL, NONE, OTHER, SPAN_START
from rlsys.envs.tables.linking.glossary.terms import Term
from rlsys.envs.tables.linking.linker import IN_HEADER

_BEAM_WIDTH, _LEAST_WIDTH = 200, 32
# On a larger table, the beam is narrower in proportion.
_ROWS_AT_FULL_WIDTH = 2000
_MOST_UNKNOWN_WORDS = 5
_CHANCE_OF_A_CODE = 0.3


class Referent(NamedTuple):
    """What a term may stand for: a column, or one of its values."""

    column: int
    cell: str | None = None


class Explanation(NamedTuple):
    """What some programs that give the answer have in common.

    Attributes:
        codes: The place of each word that they take for a value, and that value.
        unnamed: The columns that they read although no word names them.
        used: All the columns and coded values that they read.
    """

    codes: tuple[tuple[int, Referent], ...]
    unnamed: tuple[Referent, ...]
    used: frozenset[Referent]


def explanations(
    policy: TablePolicy,
    maker: ProblemMaker,
    question: Question,
    terms: Sequence[Term],
    unknown: dict[int, str],
    codes: Sequence[Term],
) -> dict[Explanation, float]:
    """Each with its share of the probability that the policy gives to all of them.

    Args:
        terms: Those that are known so far.
        unknown: The words that may stand for a value, by their place. Up to two do at a time.
        codes: The values, as terms that have no words yet.
    """
    places = list(unknown)[:_MOST_UNKNOWN_WORDS] if codes else []
    choices = [chosen for count in range(3) for chosen in combinations(places, count)]
    problems = []
    for chosen in choices:
        guesses = [code._replace(words=(unknown[place],)) for place in chosen for code in codes]
        problems.append(maker.with_terms([*terms, *guesses]).pose(question.text))
    width = _BEAM_WIDTH * _ROWS_AT_FULL_WIDTH // maker.table.row_count
    beams = decode(policy, problems, min(max(width, _LEAST_WIDTH), _BEAM_WIDTH))
    found: dict[Explanation, float] = defaultdict(float)
    for chosen, problem, beam in zip(choices, problems, beams, strict=True):
        answers = list(zip(beam.answers, beam.sizes[:, 1].tolist(), strict=True))
        right = {answer for answer in set(answers) if question.accepts(*answer)}
        for index in (index for index, answer in enumerate(answers) if answer in right):
            explanation = _explanation(problem, beam.programs[index], chosen)
            if tuple(place for place, _ in explanation.codes) == chosen:
                chance = math.exp(beam.step_log_probs[index].sum())
                found[explanation] += chance * _CHANCE_OF_A_CODE ** len(chosen)
    total = sum(found.values())
    return {explanation: chance / total for explanation, chance in found.items() if chance}


def _explanation(problem: Problem, program: np.ndarray, guessed: tuple[int, ...]) -> Explanation:
    read = list(_referents(problem, program))
    named = problem.features.relations[..., IN_HEADER].max(axis=1)
    unnamed = {referent for _, referent in read if referent.cell is None}
    return Explanation(
        codes=tuple(sorted({(p, r) for p, r in read if p in guessed and r.cell is not None})),
        unnamed=tuple(sorted(referent for referent in unnamed if not named[referent.column])),
        used=frozenset(referent for _, referent in read),
    )


def _referents(problem: Problem, program: np.ndarray) -> Iterator[tuple[int, Referent]]:
    """Each with the place of its literal's first word. A cell that is spelled out needs no name."""
    columns = problem.table.field_columns.tolist()
    for action in problem.world.actions[program[program != NONE]].tolist():
        literal = None if action[LITERAL] == NONE else problem.literals[action[LITERAL]]
        if literal and isinstance(literal.value, Condition):
            cell = str(literal.value.operands[0])
            yield action[SPAN_START], Referent(columns[literal.field], cell)
        elif not literal or literal.kind in QUANTITIES or literal.field == NONE:
            for field in (action[FIELD], action[OTHER]):
                if field != NONE:
                    yield NONE, Referent(columns[field])
