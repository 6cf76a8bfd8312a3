"""Fitting a guide to gold trees."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.guide_scores import span_count
from rlsys.envs.parsing.treebank.reader import up_to
from rlsys.envs.parsing.treebank.trees import NONE, Tree
from rlsys.learners.descent import DescentSettings, GradientLearner
from rlsys.learners.learner import TrainBatch
from rlsys.learners.parsing.guide import (
    ABSENT,
    Guide,
    GuideShape,
    SentenceBatch,
    batches_by_length,
    collate,
    common_clues,
)
from rlsys.learners.tensors import Tensors, seeded, to_tensors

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


class _GuideExample(NamedTuple):
    """One sentence: its [word, clue] indices, its tags, and its phrases' spans and labels."""

    clues: Ints
    tags: Ints
    spans: Ints
    phrases: Ints


class _Targets(NamedTuple):
    tags: Ints
    phrases: Floats
    weights: Floats


class GuideBatches:
    """A new guide, and the batches that teach it the trees' tags and binarised phrases.

    Attributes:
        random: Draws each batch's spans and unknown words, so batches must be taken in order.
    """

    def __init__(
        self, trees: Sequence[Tree], grammar: Grammar, settings: GuideSettings, seed: int
    ) -> None:
        trees = up_to(_LONGEST, trees)
        clues = common_clues((tree.words for tree in trees), settings.least_count)
        self._settings, self._seed = settings, seed
        self._phrase_count = len(grammar.labels) - grammar.tag_count
        with seeded(seed):
            self.guide = Guide(settings.shape, clues, grammar.tag_count, self._phrase_count)
        self._examples = [_example(tree, self.guide, grammar) for tree in trees]
        self.random = np.random.default_rng(seed)
        self._schedule = self._epoch()
        epochs = max(settings.epochs, math.ceil(settings.min_steps / len(self._schedule)))
        for _ in range(epochs - 1):
            self._schedule += self._epoch()

    def __len__(self) -> int:
        return len(self._schedule)

    def take(self, step: int) -> TrainBatch:
        examples = [self._examples[index] for index in self._schedule[step]]
        batch, targets = _sample(examples, self._phrase_count, self._settings, self.random)
        return TrainBatch((batch,), targets, seed=self._seed)

    def _epoch(self) -> list[list[int]]:
        lengths = [len(example.tags) for example in self._examples]
        order = self.random.permutation(len(lengths)).tolist()
        batches = list(batches_by_length(lengths, order, self._settings.batch_words))
        return [batches[index] for index in self.random.permutation(len(batches))]


class GuideLearner(GradientLearner):
    settings: GuideSettings

    def loss(self, output: tuple[Tensor, Tensor], batch: TrainBatch) -> tuple[Tensor, Tensors]:
        (tags, spans), targets = output, to_tensors(batch.targets, self.device)
        loss = functional.cross_entropy(tags, targets.tags, ignore_index=NONE, reduction="sum")
        loss += functional.binary_cross_entropy_with_logits(
            spans, targets.phrases, targets.weights, reduction="sum"
        )
        loss = loss / self.settings.batch_words
        return loss, {"loss": loss.detach()}


def _example(tree: Tree, guide: Guide, grammar: Grammar) -> _GuideExample:
    phrases = [
        (span_count(node.end - 1) + node.start, label - grammar.tag_count)
        for node in tree.binarised()[len(tree.words) :]
        if (label := grammar.label_index(node.label, is_tag=False)) != NONE
    ]
    tags = np.array([grammar.label_index(tag, is_tag=True) for tag in tree.tags])
    return _GuideExample(guide.encode(tree.words), tags, *np.array(phrases).T)


def _sample(
    examples: list[_GuideExample],
    phrase_count: int,
    settings: GuideSettings,
    random: np.random.Generator,
) -> tuple[SentenceBatch, _Targets]:
    """A batch of all the gold spans and some of the others, weighted to stand for all."""
    batch = collate([example.clues for example in examples])
    batch.clues[1:, :, 0][
        (random.random(batch.clues[1:, :, 0].shape) < settings.word_dropout)
        & (batch.clues[1:, :, 1] != ABSENT)
    ] = ABSENT
    counts = np.array([span_count(len(example.tags)) for example in examples])
    gold = np.concatenate(
        [
            example.spans + first
            for example, first in zip(examples, counts.cumsum() - counts, strict=True)
        ]
    )
    # Narrow spans are few, and the hardest to tell from phrases.
    chances = 1 / np.sqrt((batch.ends - batch.starts) // len(examples))
    chances = np.minimum(chances * settings.spans_per_word * len(batch.words) / chances.sum(), 1)
    chances[gold] = 1
    kept: Flags = random.random(len(chances)) < chances
    phrases = np.zeros((kept.sum(), phrase_count), np.float32)
    phrases[kept.cumsum()[gold] - 1, np.concatenate([example.phrases for example in examples])] = 1
    tags = np.concatenate([example.tags for example in examples])
    targets = _Targets(tags, phrases, (1 / chances[kept, None]).astype(np.float32))
    return batch._replace(starts=batch.starts[kept], ends=batch.ends[kept]), targets
