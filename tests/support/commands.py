"""Running `rlsys` in a process of its own, in order to do things to it."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from rlsys.storage import read_tensors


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
    return read_tensors(folder / "last.safetensors")[0]


def needs_namespaces():
    trial = (
        "unshare --map-root-user --net --pid --mount --fork --mount-proc ip link add x type bridge"
    )
    if subprocess.run(f"PATH=$PATH:/usr/sbin {trial}", shell=True, capture_output=True).returncode:
        pytest.skip("needs unshare, ip, and the right to make namespaces")
