"""Beams and answers that are made by hand, so that no network has a say in them."""

import numpy as np

from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.table import Table
from rlsys.learners.ranker.calibration import Calibration
from rlsys.qa.answering.choosing import choose
from tests.support.worlds import spell

STAFF = Table.from_rows(
    ["Name", "Team", "Salary", "Age", "Hired", "Badge"],
    [
        ["Ada", "Legal", "$1,200.50", "31", "3 May 2021", "00417"],
        ["Bo", "Design", "$300.25", "45", "20 November 2019", "00093"],
        ["Cy", "Legal", "", "28", "", "01550"],
        ["Di", "", "$3,000.00", "52", "15 January 2023", "00008"],
        ["Ed", "Design", "$800.00", "39", "9 June 2022", "00761"],
    ],
)


def beam_of(problem, chances):
    """From each printed program's probability."""
    shape = len(chances), problem.language.max_length
    programs, log_probs = np.full(shape, -1, np.int32), np.zeros(shape)
    log_probs[:, 0], sizes, answers = np.log(list(chances.values())), [], []
    for program, printed in zip(programs, chances, strict=True):
        # A beam leaves `end` out.
        actions = [action for action in spell(problem, printed) if str(problem.program([action]))]
        program[: len(actions)] = actions
        result = problem.program(actions).run()
        sizes.append((len(result.rows), len(result.columns), 0))
        answers.append(result.answer)
    return Candidates(programs, log_probs, None, None, None, None, np.array(sizes), answers)


def answer_of(table, question, chances):
    """What a policy with no ranker answers, if these programs, or this one, are all its beam."""
    problem = ProblemMaker(table).pose(question)
    beam = beam_of(problem, {chances: 1.0} if isinstance(chances, str) else chances)
    return choose(problem, [beam], None, None, Calibration())
