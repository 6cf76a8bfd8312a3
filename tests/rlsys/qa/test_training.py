import json
import os
import shutil
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlsys import runs
from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.pool import Pool
from rlsys.envs.errors import DataError
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.learners.arithmetic import small_network_mode
from rlsys.qa.data import QaSource
from rlsys.qa.evaluation import evaluate
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stages.ranker import load_ranker
from rlsys.qa.task import TASK
from rlsys.settings import Resources, merged
from rlsys.storage import StorageError, read_tensors
from rlsys.storage.folders import claim
from rlsys.training.loop import Limits
from rlsys.training.mapo import MapoRequest
from rlsys.training.schedule import run_stage, run_stages
from rlsys.training.stage import Context, PausedError, main_stage
from tests.support.worlds import QUICK

LOCAL = Resources(actors=0, device="cpu")
FILES = ["last.safetensors", "best/weights.safetensors", "model/weights.safetensors"]
# Most of these tests compare one run with another, and so need each part but no skill.
BRIEF = TrainSettings.model_validate(
    merged(
        QUICK.model_dump(),
        {"drills": 16, "ranker": {"training_width": 8, "strays": 0.1, "encoder": {"width": 16}}},
    )
)


def train(out, data=EXAMPLE_SET, settings=BRIEF, resources=LOCAL):
    return runs.train(TASK, out, QaSource(data=data), settings, resources)


def new_context(folder):
    return Context(folder, Pool(TASK.load_data(QaSource())))


def same_tensors(left, right):
    (ours, _), (theirs, _) = read_tensors(left), read_tensors(right)
    return ours.keys() == theirs.keys() and all(
        torch.equal(ours[name], theirs[name]) for name in ours
    )


def changed(settings, **changes):
    return type(settings).model_validate(settings.model_dump() | changes)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(folder)
    return folder


def test_it_learns_to_answer_questions_on_unseen_tables(run):
    model, questions = Model.load(run), read_split(EXAMPLE_SET, "test")
    assert model.ranker is not None
    assert evaluate(model, questions).accuracy > 0.85
    assert evaluate(model.without_ranker(), questions).accuracy > 0.85


@pytest.mark.parametrize("objective", ["mml", "hard_em", "iml", "reinforce"])
def test_each_other_objective_learns(tmp_path, objective):
    settings = TrainSettings.model_validate(
        {"min_steps": 90, "update": {"objective": objective}, "ranker": {"kind": "none"}}
    )
    # An untrained policy gets about a tenth.
    assert (
        evaluate(train(tmp_path, settings=settings), read_split(EXAMPLE_SET, "dev")).accuracy > 0.25
    )


def test_it_learns_an_answer_that_is_a_table_and_whose_program_only_the_beam_finds(
    tmp_path, caplog
):
    random, question = np.random.default_rng(0), "What are the total tons by crop?"

    def harvest():
        crops = random.permutation(["rye", "oats", "flax"] * 2)
        tons, acres = random.integers(1, 99, (2, len(crops)))
        frame = pd.DataFrame({"Crop": crops, "Tons": tons, "Acres": acres})
        totals = frame.groupby("Crop").Tons.sum()
        return frame, [[crop, str(total)] for crop, total in totals.items()]

    with (tmp_path / "q.jsonl").open("w") as file:
        for number in range(10):
            frame, answer = harvest()
            frame.to_csv(tmp_path / f"{number}.csv", index=False)
            record = {"question": question, "table": f"{number}.csv", "answer": answer}
            print(json.dumps(record), file=file)
    settings = changed(BRIEF, min_steps=40, drills=0, search={}, ranker={"kind": "none"})
    with caplog.at_level("INFO", "rlsys"):
        model = train(tmp_path / "run", tmp_path / "q.jsonl", settings)
    assert "8 of 8 training questions have a rewarded program, and for 8 only" in caplog.text
    frame, expected = harvest()
    answer = model.ask(frame, question, always_answer=True)
    assert (answer.columns, sorted(map(list, answer.rows))) == (("Crop", "sum(Tons)"), expected)


def test_drills_take_turns_keep_their_one_program_and_use_no_dev_table(tmp_path):
    context, settings = new_context(tmp_path), changed(BRIEF, drills=60, drill_share=0.15)
    corpus = context.data.corpus
    training = corpus.subset("train")
    drills = corpus.drills(training, settings.drill_count(training.size), 0)
    dev_tables = {problem.table for problem in corpus.problems(corpus.subset("dev").indices)}
    assert dev_tables.isdisjoint(drill.problem.table for drill in drills)

    trainer = main_stage(TASK.stages(settings, context.data)).trainer(context)
    passes = [set(chain.from_iterable(trainer._batches(number))) for number in range(3)]
    drills_per_pass = {len(questions - set(training.indices)) for questions in passes}
    assert drills_per_pass == {round(0.15 * training.size)}
    assert set.union(*passes) == set(range(training.size + len(drills)))
    with start_workers(trainer, Placement()) as (_, run_epoch):
        run_epoch(lambda _: True)
    for drill, record in zip(drills, trainer.memory.records[training.size :], strict=True):
        assert record.rewarded.tolist() == [drill.actions.tolist()]


def test_one_seed_gives_identical_weights_and_another_does_not(unbroken, tmp_path):
    train(tmp_path / "same")
    train(tmp_path / "other", settings=changed(BRIEF, seed=1))
    assert all(same_tensors(unbroken / name, tmp_path / "same" / name) for name in FILES)
    assert not any(same_tensors(unbroken / name, tmp_path / "other" / name) for name in FILES)


def test_a_stopped_and_resumed_run_equals_an_unbroken_one(unbroken, tmp_path):
    for limit in [{"max_seconds": 1e-9}, {"max_steps": 5}, {"max_steps": 8}]:
        assert train(tmp_path, resources=changed(LOCAL, **limit)).ranker is None
        assert read_tensors(tmp_path / FILES[0])[0]["learner/steps"] == limit.get("max_steps", 1)
    train(tmp_path)
    assert all(same_tensors(unbroken / name, tmp_path / name) for name in FILES)


@pytest.mark.parametrize(
    ("file", "whole_writes"),
    [
        ("run.json", 0),
        ("exploration-*/last.safetensors", 0),
        ("best/model.json", 0),
        ("last.safetensors", 1),
        ("result.json", 0),
        ("ranker/1/last.safetensors", 0),
        ("results.json", 0),
        ("model/model.json", 0),
    ],
)
def test_a_run_whose_disk_fails_in_a_write_resumes_whole(
    unbroken, tmp_path, monkeypatch, file, whole_writes
):
    remaining = iter(range(whole_writes))

    def fail_at_last(_):
        if any(tmp_path.glob(f"{file}.partial")) and next(remaining, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_at_last)
        with pytest.raises(StorageError, match="No space left"):
            train(tmp_path)
    train(tmp_path)
    assert all(same_tensors(unbroken / name, tmp_path / name) for name in FILES)


def test_other_settings_other_data_and_other_folders_are_refused(unbroken, tmp_path):
    with pytest.raises(StorageError, match=r"settings\.epochs was 3, now 4"):
        train(unbroken, settings=changed(BRIEF, epochs=4))
    data = shutil.copytree(EXAMPLE_SET, tmp_path / "data")
    train(unbroken, data)
    with (data / "tables" / "league.csv").open("a") as table:
        table.write("Moles,1,East,1\n")
    with pytest.raises(StorageError, match="data was"):
        train(unbroken, data)
    with pytest.raises(StorageError, match="not a run"):
        train(data)


def test_two_commands_cannot_share_a_folder(tmp_path):
    with claim(tmp_path, {}), pytest.raises(StorageError, match="another command"):
        train(tmp_path)


def test_unreachable_answers_and_broken_tables_are_counted_and_training_goes_on(tmp_path, caplog):
    data = shutil.copytree(EXAMPLE_SET, tmp_path / "data")
    with (data / "train.tsv").open("a") as questions:
        questions.write(
            "x-1\tWho won?\ttables/league.csv\tNobody we know\n"
            "x-2\tWho won?\ttables/gone.csv\tOtters\n"
        )
    (data / "tables" / "stores.csv").write_text('a,b\n1,"2\n')
    with caplog.at_level("INFO", "rlsys"):
        model = train(tmp_path / "run", data, changed(BRIEF, search={}))
    assert "152 of 154 training questions have a rewarded program; 2 have none" in caplog.text
    assert "gone.csv: No such file" in caplog.text
    assert "stores.csv:2" in caplog.text

    grades = evaluate(model, read_split(data, "dev"))
    assert (grades.questions, grades.unanswered) == (38, 19)
    history = json.loads((tmp_path / "run" / "history.json").read_text())["epochs"]
    assert 0 < max(epoch["dev/accuracy"] for epoch in history) <= 0.5


def test_data_with_nothing_to_learn_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nx,y\n")
    for split in ("train", "dev"):
        (tmp_path / f"{split}.tsv").write_text(
            "id\tutterance\tcontext\ttargetValue\n1\twhat?\tt.csv\tz\n"
        )
    with pytest.raises(DataError, match="nothing to learn"):
        train(tmp_path / "run", tmp_path, changed(BRIEF, search={}))


def test_every_logged_metric_is_documented(run, pytestconfig):
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Tags()["scalars"]
    manual = (pytestconfig.rootpath / "docs" / "configuration.md").read_text("utf-8")
    assert "dev/accuracy" in logged
    assert [name for name in logged if f"`{name}`" not in manual] == []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_both_learners_train_on_a_gpu(tmp_path):
    model = train(
        tmp_path,
        settings=TrainSettings(min_steps=150),
        resources=Resources(actors=0, device="cuda"),
    )
    assert evaluate(model, read_split(EXAMPLE_SET, "dev")).accuracy > 0.85


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("mixed", [False, True])
def test_a_step_on_a_gpu_never_waits_for_it(tmp_path, mixed):
    context, settings = new_context(tmp_path), changed(BRIEF, update={"mixed_precision": mixed})
    trainer = main_stage(TASK.stages(settings, context.data)).trainer(context)
    assignment = Assignment([0, 1], trainer.memory.records[:2], Budget(1, 2, 1), [0, 1])
    (sample,) = trainer.make_actor(trainer.network).sample(MapoRequest([assignment], 0, 1))
    learner, (batch,) = trainer.make_learner(trainer.network.cuda()), sample.batches
    learner.update(batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics = learner.update(replace(batch, progress=0.1, seed=1))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metrics["loss"].isfinite()


def test_the_two_folds_of_a_stacked_run_train_on_different_tables(tmp_path):
    ranker = changed(BRIEF.ranker, folds=2, members=1)
    assert train(tmp_path, settings=changed(BRIEF, epochs=1, ranker=ranker)).ranker is not None
    questions, seen = read_split(EXAMPLE_SET, "train"), []
    for fold in (tmp_path / "folds").iterdir():
        # Each rollout tries new programs, so the checkpoint shows which questions had one.
        # The drills come after them.
        ends = read_tensors(fold / FILES[0])[0]["memory/tried_ends"][: len(questions)]
        tried = ends.diff(prepend=torch.zeros(1)).nonzero()
        seen.append({questions[index].table for index in tried})
    first, second = seen
    assert first
    assert second
    assert first.isdisjoint(second)


@small_network_mode()
def test_a_ranker_keeps_its_whole_scorers_and_resumes_within_the_next(unbroken, tmp_path):
    context = new_context(tmp_path)
    first, second = scorers = TASK.stages(BRIEF, context.data)
    run_stages([first], context)
    with pytest.raises(PausedError):
        run_stage(second, replace(context, limits=Limits(steps=2)))
    assert read_tensors(context.folder(second) / FILES[0])[0]["learner/steps"] == 2
    written = (context.folder(first) / FILES[0]).stat().st_mtime_ns

    run_stages(scorers, new_context(tmp_path))
    assert (context.folder(first) / FILES[0]).stat().st_mtime_ns == written
    resumed, whole = load_ranker(scorers, context), Model.load(unbroken).ranker
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_scorer_starts_from_the_policy_unless_that_saw_what_is_held_out(tmp_path):
    width = {"encoder": {"width": BRIEF.encoder.width}, "epochs": 4, "min_steps": 0}
    settings = TrainSettings.model_validate(merged(BRIEF.model_dump(), {"ranker": width}))
    context = new_context(tmp_path)
    warm = TASK.stages(settings, context.data)[0]
    run_stages([warm.policy], context)
    cold = replace(warm, held_out=warm.held_out + context.data.corpus.folds(("train",), 4)[0])
    trainers = [stage.trainer(context) for stage in (warm, cold)]
    start = warm.policy.load(context).encoder.column_input.weight
    is_copy = [torch.equal(t.network.encoder.column_input.weight, start) for t in trainers]
    assert is_copy == [True, False]
    assert 2 * trainers[0].total_steps == trainers[1].total_steps
