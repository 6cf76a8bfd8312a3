"""A killed run loses only the work since its last timed checkpoint, and no result changes."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch

from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from rlsys.learners.tensors import section
from rlsys.parser.settings import GrammarSettings
from rlsys.parser.stages.grammar import induce, learn_grammar
from rlsys.qa.corpus import Corpus
from rlsys.qa.stages import exploration
from rlsys.qa.task import train
from rlsys.storage import StorageError
from rlsys.storage.checkpoints import CHECKPOINT
from rlsys.storage.folders import RUN_FILE, read_history
from tests.support.commands import checkpoint
from tests.support.stages import Killed, kill, updates, weights

SMALL = {"min_steps": 0, "encoder": {"width": 16}}
SETTINGS = SMALL | {"epochs": 2, "drills": 8, "search": {"enumerated": 5}}
RANKER = SMALL | {"epochs": 1, "training_width": 8}


def run(folder, **changes):
    train(EXAMPLE_SET, folder, actors=0, device="cpu", ranker=RANKER, **SETTINGS | changes)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The final weights, and the steps that led to them."""
    folder = tmp_path_factory.mktemp("unbroken")
    with updates() as taken:
        run(folder)
    return weights(folder / "model"), taken


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    kill(partial(run, folder), "PolicyTrainer", 3)
    return folder


@pytest.fixture
def folder(killed, tmp_path):
    """A run that was killed after three steps of its first epoch."""
    return shutil.copytree(killed, tmp_path / "run")


@pytest.fixture
def explored(monkeypatch):
    """The questions that are enumerated."""
    found, enumerate_chunk = [], exploration._enumerate

    def counted(data, questions, **limits):
        found.extend(questions)
        return enumerate_chunk(data, questions, **limits)

    monkeypatch.setattr(exploration, "_enumerate", counted)
    return found


def resumed(folder, unbroken):
    """The steps that it takes to reach the unbroken run's weights."""
    with updates() as taken:
        run(folder)
    torch.testing.assert_close(weights(folder / "model"), unbroken[0], rtol=0, atol=0)
    return taken


def test_within_the_first_epoch(folder, unbroken, explored):
    assert not read_history(folder)
    assert resumed(folder, unbroken)["PolicyTrainer"] == unbroken[1]["PolicyTrainer"][3:]
    assert not explored


def test_within_exploration(tmp_path, unbroken, explored, monkeypatch):
    monkeypatch.setattr(exploration, "_CHUNK", 16)
    counted = exploration._enumerate

    def killing(data, questions, **limits):
        if questions.start == 48:
            raise Killed
        return counted(data, questions, **limits)

    with monkeypatch.context() as patch:
        patch.setattr("rlsys.storage.checkpoints.CHECKPOINT_SECONDS", 0)
        patch.setattr(exploration, "_enumerate", killing)
        with pytest.raises(Killed):
            run(tmp_path)
    resumed(tmp_path, unbroken)
    assert len(explored) > 48
    assert explored == list(range(len(explored)))


def test_within_a_scorer(folder, unbroken):
    kill(partial(run, folder), "ScorerTrainer", 2)
    assert resumed(folder, unbroken) == {"ScorerTrainer": unbroken[1]["ScorerTrainer"][2:]}


def test_within_the_guide(tmp_path, monkeypatch):
    shape = {"embedding": 8, "hidden": 8, "span": 8}
    settings = GrammarSettings(induction={"cycles": 1}, guide={"shape": shape, "min_steps": 12})
    trees = read_treebank(EXAMPLE_TREEBANK, "train")[:40]
    learn = partial(learn_grammar, trees, settings=settings)
    learn(tmp_path / "unbroken")
    kill(partial(learn, tmp_path / "broken"), "GuideTrainer", 5)
    monkeypatch.delattr("rlsys.parser.stages.grammar.induce")
    with updates() as taken:
        learn(tmp_path / "broken")
    assert taken == {"GuideTrainer": list(range(5, 12))}
    ends = (weights(tmp_path / name) for name in ("broken", "unbroken"))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_between_the_cycles_of_a_grammar(tmp_path, monkeypatch):
    trees, cycles, cycle = read_treebank(EXAMPLE_TREEBANK, "train")[:40], [], Inducer.cycle
    learn = partial(induce, trees, InductionSettings(cycles=2), 0)
    expected = learn(tmp_path / "unbroken")

    def second_is_killed(inducer, random):
        cycles.append(inducer.grammar.symbol_count)
        if len(cycles) == 2:
            raise Killed
        return cycle(inducer, random)

    monkeypatch.setattr(Inducer, "cycle", second_is_killed)
    with pytest.raises(Killed):
        learn(tmp_path / "broken")
    found = learn(tmp_path / "broken")
    assert cycles[1:] == [cycles[1]] * 2
    np.testing.assert_equal([found.ancestry, *found.rules], [expected.ancestry, *expected.rules])


def test_from_the_checkpoint_before_one_that_was_zeroed(folder, unbroken):
    content = (folder / CHECKPOINT).read_bytes()
    half = len(content) // 2
    (folder / CHECKPOINT).write_bytes(content[:half].ljust(len(content), b"\0"))
    assert resumed(folder, unbroken)["PolicyTrainer"] == unbroken[1]["PolicyTrainer"][2:]


def test_a_setting_that_is_newer_than_the_run_has_its_default(folder, unbroken):
    stored = json.loads((folder / RUN_FILE).read_text())
    del stored["settings"]["drill_share"], stored["settings"]["ranker"]["strays"]
    del stored["settings"]["update"]
    (folder / RUN_FILE).write_text(json.dumps(stored))
    with pytest.raises(StorageError, match=r"drill_share was 0\.4, now 0\.5"):
        run(folder, drill_share=0.5)
    assert resumed(folder, unbroken)["PolicyTrainer"][0] == 3


def test_a_memory_whose_actions_were_numbered_otherwise_is_explored_again(
    folder, explored, monkeypatch
):
    stored = section("memory", checkpoint(folder))
    monkeypatch.setattr(Corpus, "action_fingerprint", 1)
    with updates() as taken:
        run(folder, max_steps=4)
    assert taken == {"PolicyTrainer": [3]}
    assert explored == list(range(len(Corpus.read(EXAMPLE_SET, ["train"]).examples)))
    # The questions of the first three steps have lost what those steps tried.
    memory = section("memory", checkpoint(folder))
    before, after = (m["tried_ends"].diff(prepend=torch.zeros(1)) > 0 for m in (stored, memory))
    assert before.any()
    assert not (before & after).any()
    assert memory["fingerprint"] == 1
