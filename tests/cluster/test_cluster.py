"""Each of these runs a file of this folder in namespaces of its own."""

import sys
from pathlib import Path

from tests.support.commands import in_sandbox

HERE = Path(__file__).parent
PYTEST = (sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", "--tb=short")


def test_on_three_nodes():
    in_sandbox("nodes.sh", *PYTEST, HERE / "on_nodes.py", seconds=600, WORKER_CPUS="3")


def test_a_run_and_a_sweep_wait_for_an_autoscalers_nodes():
    in_sandbox("isolated.sh", sys.executable, HERE / "growing.py", "2", "commands")


def test_the_command_with_two_learners_listens_on_loopback_only():
    in_sandbox("isolated.sh", sys.executable, HERE / "listening.py")
