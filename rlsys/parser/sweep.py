"""`rlsys sweep` for the parser: λ by folds and the baselines' thresholds, as Ray Tune trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlsys.actors.parsing.decoders import Ordering
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.treebank.reader import (
    EXAMPLE_TREEBANK,
    fingerprint,
    has_splits,
    read_treebank,
    up_to,
)
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.tensors import pick_device
from rlsys.parser.evaluation import pooled, tally_of
from rlsys.parser.frontier import Point, read_points, write_points
from rlsys.parser.grammars import learn_grammar
from rlsys.parser.model import Parser
from rlsys.parser.settings import Decoder, ParserSettings
from rlsys.parser.sweep_plan import DecoderTrial, FrontierPlan, PriorityTrial
from rlsys.parser.trainer import Prioritizing, train_priority
from rlsys.parser.training import Material, sample_of, warm_up, with_guide
from rlsys.storage import RESULTS, RUN_FILE, claim, read_json
from rlsys.system.crew import LocalCrew
from rlsys.system.run import Limits, Report
from rlsys.system.tuning import (
    Site,
    SweepError,
    at_site,
    claim_sweep,
    is_done,
    result_of,
    run_trials,
)


@dataclass(frozen=True)
class Workshop:
    """What all the trials share. `sample` is of test if the plan says so, and else of `dev`."""

    plan: FrontierPlan
    parser: Parser
    dev: list[Tree]
    sample: list[Tree]
    out: Path

    def inputs(self, trial: PriorityTrial | DecoderTrial) -> list[str]:
        return []

    def run(
        self, trial: PriorityTrial | DecoderTrial, device: torch.device, report: Report
    ) -> dict[str, Any]:
        if isinstance(trial, DecoderTrial):
            parser = replace(self.parser, decoder=trial.decoder)
            return _result(parser, self.sample, self.dev if trial.decoder.kind == "chart" else [])
        # Folds are runs of sentences, so that an article is mostly within one.
        start, end = np.linspace(0, len(self.dev), self.plan.folds + 1)[trial.fold :][:2].astype(
            int
        )
        fold, settings = self.dev[start:end], self.plan.arms[trial.arm].train
        settings = settings.model_copy(
            update={"seed": settings.seed * self.plan.folds + trial.fold}
        )
        training = sample_of(self.dev[:start] + self.dev[end:], settings.max_sentences)
        recipe, lessons = Prioritizing.of(self.parser, training, settings, trial.price)
        trainer = recipe.trainer(LocalCrew(recipe, lessons, device), lessons)
        parser, _ = train_priority(
            self.out / str(trial), trainer, self.parser, fold, Limits(), report
        )
        unseen = set(map(id, fold))
        sample = [tree for tree in self.sample if self.plan.test or id(tree) in unseen]
        return _result(parser, sample, fold)


def run_sweep(
    plan: FrontierPlan,
    out: Path,
    data: Path | None = None,
    grammar: Path | None = None,
    site: Site = Site(),  # noqa: B008 (frozen)
) -> list[Point]:
    """Run the trials that are not yet done, write `out/model`, and return the points."""
    with at_site(site, plan.trial):
        data = plan.data_or(data, EXAMPLE_TREEBANK)
        return _run(plan, out.absolute(), data, grammar or plan.grammar, site)


def _run(
    plan: FrontierPlan, out: Path, data: Path, grammar: Path | None, site: Site
) -> list[Point]:
    if (plan.test or not grammar) and not has_splits(data):
        raise TreebankError(f"{data}: this sweep needs train, dev and test parts, or sections")
    given = Parser.load(grammar) if grammar else None
    material = Material.read(data, None, needs_guide=not (given and given.guide))
    dev = up_to(plan.max_words, material.priority)
    graded = up_to(plan.max_words, read_treebank(data, "test")) if plan.test else dev
    if len(dev) < plan.folds:
        raise TreebankError(f"{plan.folds} folds need as many dev trees, and there are {len(dev)}")
    identity = {
        "kind": "parser sweep",
        "data": fingerprint(material.guide + dev + graded),
        "grammar": given and given.fingerprint(),
        "settings": plan.model_dump(mode="json", exclude={"data", "grammar", "trial"}),
    }
    with claim_sweep(out, identity, site):
        if not (out / RESULTS).exists():
            parser = _guided(given, material.guide, plan, out / "grammar")
            workshop = Workshop(plan, parser, dev, sample_of(graded, plan.sentences), out)
            trials = [*plan.decoder_trials(), *plan.priority_trials()]
            if not all(is_done(out, trial) for trial in trials):
                _warm_up(workshop)
                run_trials(workshop, [trials], plan.trial, site)
            points = list(_points(plan, out))
            _model(parser, _choose(points, None, None)).save(out / "model")
            write_points(out, points)
        return read_points(out)


def pick(sweep: Path, out: Path, min_f1: float | None = None, max_ms: float | None = None) -> Point:
    """Save the fastest model with this F1 in percent on dev; without one, the most accurate."""
    if not (sweep / RESULTS).exists() or read_json(sweep / RUN_FILE)["kind"] != "parser sweep":
        raise SweepError(f"{sweep} is not a finished sweep of the parser")
    point, parser = _choose(read_points(sweep), min_f1, max_ms), Parser.load(sweep)
    settings = {"grammar": parser.fingerprint(), "point": str(point)}
    with claim(out, {"kind": "parser model", "settings": settings}):
        _model(parser, point).save(out)
    return point


def _choose(points: Sequence[Point], min_f1: float | None, max_ms: float | None) -> Point:
    graded = [(point, 100 * point.dev.f1, point.dev.cpu_ms) for point in points if point.dev]
    in_time = [own for own in graded if max_ms is None or own[2] <= max_ms]
    if not in_time:
        raise SweepError(f"the fastest model takes {min(own[2] for own in graded):.2f} ms")
    best = max(in_time, key=lambda own: own[1])
    if min_f1 is not None and best[1] < min_f1:
        raise SweepError(f"the best F1{' in that time' * bool(max_ms)} is {best[1]:.2f}")
    if min_f1 is not None:
        best = min((own for own in in_time if own[1] >= min_f1), key=lambda own: own[2])
    return best[0]


def _guided(given: Parser | None, trees: list[Tree], plan: FrontierPlan, folder: Path) -> Parser:
    device = pick_device("auto")
    if not given:
        return learn_grammar(trees, folder, plan.learning, device)
    settings = ParserSettings(guide=plan.learning.guide, seed=plan.learning.seed)
    return given if given.guide else with_guide(folder, given, trees, settings, device)


def _warm_up(workshop: Workshop) -> None:
    for kind in workshop.plan.decoders:
        workshop.parser.using(kind).parse(".")
    warm_up(*Prioritizing.of(workshop.parser, workshop.dev[:1], ParserSettings(), 0.0))


def _result(parser: Parser, sample: Sequence[Tree], dev: Sequence[Tree]) -> dict[str, Any]:
    ordering = parser.ordering if parser.decoder.kind == "agenda" else None
    return {
        "sample": tally_of(parser, sample),
        "dev": tally_of(parser, dev) if dev else None,
        "search": {"decoder": parser.decoder.model_dump(), "ordering": ordering},
    }


def _points(plan: FrontierPlan, out: Path) -> Iterator[Point]:
    groups: list[tuple[Any, Any]] = [
        (key, list(folds)) for key, folds in groupby(plan.priority_trials(), lambda t: t[:2])
    ]
    groups += [((t.decoder.kind, t.decoder.threshold), [t]) for t in plan.decoder_trials()]
    for (system, setting), trials in groups:
        results = [result_of(out, trial) for trial in trials]
        sample = pooled(result["sample"] for result in results)
        dev = pooled(result["dev"] for result in results) if results[0]["dev"] else None
        yield Point(system, setting, sample, dev, results[0]["search"])


def _model(parser: Parser, point: Point) -> Parser:
    """Of a learned priority, that of the first fold."""
    ordering = None
    if stored := point.search["ordering"]:
        ordering = Ordering(stored[0], tuple(stored[1]), tuple(stored[2]))
    return replace(parser, ordering=ordering, decoder=Decoder(**point.search["decoder"]))
