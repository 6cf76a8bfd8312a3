import numpy as np
import pytest

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.problem import ProblemMaker
from rlsys.envs.tables.scoring import gold_answer, is_correct
from rlsys.envs.tables.space import NO_TARGET, OPERATOR, OUTPUT, ROLES, look_ahead
from rlsys.envs.tables.syntax import parse_program
from tests.support import plain
from tests.support.worlds import ALL_CUES, MEDALS, example, random_table

QUESTION = f"red blue 2 may 3 june 1990 1980s {ALL_CUES}"
HEIGHTS = [2, 7, 53, 54, 63, 64, 65, 128, 129, 200]


def check_against_oracle(program):
    expected = plain.run(program)
    if expected is None:
        with pytest.raises(ProgramError, match="no result"):
            program.run()
    elif isinstance(expected, float):
        assert float(*program.run().answer) == pytest.approx(expected), str(program)
    else:
        assert list(program.run().answer) == expected, str(program)


def random_walk(problem, random):
    """A program of offered actions."""
    actions = []
    while not actions or ROLES[problem.world.actions[actions[-1], OPERATOR]] != OUTPUT:
        _, offered, _ = look_ahead(problem.world, NO_TARGET, np.array(actions, np.int32))
        actions.append(random.choice(offered))
    return problem.program(actions)


@pytest.mark.parametrize("height", HEIGHTS)
def test_the_executor_equals_a_plain_one_on_any_well_typed_program(height):
    random = np.random.default_rng(height)
    problem = ProblemMaker(random_table(random, height)).pose(QUESTION)
    operators = problem.world.actions[:, OPERATOR]
    assert height < 50 or set(operators) == set(range(len(OPERATORS)))

    def draw(output):
        # By operator first, so that those with few actions are tried as often as the others.
        operator = random.choice(np.unique(operators[(ROLES[operators] == OUTPUT) == output]))
        return random.choice(np.flatnonzero(operators == operator))

    for _ in range(400):
        check_against_oracle(
            problem.program([*(draw(False) for _ in range(random.integers(4))), draw(True)])
        )


@pytest.mark.parametrize("height", HEIGHTS)
def test_offered_actions_never_lead_to_a_dead_end_and_programs_read_back(height):
    random = np.random.default_rng(height)
    problem = ProblemMaker(random_table(random, height)).pose(QUESTION)
    for _ in range(100):
        program = random_walk(problem, random)
        assert plain.run(program) is not None
        check_against_oracle(program)
        read_back = parse_program(str(program), problem.table)
        assert str(read_back) == str(program)
        assert read_back.run() == program.run()


@pytest.mark.parametrize(
    "answer", [["5"], ["Italy", "New Zealand"], ["europe"], ["2 medals"], ["May 3, 1998"]]
)
def test_the_mask_and_the_rewards_equal_plain_enumeration_and_official_scoring(answer):
    problem, target = example(MEDALS, "did italy or france get more than 3 gold?", *answer)
    programs = plain.all_programs(problem)
    for prefix in {program[:end] for program in programs for end in range(len(program))}:
        _, offered, rewarded = look_ahead(problem.world, target, np.array(prefix, np.int32))
        assert set(offered) == {p[len(prefix)] for p in programs if p[: len(prefix)] == prefix}
        for action in offered:
            result = programs.get((*prefix, action), [])
            items = [str(result)] if isinstance(result, float) else result
            assert rewarded[action] == is_correct(gold_answer(answer), items)
