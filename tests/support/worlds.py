"""Small tables, questions and policies for tests."""

import numpy as np

from rlsys.envs.tables.contexts import CONTEXT_COUNT
from rlsys.envs.tables.datasets import Example
from rlsys.envs.tables.problem import ProblemMaker
from rlsys.envs.tables.scoring import TargetFinder, gold_answer
from rlsys.envs.tables.table import Table
from rlsys.qa.settings import TrainSettings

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

# A question with a cue for every operator.
ALL_CUES = "the difference in average number not less than first or last and same"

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
    def column(make):
        return [make() if random.random() > 0.15 else "" for _ in range(height)]

    colours = ["red", "dark red", "blue", "Blue", "green"]
    dates = [
        f"{day} {month} {year}"
        for day in range(1, 6)
        for month in ("May", "June")
        for year in (1989, 1990, 1991)
    ]
    columns = [
        column(lambda: str(random.choice(colours))),
        column(lambda: f"{random.integers(-3, 9) / 2:g}"),
        column(lambda: f"{random.integers(4)}-{random.integers(4)}"),
        column(lambda: str(random.choice(dates))),
    ]
    return Table.from_rows(["Colour", "Mass", "Score", "Date"], list(zip(*columns, strict=True)))


def example(table, question, *answer):
    return Example(
        ProblemMaker(table).pose(question), TargetFinder(table).target(gold_answer(answer))
    )


def random_scores(problem, seed, spread=0.4):
    shape = (len(problem.world.actions), CONTEXT_COUNT)
    return np.random.default_rng(seed).normal(0, spread, shape).astype(np.float32)


def unpadded(programs):
    return [tuple(action for action in program if action >= 0) for program in programs.tolist()]
