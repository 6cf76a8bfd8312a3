"""Running `rlsys` in a process of its own, in order to do things to it."""

import ipaddress
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from rlsys.storage.checkpoints import read_checkpoint

ROOT = Path(__file__).parents[2]
COUNTDOWN = "rlsys.examples.countdown:Countdown-v0"


def start(*arguments, **options):
    command = [sys.executable, "-m", "rlsys", *map(str, arguments)]
    # A shell's background job ignores Ctrl-C, and would pass that on.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def after_a_checkpoint(command, folder):
    until(lambda: (folder / "last.safetensors").exists() or command.poll() is not None)
    assert command.poll() is None, command.stderr.read()


def titled(title, processes):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] * (title in " ".join(process.cmdline()))
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


def checkpoint(folder):
    return read_checkpoint(Path(folder))[0]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def as_flags(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def needs_namespaces():
    trial = (
        "unshare --map-root-user --net --pid --mount --fork --mount-proc ip link add x type bridge"
    )
    if subprocess.run(f"PATH=$PATH:/usr/sbin {trial}", shell=True, capture_output=True).returncode:
        pytest.skip("needs unshare, ip, and the right to make namespaces")


def in_sandbox(script, *command, seconds=300, **variables):
    """Run a command to a good end through a script of cluster/checks, on this checkout's code."""
    needs_namespaces()
    paths = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    # The sandbox's processes end with its `unshare`, which only the whole group's signal reaches.
    with subprocess.Popen(
        [ROOT / "cluster/checks" / script, *map(str, command)],
        env=os.environ | paths | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as sandbox:
        try:
            output = sandbox.communicate(timeout=seconds)[0]
        finally:
            if sandbox.poll() is None:
                os.killpg(sandbox.pid, signal.SIGKILL)
    assert sandbox.returncode == 0, output
