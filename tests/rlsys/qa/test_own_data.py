import csv
import json
import shutil

import numpy as np
import pytest
import torch

from rlsys import Model, RlsysError, read_table, storage, train
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.features.question import word_code
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker
from rlsys.qa.evaluation import evaluate
from rlsys.qa.stages.fine_tuning import with_words

SHORT = {"epochs": 2, "min_steps": 6, "ranker": {"epochs": 1, "min_steps": 3}}
PAIRS = [
    ("Who had the highest sales?", "Cy"),
    ("What were the sales of Ada?", "1200.5"),
    ("When did Bo start?", "2024-03-05"),
    ("What are the total sales?", "$4,500.75"),
]


def questions_file(folder, pairs):
    (folder / "t.csv").write_text(
        'Name,Sales,Start\nAda,"$1,200.50",1 May 2023\nBo,$300.25,5 March 2024\n'
        'Cy,"$3,000.00",9 June 2022\n'
    )
    with (folder / "q.csv").open("w", newline="") as file:
        rows = [(question, "t.csv", answer) for question, answer in pairs]
        csv.writer(file).writerows([("question", "table", "answer"), *rows])
    return folder / "q.csv"


def unsolved(run):
    with (run / "unsolved.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["id"], row["question"], row["answer"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("count", [1, 2])
def test_a_file_of_two_or_three_lines_trains(tmp_path, count):
    model = train(questions_file(tmp_path, PAIRS[:count]), tmp_path / "run", **SHORT)
    assert model.ask(tmp_path / "t.csv", PAIRS[0][0], always_answer=True).items
    assert unsolved(tmp_path / "run") == []


@pytest.mark.parametrize("in_dev", [False, True])
def test_a_missing_table_stops_no_run_whichever_split_it_is_in(tmp_path, in_dev):
    data = questions_file(tmp_path, PAIRS)
    text = data.read_text()
    for number in range(100):
        data.write_text(f"{text}Who is {number}?,gone.csv,Ada\n")
        if (read_split(data, "dev")[0].table.name == "gone.csv") == in_dev:
            break
    train(data, tmp_path / "run", **SHORT)
    assert unsolved(tmp_path / "run") == [("6", f"Who is {number}?", "Ada")]


def test_a_ranker_with_nothing_to_learn_is_left_out(tmp_path):
    # The policy stays untrained, so its narrow beam holds only wrong programs.
    data = questions_file(tmp_path, [("What are the total sales of Ada or Bo?", "$1,500.75")])
    settings = {"epochs": 1, "min_steps": 0, "drills": 0, "ranker": {"training_width": 2}}
    model = train(data, tmp_path / "run", update={"learning_rate": 1e-9}, **settings)
    assert model.ranker is None
    assert (tmp_path / "run" / "model" / "model.json").exists()


def test_twenty_pairs_and_a_table_are_explored_and_the_unreachable_listed(tmp_path, caplog):
    reachable = [(f"{'So ' * n}{question}", answer) for question, answer in PAIRS for n in range(4)]
    hopeless = [("=1+1 who?", "@Zed"), ("Who is é?", "-77.7"), ("Who?", "+A1"), ("Why?", "Zed")]
    data = questions_file(tmp_path, hopeless + reachable)
    with caplog.at_level("INFO", "rlsys"):
        train(data, tmp_path / "run", **SHORT)
    lost = sum(q.text in dict(hopeless) for q in read_split(data, "train"))
    assert f"{16 - lost} of 16 training questions have a rewarded program" in caplog.text
    assert "5: 'Why?' -> 'Zed'" in caplog.text
    assert sorted(unsolved(tmp_path / "run")) == [
        ("2", "'=1+1 who?", "'@Zed"),
        ("3", "Who is é?", "-77.7"),
        ("4", "Who?", "'+A1"),
        ("5", "Why?", "Zed"),
    ]


def test_evaluate_grades_the_whole_file_and_names_a_broken_table(rlsys, run, tmp_path, caplog):
    shutil.copy(EXAMPLE_SET / "tables" / "planets.csv", tmp_path)
    (tmp_path / "broken.csv").write_text('a,b\n1,"2\n')
    rows = [f"Which planet has the most moons{'?' * n},planets.csv,saturn" for n in range(9)]
    data = tmp_path / "q.csv"
    data.write_text("\n".join(["question,table,answer", *rows, "Who?,broken.csv,1"]))
    evaluate(Model.load(run), read_split(data))
    assert "broken.csv" in caplog.text
    command = ("qa", "evaluate", "--data", data, "--model", run, "--json")
    grades = json.loads(rlsys(*command))
    assert (grades["questions"], grades["unanswered"], grades["accuracy"]) == (10, 1, 0.9)
    assert json.loads(rlsys(*command, "--split", "dev"))["questions"] == 2
    assert "no test split" in rlsys(*command, "--split", "test", status=1)


def test_predict_needs_no_answers(rlsys, run, tmp_path):
    shutil.copy(EXAMPLE_SET / "tables" / "planets.csv", tmp_path)
    (tmp_path / "q.csv").write_text(
        "Table,Question\nplanets.csv,Which planet has the most moons?\nplanets.csv,\ngone.csv,Who?"
    )
    assert rlsys("qa", "predict", tmp_path / "q.csv", "--model", run) == "2\tSaturn\n3\n4\n"


def test_new_words_change_no_score_until_they_are_trained(run):
    model, words = Model.load(run), ["zebra", "aardvark", "moons"]
    codes = np.array(sorted(map(word_code, words)), np.int32)
    (policy,), ranker = model.policies, model.ranker
    wider = Model(
        (Policy.from_weights(policy.encoder.settings, with_words(policy.state_dict(), codes)),),
        Ranker.from_weights(ranker.settings, with_words(ranker.state_dict(), codes)),
    )
    for name, vocabulary in wider.ranker.named_buffers():
        assert not name.endswith("vocabulary") or np.isin(codes, vocabulary).all()
    table = read_table(EXAMPLE_SET / "tables" / "planets.csv")
    problem = ProblemMaker(table).pose("Which zebra planet has the most aardvark moons?")
    before, after = (each.solve([problem])[0].beam for each in (model, wider))
    np.testing.assert_array_equal([c.step_scores for c in before], [c.step_scores for c in after])


def test_fine_tuning_keeps_what_the_model_knew_and_is_tied_to_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr("rlsys.qa.task.is_better", lambda *_: True)
    monkeypatch.setattr(
        storage.models, "SHIPPED", shutil.copytree(run / "model", tmp_path / "qa").parent
    )
    start, data, out = Model.load(run), questions_file(tmp_path, PAIRS), tmp_path / "run"
    tuned = train(data, out, init="default", **SHORT)
    assert evaluate(tuned, read_split(EXAMPLE_SET, "dev")).accuracy > 0.85
    assert tuned.calibration == start.calibration
    for old, new in [(start.policies[0], tuned.policies[0]), (start.ranker, tuned.ranker)]:
        pairs = zip(old.parameters(), new.parameters(), strict=True)
        assert 0 < max((a - b).abs().max() for a, b in pairs if a.shape == b.shape) < 0.01

    assert train(data, out, init=start, **SHORT).fingerprint() == tuned.fingerprint()
    with pytest.raises(RlsysError, match="init was"):
        train(data, out, init=tuned, **SHORT)


def test_the_networks_of_a_start_are_taken_and_cannot_be_resized(tmp_path):
    data, small = questions_file(tmp_path, PAIRS), {"width": 32}
    ranker = SHORT["ranker"] | {"members": 1, "encoder": small}
    start = train(data, tmp_path / "start", **SHORT | {"encoder": small, "ranker": ranker})
    tuned = train(data, tmp_path / "tuned", init=tmp_path / "start", **SHORT)
    torch.testing.assert_close(
        tuned.ranker.state_dict(), start.ranker.state_dict(), atol=0.01, rtol=0
    )
    assert tuned.policies[0].encoder.settings.width == 32
    with pytest.raises(RlsysError, match="the networks are those of that model"):
        train(data, tmp_path / "wide", init=start, encoder={"width": 64})
    assert not (tmp_path / "wide").exists()
