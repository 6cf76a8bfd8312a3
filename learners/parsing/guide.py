"""The guide: a small network that reads a sentence once, and scores its tags and labelled spans."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rlsys.envs.arrays import Ints
from rlsys.envs.parsing.mdp.guide_scores import GuideScores, span_count, span_ends
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import device_of, to_tensors

ABSENT, BEGIN, END = range(3)
CLUE_COUNT = 6

_WIDTHS = 24
_WORDS_PER_BATCH = 1200


class GuideShape(Settings):
    embedding: int = Field(default=64, ge=1, le=2048)
    hidden: int = Field(default=80, ge=1, le=2048)
    """Of the LSTM, in each direction."""
    layers: int = Field(default=2, ge=1, le=8)
    span: int = Field(default=64, ge=1, le=2048)
    dropout: float = Field(default=0.1, ge=0, lt=1)


class SentenceBatch(NamedTuple):
    """Sentences between a BEGIN and an END, time-major. The other fields index [time * sentence].

    Attributes:
        clues: [time, sentence, clue]
        mirror: Reverses each sentence, and leaves the padding after it.
        words: Each word's place.
        starts: The place before each span's first word.
        ends: The place of each span's last word.
    """

    clues: Ints
    mirror: Ints
    words: Ints
    starts: Ints
    ends: Ints


def clues_of(word: str) -> tuple[str, ...]:
    """The word, its ends and its shape, as CLUE_COUNT strings."""
    plain = re.sub(r"\d", "0", word.lower())
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    shape = re.sub(r"(.)\1\1+", r"\1\1", "".join(kinds))[:8]
    return (
        f"={plain}",
        f"2{plain[-2:]}",
        f"3{plain[-3:]}",
        f"5{plain[-5:]}",
        f"^{plain[:3]}",
        f"#{shape}",
    )


def common_clues(sentences: Iterable[Sequence[str]], least: int) -> list[str]:
    seen: Counter[str] = Counter()
    for word, count in Counter(chain.from_iterable(sentences)).items():
        seen.update(dict.fromkeys(clues_of(word), count))
    return sorted(clue for clue, count in seen.items() if count >= least)


def batches_by_length(
    lengths: Sequence[int], order: Iterable[int], size: int
) -> Iterator[list[int]]:
    """Sentences of like length, about `size` words at a time."""
    batch: list[int] = []
    for index in sorted(order, key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > size:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def collate(sentences: Sequence[Ints]) -> SentenceBatch:
    """From each sentence's [word, clue] indices."""
    count, lengths = len(sentences), np.array([len(sentence) for sentence in sentences])
    columns, times = np.arange(count), np.arange(lengths.max() + 2)[:, None]
    owners, places = np.nonzero((times < lengths).T)
    clues = np.full((len(times), count, CLUE_COUNT), ABSENT)
    clues[places + 1, owners] = np.concatenate(sentences)
    clues[0, :, 0], clues[lengths + 1, columns, 0] = BEGIN, END
    mirror = np.where(times <= lengths + 1, lengths + 1 - times, times) * count + columns
    span_owners = np.repeat(columns, lengths * (lengths + 1) // 2)
    starts, ends = map(np.concatenate, zip(*map(span_ends, lengths.tolist()), strict=True))
    words = (places + 1) * count + owners
    return SentenceBatch(
        clues, mirror.ravel(), words, starts * count + span_owners, ends * count + span_owners
    )


class Guide(nn.Module):
    def __init__(self, shape: GuideShape, clues: Sequence[str], tags: int, phrases: int) -> None:
        super().__init__()
        self.shape, self.clues = shape, list(clues)
        indices = {clue: index for index, clue in enumerate(clues, start=END + 1)}
        self._encode_word = lru_cache(maxsize=1 << 17)(
            lambda word: [indices.get(clue, ABSENT) for clue in clues_of(word)]
        )
        self.embedding = nn.EmbeddingBag(len(clues) + END + 1, shape.embedding, mode="sum")
        nn.init.normal_(self.embedding.weight, std=0.1)
        inputs = [shape.embedding] + [2 * shape.hidden] * (shape.layers - 1)
        # One LSTM for each direction: a bidirectional one would read the padding first.
        self.forwards = nn.ModuleList(nn.LSTM(size, shape.hidden) for size in inputs)
        self.backwards = nn.ModuleList(nn.LSTM(size, shape.hidden) for size in inputs)
        self.dropout = nn.Dropout(shape.dropout)
        self.to_tags = nn.Linear(2 * shape.hidden, tags)
        self.to_start = nn.Linear(2 * shape.hidden, shape.span)
        self.to_end = nn.Linear(2 * shape.hidden, shape.span, bias=False)
        self.width = nn.Embedding(_WIDTHS, shape.span)
        self.to_phrases = nn.Linear(shape.span, phrases)
        nn.init.zeros_(self.width.weight)
        # Nearly every labelled span is absent.
        nn.init.constant_(self.to_phrases.bias, -6.0)

    def __reduce__(self) -> tuple[Any, ...]:
        sizes = (self.to_tags.out_features, self.to_phrases.out_features)
        return _rebuild, (self.shape, self.clues, sizes, self.state_dict())

    def encode(self, words: Sequence[str]) -> Ints:
        return np.array([self._encode_word(word) for word in words])

    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        """[word, tag] and [span, phrase] logits, from a `SentenceBatch` of tensors."""
        length, count = batch.clues.shape[:2]

        def mirrored(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, batch.mirror).view(length, count, -1)

        states = self.embedding(batch.clues.flatten(0, 1)).view(length, count, -1)
        for onward, backward in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            before, after = onward(states)[0], mirrored(backward(mirrored(states))[0])
            states = torch.cat([before, after], -1)
        fences = self.dropout(torch.cat([before[:-1], after[1:]], -1).flatten(0, 1))
        widths = ((batch.ends - batch.starts) // count - 1).clamp(max=_WIDTHS - 1)
        # One pass over the spans, which far outnumber the words, sums their three vectors.
        vectors = torch.cat([self.to_start(fences), self.to_end(fences), self.width.weight])
        rows = torch.stack([batch.starts, batch.ends + len(fences), widths + 2 * len(fences)], 1)
        hidden = nn.functional.embedding_bag(rows, vectors, mode="sum")
        tags = self.to_tags(states.flatten(0, 1).index_select(0, batch.words))
        return tags, self.to_phrases(hidden.relu_())

    @torch.inference_mode()
    def score_sentences(self, sentences: Sequence[Sequence[str]]) -> list[GuideScores]:
        lengths, found = [len(words) for words in sentences], {}
        for chosen in batches_by_length(lengths, range(len(lengths)), _WORDS_PER_BATCH):
            batch = collate([self.encode(sentences[index]) for index in chosen])
            tags, spans = self(to_tensors(batch, device_of(self)))
            tags, spans = tags.log_softmax(-1).cpu().numpy(), spans.cpu().numpy()
            for index in chosen:
                words, cells = lengths[index], span_count(lengths[index])
                found[index] = GuideScores(tags[:words], spans[:cells])
                tags, spans = tags[words:], spans[cells:]
        return [found[index] for index in range(len(lengths))]


def _rebuild(shape: GuideShape, clues: list[str], sizes: tuple[int, int], weights: Any) -> Guide:
    guide = Guide(shape, clues, *sizes)
    guide.load_state_dict(weights)
    return guide.eval()
