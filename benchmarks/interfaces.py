"""Times every command and API call: `python benchmarks/interfaces.py [PART ...]`.

Commands are timed with their start-up. No data is needed: the models are the shipped ones, and
the inputs are made up or are the example sets. Run it alone on the machine.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
import xlsxwriter
from timing import watched

import rlsys
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET

ROOT = Path(__file__).parents[1]
QUESTIONS = (
    "Which parcel has the highest weight?",
    "What is the total fee in Porto?",
    "How many parcels were sent in March?",
    "Which depot has the lowest average fee?",
    "What is the weight of parcel P-47?",
)
GROUPED = (
    "What is the average fee for each depot?",
    "What is the median weight by year?",
    "Which three depots have the highest total fee?",
)


def parcels(height: int, width: int) -> pd.DataFrame:
    """Ids, a category, dates, money and measurements; then more of each, to fill the width."""
    random, days = np.random.default_rng(0), pd.date_range("2022-01-01", "2025-12-31")
    kinds = {
        "Parcel": lambda start: [f"P-{start * height + row}" for row in range(height)],
        "Depot": lambda _: random.choice(["Porto", "Lyon", "Graz", "Cork", "Turku"], height),
        "Sent": lambda _: random.choice(days.strftime("%d %b %Y"), height),
        "Fee": lambda _: [f"${cents / 100:,.2f}" for cents in random.integers(10**6, size=height)],
        "Weight": lambda _: random.integers(10**6, size=height) / 1000,
    }
    return pd.DataFrame(
        {
            f"Extra {turn}{name[0]}" if turn else name: make(turn)
            for turn in range(width // len(kinds))
            for name, make in kinds.items()
        }
    )


def command(label: str, *arguments: object, status: int = 0) -> None:
    _, wall, _, peak = watched(*arguments, status=status)
    print(f"{label}: {wall:.1f} s, {peak:.2f} GB", flush=True)


def call(label: str, function: Callable[[], Any], repeats: int = 1) -> Any:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    print(f"{label}: {1000 * median(times):,.1f} ms", flush=True)
    return result


def first_calls(folder: Path) -> None:
    """With no kernel compiled."""
    parcels(50, 10).to_csv(table := folder / "first.csv", index=False)
    (text := folder / "first.txt").write_text("We waited.\n")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    command("qa ask, the first ever", "qa", "ask", table, QUESTIONS[0])
    command("parser parse, the first ever", "parser", "parse", text)
    del os.environ["NUMBA_CACHE_DIR"]


def asking(folder: Path) -> None:
    command("--help", "--help")
    writers = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}
    for kind, height, width in [
        *((kind, 50, 10) for kind in writers),
        *(("csv", 10_000, 50), ("csv", 100_000, 50), ("csv", 1_000_000, 5)),
        *(("xlsx", 10_000, 50), ("parquet", 100_000, 50)),
    ]:
        path = folder / f"parcels.{kind}"
        getattr(parcels(height, width), writers[kind])(path, index=False)
        command(f"qa ask, {height:,} by {width}, {kind}", "qa", "ask", path, QUESTIONS[1])

    parcels(50, 10).to_csv(small := folder / "parcels.csv", index=False)
    command("qa ask --html", "qa", "ask", small, QUESTIONS[0], "--html", folder / "why.html")
    for count in (1, 1000):
        asked = pd.DataFrame({"question": QUESTIONS * count, "table": small.name, "answer": "0"})
        asked.to_csv(path := folder / "questions.csv", index=False)
        command(f"qa predict, {len(asked):,} questions", "qa", "predict", path)
        command(f"qa evaluate, {len(asked):,} questions", "qa", "evaluate", "--data", path)


def bounds(folder: Path) -> None:
    """Ten times the rows, small files that stand for large tables, and refusals."""
    for height in (100_000, 1_000_000):
        parcels(height, 50).to_csv(path := folder / "parcels.csv", index=False)
        command(f"qa ask, {height:,} by 50, csv", "qa", "ask", path, QUESTIONS[1])
    with path.open("a") as file:
        parcels(1000, 50).to_csv(file, header=False, index=False)
    command("refusing 1,001,000 by 50, csv", "qa", "ask", path, QUESTIONS[1], status=1)
    (path := folder / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6) * 1000)
    command("refusing 4 GB packed into 4 MB", "qa", "ask", path, QUESTIONS[1], status=1)

    with xlsxwriter.Workbook(path := folder / "sparse.xlsx") as book:
        sheet, terms = book.add_worksheet(), "terms apply " * 2500
        for row in range(300_000):
            sheet.write_row(row, 0, [terms, row % 9] if row else ["Terms", "Fee"])
        sheet.write("XFD1048576", "stray")
    label = "qa ask, 300,000 repeats of 30 kB and a stray cell, xlsx"
    command(label, "qa", "ask", path, "What is the total fee?")


def parsing(folder: Path) -> None:
    lines = [" ".join(tree.words) for tree in read_treebank(EXAMPLE_TREEBANK, "train")]
    for count in (1, 50_000):
        (text := folder / "text.txt").write_text("\n".join(np.resize(lines, count)))
        command(f"parser parse, {count:,} lines", "parser", "parse", text)
    command("parser evaluate", "parser", "evaluate", "--treebank", EXAMPLE_TREEBANK)


def training(folder: Path) -> None:
    """On the example sets."""
    workplace, grammar = ROOT / "benchmarks" / "workplace" / "dev.csv", folder / "grammar"
    trees, countdown = ("--treebank", EXAMPLE_TREEBANK), "rlsys.examples.countdown:Countdown-v0"
    command("qa train", "qa", "train", "--out", folder / "qa")
    tuned = ("--data", workplace, "--init", "default", "--out", folder / "tuned")
    command("qa train --init default, 140 questions", "qa", "train", *tuned)
    command("report", "report", folder / "qa")
    command("parser grammar", "parser", "grammar", EXAMPLE_TREEBANK, "--out", grammar)
    command("parser train", "parser", "train", "--grammar", grammar, *trees, "--out", folder / "p")
    command("custom train", "custom", "train", "--env", countdown, "--out", folder / "custom")
    (plan := folder / "sweep.toml").write_text(
        'task = "parser"\nfolds = 2\narms.infused.lambdas = [1e-3]\ndecoders.chart = [4]\n'
    )
    command("sweep, 3 trials", "sweep", plan, "--grammar", grammar, "--out", folder / "sweep")
    command("parser pick", "parser", "pick", folder / "sweep", "--min-f1", 1, "--out", folder / "m")


def ask_in_turn(model: rlsys.Model, frame: pd.DataFrame) -> None:
    label = "read_table, {:,} by {}".format(*frame.shape)
    table = call(label, partial(rlsys.read_table, frame))
    call("  the first question", partial(model.ask, table, QUESTIONS[0]))
    for question in (*QUESTIONS[1:], *GROUPED):
        call(f"  {question}", partial(model.ask, table, question), 50 if len(frame) < 100 else 1)


def python(folder: Path) -> None:
    call("python -c 'import rlsys'", lambda: subprocess.run([sys.executable, "-c", "import rlsys"]))
    model, parser = rlsys.Model.load(), rlsys.Parser.load()
    model.ask(EXAMPLE_SET / "tables" / "planets.csv", "Which planet has the most moons?")
    call("Model.load", rlsys.Model.load, 5)
    call("Model.save", lambda: model.save(folder / "saved"), 5)
    for height, width in ((50, 10), (1_000, 50), (10_000, 50), (100_000, 50), (1_000_000, 5)):
        ask_in_turn(model, parcels(height, width))
    small = rlsys.read_table(parcels(50, 10))
    call("ask_many, 1,000 questions", lambda: model.ask_many(small, QUESTIONS * 200))
    call("Parser.load", rlsys.Parser.load, 3)
    sentence = "The parcels that we sent to Porto in March have not arrived."
    call("Parser.parse", lambda: parser.parse(sentence), 50)
    call("parse_many, 10,000 sentences", lambda: list(parser.parse_many([sentence] * 10_000)))


def play(env: gymnasium.Env, steps: int) -> None:
    """Random masked play, with resets."""
    random, (observation, _) = np.random.default_rng(0), env.reset(seed=0)
    for _ in range(steps):
        offered = observation["action_mask"].nonzero()[0]
        observation, _, ended, cut, _ = env.step(offered[random.integers(len(offered))])
        if ended or cut:
            observation, _ = env.reset()


def environments(_: Path) -> None:
    for name in ("TableQA-v0", "AgendaParsing-v0"):
        play(env := gymnasium.make(f"rlsys.envs:{name}"), 100)
        call(f"{name}, 20,000 steps", partial(play, env, 20_000))


PARTS = {
    part.__name__: part
    for part in (first_calls, asking, bounds, parsing, training, python, environments)
}

if __name__ == "__main__":
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    for name in flags.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
