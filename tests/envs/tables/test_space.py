import re
from collections import defaultdict
from functools import cache, partial

import numpy as np
import pytest

from rlsys.envs.tables.datasets.scoring import gold_answer, is_correct
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.grammar import LANGUAGE
from rlsys.envs.tables.language.literals import Kind
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.results import NO_TARGET
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.language.world import FIGURE, NONE, OPERATOR, ROLES, STEP
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table.views import View
from tests.support import plain
from tests.support.worlds import (
    EVERYTHING,
    EVERYTHING_ELSE,
    MEDALS,
    ONE_OUTPUT,
    SALES,
    TINY,
    draw,
    example,
    random_table,
    walk,
)

HEIGHTS = [1, 2, 4, 7, 12, 53, 63, 64, 65, 128, 129, 200]


def random_problems(height, language=LANGUAGE):
    random = np.random.default_rng(height)
    maker = ProblemMaker(random_table(random, height), language)
    for question in (EVERYTHING, EVERYTHING_ELSE):
        yield maker.pose(f"{question} more or less?" if height % 2 else question), random


def roles_of(problem, actions=slice(None)):
    return ROLES[problem.world.actions[actions, OPERATOR]]


def check(program):
    """That it does as the oracle does, reads back, and has English; and whether it has a result."""
    read_back = parse_program(str(program), program.table)
    assert str(read_back) == str(program)
    assert [(*step[:2], step.other) for step in read_back.steps] == [
        (*step[:2], step.other) for step in program.steps
    ]
    english = program.in_english()
    assert english == read_back.in_english()
    assert not re.search(r"\b(the|highest|lower|same|total|frequent) the\b", english)
    for field in {field for step in program.steps for field in (step.field, step.other)} - {NONE}:
        assert f'"{program.table.names[program.table.fields[field].column]}"' in english
    if not plain.is_plain(program):
        assert read_back.run() == program.run(), program
        return True
    has_result = plain.agrees(program)
    assert read_back.run() == program.run() if has_result else not plain.agrees(read_back)
    return has_result


def test_every_plain_operator_has_a_twin_and_every_operator_its_own_english():
    assert set(plain.TWINS) == {op.name for op in OPERATORS if op.role <= Role.FIGURE}
    assert len({operator.english for operator in OPERATORS}) == len(OPERATORS)


def test_the_executor_equals_a_plain_one_on_any_well_typed_program():
    tried = set()
    for problem, random in (pair for height in HEIGHTS for pair in random_problems(height)):
        roles = roles_of(problem)
        steps, ends = (
            np.flatnonzero(roles <= STEP),
            np.flatnonzero((roles > STEP) & (roles <= FIGURE)),
        )
        for _ in range(250):
            actions = [draw(problem, steps, random) for _ in range(random.integers(4))]
            program = problem.program([*actions, draw(problem, ends, random)])
            for step in program.steps if check(program) else ():
                tried.add(OPERATORS[step.operator].name)
                tried.add(step.literal and repr(step.literal.kind))
                tried.add(step.field != NONE and repr(problem.table.fields[step.field].view))
                tried.add("| say(" in str(program) and "say")
    assert tried >= {*plain.TWINS, *map(repr, Kind), *map(repr, View), "say"}


@pytest.mark.parametrize("language", [ONE_OUTPUT, LANGUAGE], ids=["one output", "composing"])
@pytest.mark.parametrize("height", HEIGHTS)
def test_up_to_the_first_output_the_mask_follows_the_plain_rules(height, language):
    for problem, random in random_problems(height, language):
        mask = plain.Mask(problem)
        for _ in range(20 if height < 20 else 2):
            actions = []
            while not actions or roles_of(problem, actions[-1]) <= STEP:
                _, offered, _ = look_ahead(problem.world, NO_TARGET, np.array(actions, np.int32))
                if language.composes:
                    offered = offered[roles_of(problem, offered) <= FIGURE]
                assert offered.tolist() == list(mask.offered(actions)), problem.program(actions)
                actions.append(draw(problem, offered, random))
            assert check(problem.program(actions))


def test_the_mask_leads_to_no_dead_end_and_each_program_has_a_result_and_reads_back():
    used, lengths = set(), set()
    for problem, random in (pair for height in HEIGHTS for pair in random_problems(height)):
        for _ in range(200):
            actions = walk(problem, random)
            assert check(problem.program(actions))
            used.update(problem.world.actions[actions, OPERATOR].tolist())
            lengths.add(len(actions))
    assert {op.name for op in OPERATORS if op.role > Role.FIGURE} <= {
        OPERATORS[i].name for i in used
    }
    assert max(lengths) == LANGUAGE.max_length


def test_a_column_is_taken_for_each_row_only_where_another_can_follow():
    def first_steps(table):
        problem = ProblemMaker(table).pose("the ratio")
        _, offered, _ = look_ahead(problem.world, NO_TARGET, np.empty(0, np.int32))
        return problem.program(offered).tokens()

    assert 'value("Jan")' in first_steps(SALES)
    assert 'value("Size")' not in first_steps(TINY)


@pytest.mark.parametrize(
    ("table", "question", "answers"),
    [
        (
            MEDALS,
            "did italy or france get more than 3 gold?",
            [["5"], ["Italy", "New Zealand"], ["europe"], ["2 medals"], ["May 3, 1998"], ["No"]],
        ),
        (SALES, "true or false: the top town is oslo", [["false"], ["Feb"], ["Oslo"], ["7"]]),
    ],
)
def test_the_mask_and_the_rewards_equal_plain_enumeration_and_official_scoring(
    table, question, answers
):
    problem, offers, ever = ProblemMaker(table, ONE_OUTPUT).pose(question), defaultdict(dict), set()
    for program, result in plain.all_programs(problem).items():
        for end, action in enumerate(program):
            offers[program[:end]][action] = result if end == len(program) - 1 else ()
    for answer in answers:
        target = example(table, question, *answer, language=ONE_OUTPUT).target
        is_right = cache(partial(is_correct, gold_answer(answer)))
        for prefix, results in offers.items():
            _, offered, rewarded = look_ahead(problem.world, target, np.array(prefix, np.int32))
            assert offered.tolist() == list(results)
            assert rewarded[offered].tolist() == list(map(is_right, results.values()))
            ever |= {answer[0]} if rewarded[offered].any() else set()
    # The official rules read no date from a predicted "3 May 1998".
    assert ever == {answer[0] for answer in answers} - {"May 3, 1998"}
