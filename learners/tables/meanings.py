"""The layers that an encoder has in a language with word vectors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlsys.envs.tables.linking.affinities import AFFINITY_COUNT
from rlsys.envs.tables.linking.linker import RELATION_COUNT
from rlsys.envs.tables.linking.vectors import VECTOR_SCALE, VECTOR_WIDTH
from rlsys.learners.layers import Dropout

_VECTOR_LENGTH = 5.0
_HEADS = 4


class Meanings(nn.Module):
    """What word vectors add to the words, to the columns, and to the attention between them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.word_input = nn.Linear(VECTOR_WIDTH + AFFINITY_COUNT, width)
        self.column_input = nn.Linear(2 * VECTOR_WIDTH + 2 * AFFINITY_COUNT, width)
        self.affinity_bias = nn.Parameter(torch.full((AFFINITY_COUNT,), 0.2))
        self.operator_factor = nn.Linear(width, width)

    def forward(self, batch: Any) -> tuple[Tensor, Tensor, Tensor]:
        affinities, scale = batch.affinities.float(), _VECTOR_LENGTH / VECTOR_SCALE
        # Padding is 0, so a lower maximum would depend on the rest of the batch.
        of_words = [scale * batch.word_vectors, 2 * affinities.amax(1).relu()]
        best = affinities.amax(2).relu()
        against_rivals = 2 * (best - best.amax(1, keepdim=True))
        of_columns = [scale * batch.column_vectors.flatten(2) / 2, 2 * best, against_rivals]
        return (
            self.word_input(torch.cat(of_words, -1)),
            self.column_input(torch.cat(of_columns, -1)),
            4 * affinities @ self.affinity_bias,
        )


class JointAttention(nn.Module):
    """A transformer layer over the words and the columns, biased by the links between them."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.projection, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.link_bias = nn.Parameter(0.3 * torch.rand(RELATION_COUNT + AFFINITY_COUNT, 2 * _HEADS))
        self.kind_bias = nn.Parameter(torch.zeros(2, _HEADS))
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.norms, self.dropout = (
            nn.ModuleList(nn.LayerNorm(width) for _ in range(2)),
            Dropout(dropout),
        )

    def forward(
        self, words: Tensor, columns: Tensor, links: Tensor, present: Tensor
    ) -> Sequence[Tensor]:
        """`links` is [question, column, word, link], and `present` [question, word + column]."""
        states, sizes = torch.cat([words, columns], 1), [words.shape[1], columns.shape[1]]
        biases = links @ (4 * self.link_bias) + 4 * self.kind_bias.flatten()
        to_words, to_columns = biases.permute(0, 3, 1, 2).chunk(2, 1)
        bias = torch.cat([F.pad(to_columns.mT, (sizes[0], 0)), F.pad(to_words, (0, sizes[1]))], 2)
        queries, keys, values = (
            self.projection(states).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        logits = queries @ keys.mT * keys.shape[-1] ** -0.5 + bias
        weights = logits.masked_fill(~present[:, None, None], -torch.inf).softmax(-1)
        read = self.output((weights @ values).transpose(1, 2).flatten(2))
        states = self.norms[0](states + self.dropout(read))
        return self.norms[1](states + self.dropout(self.feed_forward(states))).split(sizes, 1)
