import os
from contextlib import contextmanager
from pathlib import Path

import filelock
import pytest
import torch
from hypothesis import settings

from rlsys.cli import main
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.local_ray import local_ray
from rlsys.parser.settings import GrammarSettings
from rlsys.parser.stages.grammar import learn_grammar
from rlsys.qa.task import train

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)

# Two workers that begin with these compile the table kernels and the parser's side by side.
FIRST_FILES = ("tests/rlsys/qa/test_api.py", "tests/rlsys/parser/test_commands.py")


def pytest_collection_modifyitems(items):
    """Files that train or start Ray go early, so that no worker is left alone with a long one."""

    def place(item):
        file = item.nodeid.partition("::")[0]
        return file not in FIRST_FILES, not file.startswith(("tests/rlsys/", "tests/test_"))

    items.sort(key=place)


@contextmanager
def folder_of_all_workers(tmp_path_factory, name):
    """Held by one of xdist's workers at a time. The first trains in it; the next finds it done."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with filelock.FileLock(base / f"{name}.lock"):
        yield base / name


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data" / "wtq").is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on the example set."""
    with folder_of_all_workers(tmp_path_factory, "run") as folder:
        train(EXAMPLE_SET, folder, min_steps=150, actors=0)
    return folder


@pytest.fixture(scope="session")
def grammar(tmp_path_factory):
    """A grammar and its guide, from the example treebank."""
    small = GrammarSettings(
        induction={"cycles": 2}, guide={"shape": {"hidden": 32}, "min_steps": 150}
    )
    with folder_of_all_workers(tmp_path_factory, "grammar") as folder:
        learn_grammar(read_treebank(EXAMPLE_TREEBANK, "train"), folder, small)
    return folder


@pytest.fixture
def rlsys(capsys):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return printed.out if status == 0 else printed.err

    return call


@pytest.fixture(scope="module")
def ray_cluster():
    """One local Ray for the tests of a file, which each would otherwise start for itself."""
    with local_ray(cpus=2):
        yield
