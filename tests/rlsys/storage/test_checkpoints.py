import logging

import pytest
import torch

from rlsys.console import log
from rlsys.storage import StorageError
from rlsys.storage.checkpoints import CHECKPOINT, PREVIOUS, read_checkpoint, write_checkpoint
from tests.support.commands import COUNTDOWN, as_flags

DAMAGES = {
    "end zeroed": lambda content: content[:-64] + bytes(64),
    "all zeroed": lambda content: bytes(len(content)),
    "cut short": lambda content: content[:-1],
    "emptied": lambda content: b"",
    "notes changed": lambda content: content.replace(b"epoch", b"Epoch"),
}


def write(folder, step):
    write_checkpoint(folder, {"weights": torch.full((100,), float(step))}, [f"epoch {step}"])


def damage(path, how="end zeroed"):
    path.write_bytes(DAMAGES[how](path.read_bytes()))


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, monkeypatch, caplog, how):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    assert read_checkpoint(tmp_path) is None
    write(tmp_path, 1)
    # The second time shows that the damaged one did not take the place of the whole one.
    for step in (2, 3):
        write(tmp_path, step)
        damage(tmp_path / CHECKPOINT, how)
        state, notes = read_checkpoint(tmp_path)
        assert (state["weights"].tolist(), notes) == ([1] * 100, ["epoch 1"])
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2


def test_a_kill_between_two_checkpoints_leaves_the_earlier(tmp_path):
    write(tmp_path, 1)
    (tmp_path / CHECKPOINT).rename(tmp_path / PREVIOUS)
    assert read_checkpoint(tmp_path)[1] == ["epoch 1"]
    damage(tmp_path / PREVIOUS)
    with pytest.raises(StorageError, match="Delete it"):
        read_checkpoint(tmp_path)


@pytest.mark.parametrize("steps", [1, 2])
def test_with_no_whole_checkpoint_the_command_gives_one_message(rlsys, tmp_path, steps):
    small = {"problems": 8, "held_out": 2, "epochs": 3, "min_steps": 0, "actors": 0}
    command = ("custom", "train", "--env", COUNTDOWN, *as_flags(small), "--out", tmp_path)
    rlsys(*command, "--max-steps", steps)
    paths = list(tmp_path.glob("*.safetensors"))
    assert len(paths) == steps
    for path in paths:
        damage(path)
    (message,) = rlsys(*command, status=1).splitlines()
    assert "checksum does not match" in message
    for path in paths:
        assert path.name in message
        path.unlink()
    rlsys(*command)
    assert (tmp_path / "model/model.json").exists()
