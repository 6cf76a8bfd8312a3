"""Table QA sweeps on Ray, over a quarter of the example set."""

import json
import shutil
import tomllib

import pytest

from rlsys import Model, train
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.qa.corpus import Corpus
from rlsys.qa.results import table_of
from rlsys.reports.tables import as_markdown
from rlsys.storage import read_json, read_tensors, write_atomically
from rlsys.storage.folders import claim
from rlsys.sweep.run import read_sweep, run_sweep

pytestmark = pytest.mark.usefixtures("ray_cluster")

POLICY = """epochs = 2, min_steps = 0, batch_size = 16, drills = 8, encoder.width = 16, \
search = { enumerated = 5, stored = 8 }"""
RANKER = "epochs = 2, min_steps = 0, members = 1, training_width = 8, encoder.width = 16"
DAMAGED = "policies/broken/seed-0/last.safetensors"
DATED = "dated\twhat were the sales in march?\ttables/dated.csv\t5"
# They name nothing in their table, but are so easy that even a weak model grows sure of them.
FOREIGN = [
    f"{noun}\twhat is the largest {noun}?\ttables/tiny.csv\tash"
    for noun in "ocean desert island lake river forest volcano glacier".split()
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Its dev split has a question that gets no guess, and some whose confidence is capped."""
    folder = tmp_path_factory.mktemp("questions")
    shutil.copytree(EXAMPLE_SET / "tables", folder / "tables")
    (folder / "tables/dated.csv").write_text("Date,Sales\n01/02/2024,3\n03/04/2024,5\n")
    (folder / "tables/tiny.csv").write_text("Name\nash\n")
    for split, extra in [("train", FOREIGN), ("dev", [*FOREIGN, DATED])]:
        lines = (EXAMPLE_SET / f"{split}.tsv").read_text().splitlines()
        (folder / f"{split}.tsv").write_text("\n".join([*lines[::4], *extra]))
    return folder


def sweep(folder, data, text):
    (folder / "sweep.toml").write_text(text)
    return run_sweep(read_sweep(folder / "sweep.toml", data=data), folder / "out")


def evaluated(rlsys, data, model, *flags):
    return json.loads(rlsys("qa", "evaluate", "--data", data, "--model", model, "--json", *flags))


@pytest.fixture(scope="module")
def search(tmp_path_factory, data, ray_cluster):
    folder = tmp_path_factory.mktemp("search")
    ranker = f"{RANKER}, learning_rate = {{ grid = [1e-3, 1e-2] }}"
    with pytest.MonkeyPatch.context() as patch:
        # The exploration and the beams are kept, to show where they were made.
        patch.setattr("rlsys.sweep.search.remove_scratch", lambda *_: None)
        result = sweep(folder, data, f"settings = {{ {POLICY}, ranker = {{ {ranker} }} }}")
    return folder / "out", result


def test_a_search_over_a_rankers_setting_shares_the_exploration_policy_and_beams(search):
    out, ((header, *rows), failures) = search
    assert not failures
    assert header[:2] == ["ranker.learning_rate", "dev/accuracy"]
    assert sorted(row[0] for row in rows) == ["0.001", "0.01"]
    for name in ("exploration-*", "best", "marked-beams-*"):
        assert [path.parent for path in out.rglob(name)] == [out / "shared"]
    trials = list(out.glob("policies/*/seed-0"))
    assert [{path.name for path in trial.iterdir()} - {".lock"} for trial in trials] == [
        {"ranker", "dev"}
    ] * 2
    first, second = (read_tensors(trial / "ranker/0/weights.safetensors")[0] for trial in trials)
    assert not all(first[name].equal(second[name]) for name in first)


def test_a_searchs_model_is_that_of_a_run_with_its_best_settings(search, data, tmp_path):
    out, _ = search
    rate = read_json(out / "results.json")["best"]["settings"]["ranker"]["learning_rate"]
    settings = tomllib.loads(
        f"all = {{ {POLICY}, ranker = {{ {RANKER}, learning_rate = {rate} }} }}"
    )
    alone = train(data, tmp_path, actors=0, device="cpu", **settings["all"])
    assert Model.load(out).fingerprint() == alone.fingerprint()


@pytest.fixture(scope="module")
def arms(tmp_path_factory, data, ray_cluster):
    """A sweep that is resumed, and finds the checkpoint of one of its two arms damaged."""
    folder = tmp_path_factory.mktemp("arms")
    (folder / "sweep.toml").write_text(
        f"""
        [arms.broken]
        train = {{ {POLICY} }}
        rankers.ours = {{ {RANKER} }}
        [arms.sound]
        train = {{ {POLICY} }}
        rankers.ours = {{ {RANKER} }}
        """
    )
    plan, out = read_sweep(folder / "sweep.toml", data=data), folder / "out"
    task, source, settings = plan
    identity = {"kind": "qa sweep", **settings.fingerprints(task, task.load_data(source))}
    with claim(out, identity | {"settings": settings}):
        write_atomically(out / DAMAGED, b"damaged")
    return out, run_sweep(plan, out)


def test_an_arm_that_fails_is_reported_and_the_others_results_are_kept(arms, rlsys):
    out, ((_, *rows), failures) = arms
    assert list(failures) == ["policies/broken/seed-0"]
    assert f"cannot read {out / DAMAGED}" in failures["policies/broken/seed-0"]
    assert [row[:2] for row in rows] == [("sound", "policy"), ("sound", "policy + ours")]
    assert Model.load(out).ranker is not None
    rlsys("report", out)
    assert "policies/broken/seed-0" in (out / "report.html").read_text("utf-8")


def test_a_table_with_no_rows_keeps_its_header():
    assert as_markdown(table_of({"rows": []})).startswith("| arm | system |")


def assert_declines_and_caps(model, data):
    problems = [example.problem for example in Corpus.read(data, ["dev"]).examples]
    pairs = list(zip(model.solve(problems), model.answer(problems), strict=True))
    told = [(raw, answer) for raw, answer in pairs if answer.has_guess]
    assert len(told) == len(pairs) - 1
    assert any(answer.confidence < raw.confidence for raw, answer in told)


def test_a_searchs_grades_are_those_that_evaluate_gives(search, data, rlsys):
    out, ((header, best, _), _) = search
    assert_declines_and_caps(Model.load(out), data)
    printed = evaluated(rlsys, data, out)
    names = ("accuracy", "oracle_accuracy", "calibration_error", "right", "wrong", "declined")
    grades = {f"dev/{name}": printed[name] for name in names}
    trial = read_json(out / "results.json")["best"]["trial"]
    stored = read_json(out / trial / "dev/result.json")
    assert stored == pytest.approx(grades, abs=1e-6)
    assert dict(zip(header[1:-1], best[1:-1], strict=True)) == {
        name: f"{value:.3f}" for name, value in grades.items()
    }


def test_an_arms_grades_are_those_that_evaluate_gives(arms, data, rlsys):
    out, _ = arms
    assert_declines_and_caps(Model.load(out), data)
    alone, ranked = (row["figures"] for row in read_json(out / "results.json")["rows"])
    names = {"dev": "accuracy", "beam oracle": "oracle_accuracy"}
    for figures, flags, shown in [
        (alone, ["--no-ranker"], names),
        (ranked, [], names | {"calibration error": "calibration_error"}),
    ]:
        grades = evaluated(rlsys, data, out, *flags)
        assert grades["unanswered"] == 1
        for figure, name in shown.items():
            assert figures[figure] == pytest.approx([100 * grades[name]], abs=1e-4)
