"""Watches where `rlsys` listens with two learners. It runs in cluster/checks/isolated.sh."""

import os
from pathlib import Path

import psutil

from tests.support.commands import COUNTDOWN, as_flags, is_gone, is_loopback, start, until

assert "SANDBOX" in os.environ
flags = as_flags({"problems": 32, "held_out": 4, "epochs": 10, "min_steps": 0, "horizon": 4})
command = start(
    *("custom", "train", "--env", COUNTDOWN, *flags, "--out", "run"),
    *("--learners", 2, "--actors", 0, "--device", "cpu"),
)
addresses, while_training = set(), set()


def has_ended():
    has_begun = Path("run/tensorboard").exists()
    found = {end.laddr.ip for end in psutil.net_connections() if end.status == psutil.CONN_LISTEN}
    addresses.update(found)
    if has_begun and not Path("run/result.json").exists():
        while_training.update(found)
    return is_gone(command)


until(has_ended)
logged = command.communicate()[1]
assert command.returncode == 0, logged
assert "learners: 2" in logged, logged
assert Path("run/model/model.json").exists()
assert while_training
assert all(map(is_loopback, addresses)), addresses
