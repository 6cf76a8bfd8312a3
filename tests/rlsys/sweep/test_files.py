"""Reading a sweep's file. Nothing here starts Ray."""

from pathlib import Path

import pytest

from rlsys.sweep.run import read_sweep

SHIPPED = sorted((Path(__file__).parents[3] / "tune_configs").glob("*.toml"))
RATE = "settings.update.learning_rate"


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_shipped_file_reads_and_gives_only_settings_that_are_allowed(path):
    task, source, plan = read_sweep(path.with_suffix(""))
    assert plan.task == task.name
    # The data that a file names may have to be downloaded, so the task's example stands in.
    example = source if task.name == "custom" else task.Source(test=source.test)
    plan.check(task, task.load_data(example))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"{RATE} = {{ range = [0.1, 0.01] }}",
            "update.learning_rate: a range goes from",
        ),
        (f"{RATE} = {{ log_range = [0.0, 0.1] }}", "update.learning_rate: a log_range must lie"),
        (f"{RATE} = {{ range = [0.1] }}", "update.learning_rate: range: give two numbers"),
        (f"{RATE} = {{ grid = [] }}", "update.learning_rate: grid:"),
        (f"{RATE} = {{ grid = [0.1], choice = [0.2] }}", "update.learning_rate: give one of"),
        (f"{RATE} = {{ grids = [0.1] }}", "update.learning_rate: Input should be a valid number"),
        ("settings.update.lr = { grid = [0.1, 0.2] }", "update.lr: Extra inputs"),
        ("settings.epohcs = 3", "epohcs: Extra inputs"),
        ("settings.update.memory_floor = { range = [0.5, 1.5] }", "memory_floor: Input should be"),
        ("settings.ranker.beam_width = { choice = [4, 999, 8] }", "beam_width: Input should be"),
        ("settings.epochs = { range = [1.0, 4.0] }", "epochs: Input should be a valid integer"),
        ("settings.seed = { grid = [1, 2] }", "takes seeds, in place of settings.seed"),
        (f"{RATE} = {{ grid = [0.1, 0.2] }}\nsearch.samples = 4", "samples needs a setting with"),
        (
            f"{RATE} = {{ range = [0.1, 0.2] }}\nsettings.epochs = {{ grid = [1, 2] }}\n"
            'search.searcher = "optuna"',
            "Optuna draws from choices and ranges",
        ),
        (f"{RATE} = {{ grid = [0.1, 0.2] }}\nsearch.min_epochs = 2", "min_epochs needs scheduler"),
        (
            'settings.ranker = { kind = "none", members = { grid = [1, 2] } }',
            "every ranker.members gives the same training",
        ),
        ('search.scheduler = "asha"', "needs [settings] to search"),
    ],
)
def test_a_mistake_in_a_search_gets_one_message_before_any_work(rlsys, tmp_path, text, message):
    (tmp_path / "search.toml").write_text(text)
    printed = rlsys("sweep", tmp_path / "search.toml", "--out", tmp_path / "out", status=1)
    (error,) = printed[printed.index("error: ") :].splitlines()
    assert message in error
    assert ": :" not in error
    assert not (tmp_path / "out").exists()
