"""What training from the shipped model on 30 questions does for 30 others on the same table.

python benchmarks/own_words.py [--wtq FOLDER] [TABLE ...]
"""

import tempfile
from pathlib import Path

import tyro

from rlsys import Model, train
from rlsys.envs.tables.datasets.questions import read_split
from rlsys.qa.evaluation import evaluate

FOLDER = Path(__file__).with_name("cryptic")


def main(tables: tuple[str, ...] = ("homes", "loans", "staff"), /, wtq: str = "wtq") -> None:
    """Print the figures before and after training with default settings, in percent."""
    shipped, general = Model.load(), read_split(wtq, "dev")
    print(f"WikiTableQuestions dev before: {100 * evaluate(shipped, general).accuracy:.1f}")
    for table in tables:
        with tempfile.TemporaryDirectory() as run:
            trained = train(FOLDER / table / "taught.csv", run, init="default", actors=0)
        new = read_split(FOLDER / table / "new.csv")
        before, after = (vars(evaluate(model, new)) for model in (shipped, trained))
        changes = (
            f"{name} {100 * before[name]:.1f} -> {100 * after[name]:.1f}"
            for name in ("accuracy", "right", "wrong")
        )
        print(
            f"{table}: {len(trained.glossary)} entries; {'; '.join(changes)}; "
            f"WikiTableQuestions dev {100 * evaluate(trained, general).accuracy:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
