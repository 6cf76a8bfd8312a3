"""Any damage to a model's folder gives a model that works, or one of our errors."""

import json
import random
import shutil
from contextlib import suppress

import pytest
import torch

from rlsys.actors.parsing.decoders import Ordering
from rlsys.custom import CustomSettings, Solver
from rlsys.envs.errors import RlsysError
from rlsys.envs.parsing.mdp.features import starting_weights
from rlsys.envs.replay import Replayer
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.learners.custom import FlatPolicy
from rlsys.parser.model import Parser
from rlsys.qa.model import Model
from rlsys.storage import (
    DESCRIPTION,
    WEIGHTS,
    StorageError,
    read_model,
    read_tensors,
    write_model,
    write_tensors,
)

ENV = "rlsys.examples.countdown:Countdown-v0"
VALUES = [None, True, -1, 0, 1, 3, 2048, 2**20, 10**30, 0.5, 1e308, float("nan"), "", "a b", [], {}]
CHANGES = [
    lambda tensor: tensor[:-1],
    lambda tensor: tensor[:0],
    lambda tensor: tensor[None],
    lambda tensor: tensor.flip(0),
    lambda tensor: tensor[..., :1],
    lambda tensor: tensor.sum(),
    lambda tensor: tensor * 0,
    lambda tensor: tensor * 1e30,
    lambda tensor: tensor.double(),
    lambda tensor: tensor.long(),
    lambda tensor: tensor.bool(),
]
ROUNDS = 25


def change_a_value(folder, draw):
    holder = description = json.loads((folder / DESCRIPTION).read_text())
    while True:
        key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and draw.random() < 0.9):
            break
        holder = holder[key]
    holder[key] = draw.choice(VALUES)
    if draw.random() < 0.15:
        del holder[key]
    (folder / DESCRIPTION).write_text(json.dumps(description))


def change_a_tensor(folder, draw):
    tensors, notes = read_tensors(folder / WEIGHTS)
    # Half the time one that kernels take indices from.
    whole = [name for name in sorted(tensors) if "grammar/" in name or "vocabulary" in name]
    name = draw.choice(whole if whole and draw.random() < 0.5 else sorted(tensors))
    if draw.random() < 0.5 and (flat := tensors[name].view(-1)).numel():
        flat[draw.randrange(len(flat))] = draw.choice([-2, -1, 0, 1, 2, 30, 60, 2**30])
    else:
        tensors[name] = draw.choice(CHANGES)(torch.atleast_1d(tensors[name])).contiguous()
    write_tensors(folder / WEIGHTS, tensors, notes)


def change_the_bytes(folder, draw):
    path = folder / draw.choice([DESCRIPTION, WEIGHTS])
    content = path.read_bytes()
    place = draw.randrange(min(len(content), draw.choice([10, 1000, 10**9])))
    rest = draw.choice([b"", draw.randbytes(4) + content[place + 4 :]])
    path.write_bytes(content[:place] + rest)


def parse(folder):
    parser = Parser.load(folder)
    for kind in ("agenda", "chart", "ctf", "merit"):
        tree = parser.using(kind).parse("The old farmer repaired a zeppelin.")
        assert len(tree.words) == len(tree.tags) == 7


def ask(folder):
    table = EXAMPLE_SET / "tables" / "planets.csv"
    assert Model.load(folder).ask(table, "Which planet has the most moons?").program


def solve(folder):
    assert Solver.load(folder, ENV).solve(0)


@pytest.fixture(scope="module")
def models(run, grammar, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("models"), CustomSettings(network={"width": 8})
    ordering = Ordering("learned", (), tuple(starting_weights("learned")))
    Parser.load(grammar).ordered_by(ordering).save(folder / "parse")
    Model.load(run).save(folder / "ask")
    game = Replayer(ENV, settings.horizon)
    policy = FlatPolicy(settings.network, game.observation_size, game.action_count)
    Solver(ENV, settings, policy.state_dict()).save(folder / "solve")
    return folder


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("damage", [change_a_value, change_a_tensor, change_the_bytes])
@pytest.mark.parametrize("use", [parse, ask, solve])
def test_a_damaged_model_works_or_is_refused(models, tmp_path, use, damage):
    use(models / use.__name__)
    for seed in range(ROUNDS):
        shutil.copytree(models / use.__name__, tmp_path, dirs_exist_ok=True)
        damage(tmp_path, random.Random(seed))
        with suppress(RlsysError):
            use(tmp_path)


def test_a_network_far_larger_than_its_weights_is_never_built(tmp_path):
    write_model(tmp_path, "task", {}, {"weight": torch.zeros(4, 4)})
    with pytest.raises(StorageError, match="do not fit"), read_model(tmp_path, "task"):
        torch.nn.Linear(4, 1000)


def test_compact_weights_come_back_in_their_types_with_their_range(tmp_path):
    weights = {
        "probabilities": torch.tensor([1e-30, 0.3]),
        "signed": torch.tensor([-0.123, 4.56]),
        "large": torch.tensor([-1e9, 1.0], dtype=torch.float64),
        "whole": torch.tensor([-129, 2**40]),
        "flags": torch.tensor([True, False]),
    }
    write_model(tmp_path, "task", {}, weights, compact=True)
    with read_model(tmp_path, "task") as (_, read):
        torch.testing.assert_close(read, weights, rtol=2**-8, atol=0)
        assert read["whole"].equal(weights["whole"])
