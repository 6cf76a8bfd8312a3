"""Every way to search for one sentence's tree, behind one function."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rlsys.actors.parsing.hierarchy import Hierarchy
from rlsys.actors.parsing.pruned_cky import PrunedCky, Pruning
from rlsys.actors.parsing.rollouts import run_greedy
from rlsys.envs.arrays import Ints
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.chart import POPS
from rlsys.envs.parsing.mdp.episode import Terms, World
from rlsys.envs.parsing.mdp.features import Describer, FeatureSet
from rlsys.envs.parsing.mdp.guide_scores import GuideScores

Kind = Literal["chart", "agenda", "cky", "uniform", "pruned", "retry", "hastar", "ctf", "merit"]

MAX_WORDS = 150
# A larger threshold always means a wider search.
THRESHOLDS: dict[Kind, float] = {
    "chart": 4.0, "pruned": 8.0, "retry": 6.0, "hastar": np.inf, "ctf": 8.0, "merit": 0.5,
}  # fmt: skip
# A priority that goes astray is stopped here, and the sentence gets a fallback.
_MAX_POPS = 100_000
_RETRY_STEP = 2.0
_RETRIES = 10
# More than any inside score varies, so that narrower spans always come first.
_WIDTH_FIRST = -1e4


class Ordering(NamedTuple):
    """A learned priority function: its feature set, the set's patterns, and its weights."""

    features: FeatureSet
    patterns: tuple[str, ...]
    weights: tuple[float, ...]


class Derivation(NamedTuple):
    """A derivation, empty if there is none, and its pops, pushes and rule applications.

    The chart decoder has no agenda, and counts its labelled spans as both pops and pushes.
    """

    nodes: Ints
    costs: Ints


Search = Callable[[Sequence[str], GuideScores | None], Derivation]


def new_search(
    grammar: Grammar,
    lexicon: Lexicon,
    kind: Kind,
    threshold: float | None,
    guide_weight: float,
    ordering: Ordering | None,
) -> Search:
    """A search with working memory of its own. Not for several threads at once."""

    def world(features: FeatureSet, patterns: Sequence[str] = ()) -> World:
        return World(grammar, Describer(grammar, features, patterns), lexicon)

    width = THRESHOLDS.get(kind, 0.0) if threshold is None else float(threshold)
    capped = [Terms(max_pops=_MAX_POPS)]
    match kind:
        case "chart":
            pruning = Pruning(-width, float(guide_weight))
            return partial(_chart, PrunedCky(grammar, MAX_WORDS), lexicon, pruning)
        case "hastar" | "ctf":
            return partial(_layered, Hierarchy(grammar, kind == "ctf"), lexicon, width)
        case "agenda" if ordering:
            features, patterns, learned = ordering
            return partial(_agenda, world(features, patterns), learned, capped)
        case "merit":
            return partial(_agenda, world("merit"), (1, 1, 1, -width), capped)
    beams = [np.inf] if kind in ("cky", "uniform") else [width]
    if kind == "retry":
        beams += [*(width + _RETRY_STEP * np.arange(1, _RETRIES)).tolist(), np.inf]
    weights = (1, 0, 0, _WIDTH_FIRST * (kind == "cky"))
    return partial(_agenda, world("inside"), weights, [Terms(beam=beam) for beam in beams])


def _chart(
    cky: PrunedCky,
    lexicon: Lexicon,
    pruning: Pruning,
    words: Sequence[str],
    guide_scores: GuideScores | None,
) -> Derivation:
    assert guide_scores is not None
    nodes, items, applied = cky.decode(lexicon.emissions(words), guide_scores, pruning)
    return Derivation(nodes, np.array([items, items, applied]))


def _layered(
    hierarchy: Hierarchy,
    lexicon: Lexicon,
    threshold: float,
    words: Sequence[str],
    _: GuideScores | None,
) -> Derivation:
    nodes, counts = hierarchy.parse(lexicon.emissions(words), threshold)
    return Derivation(nodes, counts[POPS:].copy())


def _agenda(
    world: World,
    weights: Sequence[float],
    attempts: Sequence[Terms],
    words: Sequence[str],
    guide_scores: GuideScores | None,
) -> Derivation:
    sentence, costs = world.pose(words, guide_scores), np.zeros(3, np.int64)
    for terms in attempts:
        episode = world.episode(sentence, terms, np.array(weights, np.float64), soft=False)
        nodes = run_greedy(episode).nodes
        costs += episode.state.chart.counts[POPS:]
        if len(nodes):
            break
    return Derivation(nodes, costs)
