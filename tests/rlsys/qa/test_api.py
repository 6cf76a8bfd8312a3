import json
import shutil
import subprocess
import sys
import weakref
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
import torch

import rlsys as package
from rlsys import Model, RlsysError, read_table, storage, train
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.learners.ranker.calibration import Calibration

PLANETS = EXAMPLE_SET / "tables" / "planets.csv"
MOST_WINS = "Which team has the most wins?"


@pytest.fixture(scope="module")
def model(run):
    return Model.load(run)


def teams(*names):
    return pd.DataFrame({"Team": names, "Wins": range(len(names))})


def test_importing_the_package_loads_nothing_heavy():
    program = "import rlsys, sys; print({'ray', 'torch', 'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_each_public_name_is_what_it_says():
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert set(package.__all__) <= set(dir(package))
    assert not hasattr(package, "Modle")


def test_many_questions_get_the_answers_that_each_would(model):
    questions = ["Which planet has the most moons?", "How many moons does Mars have?", "Why?"]
    together = model.ask_many(PLANETS, iter(questions), always_answer=True)
    for question, answer in zip(questions, together, strict=True):
        alone = model.ask(PLANETS, question, always_answer=True)
        assert (answer.question, answer.items, answer.cells) == (question, alone.items, alone.cells)
        assert answer.confidence == pytest.approx(alone.confidence, abs=1e-4)
    assert model.ask_many(PLANETS, []) == []


def test_a_tables_work_is_done_once_and_goes_with_the_table(model, monkeypatch):
    made = []
    monkeypatch.setattr(
        "rlsys.qa.answering.posing.ProblemMaker",
        lambda *given: made.append(1) or ProblemMaker(*given),
    )
    table = read_table(PLANETS)
    model.ask(table, "Why?")
    answer, alive = model.ask(table, "Which planet has the most moons?"), weakref.ref(table)
    del table
    assert (made, answer.cells) == ([1], [(5, 0)])
    del answer
    assert alive() is None


def test_a_changed_frame_or_file_gives_the_new_answer(model, tmp_path):
    frame = teams("Otters", "Herons", "Moles")
    for winner in ("Moles", "Voles"):
        frame.loc[2, "Team"] = winner
        frame.to_csv(tmp_path / "t.csv", index=False)
        assert model.ask(frame, MOST_WINS).items == (winner,)
        assert model.ask(tmp_path / "t.csv", MOST_WINS).items == (winner,)


def test_torch_has_one_thread_meanwhile_and_the_callers_settings_afterwards(run):
    model, seen = Model.load(run), []
    model.ranker.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        generator = torch.get_rng_state()
        Model.load(run)
        model.ask(PLANETS, "Why?")
        assert (seen, torch.get_num_threads()) == ([1], 2)
        assert torch.equal(generator, torch.get_rng_state())
        assert torch.tensor(1e-30) * 1e-10 > 0
    finally:
        torch.set_num_threads(1)


def test_a_notebook_shows_cells_as_text(model):
    answer = model.ask(teams("Otters", "Herons", "<b>Moles</b>"), MOST_WINS)
    assert str(answer) == "<b>Moles</b>"
    assert repr(answer).startswith("Answer(('<b>Moles</b>',), confidence=")
    assert "&lt;b&gt;Moles" in answer._repr_html_()
    assert "<b>" not in answer._repr_html_()


@pytest.mark.parametrize(("offset", "warned"), [(-0.1, True), (0.1, False)])
def test_a_low_confidence_is_said_wherever_an_answer_is_shown(
    rlsys, model, tmp_path, offset, warned
):
    model = replace(model, calibration=Calibration(0, 0, offset))
    model.save(tmp_path)
    question, page = "Which planet has the most moons?", tmp_path / "why.html"
    command, answer = (
        ("qa", "ask", PLANETS, question, "--model", tmp_path, "--always-answer"),
        model.ask(PLANETS, question, always_answer=True),
    )
    views = [
        " ".join(answer.warnings),
        repr(answer),
        answer._repr_html_(),
        rlsys(*command, "--html", page),
        page.read_text("utf-8"),
        " ".join(json.loads(rlsys(*command, "--json"))["warnings"]),
    ]
    assert {"the table may not answer this question" in view for view in views} == {warned}


def test_ask_takes_a_sheet_and_the_shipped_model_and_prints_a_long_cell_whole(
    rlsys, run, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        storage.models, "SHIPPED", shutil.copytree(run / "model", tmp_path / "qa").parent
    )
    book, long = openpyxl.Workbook(), " ".join(f"word{chr(97 + n % 26)}" for n in range(200))
    for sheet, winner in [(book.active, "Moles"), (book.create_sheet("Cup"), long)]:
        for row in [("Team", "Wins"), ("Otters", 1), ("Herons", 2), (winner, 3)]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert f" {long}\n" in rlsys("qa", "ask", tmp_path / "t.xlsx", MOST_WINS, "--sheet", "Cup")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.ask(PLANETS, None), "a question is text"),
        (lambda model: model.ask(PLANETS, " "), "1 to 200 words"),
        (lambda model: model.ask_many(PLANETS, "Why?"), "use ask"),
        (lambda _: train(EXAMPLE_SET, "run", epohcs=3), "epohcs: Extra inputs"),
        (lambda _: train(EXAMPLE_SET, "run", max_steps=0), "max_steps: Input should be"),
    ],
)
def test_a_mistake_raises_our_own_error(model, call, message):
    with pytest.raises(RlsysError, match=message):
        call(model)
