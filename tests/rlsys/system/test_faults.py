"""Faults on one machine. Those of learners and nodes are in `tests/cluster`."""

import ipaddress
import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch

from rlsys.custom import CustomSettings, train
from rlsys.settings import Resources
from tests.support.commands import (
    after_a_checkpoint,
    checkpoint,
    is_gone,
    needs_namespaces,
    start,
    titled,
    until,
)

ENV = "rlsys.examples.countdown:Countdown-v0"
SMALL = {"problems": 96, "held_out": 8, "epochs": 40, "min_steps": 0, "horizon": 4}
FLAGS = [word for name, value in SMALL.items() for word in (f"--{name.replace('_', '-')}", value)]
COMMAND = ("custom", "train", "--env", ENV, *FLAGS, "--device", "cpu")


def finished(folder):
    train(ENV, folder, CustomSettings(**SMALL), Resources(actors=0, device="cpu"))
    return checkpoint(folder)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("unbroken"))


def is_loopback(end):
    address = ipaddress.ip_address(end.ip)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def steps_of(folder):
    return int(checkpoint(folder)["learner/steps"])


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
    assert steps_of(tmp_path) < unbroken["learner/steps"]
    torch.testing.assert_close(finished(tmp_path), unbroken, rtol=0, atol=0)


def test_a_local_run_keeps_to_loopback_and_to_its_folder_and_outlives_an_actor(
    unbroken, tmp_path, rlsys
):
    flags, ends = ("--out", tmp_path, "--actors", 1, "--max-lag", 0), []
    command = start(*COMMAND, *flags, stdout=subprocess.PIPE)

    def watch(condition):
        def look():
            family = {command.pid, *(child.pid for child in command.children(recursive=True))}
            found = [own for own in psutil.net_connections() if own.pid in family]
            ends.extend(end for own in found for end in (own.laddr, own.raddr) if end)
            return condition()

        until(look)

    watch((tmp_path / "last.safetensors").exists)
    (actor,) = titled("ray::SearchRunner", command.children(recursive=True))
    actor.kill()
    assert "another command" in rlsys(*COMMAND, "--out", tmp_path, status=1)
    watch(lambda: is_gone(command))
    printed, logged = command.communicate()
    assert "an actor died" in logged
    assert (printed, command.returncode) == ("", 0)
    assert ends
    assert all(map(is_loopback, ends))
    torch.testing.assert_close(checkpoint(tmp_path), unbroken, rtol=0, atol=0)


def test_a_full_disk_stops_the_run_with_the_cause_and_it_resumes_whole(unbroken, tmp_path):
    needs_namespaces()
    (tmp_path / "small").mkdir()
    # The first checkpoint fits, and the next has no room beside it.
    script = (
        'mount -t tmpfs -o size=4m none small && "$@"; status=$?; cp -r small/run .; exit $status'
    )
    command = [sys.executable, "-m", "rlsys", *map(str, COMMAND), "--out", "small/run"]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "last.safetensors: No space left" in done.stderr
    assert 0 < steps_of(tmp_path / "run") < unbroken["learner/steps"]
    torch.testing.assert_close(finished(tmp_path / "run"), unbroken, rtol=0, atol=0)


def test_a_local_run_sends_no_packet_although_it_has_a_route(tmp_path):
    needs_namespaces()
    script = """
        PATH=$PATH:/usr/sbin
        ip link set lo up && ip link add out type veth peer name sink
        for end in out sink; do ip link set $end addrgenmode none; ip link set $end up; done
        ip address add 10.98.0.1/24 dev out && ip route add default via 10.98.0.2
        sent() { awk '/out:/ { print $11 }' /proc/net/dev; }
        "$@" && sent
        echo control > /dev/udp/10.98.0.2/9 && sent
    """
    command = [sys.executable, "-m", "rlsys", *map(str, COMMAND), "--out", tmp_path]
    isolated = ["unshare", "--map-root-user", "--net", "bash", "-ec", script, "bash"]
    flags = ["--actors", "1", "--max-steps", "4"]
    done = subprocess.run(
        [*isolated, *command, *flags], capture_output=True, text=True, timeout=180
    )
    assert done.stdout.split() == ["0", "1"], done.stderr
