import json
import shutil

import pytest

from rlsys import runs
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.parser.data import ParserSource
from rlsys.parser.evaluation import evaluate
from rlsys.parser.frontier import pareto, points_of
from rlsys.parser.model import Parser
from rlsys.parser.settings import ParserConfig
from rlsys.parser.sweep import FrontierPlan, pick
from rlsys.parser.task import TASK
from rlsys.runs import report, train
from rlsys.settings import Resources
from rlsys.storage import StorageError, read_json
from rlsys.sweep.run import Sweep, run_sweep
from rlsys.sweep.trials import SweepError

QUICK = {"epochs": 6, "epoch_steps": 4, "batch_size": 12}
TEST = read_treebank(EXAMPLE_TREEBANK, "test")


def trained(out, grammar, price=1e-3, resources=None, **changes):
    config = ParserConfig(price=price, **QUICK | changes)
    return train(TASK, out, ParserSource(grammar=grammar), config, Resources(**resources or {}))


@pytest.mark.parametrize(
    "update",
    [
        {"method": "gradient", "radius": 0.05},
        {"method": "shaped", "discount": 0.99, "radius": 0.05},
        {"method": "classification"},
        {"method": "infused", "exploration": "actions"},
        {"method": "infused"},
    ],
    ids=str,
)
def test_each_learner_improves_on_uniform_cost_with_the_posters_features(grammar, tmp_path, update):
    parser = trained(tmp_path, grammar, features="poster", update=update)
    start, end = (evaluate(parser.using(kind), TEST) for kind in ("uniform", "agenda"))
    assert end.recall - 1e-3 * end.pops > start.recall - 1e-3 * start.pops + 0.03


def test_the_default_priority_pops_little_more_than_the_tree(grammar, tmp_path):
    grades = evaluate(trained(tmp_path, grammar).using("agenda"), TEST)
    assert grades.recall > 0.95
    assert grades.pops < 2 * sum(len(tree.binarised()) for tree in TEST) / len(TEST)
    assert Parser.load(tmp_path).decoder.kind == "chart"
    assert "Learning curves" in report(tmp_path).read_text("utf-8")


def test_a_paused_run_resumes_to_the_same_weights_and_refuses_another_lambda(grammar, tmp_path):
    whole = trained(tmp_path / "whole", grammar)
    paused = trained(tmp_path / "parts", grammar, resources={"max_steps": 7})
    assert paused.ordering != whole.ordering
    with pytest.raises(StorageError, match=r"lambda was 0\.001, now 0\.5"):
        trained(tmp_path / "parts", grammar, 0.5)
    assert trained(tmp_path / "parts", grammar).ordering == whole.ordering


def test_a_grammar_without_a_guide_gets_one(rlsys, grammar, tmp_path):
    Parser(Parser.load(grammar).grammar).save(tmp_path / "plain")
    (tmp_path / "quick.toml").write_text("epochs = 2\nguide = {min_steps = 80, shape.hidden = 16}")
    rlsys(
        *("parser", "train", "--grammar", tmp_path / "plain", "--out", tmp_path / "run"),
        *("--treebank", EXAMPLE_TREEBANK / "dev.mrg", "--config", tmp_path / "quick.toml"),
        *("--lambda", "1e-6", "--clock", "rules", "--batch-size", "8"),
    )
    settings = json.loads((tmp_path / "run" / "run.json").read_text())["settings"]
    assert (settings["lambda"], settings["epochs"], settings["batch_size"]) == (1e-6, 2, 8)
    assert evaluate(Parser.load(tmp_path / "run"), TEST).f1 > 0.9


@pytest.mark.usefixtures("ray_cluster")
def test_the_posters_features_need_neither_a_guide_nor_its_train_part(grammar, tmp_path):
    Parser(Parser.load(grammar).grammar).save(tmp_path / "plain")
    (tmp_path / "trees").mkdir()
    shutil.copy(EXAMPLE_TREEBANK / "dev.mrg", tmp_path / "trees")
    source = ParserSource(data=tmp_path / "trees", grammar=tmp_path / "plain")
    short = {"epochs": 1, "epoch_steps": 1, "batch_size": 2, "max_sentences": 10}
    parser = train(TASK, tmp_path / "run", source, ParserConfig(features="poster", **short))
    assert parser.ordering.features == "poster"
    with pytest.raises(TreebankError, match="no train part"):
        train(TASK, tmp_path / "guided", source, ParserConfig(**short))


def test_a_run_is_evaluated_on_test_at_its_own_lambda(grammar, tmp_path):
    source = ParserSource(grammar=grammar)
    config = ParserConfig(epochs=1, epoch_steps=1, batch_size=2, max_sentences=10, price=0.01)
    parser = train(TASK, tmp_path, source, config)
    grades = evaluate(parser, read_treebank(EXAMPLE_TREEBANK, "test"))
    found = runs.evaluate(TASK, tmp_path, source, "test")
    assert found["reward"] == grades.recall - 0.01 * grades.pops


def test_actors_give_the_weights_of_one_process(grammar, tmp_path):
    local, shared = (trained(tmp_path / str(n), grammar, resources={"actors": n}) for n in (0, 2))
    assert local.ordering == shared.ordering


@pytest.mark.usefixtures("ray_cluster")
def test_a_sweep_gives_frontiers_and_models_to_pick_from(grammar, tmp_path):
    plan = FrontierPlan(
        folds=2,
        arms={"infused": {"lambdas": [1e-4, 1e-2], "train": QUICK}},
        decoders={"uniform": [], "pruned": [1, 6], "chart": [5]},
    )

    def swept():
        result = run_sweep(Sweep(TASK, ParserSource(grammar=grammar), plan), tmp_path / "sweep")
        assert not result.failures
        return points_of(read_json(tmp_path / "sweep" / "results.json"))

    points = swept()
    named = {str(point): point for point in points}
    assert {point.sample.sentences for point in points} == {80}
    assert named["infused at 0.01"].sample.pops < named["pruned at 6"].sample.pops
    assert named["uniform"] not in pareto(points, "pops")
    assert swept() == points
    assert "Pareto frontiers" in report(tmp_path / "sweep").read_text("utf-8")

    graded = [point for point in points if point.dev]
    fastest = pick(tmp_path / "sweep", tmp_path / "fast", min_f1=50)
    assert fastest == min(graded, key=lambda point: point.dev.cpu_ms)
    assert evaluate(Parser.load(tmp_path / "fast"), TEST).f1 > 0.9
    best = pick(tmp_path / "sweep", tmp_path / "best", max_ms=1e6)
    assert best.dev.f1 == max(point.dev.f1 for point in graded)
    for impossible in ({"min_f1": 101}, {"max_ms": 1e-9}):
        with pytest.raises(SweepError, match=r"the best F1|the fastest"):
            pick(tmp_path / "sweep", tmp_path / "none", **impossible)
