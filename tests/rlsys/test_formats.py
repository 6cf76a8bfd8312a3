"""What earlier releases stored still opens, answers and resumes. See tests/formats."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import torch

from rlsys.custom.model import Solver
from rlsys.envs.tables.datasets.questions import read_split
from rlsys.learners.tensors import section
from rlsys.parser.model import Parser
from rlsys.qa.evaluation import evaluate
from rlsys.qa.model import Model
from rlsys.storage import DESCRIPTION, read_json, read_tensors, write_tensors
from rlsys.storage.checkpoints import CHECKPOINT
from rlsys.storage.folders import RESULT, RESULTS, RUN_FILE, read_history
from tests.support.commands import COUNTDOWN, ROOT, checkpoint
from tests.support.stages import updates, weights

TRAIN = {
    "qa": "qa train --data questions --config qa.toml",
    "parser": "parser train --grammar grammar --treebank treebank --config parser.toml",
    "custom": f"custom train --env {COUNTDOWN} --config custom.toml",
}
# The last model that was shipped in the language that does not compose.
RELEASED_QA = ROOT / "tests/formats/released-qa"
PREDICT = "qa predict --always-answer"
GRAMMAR = ("parser", "grammar", "treebank", "--config", "grammar.toml", "--out", "grammar")
# Another CPU rounds otherwise, and Adam makes whole steps of that in the few weights whose true
# gradient is 0. So it is the mean gap that tells: under 1e-6 when right, and over 1e-4 when not.
MEAN_GAP = 1e-5


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with zipfile.ZipFile(ROOT / "tests/formats/format-1.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def train(rlsys):
    """Runs a stored run's command again, and gives the steps that it takes."""

    def call(out):
        with updates() as taken:
            rlsys(*TRAIN[out.split("-")[0]].split(), "--actors", 0, "--device", "cpu", "--out", out)
        return taken

    return call


@pytest.fixture
def sweep(rlsys):
    return lambda task: rlsys("sweep", f"{task}-sweep.toml", "--out", f"{task}-sweep")


def mean_gap(ours, theirs):
    assert ours.keys() == theirs.keys()
    return torch.cat([(ours[n].double() - theirs[n].double()).abs().flatten() for n in ours]).mean()


def learned(folder):
    """The weights of a model; of a parser, those of its priority."""
    description = read_json(Path(folder, DESCRIPTION))
    if description["task"] == "parser":
        return {"priority": torch.tensor(list(description["priority"]["weights"].values()))}
    return weights(Path(folder))


def written(folder, pattern="*"):
    """When each file was, but for those that every command renews."""
    files = (path for path in Path(folder).rglob(pattern) if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files if path.name not in (RUN_FILE, ".lock")}


def recorded_table(task):
    return Path(f"{task}-sweep.txt").read_text("utf-8")


def without_times(table):
    rows = [[cell.strip(" -") for cell in line.split("|")] for line in table.splitlines()]
    return [[c for c, name in zip(row, rows[0], strict=True) if name != "CPU ms"] for row in rows]


def test_every_model_opens():
    loaders = {
        "qa": Model.load,
        "parser": Parser.load,
        "custom": lambda f: Solver.load(f, COUNTDOWN),
    }
    folders = [path.parent for path in Path().rglob(DESCRIPTION)]
    assert len(folders) == 16
    for folder in folders:
        assert json.loads((folder / DESCRIPTION).read_text())["format"] == 1
        loaders[read_json(folder / DESCRIPTION)["task"]](folder)


@pytest.mark.parametrize(
    ("answers", "command"),
    [
        ("qa-finished.tsv", f"{PREDICT} questions/train.tsv --model qa-finished"),
        ("qa-sweep.tsv", f"{PREDICT} questions/train.tsv --model qa-sweep"),
        ("grammar.mrg", "parser parse answers/sentences.txt --model grammar"),
        ("parser-finished.mrg", "parser parse answers/sentences.txt --model parser-finished"),
        ("parser-sweep.mrg", "parser parse answers/sentences.txt --model parser-sweep"),
        ("shipped-parser.mrg", "parser parse answers/sentences.txt"),
    ],
)
def test_a_model_gives_the_recorded_answers(rlsys, answers, command):
    assert rlsys(*command.split()) == Path("answers", answers).read_text("utf-8")


def test_the_released_qa_model_gives_the_recorded_answers(rlsys):
    assert not Model.load(RELEASED_QA).language.composes
    printed = rlsys(*PREDICT.split(), "answers/workplace/dev.csv", "--model", RELEASED_QA)
    assert printed == Path("answers/shipped-qa.tsv").read_text("utf-8")


def test_the_released_qa_model_keeps_its_accuracy(shared):
    questions = read_split(shared / "data" / "wtq", "dev")
    tables = set(sorted({question.table for question in questions})[::4])
    grades = evaluate(Model.load(RELEASED_QA), [q for q in questions if q.table in tables])
    # As commit df2eb6c, the last that shipped it, graded the same questions.
    assert (grades.questions, grades.accuracy) == (676, pytest.approx(462 / 676, abs=0.01))


def test_a_solver_earns_the_recorded_reward():
    solver = Solver.load(Path("custom-sweep"), COUNTDOWN)
    beams = solver.solve_many(range(24, 32))
    assert sum(beam[0].reward for beam in beams) / 8 == 0.5
    assert sum(max(solution.reward for solution in beam) for beam in beams) / 8 == 0.625


def test_every_run_and_sweep_has_a_report(rlsys):
    folders = [path.parent for path in Path().glob(f"*-*/{RUN_FILE}")]
    assert len(folders) == 10
    for folder in folders:
        rlsys("report", folder)
        assert "<svg" in (page := (folder / "report.html").read_text("utf-8")) or "<img" in page


@pytest.mark.parametrize("task", ["qa", "parser"])
def test_a_finished_run_is_left_as_it_is(train, task):
    before = written(f"{task}-finished")
    assert not train(f"{task}-finished")
    assert before.items() <= written(f"{task}-finished").items()


def test_a_finished_custom_run_gains_a_model_folder_without_training(train):
    before = learned("custom-finished/best")
    assert not train("custom-finished")
    for folder in ("best", "model"):
        torch.testing.assert_close(learned(f"custom-finished/{folder}"), before, rtol=0, atol=0)


def test_a_finished_grammar_is_left_as_it_is(rlsys):
    before = written("grammar")
    with updates() as taken:
        rlsys(*GRAMMAR)
    assert not taken
    assert before.items() <= written("grammar").items()


@pytest.mark.parametrize("task", TRAIN)
def test_a_finished_sweep_prints_its_table_and_does_no_work(sweep, monkeypatch, task):
    monkeypatch.delattr("rlsys.sweep.run.local_ray")
    before = written(f"{task}-sweep")
    assert sweep(task) == recorded_table(task)
    assert before.items() <= written(f"{task}-sweep").items()


@pytest.mark.parametrize(
    ("task", "model", "steps"),
    [
        ("qa", "model", {"PolicyTrainer": [5, 6, 7, 8], "ScorerTrainer": [0, 1, 2, 3] * 2}),
        ("parser", "model", {"PriorityTrainer": [3, 4, 5]}),
        ("custom", "best", {"CustomTrainer": [4, 5, 6, 7, 8]}),
    ],
    ids=TRAIN,
)
def test_a_paused_run_goes_on_from_its_step_to_the_finished_runs_weights(train, task, model, steps):
    paused, finished = Path(f"{task}-paused"), Path(f"{task}-finished")
    assert train(paused.name) == steps
    assert mean_gap(learned(paused / "model"), learned(finished / model)) < MEAN_GAP
    ours, theirs = ([epoch["step"] for epoch in read_history(run)] for run in (paused, finished))
    assert ours == theirs
    if task != "parser":
        ours, theirs = (section("memory", checkpoint(run)) for run in (paused, finished))
        torch.testing.assert_close({name: ours[name] for name in theirs}, theirs)


@pytest.mark.parametrize(("task", "model"), [("qa", "model"), ("custom", "best")])
def test_the_tolerance_tells_a_resume_that_lost_the_optimisers_state(train, task, model):
    path = Path(f"{task}-paused", CHECKPOINT)
    state, notes = read_tensors(path)
    write_tensors(path, {name: t for name, t in state.items() if "moments" not in name}, notes)
    train(f"{task}-paused")
    gap = mean_gap(learned(f"{task}-paused/model"), learned(f"{task}-finished/{model}"))
    assert gap > 5 * MEAN_GAP


def test_a_run_stopped_between_its_scorers_keeps_the_first(train):
    state, start = (
        read_tensors(Path("qa-paused-ranker/ranker", CHECKPOINT))[0],
        "weights/members.0.",
    )
    first = {name.removeprefix(start): t for name, t in state.items() if name.startswith(start)}
    assert train("qa-paused-ranker") == {"ScorerTrainer": [0, 1, 2, 3]}
    ranker = Model.load("qa-paused-ranker").ranker
    torch.testing.assert_close(dict(ranker.members[0].state_dict()), first, rtol=0, atol=0)
    assert mean_gap(learned("qa-paused-ranker/model"), learned("qa-finished/model")) < MEAN_GAP


def test_a_grammar_stopped_after_its_pcfg_gets_its_guide(rlsys, monkeypatch):
    finished = weights(Path("grammar"))
    Parser(Parser.load("grammar").grammar).save(Path("grammar/pcfg"))
    # Format 1 stored a model as today's does, but for this number.
    description = json.loads(Path("grammar/pcfg", DESCRIPTION).read_text())
    Path("grammar/pcfg", DESCRIPTION).write_text(json.dumps(description | {"format": 1}))
    for name in (DESCRIPTION, "weights.safetensors"):
        Path("grammar", name).unlink()
    monkeypatch.delattr("rlsys.parser.stages.grammar.induce")
    rlsys(*GRAMMAR)
    assert mean_gap(weights(Path("grammar")), finished) < MEAN_GAP
    assert not Path("grammar/pcfg").exists()


def unfinish(task):
    """Take away what a sweep writes last, and give the weights of that model."""
    folder = Path(f"{task}-sweep")
    model = learned(folder / "model")
    shutil.rmtree(folder / "model")
    (folder / RESULTS).unlink()
    return model


@pytest.mark.parametrize("task", TRAIN)
def test_a_sweep_concludes_from_its_stored_trials(sweep, ray_cluster, task):
    model, before = unfinish(task), written(f"{task}-sweep", "*.safetensors")
    assert sweep(task) == recorded_table(task)
    torch.testing.assert_close(learned(f"{task}-sweep/model"), model, rtol=0, atol=0)
    assert before.items() <= written(f"{task}-sweep").items()


@pytest.mark.parametrize(
    ("task", "trials"),
    [
        ("qa", ["policies/stacked/seed-0-fold-1", "rankers/stacked/ours/seed-0"]),
        ("parser", ["policies/infused/lambda-0.001/fold-0", "decoders/chart/4"]),
        ("custom", ["policies/mapo/seed-0"]),
    ],
    ids=TRAIN,
)
def test_a_sweep_finishes_trials_that_lack_their_results(sweep, ray_cluster, task, trials):
    model, before = unfinish(task), written(f"{task}-sweep", CHECKPOINT)
    for trial in trials:
        Path(f"{task}-sweep", trial, RESULT).unlink()
    assert without_times(sweep(task)) == without_times(recorded_table(task))
    torch.testing.assert_close(learned(f"{task}-sweep/model"), model, rtol=0, atol=0)
    assert written(f"{task}-sweep", CHECKPOINT) == before


def test_a_model_keeps_the_fingerprint_by_which_released_runs_know_their_start():
    assert Model.load("qa-finished").fingerprint() == "db810ab38c6b5c84"
