import re
import subprocess
import sys
from importlib import import_module

import pytest

from rlsys.cli import COMMANDS, main


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rlsys", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_list_of_commands_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "rlsys.cli" in imported
    assert not imported & {"torch", "numba", "ray", "pydantic"}


def test_a_command_imports_no_other_task():
    imported = imported_by("qa", "ask", "--help")
    assert "rlsys.qa.commands.options" in imported
    assert not imported & {"torch", "ray", "matplotlib", "rlsys.parser", "rlsys.custom"}


def test_every_command_is_listed_with_its_summary(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[2:]}
    expected = set()
    for home in set(COMMANDS.values()):
        module = import_module(f"rlsys.{home}")
        for name, command in vars(module).items():
            if hasattr(command, "run") and getattr(command, "__module__", "") == module.__name__:
                words = " ".join(re.findall("[A-Z][a-z]*", name.removesuffix("Command"))).lower()
                assert COMMANDS[words] == home
                expected.add(f"{words} {command.__doc__.splitlines()[0]}")
    assert listed == expected
