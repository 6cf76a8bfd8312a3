"""Agenda-based parsing, one pop at a time, as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel, leaf
from rlsys.envs.parsing.mdp.agenda import ABSENT, choose, priority_of, put
from rlsys.envs.parsing.mdp.chart import END, POPS, START, SYMBOL
from rlsys.envs.parsing.mdp.episode import (
    Episode,
    Terms,
    World,
    begin,
    derive_parse,
    step,
    write_features,
)
from rlsys.envs.parsing.mdp.features import NAMES, starting_weights
from rlsys.envs.parsing.mdp.guide_scores import SentenceScorer
from rlsys.envs.parsing.treebank.trees import NONE, Tree

Observation = dict[str, np.ndarray]
_LARGEST_FEATURE = 1e4


class AgendaParsingEnv(gymnasium.Env[Observation, int]):
    """An episode is one sentence. An action pops one of the items on offer.

    An agenda can hold a hundred thousand items, so only the first `offered` are actions, in the
    order of the priority `weights · features`; by default, the feature set's starting priority.
    Rewards are shaped, and sum to the labelled recall less λ times the time. An action that the
    mask forbids ends the episode with no tree.
    `reset(options={"sentence": i})` picks the i-th tree. The last step's info has the `tree`, or
    None, and the `pops`.

    Observations:
        action_mask: [action] 1 where an item is on offer; after the end, as it was before.
        features: [action, feature] in the order of `feature_names`.
        items: [action, 3] the item's symbol, start and end.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        world: World,
        trees: Sequence[Tree],
        terms: Terms,
        guide: SentenceScorer | None = None,
        offered: int = 32,
        render_mode: str | None = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        self.trees, self.render_mode = trees, render_mode
        self.feature_names = NAMES[world.describer.kind]
        self.world, self._terms, self.guide = world, terms, guide
        self.weights = np.array(
            starting_weights(world.describer.kind) if weights is None else weights, np.float64
        )
        self._offers = np.full(offered, NONE)
        self._features = np.zeros((offered, len(self.feature_names)), np.float32)
        self._items = np.zeros((offered, 3), np.int32)
        largest = max(world.grammar.symbol_count, *(len(tree.words) for tree in trees))
        self.action_space = spaces.Discrete(offered)
        self.observation_space = spaces.Dict(
            action_mask=spaces.Box(0, 1, (offered,), np.int8),
            features=spaces.Box(-_LARGEST_FEATURE, _LARGEST_FEATURE, self._features.shape),
            items=spaces.Box(0, largest, self._items.shape, np.int32),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        index = (options or {}).get("sentence", int(self.np_random.integers(len(self.trees))))
        self._gold, self._ended = self.trees[index], False
        guide_scores = self.guide.score_sentences([self._gold.words])[0] if self.guide else None
        sentence = self.world.pose_gold(self._gold, guide_scores)
        self._episode = self.world.episode(sentence, self._terms, self.weights, soft=False)
        _play(self._episode, NONE, self._offers, self._features, self._items)
        return self._observe(), {"words": self._gold.words}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        state = self._episode.state
        if self._ended or not 0 <= action < len(self._offers) or self._offers[action] == NONE:
            gold, matched = state.recall_counts
            credited = 0.0 if self._ended else float(matched / max(gold, 1))
            self._ended = True
            return self._observe(), -credited, True, False, {"invalid_action": True, "tree": None}
        arrays = (self._offers, self._features, self._items)
        reward, size = _play(self._episode, self._offers[action], *arrays)
        self._ended, info = size != NONE, {}
        if self._ended:
            nodes = state.chart.derivation[:size]
            tree = self.world.grammar.tree_of(self._gold.words, nodes) if size else None
            info = {"tree": tree, "pops": int(state.chart.counts[POPS])}
        return self._observe(), reward, self._ended, False, info

    def action_masks(self) -> np.ndarray:
        return self._offers != NONE

    def render(self) -> Any:
        """The items on offer."""
        grammar, words = self.world.grammar, self._gold.words
        names = [grammar.labels[label] for label in grammar.symbol_labels]
        return "\n".join(
            f"{action}: {names[symbol]} {' '.join(words[start:end])}"
            for action, (symbol, start, end) in enumerate(self._items[self.action_masks()])
        )

    def _observe(self) -> Observation:
        return {
            "action_mask": self.action_masks().view(np.int8),
            "features": self._features.copy(),
            "items": self._items.copy(),
        }


@kernel
def _play(
    episode: Episode, item: int, offers: Ints, features: Floats, items: Ints
) -> tuple[float, int]:
    """Pop the item, or begin with NONE. Returns the reward, and NONE or the final tree's size."""
    reward, ended = 0.0, False
    if item == NONE:
        begin(episode)
    else:
        reward, ended = step(episode, item)
    if ended:
        return reward, derive_parse(episode.state)
    _offer(episode, offers, np.empty(len(offers)), features, items)
    return reward, NONE


@leaf
def _offer(
    episode: Episode, offers: Ints, priorities: Floats, features: Floats, items: Ints
) -> None:
    state = episode.state
    features[:], items[:] = 0, 0
    for place in range(len(offers)):
        item = offers[place] = choose(state.agenda, False)
        if item == NONE:
            continue
        priorities[place] = priority_of(state.agenda, item)
        put(state.agenda, item, ABSENT, False)
        write_features(episode, item)
        for feature, value in enumerate(state.item_features):
            features[place, feature] = min(max(value, -_LARGEST_FEATURE), _LARGEST_FEATURE)
        for column, field in enumerate((SYMBOL, START, END)):
            items[place, column] = state.chart.items[item, field]
    for place in range(len(offers)):
        if offers[place] != NONE:
            put(state.agenda, offers[place], priorities[place], False)
