import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.envs.tables.datasets.scoring import is_correct
from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.syntax import parse_program

PLANETS = EXAMPLE_SET / "tables" / "planets.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes).get("class")))
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_ask_prints_an_answer_whose_program_gives_it(rlsys, run):
    shown = json.loads(
        rlsys("qa", "ask", PLANETS, "Which planet has the most moons?", "--model", run, "--json")
    )
    assert (shown["answer"], shown["cells"]) == (["Saturn"], [[5, 0]])
    assert 0.5 < shown["confidence"] <= 1
    assert parse_program(shown["program"], read_table(PLANETS)).run().answer == ("Saturn",)
    assert shown["english"] in rlsys(
        "qa", "ask", PLANETS, "Which planet has the most moons?", "--model", run
    )


def test_predictions_ignore_the_answers_and_score_as_evaluate_says(rlsys, run, tmp_path):
    original = (EXAMPLE_SET / "test.tsv").read_text().splitlines()
    blanked = [original[0], *(line.rpartition("\t")[0] + "\t" for line in original[1:])]
    (tmp_path / "blank.tsv").write_text("\n".join(blanked))
    predict = ("qa", "predict", "--model", run, "--always-answer")
    printed = rlsys(*predict, EXAMPLE_SET / "test.tsv")
    assert printed == rlsys(*predict, tmp_path / "blank.tsv", "--tables", EXAMPLE_SET)

    lines = zip(read_split(EXAMPLE_SET, "test"), printed.splitlines(), strict=True)
    right = [
        line.startswith(f"{q.id}\t") and is_correct(q.answer, line.split("\t")[1:])
        for q, line in lines
    ]
    grades = json.loads(
        rlsys("qa", "evaluate", "--data", EXAMPLE_SET, "--split", "test", "--model", run, "--json")
    )
    assert (grades["accuracy"], grades["questions"]) == (sum(right) / 38, 38)


def test_predict_prints_one_line_for_each_question_whatever_its_table(rlsys, run, tmp_path):
    (tmp_path / "t.csv").write_text('Team,Wins\n"Two\nlines\there",9\nOther,1\nThird,2\n')
    rows = [
        "id\tutterance\tcontext",
        "a\tWho?\tgone.csv",
        "b\tWhich team has the most wins?\tt.csv",
        "c\t?\tt.csv",
    ]
    (tmp_path / "q.tsv").write_text("\n".join(rows))
    assert rlsys("qa", "predict", tmp_path / "q.tsv", "--model", run) == "a\nb\tTwo lines here\nc\n"


def test_a_model_folder_moves_and_needs_no_flags(rlsys, tmp_path):
    (tmp_path / "small.toml").write_text(
        'epochs = 5\nmin_steps = 0\nencoder.width = 48\nranker = { preset = "paper", folds = 0 }'
    )
    rlsys(
        "qa", "train", "--out", tmp_path / "run", "--config", tmp_path / "small.toml", "--epochs", 2
    )
    settings = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]
    assert (settings["epochs"], settings["encoder"]["width"], settings["ranker"]["batch_size"]) == (
        2,
        48,
        16,
    )

    before = rlsys("qa", "evaluate", "--data", EXAMPLE_SET, "--model", tmp_path / "run", "--json")
    moved = shutil.move(tmp_path / "run" / "model", tmp_path / "moved")
    assert {path.name for path in moved.iterdir()} == {"model.json", "weights.safetensors"}
    archive = shutil.make_archive(tmp_path / "model", "zip", moved)
    assert "give a folder with model.json" in rlsys(
        "qa", "evaluate", "--data", EXAMPLE_SET, "--model", archive, status=1
    )
    for path in (moved, moved / "model.json"):
        assert rlsys("qa", "evaluate", "--data", EXAMPLE_SET, "--model", path, "--json") == before


def test_the_explanation_marks_its_cells_and_keeps_markup_as_text(rlsys, run, tmp_path):
    script = "<script>alert(1)</script>"
    (tmp_path / "t.csv").write_text(f"Team{script},Wins\n{script},9\nOther,1\nThird,2\n")
    question = "Which team has the most wins? <img src=//x>"
    flags = ("--model", run, "--always-answer", "--html", tmp_path / "why.html")
    rlsys("qa", "ask", tmp_path / "t.csv", question, *flags)
    page = Page(tmp_path / "why.html")
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert {script, question} <= set(page.texts)
    assert ("td", "used") in page.tags
    assert ("code", "token") in page.tags


def test_a_report_stands_alone(rlsys, run):
    assert rlsys("report", run).strip() == str(run / "report.html")
    page = Page(run / "report.html")
    assert {"policy", "100.0%"} <= set(page.texts)
    assert [link[:10] for link in page.links] == ["data:image"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qa", "ask", PLANETS, "why?", "--model", PLANETS], "no model at"),
        (["qa", "ask", "gone.csv", "why?"], "gone.csv: No such file"),
        (["qa", "train", "--out", "run", "--data", "gone"], "gone: no such file or folder"),
        (["qa", "train", "--out", "run", "--data", "."], "found neither"),
        (["qa", "train", "--out", "run", "--data", PLANETS], "lacks question, table, answer"),
        (["qa", "train", "--out", "run", "--init", "gone"], "no model at gone"),
        (
            ["qa", "train", "--out", "run", "--config", "typo.toml"],
            "typo.toml: epohcs: Extra inputs",
        ),
        (["qa", "train", "--out", "run", "--config", PLANETS], "not valid TOML"),
        (["qa", "train", "--out", "run", "--epochs", "0"], "epochs: Input should be greater"),
        (["sweep", "huge.toml", "--out", "run"], "each trial asks for 4096 CPUs"),
        (["report", "."], "not a run or a sweep"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(
    rlsys, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.toml").write_text("epohcs = 3")
    (tmp_path / "huge.toml").write_text("trial.cpus = 4096\n[arms.a]")
    assert message in rlsys(*arguments, status=1)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_damaged_model_is_named(rlsys, run, tmp_path, name):
    damaged = shutil.copytree(run / "model", tmp_path / "model") / name
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert f"cannot read {damaged}" in rlsys(
        "qa", "ask", PLANETS, "why?", "--model", damaged.parent, status=1
    )


def test_training_without_actors_and_asking_never_import_ray(tmp_path):
    program = f"""
import sys
from rlsys.cli import main
assert main(["qa", "train", "--out", {str(tmp_path)!r}, "--actors", "0", "--max-steps", "2"]) == 0
assert main(["qa", "ask", {str(PLANETS)!r}, "why?", "--model", {str(tmp_path)!r}]) == 0
print("ray" in sys.modules)
"""
    finished = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert finished.stdout.splitlines()[-1] == "False"
