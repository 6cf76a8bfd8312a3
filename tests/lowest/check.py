"""What `make lowest` runs: a short, real use of each dependency, through the command line."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PLANETS = ROOT / "envs/tables/example/tables/planets.csv"


def rlsys(*arguments, given=None):
    command = [sys.executable, "-m", "rlsys", *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_versions_are_the_lower_bounds():
    pins = subprocess.check_output([sys.executable, Path(__file__).with_name("pins.py")], text=True)
    for pin in map(Requirement, pins.splitlines()):
        assert metadata.version(pin.name) in pin.specifier


def test_ask(tmp_path):
    page = tmp_path / "answer.html"
    assert "Saturn" in rlsys(
        "qa", "ask", PLANETS, "Which planet has the most moons?", "--html", page
    )
    assert "Saturn" in page.read_text("utf-8")


def test_parse():
    assert "waited)" in rlsys("parser", "parse", given="We waited.")


def test_train_on_ray_from_a_file_of_settings_and_report(tmp_path):
    (tmp_path / "short.toml").write_text("min_steps = 30\n")
    run = tmp_path / "run"
    flags = ("--config", tmp_path / "short.toml", "--ranker.kind", "none", "--actors", 1)
    rlsys("qa", "train", "--out", run, *flags)
    rlsys("qa", "evaluate", "--data", PLANETS.parents[1], "--model", run)
    rlsys("report", run)
    assert (run / "report.html").exists()


def test_tune_can_search_with_optuna():
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    space = {"lr": tune.loguniform(1e-4, 1e-2), "width": tune.choice([32, 64])}
    search = OptunaSearch(space, metric="score", mode="max", seed=0)
    # Its first ten suggestions are random, and only the later ones come from its model.
    for trial in map(str, range(15)):
        rate = search.suggest(trial)["lr"]
        assert 1e-4 <= rate <= 1e-2
        search.on_trial_complete(trial, {"score": rate})
