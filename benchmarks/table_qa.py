"""Times table QA on WikiTableQuestions: `python benchmarks/table_qa.py DATA [PART ...]`.

Run it alone on the machine. CPU figures are of one thread, with Numba's cache warm.
"""

import argparse
import gc
import json
import sys
from collections import Counter
from pathlib import Path

import psutil
import torch
from stages import explore, policy_trainer
from timing import cpu_seconds, time_learning, watched

from rlsys.actors.tables.actor import warm_up
from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.pool import Pool
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.qa.corpus import Corpus
from rlsys.qa.data import QaData
from rlsys.qa.model import Model
from rlsys.qa.settings import SearchSettings

WORKPLACE = Path(__file__).with_name("workplace") / "dev.csv"
CONFIGS = Path(__file__).parents[1] / "tune_configs"


def show_grades(data: Path, run: Path, split: str, *flags: str) -> None:
    grades = json.loads(
        watched(
            "qa", "evaluate", "--data", data, "--model", run, "--split", split, "--json", *flags
        )[0]
    )
    shares = ", ".join(
        f"{name} {value:.2%}" for name, value in grades.items() if isinstance(value, float)
    )
    print(f"  {' '.join([split, *flags])}: {shares}")


def show_training(data: Path, run: Path, *flags: object) -> None:
    if run.exists():
        raise SystemExit(f"{run} exists, and would be resumed; remove it first")
    _, wall, cpu, peak = watched("qa", "train", "--data", data, "--out", run, *flags)
    print(f"qa train {' '.join(map(str, flags))}: {wall:.0f} s, {cpu:.0f} CPU s, {peak:.2f} GB")
    show_grades(data, run, "dev", "--no-ranker")


def core(data: Path, _: Path) -> None:
    """Exploration, the actor and the learner, without Ray."""
    with cpu_seconds() as elapsed:
        corpus = Corpus.read(data, ["train"])
        reading, solved = elapsed(), explore(Pool(QaData(corpus)), SearchSettings()).solved()
        print(
            f"read and link: {reading:.1f} CPU s; with exploration: {elapsed():.1f} CPU s; "
            f"{solved.mean():.1%} of {len(solved)} questions have a rewarded program"
        )

    trainer = policy_trainer(corpus)
    with start_workers(trainer, Placement()) as (workers, run_epoch), cpu_seconds() as elapsed:
        learning = time_learning(workers)
        run_epoch(lambda _: True)
        questions, acting = trainer.step * trainer.batch_size, elapsed() - sum(learning)
    print(
        f"learner: {questions / sum(learning):.0f}, actor: {questions / acting:.0f} questions/CPU s"
    )


def coverage(data: Path, _: Path) -> None:
    solved = explore(Pool(QaData(Corpus.read(data, ["dev"]))), SearchSettings()).solved()
    print(f"{solved.mean():.2%} of {len(solved)} dev questions have a rewarded program")


def train(data: Path, out: Path) -> None:
    """The default run, whose model the later parts use."""
    show_training(data, out / "default")
    show_grades(data, out / "default", "dev")
    show_grades(data, out / "default", "test", "--no-ranker")
    show_grades(data, out / "default", "test")


def operators(data: Path, out: Path) -> None:
    """How many of the default run's right answers on dev use each operator."""
    model, uses = Model.load(out / "default"), Counter({operator.name: 0 for operator in OPERATORS})
    questions = read_split(data, "dev") + read_split(WORKPLACE)
    for index, answer in model.predict(questions, always_answer=True):
        if questions[index].on(answer.problem.table).accepts(answer.items, len(answer.columns)):
            uses.update({OPERATORS[step.operator].name for step in answer.program.steps})
    print(", ".join(f"{name} {count}" for name, count in uses.most_common()))


def quick(data: Path, out: Path) -> None:
    show_training(data, out / "quick", "--max-seconds", 45)


def actors(data: Path, out: Path) -> None:
    for count in range(3):
        show_training(data, out / f"actors-{count}", "--actors", count, "--ranker.kind", "none")


def predict(data: Path, out: Path) -> None:
    """`qa predict` on the dev questions, less its time on one question, which is start-up."""
    everything, first = data / "data" / "random-split-1-dev.tsv", out / "one-question.tsv"
    lines = everything.read_text("utf-8").splitlines(keepends=True)
    first.write_text("".join(lines[:2]), "utf-8")

    def cost(questions: Path, *flags: str) -> float:
        before = sum(psutil.Process().cpu_times()[2:4])
        watched("qa", "predict", questions, "--tables", data, "--model", out / "default", *flags)
        return sum(psutil.Process().cpu_times()[2:4]) - before

    for flags in (["--no-ranker"], []):
        start_up = cost(first, *flags)
        rate = (len(lines) - 2) / (cost(everything, *flags) - start_up)
        print(
            f"qa predict {' '.join(flags)}: {rate:.0f} questions/CPU s "
            f"after {start_up:.1f} CPU s of start-up"
        )


def search(data: Path, out: Path) -> None:
    """The shipped search, beside the full grid of its values with no trial stopped."""
    shipped = CONFIGS / "search.toml"
    settings = shipped.read_text("utf-8").partition("[search]")[0]
    out.mkdir(parents=True, exist_ok=True)
    (out / "grid.toml").write_text(settings.replace("choice", "grid"), "utf-8")
    for name, plan in (("search", shipped), ("grid", out / "grid.toml")):
        table, wall, cpu, peak = watched("sweep", plan, "--data", data, "--out", out / name)
        print(f"{name}: {wall:.0f} s, {cpu:.0f} CPU s, {peak:.2f} GB\n{table}", flush=True)


PARTS = {
    part.__name__: part
    for part in (core, coverage, train, operators, quick, actors, predict, search)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    gc.set_threshold(100_000)
    warm_up(Corpus.read(EXAMPLE_SET, ["dev"]).examples[0])
    for name in options.parts or PARTS:
        PARTS[name](options.data, options.out)
        sys.stdout.flush()
