"""`rlsys parser train`: a priority function for one λ, and the decoder that serves that λ best."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from rlsys.actors.parsing.actor import RolloutRequest, Sampling
from rlsys.console import log
from rlsys.envs.errors import RlsysError, TreebankError
from rlsys.envs.parsing.mdp.episode import Terms
from rlsys.envs.parsing.treebank.reader import fingerprint, has_splits, read_treebank, up_to
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import usable_cores
from rlsys.parser.evaluation import evaluate
from rlsys.parser.grammars import guided
from rlsys.parser.model import Parser
from rlsys.parser.settings import DEFAULT_PRICE, ParserSettings
from rlsys.parser.trainer import Lessons, ParserCrew, Prioritizing, train_priority
from rlsys.settings import Resources
from rlsys.storage import DESCRIPTION, RESULTS, claim, write_json
from rlsys.system.hiring import hire, premises
from rlsys.system.run import Limits

_CHART_THRESHOLDS = range(1, 8)
_HELD_OUT_EVERY = 10
# Of a treebank without splits, this share of the trees is kept from a new guide, for the priority.
_PRIORITY_SHARE = 0.25
# Below this many sentences' episodes, starting Ray costs more than its actors save.
_VISITS_FOR_ACTORS = 30_000
_MAX_DEFAULT_ACTORS = 16


class Material(NamedTuple):
    """The trees for the priority; and those for a guide, if the grammar needs one and has none."""

    priority: list[Tree]
    guide: list[Tree]

    @classmethod
    def read(cls, treebank: Path, sections: str | None, needs_guide: bool) -> "Material":
        log.info(f"reading {treebank}")
        trees = read_treebank(treebank, "dev", sections)
        if not needs_guide:
            return cls(trees, [])
        if has_splits(treebank):
            return cls(trees, read_treebank(treebank, "train"))
        kept = math.ceil(_PRIORITY_SHARE * len(trees))
        return cls(trees[-kept:], trees[:-kept] or trees)


def train(
    out: Path | str,
    grammar: Path | str,
    treebank: Path | str,
    price: float = DEFAULT_PRICE,
    settings: ParserSettings = ParserSettings(),  # noqa: B008 (frozen)
    resources: Resources = Resources(),  # noqa: B008 (frozen)
    sections: str | None = None,
) -> Parser:
    """Train in the folder `out`, or resume what is there. Returns the model so far.

    Args:
        treebank: Trees that the grammar never saw, or a folder whose dev split is such.
        price: λ.
    """
    if not 0 <= price <= 1:
        raise RlsysError(f"λ is the recall that one pop is worth, from 0 to 1, not {price}")
    limits = Limits.of(resources)
    with premises(resources.model_copy(update={"learners": 0})):
        parser = Parser.load(grammar)
        needs_guide = settings.features == "learned" and not parser.guide
        material = Material.read(Path(treebank), sections, needs_guide)
        _train(Path(out), parser, material, price, settings, resources, limits)
    return Parser.load(out)


def _train(
    out: Path,
    parser: Parser,
    material: Material,
    price: float,
    settings: ParserSettings,
    resources: Resources,
    limits: Limits,
) -> None:
    trees = chosen_trees(material.priority, settings)
    if len(trees) < 2:
        raise TreebankError(f"training needs two trees of {settings.max_words} words or fewer")
    held_out = trees[::_HELD_OUT_EVERY]
    training = [tree for index, tree in enumerate(trees) if index % _HELD_OUT_EVERY]
    identity = {
        "kind": "parser run",
        "data": fingerprint(material.guide + material.priority),
        "grammar": parser.fingerprint(),
        "settings": {"lambda": price} | settings.model_dump(mode="json"),
    }
    with claim(out, identity):
        if (out / "model" / DESCRIPTION).exists():
            log.info(f"{out} is already finished")
            return
        if material.guide:
            device = pick_device(resources.device)
            parser = with_guide(out / "guide", parser, material.guide, settings, device)
        recipe, lessons = Prioritizing.of(parser, training, settings, price)
        warm_up(recipe, lessons)
        with _hire(recipe, lessons, resources) as crew:
            trainer = recipe.trainer(crew, lessons)
            parser, finished = train_priority(out, trainer, parser, held_out, limits)
        if finished:
            _finish(out, parser, held_out, training, recipe)
        else:
            parser.save(out / "best")
            log.info("paused; the same command without its limit goes on from here")


def chosen_trees(trees: Sequence[Tree], settings: ParserSettings) -> list[Tree]:
    return sample_of(up_to(settings.max_words, trees), settings.max_sentences)


def sample_of(trees: Sequence[Tree], count: int) -> list[Tree]:
    """At most so many trees, evenly spread."""
    places = np.linspace(0, len(trees), min(count, len(trees)), endpoint=False)
    return [trees[int(place)] for place in places]


def with_guide(
    folder: Path,
    parser: Parser,
    trees: Sequence[Tree],
    settings: ParserSettings,
    device: torch.device,
) -> Parser:
    if not (folder / DESCRIPTION).exists():
        guided(parser, trees, settings.guide, settings.seed, device).save(folder)
    return Parser.load(folder)


def warm_up(recipe: Prioritizing, lessons: Lessons) -> None:
    """Compile here, once, and not in every worker."""
    actor = recipe.actor(lessons, recipe.network())
    actor.collect([RolloutRequest(0, 0, True, True)], Terms(max_pops=1), Sampling(1, 1.0, 1.0))


def _hire(
    recipe: Prioritizing, lessons: Lessons, resources: Resources
) -> AbstractContextManager[ParserCrew]:
    settings = recipe.settings
    visits = settings.epochs * settings.epoch_steps * settings.batch_size
    # The learner takes next to no time, so one actor would only stand in for this process.
    pays = visits >= _VISITS_FOR_ACTORS and usable_cores() > 2
    # Actors have already summed each episode, and what is left is a step in some twenty weights.
    here = resources.model_copy(update={"learners": 0, "device": "cpu"})
    return hire(recipe, lessons, here, _MAX_DEFAULT_ACTORS, pays)


def _finish(
    out: Path, parser: Parser, held_out: list[Tree], training: list[Tree], recipe: Prioritizing
) -> None:
    """Save the model with the chart decoder, which is faster and better, if it has a guide."""

    def reward(candidate: Parser) -> float:
        return evaluate(candidate, training).reward(recipe.settings.terms(recipe.price))

    systems = [parser]
    if parser.guide:
        systems.append(max((parser.using("chart", t) for t in _CHART_THRESHOLDS), key=reward))
    grades = {str(system.decoder): evaluate(system, held_out) for system in systems}
    for name, own in grades.items():
        log.info(f"{name}: F1 {own.f1:.1%} with {own.pops:.0f} pops, on {own.sentences} held out")
    write_json(out / RESULTS, {"decoders": {name: asdict(own) for name, own in grades.items()}})
    systems[-1].save(out / "model")
