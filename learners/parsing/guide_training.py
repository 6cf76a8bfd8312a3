"""Fitting a guide to gold trees."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch.nn import functional

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.guide_scores import span_count
from rlsys.envs.parsing.treebank.reader import up_to
from rlsys.envs.parsing.treebank.trees import NONE, Tree
from rlsys.learners.descent import Descent, DescentSettings
from rlsys.learners.parsing.guide import (
    ABSENT,
    Batch,
    Guide,
    GuideShape,
    batches_by_length,
    collate,
    common_clues,
)
from rlsys.learners.tensors import seeded, to_tensors

# A sentence's spans grow as the square of its length, and the few longer ones add little.
_LONGEST = 150


class GuideSettings(DescentSettings):
    shape: GuideShape = GuideShape()
    epochs: int = Field(default=6, ge=1)
    min_steps: int = Field(default=300, ge=0)
    """A small treebank is read more often, so that training has this many steps."""
    batch_words: int = Field(default=800, ge=1)
    least_count: int = Field(default=3, ge=1)
    """A word, ending or shape that is seen less often has no vector."""
    word_dropout: float = Field(default=0.15, ge=0, lt=1)
    """Share of words that are shown as unknown."""
    spans_per_word: float = Field(default=4, gt=0)
    """Spans that are no phrase, sampled for each word of a batch."""
    learning_rate: float = Field(default=1e-2, gt=0)
    max_gradient_norm: float = Field(default=1.0, gt=0)


class _Lesson(NamedTuple):
    """One sentence: its [word, clue] indices, its tags, and its phrases' spans and labels."""

    clues: Ints
    tags: Ints
    spans: Ints
    phrases: Ints


class _Targets(NamedTuple):
    tags: Ints
    phrases: Floats
    weights: Floats


def fit_guide(
    trees: Sequence[Tree],
    grammar: Grammar,
    settings: GuideSettings,
    seed: int,
    device: torch.device,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> Guide:
    """Learn to predict the trees' tags and binarised phrases, in the grammar's labels."""
    trees = up_to(_LONGEST, trees)
    clues = common_clues((tree.words for tree in trees), settings.least_count)
    phrase_count = len(grammar.labels) - grammar.tag_count
    with seeded(seed):
        guide = Guide(settings.shape, clues, grammar.tag_count, phrase_count)
    lessons = [_lesson(tree, guide, grammar) for tree in trees]
    random, lengths = np.random.default_rng(seed), [len(tree.words) for tree in trees]

    def epoch() -> list[list[int]]:
        order = random.permutation(len(trees)).tolist()
        batches = list(batches_by_length(lengths, order, settings.batch_words))
        return [batches[index] for index in random.permutation(len(batches))]

    schedule = epoch()
    for _ in range(max(settings.epochs, math.ceil(settings.min_steps / len(schedule))) - 1):
        schedule += epoch()
    descent = Descent(guide.to(device), settings)
    with seeded(seed, device):
        for step, chosen in enumerate(schedule):
            batch, wanted = _sample([lessons[i] for i in chosen], phrase_count, settings, random)
            tags, spans = descent.forward(to_tensors(batch, device))
            targets = to_tensors(wanted, device)
            loss = functional.cross_entropy(tags, targets.tags, ignore_index=NONE, reduction="sum")
            loss += functional.binary_cross_entropy_with_logits(
                spans, targets.phrases, targets.weights, reduction="sum"
            )
            descent.step(loss / settings.batch_words, step / len(schedule))
            on_step(step + 1, len(schedule))
    guide.cpu().load_state_dict(descent.averaged_weights())
    return guide.eval()


def _lesson(tree: Tree, guide: Guide, grammar: Grammar) -> _Lesson:
    phrases = [
        (span_count(node.end - 1) + node.start, label - grammar.tag_count)
        for node in tree.binarised()[len(tree.words) :]
        if (label := grammar.label_index(node.label, is_tag=False)) != NONE
    ]
    tags = np.array([grammar.label_index(tag, is_tag=True) for tag in tree.tags])
    return _Lesson(guide.encode(tree.words), tags, *np.array(phrases).T)


def _sample(
    lessons: list[_Lesson], phrase_count: int, settings: GuideSettings, random: np.random.Generator
) -> tuple[Batch, _Targets]:
    """A batch of all the gold spans and some of the others, weighted to stand for all."""
    batch = collate([lesson.clues for lesson in lessons])
    batch.clues[1:, :, 0][
        (random.random(batch.clues[1:, :, 0].shape) < settings.word_dropout)
        & (batch.clues[1:, :, 1] != ABSENT)
    ] = ABSENT
    counts = np.array([span_count(len(lesson.tags)) for lesson in lessons])
    gold = np.concatenate(
        [
            lesson.spans + first
            for lesson, first in zip(lessons, counts.cumsum() - counts, strict=True)
        ]
    )
    # Narrow spans are few, and the hardest to tell from phrases.
    chances = 1 / np.sqrt((batch.ends - batch.starts) // len(lessons))
    chances = np.minimum(chances * settings.spans_per_word * len(batch.words) / chances.sum(), 1)
    chances[gold] = 1
    kept: Flags = random.random(len(chances)) < chances
    phrases = np.zeros((kept.sum(), phrase_count), np.float32)
    phrases[kept.cumsum()[gold] - 1, np.concatenate([lesson.phrases for lesson in lessons])] = 1
    tags = np.concatenate([lesson.tags for lesson in lessons])
    targets = _Targets(tags, phrases, (1 / chances[kept, None]).astype(np.float32))
    return batch._replace(starts=batch.starts[kept], ends=batch.ends[kept]), targets
