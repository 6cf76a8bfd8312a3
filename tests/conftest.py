from pathlib import Path

import pytest
import torch
from hypothesis import settings

from rlsys.cli import main
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.parser.grammars import learn_grammar
from rlsys.parser.settings import GrammarSettings
from rlsys.qa.settings import TrainSettings
from rlsys.qa.training import train
from rlsys.settings import Resources

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data" / "wtq").is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on the example set."""
    folder = tmp_path_factory.mktemp("run")
    train(folder, settings=TrainSettings(min_steps=150), resources=Resources(actors=0))
    return folder


@pytest.fixture(scope="session")
def grammar(tmp_path_factory):
    """A grammar and its guide, from the example treebank."""
    folder = tmp_path_factory.mktemp("grammar")
    small = GrammarSettings(
        induction={"cycles": 2}, guide={"shape": {"hidden": 32}, "min_steps": 150}
    )
    learn_grammar(read_treebank(EXAMPLE_TREEBANK, "train"), folder, small)
    return folder


@pytest.fixture
def rlsys(capsys):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return printed.out if status == 0 else printed.err

    return call
