import os
import subprocess
import sys
from pathlib import Path

import pytest

# A command that prints more than any buffer holds, so that it fails while it runs.
TALKER = """
from types import SimpleNamespace
from rlsys import cli
cli._parse = lambda _: SimpleNamespace(run=lambda: print("row\\n" * 100_000))
cli._tune_process = lambda _: None
cli.launch()
"""
COMMANDS = pytest.mark.parametrize(
    "command", [["-m", "rlsys", "--help"], ["-c", TALKER]], ids=["at the end", "on the way"]
)


def outcome(command, output):
    done = subprocess.run(
        [sys.executable, *command], stdout=output, stderr=subprocess.PIPE, text=True
    )
    return done.returncode, done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@COMMANDS
def test_a_full_standard_output_gives_one_message(command):
    with Path("/dev/full").open("w") as full:
        message = "error: cannot write to standard output: No space left on device\n"
        assert outcome(command, full) == (1, message)


@COMMANDS
def test_a_reader_that_has_left_gives_none(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert outcome(command, pipe) == (1, "")
