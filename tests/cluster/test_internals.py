"""What rlsys/distributed/internals.py relies on, where that takes namespaces to show."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.commands import in_sandbox, is_loopback

HERE = Path(__file__).parent


def test_two_learners_of_a_local_ray_listen_on_loopback_only(tmp_path):
    in_sandbox("isolated.sh", sys.executable, HERE / "two_learners.py", tmp_path / "found")
    found = json.loads((tmp_path / "found").read_text())
    assert found["sums"] == [3, 3]
    assert found["ours"]
    assert all(map(is_loopback, found["ours"]))
    # Once torch's own store keeps to the address that it is given, ours can go.
    assert not all(map(is_loopback, found["torch's"]))


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_autoscaler_is_asked_for_nodes_and_they_are_checked(version):
    in_sandbox("isolated.sh", sys.executable, HERE / "growing.py", version)
