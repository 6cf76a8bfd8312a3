"""Small tables, questions and policies for tests."""

import numpy as np

from rlsys.envs.tables.datasets.questions import Example
from rlsys.envs.tables.datasets.scoring import TargetFinder, gold_answer
from rlsys.envs.tables.features.contexts import context_count
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.grammar import FINISHED, LANGUAGE, Language
from rlsys.envs.tables.language.results import NO_TARGET
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.language.world import OPERATOR, ROLES
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table
from rlsys.qa.settings import TrainSettings

# The first output ends a program, so that all of them can be enumerated.
ONE_OUTPUT = Language(LANGUAGE.names, LANGUAGE.stages)

MEDALS = Table.from_rows(
    ["Nation", "Gold", "Score", "Date", "Region"],
    [
        ["France", "3", "2-1", "3 May 1998", "Europe"],
        ["Italy", "5", "0-0", "12 June 1998", "Europe"],
        ["New Zealand", "5", "4–2", "1 May 2001", "Oceania"],
        ["Japan", "", "1-3", "20 July 2003", "Asia"],
        ["Spain", "1", "2-2", "7 May 2004", "Europe"],
        ["Total", "14", "", "", ""],
    ],
)
TINY = Table.from_rows(["Name", "Size"], [["ash", "2"], ["elm", "1"], ["oak", "2"]])
SALES = Table.from_rows(
    ["Shop", "Jan", "Feb", "Mar"],
    [["ash, oslo", "1", "4", "2"], ["elm, lund", "3", "1", "2"], ["ash, oslo", "2", "2", "5"]],
)

# These two have a cue for every operator and view, and a literal of each kind, on `random_table`.
EVERYTHING = """is red or blue in may 1990, 3 june, the second quarter or the 1980s the third of two
    not won, lost or drawn with a mass or cost from 1 to 2, a colour frequency than the same last or
    first, next to a streak of days between all the least long average total difference, by month,
    year and city?"""
EVERYTHING_ELSE = """is every colour that is red or a mass of exactly 2 or a cost over 1 on a monday
    in both the top 3 that start with, end with or contain 'r', 'e' or 'ed', with no or none equal
    to the highest or lowest median, percentile, variance, deviation or correlation, and not the
    total percent change per month times the average difference, in all details sorted desc?"""

QUICK = TrainSettings.model_validate(
    {
        "epochs": 3,
        "min_steps": 0,
        "encoder": {"width": 32},
        "search": {"enumerated": 10},
        "ranker": {"epochs": 1, "min_steps": 0, "encoder": {"width": 32}},
    }
)


def random_table(random, height):
    """With enough rows it has every view, a series, gaps and many ties."""

    def column(make):
        return [make() if random.random() > 0.15 else "" for _ in range(height)]

    def pick(*options):
        return options[random.integers(len(options))]

    def date(*years):
        return f"{pick('', 1, 3, 3, 28)} {pick('February', 'May', 'June')} {pick(*years)}".strip()

    columns = {
        "Colour": column(lambda: pick("red", "dark red", "blue", "Blue", "green, red", "red, tan")),
        "Mass": column(lambda: f"{random.integers(-3, 9) / 2:g}"),
        "Cost": column(lambda: f"${pick(0.1, 0.2, 0.3, 0.7, 1000.1, 1000.2):,.2f}"),
        "Score": column(lambda: f"{random.integers(4)}-{random.integers(4)}"),
        "Start": column(lambda: date(1988, 1989, 1990)),
        "End": column(lambda: date(1990, 1991, 1992, 2000)),
    }
    return Table(list(columns), list(columns.values()))


def example(table, question, *answer, language=LANGUAGE):
    problem = ProblemMaker(table, language).pose(question)
    return Example(problem, TargetFinder(table).target(gold_answer(answer), problem.truth_words))


def random_scores(problem, seed, spread=0.4):
    shape = (len(problem.world.actions), context_count(problem.language))
    return np.random.default_rng(seed).normal(0, spread, shape).astype(np.float32)


def unpadded(programs):
    return [tuple(action for action in program if action >= 0) for program in programs.tolist()]


def draw(problem, actions, random):
    """By operator first, so that those with few actions are tried as often as the others."""
    operators = problem.world.actions[actions, OPERATOR]
    return int(random.choice(actions[operators == random.choice(np.unique(operators))]))


def walk(problem, random):
    """A whole program of offered actions. Its roles are drawn first, so that it often composes."""
    actions, phase, roles = [], 0, ROLES[problem.world.actions[:, OPERATOR]]
    while phase != FINISHED:
        _, offered, _ = look_ahead(problem.world, NO_TARGET, np.array(actions, np.int32))
        assert len(offered), f"a dead end after {problem.program(actions)}"
        role = random.choice(np.unique(roles[offered]))
        actions.append(draw(problem, offered[roles[offered] == role], random))
        phase = problem.language.next_phases[phase, role]
    return actions


def spell(problem, printed):
    """The actions of a printed program, with `end` if it needs one."""
    tokens = [str(problem.program([action])) for action in range(len(problem.world.actions))]
    program, phase = parse_program(printed, problem.table), 0
    for step in program.steps:
        phase = problem.language.next_phases[phase, ROLES[step.operator]]
    return [tokens.index(token) for token in program.tokens() + [""] * int(phase != FINISHED)]
