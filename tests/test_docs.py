import re
import shutil
import tomllib

import pytest

from rlsys.parser.sweep_plan import FrontierPlan
from rlsys.qa.settings import TrainSettings
from rlsys.qa.sweep_plan import SweepPlan
from tests.support.docs import PAGES, ROOT, blocks, examples


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_python_examples_run_and_print_what_they_say(
    run, grammar, tmp_path, monkeypatch, capsys, page
):
    """A page's examples run in order, as in one notebook. `# -> text` is a part of the output."""
    monkeypatch.chdir(tmp_path)
    for example in ("envs/tables/example", "envs/parsing/example"):
        shutil.copytree(ROOT / example, example)
    shutil.copytree(run / "model", "runs/demo")
    shutil.copytree(grammar, "runs/grammar")

    names = {}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        assert [text for text in re.findall(r"# -> (.*)", code) if text not in printed] == []
        assert bool(printed.strip()) == ("print(" in code)


def test_the_toml_examples_are_valid():
    (settings,), (sweep, frontier) = (
        map(tomllib.loads, blocks(ROOT / "docs" / page, "toml"))
        for page in ("configuration.md", "sweeps.md")
    )
    assert TrainSettings.model_validate(settings).ranker.kind == "paper"
    assert len(SweepPlan.model_validate(sweep).policy_trials("stacked")) == 10
    assert len(FrontierPlan.model_validate(frontier).priority_trials()) == 6
