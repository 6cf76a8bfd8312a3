import json
import shutil
from itertools import chain

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlsys import storage
from rlsys.envs.errors import DataError
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.learners.mapo.update import shards_of
from rlsys.learners.tensors import CPU
from rlsys.qa.corpus import Corpus
from rlsys.qa.evaluation import evaluate
from rlsys.qa.model import Model
from rlsys.qa.ranker_run import train_ranker
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stacking import lessons_of
from rlsys.qa.trainer import Mapo, Trainer, explore
from rlsys.qa.training import train
from rlsys.settings import Resources
from rlsys.storage import StorageError, read_tensors
from rlsys.system.crew import LocalCrew
from rlsys.system.run import Limits
from tests.support.worlds import QUICK

LOCAL = Resources(actors=0, device="cpu")
FILES = ["last.safetensors", "best/weights.safetensors", "model/weights.safetensors"]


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
    train(folder, settings=QUICK, resources=LOCAL)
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
        evaluate(
            train(tmp_path, settings=settings, resources=LOCAL), read_split(EXAMPLE_SET, "dev")
        ).accuracy
        > 0.25
    )


def test_drills_take_turns_keep_their_one_program_and_use_no_dev_table():
    corpus = Corpus.read(EXAMPLE_SET, ["train", "dev"])
    training, settings = corpus.subset("train"), changed(QUICK, drills=60, drill_share=0.15)
    drills = corpus.drills(training, settings.drill_count(training.size), 0)
    drilled = {drill.problem.table for drill in drills}
    assert drilled.isdisjoint(own.table for own in corpus.problems(corpus.subset("dev").indices))

    examples = corpus.examples[: training.size]
    data = examples + [drill.example for drill in drills]
    crew = LocalCrew(Mapo.of(data, settings), data, CPU)
    memory = explore(crew, len(examples), settings.search)
    trainer = Trainer(settings, crew, examples, memory, training.indices, 0, drills)
    passes = [set(chain.from_iterable(trainer._batches(number))) for number in range(3)]
    assert all(len(own - set(training.indices)) == round(0.15 * training.size) for own in passes)
    assert set.union(*passes) == set(range(len(data)))
    trainer.run_epoch(lambda _: True)
    for drill, record in zip(drills, trainer.memory.records[len(examples) :], strict=True):
        assert record.rewarded.tolist() == [drill.actions.tolist()]


def test_one_seed_gives_identical_weights_and_another_does_not(unbroken, tmp_path):
    train(tmp_path / "same", settings=QUICK, resources=LOCAL)
    train(tmp_path / "other", settings=changed(QUICK, seed=1), resources=LOCAL)
    assert all(same_tensors(unbroken / name, tmp_path / "same" / name) for name in FILES)
    assert not any(same_tensors(unbroken / name, tmp_path / "other" / name) for name in FILES)


def test_a_stopped_and_resumed_run_equals_an_unbroken_one(unbroken, tmp_path):
    for limit in [{"max_seconds": 1e-9}, {"max_steps": 5}, {"max_steps": 8}]:
        assert train(tmp_path, settings=QUICK, resources=changed(LOCAL, **limit)).ranker is None
        assert read_tensors(tmp_path / FILES[0])[0]["learner/steps"] == limit.get("max_steps", 1)
    train(tmp_path, settings=QUICK, resources=LOCAL)
    assert all(same_tensors(unbroken / name, tmp_path / name) for name in FILES)


@pytest.mark.parametrize("writes", [0, 1, 2, 5, 12, 14, 15])
def test_a_run_whose_disk_fails_in_a_write_resumes_whole(unbroken, tmp_path, monkeypatch, writes):
    remaining = iter(range(writes))

    def fail_at_last(_):
        if next(remaining, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storage.os, "fsync", fail_at_last)
        with pytest.raises(StorageError, match="No space left"):
            train(tmp_path, settings=QUICK, resources=LOCAL)
    train(tmp_path, settings=QUICK, resources=LOCAL)
    assert all(same_tensors(unbroken / name, tmp_path / name) for name in FILES)


def test_other_settings_other_data_and_other_folders_are_refused(unbroken, tmp_path):
    with pytest.raises(StorageError, match=r"settings\.epochs was 3, now 4"):
        train(unbroken, settings=changed(QUICK, epochs=4))
    data = shutil.copytree(EXAMPLE_SET, tmp_path / "data")
    train(unbroken, data, QUICK)
    with (data / "tables" / "league.csv").open("a") as table:
        table.write("Moles,1,East,1\n")
    with pytest.raises(StorageError, match="data was"):
        train(unbroken, data, QUICK)
    with pytest.raises(StorageError, match="not a run"):
        train(data, settings=QUICK)


def test_two_commands_cannot_share_a_folder(tmp_path):
    with storage.claim(tmp_path, {}), pytest.raises(StorageError, match="another command"):
        train(tmp_path, settings=QUICK)


def test_unreachable_answers_and_broken_tables_are_counted_and_training_goes_on(tmp_path, caplog):
    data = shutil.copytree(EXAMPLE_SET, tmp_path / "data")
    with (data / "train.tsv").open("a") as questions:
        questions.write(
            "x-1\tWho won?\ttables/league.csv\tNobody we know\n"
            "x-2\tWho won?\ttables/gone.csv\tOtters\n"
        )
    (data / "tables" / "stores.csv").write_text('a,b\n1,"2\n')
    with caplog.at_level("INFO", "rlsys"):
        model = train(tmp_path / "run", data, changed(QUICK, search={}), LOCAL)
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
        train(tmp_path / "run", tmp_path, changed(QUICK, search={}), LOCAL)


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
def test_a_step_on_a_gpu_never_waits_for_it(mixed):
    examples = Corpus.read(EXAMPLE_SET, ["train"]).examples
    recipe = Mapo.of(examples, changed(QUICK, update={"mixed_precision": mixed}))
    actor, learner = (
        recipe.actor(examples, recipe.network()),
        recipe.learner(recipe.network().cuda()),
    )
    assignment = Assignment([0, 1], actor.enumerate([0, 1], 50, 50), Budget(1, 2, 1), [0, 1])
    (shard,) = shards_of([actor.collect(assignment, 0)[0]], [2])
    learner.update(shard, progress=0, seed=0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics = learner.update(shard, progress=0.1, seed=1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metrics["loss"].isfinite()


def test_a_ranker_resumes_after_its_last_whole_member(tmp_path):
    corpus = Corpus.read(EXAMPLE_SET, ["train"])
    recipe = Mapo.of(corpus.examples, QUICK)
    beams = recipe.actor(corpus.examples, recipe.network()).decode(range(60), 16)
    settings = changed(QUICK.ranker, members=2, epochs=3, min_steps=0, batch_size=128)
    arguments = (
        lessons_of(corpus, dict(enumerate(beams)), 16),
        recipe.network(),
        settings,
        0,
        LOCAL,
    )
    whole = train_ranker(tmp_path / "whole", *arguments, Limits())
    assert train_ranker(tmp_path / "parts", *arguments, Limits(steps=4)) is None
    assert read_tensors(tmp_path / "parts" / FILES[0])[0]["steps"] == 3
    resumed = train_ranker(tmp_path / "parts", *arguments, Limits())
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
