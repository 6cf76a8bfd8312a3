"""Faults on one machine. Those of learners and nodes are in `tests/cluster`."""

import os
import signal
import subprocess

import psutil
import pytest
import torch

from tests.support.commands import (
    after_a_checkpoint,
    checkpoint,
    is_gone,
    is_loopback,
    start,
    titled,
    until,
)
from tests.support.countdown import COMMAND, finished


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize("fault", ["ctrl-c", "killed driver"])
def test_a_stopped_run_leaves_no_process_and_resumes_whole(unbroken, tmp_path, fault):
    command = start(*COMMAND, "--out", tmp_path, "--actors", 1, "--max-lag", 0)
    after_a_checkpoint(command, tmp_path)
    family = [command, *command.children(recursive=True)]
    if fault == "ctrl-c":
        os.killpg(command.pid, signal.SIGINT)
    else:
        command.kill()
    errors = command.communicate(timeout=60)[1]
    assert command.returncode == (130 if fault == "ctrl-c" else -signal.SIGKILL)
    assert "Traceback" not in errors
    until(lambda: all(map(is_gone, family)), 30)
    assert checkpoint(tmp_path)["step"] < unbroken["step"]
    torch.testing.assert_close(finished(tmp_path), unbroken, rtol=0, atol=0)


def test_a_local_run_keeps_to_loopback_and_to_its_folder_and_outlives_an_actor(
    unbroken, tmp_path, rlsys
):
    out, home, ends = tmp_path / "run", tmp_path / "home", []
    home.mkdir()
    flags = ("--out", out, "--actors", 1, "--max-lag", 0)
    command = start(*COMMAND, *flags, stdout=subprocess.PIPE, env=os.environ | {"HOME": str(home)})

    def watch(condition):
        def look():
            family = {command.pid, *(child.pid for child in command.children(recursive=True))}
            found = [link for link in psutil.net_connections() if link.pid in family]
            ends.extend(end.ip for link in found for end in (link.laddr, link.raddr) if end)
            return condition()

        until(look)

    watch((out / "last.safetensors").exists)
    (actor,) = titled("ray::SearchRunner", command.children(recursive=True))
    actor.kill()
    assert "another command" in rlsys(*COMMAND, "--out", out, status=1)
    watch(lambda: is_gone(command))
    printed, logged = command.communicate()
    assert "actor 1 died" in logged
    assert (printed, command.returncode) == ("", 0)
    assert ends
    assert all(map(is_loopback, ends))
    assert not (home / "ray_results").exists()
    torch.testing.assert_close(checkpoint(out), unbroken, rtol=0, atol=0)
