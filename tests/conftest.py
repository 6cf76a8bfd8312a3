from pathlib import Path

import pytest
import torch
from hypothesis import settings

from rlsys.qa.settings import Resources, TrainSettings
from rlsys.qa.training import train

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
