"""The docs' examples run, their commands and files are accepted, and their links lead somewhere."""

import re
import shlex
import shutil
import tomllib

import pytest

from rlsys import cli
from rlsys.qa.settings import TrainSettings
from rlsys.sweep.run import read_sweep
from tests.support.docs import (
    OTHER_PAGES,
    PAGES,
    ROOT,
    anchors,
    blocks,
    commands,
    examples,
    links,
)


def each(pages):
    return pytest.mark.parametrize(
        "page", list(pages), ids=lambda page: str(page.relative_to(ROOT))
    )


@each(page for page in PAGES if blocks(page, "python"))
def test_the_python_examples_run_and_print_what_they_say(
    request, tmp_path, monkeypatch, capsys, page
):
    """A page's examples run in order, as in one notebook. `# -> text` is a part of the output."""
    codes = blocks(page, "python")
    if examples(page, with_ray=True):
        # The examples then share one Ray, where each would start its own.
        request.getfixturevalue("ray_cluster")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "envs/tables/example", "envs/tables/example")
    if any("runs/grammar" in code for code in codes):
        shutil.copytree(request.getfixturevalue("grammar"), "runs/grammar")

    names = {}
    for code in codes:
        capsys.readouterr()
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        assert [text for text in re.findall(r"# -> (.*)", code) if text not in printed] == []
        assert printed.strip() or "print(" not in code


@each(page for page in PAGES if blocks(page, "toml"))
def test_the_toml_examples_are_valid(page, tmp_path):
    for text in blocks(page, "toml"):
        if page.name == "configuration.md":
            assert TrainSettings.model_validate(tomllib.loads(text)).ranker.kind == "paper"
            continue
        (tmp_path / "sweep.toml").write_text(text, "utf-8")
        task, source, plan = read_sweep(tmp_path / "sweep.toml")
        # A search checks its values only against data, and these use the example set.
        if "[settings]" in text:
            plan.check(task, task.load_data(source))


@each(filter(commands, PAGES + OTHER_PAGES))
def test_the_commands_have_the_flags_that_are_shown(page):
    for line in commands(page):
        assert cli._parse(shlex.split(line, comments=True))


@each(filter(links, PAGES + OTHER_PAGES))
def test_links_lead_to_files_and_headings(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_and_the_sweeps_page_every_file():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) <= listed
    sweeps = (ROOT / "docs/sweeps.md").read_text("utf-8")
    assert [f.name for f in ROOT.glob("tune_configs/*.toml") if f"`{f.stem}`" not in sweeps] == []
