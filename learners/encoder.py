"""Reads a question with its table, and gives a vector for each of its actions."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.features import COLUMN_FEATURES, MENTION_FEATURES, PADDING
from rlsys.envs.tables.linking import IN_CELL, RELATION_COUNT
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.problem import Problem
from rlsys.envs.tables.table import View
from rlsys.learners.settings import Settings

_UNKNOWN = 1
_HEADS = 4
_MASKED = -1e4


class EncoderSettings(Settings):
    width: int = Field(default=128, ge=16, multiple_of=16)
    """Size of the vectors of words, columns and actions."""
    layers: int = Field(default=1, ge=0)
    """Layers of attention among the question's words and the columns."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    word_dropout: float = Field(default=0.1, ge=0, lt=1)
    """Share of words hidden in training, which teaches the network to do without rare ones."""
    min_tables: int = Field(default=3, ge=1)
    """A word gets its own vector if it comes with this many training tables."""


class Encoding(NamedTuple):
    words: Tensor  # [question, word, width]
    actions: Tensor  # [action, width]
    operator_attention: Tensor  # [question, operator, word]
    column_attention: Tensor  # [question, column, word]


def build_vocabulary(problems: Iterable[Problem], min_tables: int) -> Ints:
    """The sorted codes of the words that are not peculiar to a few tables."""
    by_table: dict[int, set[int]] = {}
    for problem in problems:
        if id(problem.table) not in by_table:
            by_table[id(problem.table)] = set(problem.features.columns.words.ravel().tolist())
        by_table[id(problem.table)].update(problem.features.words.tolist())
    # With few tables, every word is peculiar to a few.
    needed = min(min_tables, 1 + len(by_table) // 20)
    counts = Counter(code for codes in by_table.values() for code in codes)
    return np.array(sorted({PADDING, *(code for code, n in counts.items() if n >= needed)}), np.int32)


class Dropout(nn.Module):
    """Drops the same channels at every position of a sequence, which needs far fewer draws."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, sequences: Tensor) -> Tensor:
        if not self.training:
            return sequences
        kept = torch.rand_like(sequences[:, :1]) >= self.rate
        return sequences * (kept / (1 - self.rate))


class BiLSTM(nn.Module):
    """Two LSTMs over padded sequences. Packing would leave torch's fused CPU kernel unused."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, sequences: Tensor, present: Tensor) -> Tensor:
        count, length = present.shape
        places = torch.arange(count * length, device=present.device).view(count, length)
        mirror = (places[:, :1] + (present.sum(1, keepdim=True) - 1 - places[:1]) % length).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(count, length, -1)

        leftward = reverse(self.leftward(reverse(sequences))[0])
        return torch.cat([self.rightward(sequences)[0], leftward], -1)


class AttentionLayer(nn.Module):
    """A transformer layer whose attention takes a bias for each pair and head."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Sequential(nn.Linear(width, width), Dropout(dropout))
        self.transform = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), Dropout(dropout)
        )

    def forward(self, nodes: Tensor, bias: Tensor) -> Tensor:
        """[batch, node, width] from the same, and a [batch, head, node, node] bias."""
        query, key, value = self.project(nodes).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        weights = (query @ key.mT * query.shape[-1] ** -0.5 + bias).softmax(-1)
        nodes = nodes + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return nodes + self.transform(nodes)


class Encoder(nn.Module):
    vocabulary: Tensor

    def __init__(self, settings: EncoderSettings, vocabulary: Ints) -> None:
        super().__init__()
        width = settings.width
        self.settings = settings
        self.register_buffer("vocabulary", torch.tensor(vocabulary))
        self.embedding = nn.Embedding(len(vocabulary) + 1, width // 2, padding_idx=PADDING)
        nn.init.normal_(self.embedding.weight[1:], std=0.3)
        self.dropout = Dropout(settings.dropout)
        self.column_input = nn.Linear(width + COLUMN_FEATURES + 2 * RELATION_COUNT, width)
        self.column_summary = nn.Linear(width, width // 4)
        self.flag_input = nn.Linear(RELATION_COUNT + 1, width // 2)
        self.reader = BiLSTM(width, width // 2)
        self.layers = nn.ModuleList(AttentionLayer(width, settings.dropout) for _ in range(settings.layers))
        self.relation_bias = nn.Parameter(torch.full((RELATION_COUNT, 2 * _HEADS + 1), 0.5))
        self.norm = nn.LayerNorm(width)

        self.operator_queries = nn.Parameter(0.1 * torch.randn(len(OPERATORS), width))
        self.operator_vectors = nn.Parameter(0.3 * torch.randn(len(OPERATORS), width))
        self.operator_gates = nn.Parameter(1 + 0.3 * torch.randn(len(OPERATORS), width))
        self.operator_values = nn.Linear(width, width, bias=False)
        self.column_query = nn.Linear(width, width)
        self.column_output = nn.Linear(2 * width, width)
        self.view_vectors = nn.Parameter(0.1 * torch.randn(len(View), width))
        self.mention_output = nn.Linear(2 * width + MENTION_FEATURES, width)

    def forward(self, batch: Any) -> Encoding:
        """Encode a `QuestionBatch` of tensors."""
        has_word, relations = batch.words != PADDING, batch.relations.float()
        words, columns = self._read(batch, relations, has_word)
        bias = 4 * relations @ self.relation_bias
        words, columns = self._relate(words, columns, bias[..., 1:], has_word, batch.has_column)

        absent, scale = ~has_word[:, None], words.shape[-1] ** -0.5
        operator_attention = (self.operator_queries @ words.mT * (4 * scale)).masked_fill(absent, _MASKED).softmax(-1)
        operators = operator_attention @ self.operator_values(words) + self.operator_vectors
        affinity = self.column_query(columns) @ words.mT * scale + bias[..., 0]
        column_attention = affinity.masked_fill(absent, _MASKED).softmax(-1)
        columns = self.column_output(torch.cat([columns, column_attention @ words], -1))

        fields = _rows(columns, batch.fields[:, 0]) + _rows(self.view_vectors, batch.fields[:, 1])
        ends = _rows(words, batch.mentions[:, 1:].flatten()).view(-1, 2 * words.shape[-1])
        mentions = self.mention_output(torch.cat([ends, batch.mention_features], -1))
        operator, field, mention, question = batch.actions.T
        # A first row of zeros stands for no field, and for no mention.
        arguments = _rows(F.pad(fields, (0, 0, 1, 0)), field + 1) + _rows(F.pad(mentions, (0, 0, 1, 0)), mention + 1)
        actions = torch.addcmul(
            _rows(operators, question * len(OPERATORS) + operator), arguments, _rows(self.operator_gates, operator)
        )
        return Encoding(words, actions.relu(), operator_attention, column_attention)

    def _embed(self, codes: Tensor) -> Tensor:
        place = torch.searchsorted(self.vocabulary, codes).clamp(max=len(self.vocabulary) - 1)
        known = self.vocabulary[place] == codes
        if self.training:
            known &= torch.rand(codes.shape, device=codes.device) >= self.settings.word_dropout
        rows = torch.where(known, place + 1, _UNKNOWN) * (codes != PADDING)
        return self.embedding(rows)

    def _read(self, batch: Any, relations: Tensor, has_word: Tensor) -> tuple[Tensor, Tensor]:
        """Columns by their own words and features; words in context, knowing what they link to."""
        counts = (batch.column_words != PADDING).sum(-1, keepdim=True).clamp(min=1)
        bags = self._embed(batch.column_words).sum(-2) / counts.sqrt()
        links = relations.sum(2)
        described = [bags.flatten(2), batch.column_features, links.clamp(max=1), links / counts[:, :, 0]]
        columns = self.column_input(torch.cat(described, -1))

        summaries = self.column_summary(columns.relu())
        linked = [
            (link / link.sum(1, keepdim=True).clamp(min=1)).mT @ summaries
            for link in (relations[..., :IN_CELL].amax(-1), relations[..., IN_CELL:].amax(-1))
        ]
        flags = self.flag_input(torch.cat([relations.amax(1), batch.quantities[..., None]], -1))
        inputs = torch.cat([self._embed(batch.words), torch.cat(linked, -1) + flags], -1)
        return 2 * self.reader(self.dropout(inputs), has_word), self.dropout(columns)

    def _relate(
        self, words: Tensor, columns: Tensor, bias: Tensor, has_word: Tensor, has_column: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Let words and columns attend to each other, more so where they are linked."""
        length, width = words.shape[1], columns.shape[1]
        to_words, to_columns = bias.permute(0, 3, 1, 2).chunk(2, dim=1)
        pairs = F.pad(to_words, (0, width, length, 0)) + F.pad(to_columns.mT, (length, 0, 0, width))
        pairs = pairs.masked_fill(~torch.cat([has_word, has_column], 1)[:, None, None], _MASKED)
        nodes = torch.cat([words, columns], 1)
        for layer in self.layers:
            nodes = layer(nodes, pairs)
        words, columns = self.dropout(self.norm(nodes)).split([length, width], dim=1)
        return words.contiguous(), columns.contiguous()


def _rows(vectors: Tensor, indices: Tensor) -> Tensor:
    """Rows of `vectors`, counted through all its leading axes."""
    return vectors.flatten(0, -2).index_select(0, indices)
