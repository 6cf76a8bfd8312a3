import re
import tomllib

import pytest

from rlsys.qa.settings import TrainSettings
from rlsys.qa.sweep_plan import SweepPlan


def blocks(root, page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (root / "docs" / page).read_text("utf-8"), re.DOTALL
    )


@pytest.mark.parametrize(("page", "shown"), [("language.md", ""), ("table-qa.md", "Saturn")])
def test_the_python_examples_run(pytestconfig, run, monkeypatch, capsys, page, shown):
    monkeypatch.chdir(pytestconfig.rootpath)
    (example,) = blocks(pytestconfig.rootpath, page, "python")
    exec(example.replace("runs/demo", run.as_posix()), {})
    assert shown in capsys.readouterr().out


def test_the_toml_examples_are_valid(pytestconfig):
    (settings,), (sweep,) = (
        blocks(pytestconfig.rootpath, page, "toml") for page in ("configuration.md", "sweeps.md")
    )
    assert TrainSettings.model_validate(tomllib.loads(settings)).ranker.kind == "paper"
    assert len(SweepPlan.model_validate(tomllib.loads(sweep)).policy_trials("stacked")) == 10
