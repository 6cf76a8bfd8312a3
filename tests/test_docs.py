import re
import tomllib

import pytest

from rlsys.parser.sweep_plan import FrontierPlan
from rlsys.qa.settings import TrainSettings
from rlsys.qa.sweep_plan import SweepPlan


def blocks(root, page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (root / "docs" / page).read_text("utf-8"), re.DOTALL
    )


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("language.md", ""),
        ("table-qa.md", "Saturn"),
        ("parsing.md", "(NN boat)"),
        ("agenda.md", "(ROOT"),
        ("own-environment.md", ") 0."),
    ],
)
def test_the_python_examples_run(
    pytestconfig, run, grammar, tmp_path, monkeypatch, capsys, page, shown
):
    monkeypatch.chdir(pytestconfig.rootpath)
    (example,) = blocks(pytestconfig.rootpath, page, "python")
    for name, folder in {"demo": run, "grammar": grammar, "countdown": tmp_path}.items():
        example = example.replace(f"runs/{name}", folder.as_posix())
    exec(example, {})
    assert shown in capsys.readouterr().out


def test_the_toml_examples_are_valid(pytestconfig):
    (settings,), (sweep, frontier) = (
        map(tomllib.loads, blocks(pytestconfig.rootpath, page, "toml"))
        for page in ("configuration.md", "sweeps.md")
    )
    assert TrainSettings.model_validate(settings).ranker.kind == "paper"
    assert len(SweepPlan.model_validate(sweep).policy_trials("stacked")) == 10
    assert len(FrontierPlan.model_validate(frontier).priority_trials()) == 6
