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
from rlsys.envs.tables.features.batches import COLUMN_LINKS, HINT_PLACES
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.features.question import (
    COLUMN_FEATURES,
    PADDING,
    WORD_SHAPES,
    mention_feature_count,
)
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.linking.linker import IN_CELL, RELATION_COUNT
from rlsys.learners.layers import BiLSTM, Dropout, pick_rows
from rlsys.learners.settings import Settings
from rlsys.learners.tables.meanings import JointAttention, Meanings

_UNKNOWN = 1


class EncoderSettings(Settings):
    width: int = Field(default=128, ge=16, multiple_of=16)
    """Size of the vectors of words, columns and actions."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    word_dropout: float = Field(default=0.1, ge=0, lt=1)
    """Share of words hidden in training, which teaches the network to do without rare ones."""
    min_tables: int = Field(default=10, ge=1)
    """A word gets its own vector if it comes with this many training tables."""
    layers: int = Field(default=1, ge=0, le=12)
    """Of attention between the words and the columns, in a language with word vectors."""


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
    needed = min(min_tables, 1 + len(by_table) // 50)
    counts = Counter(code for codes in by_table.values() for code in codes)
    common = {code for code, count in counts.items() if count >= needed}
    return np.array(sorted(common | {PADDING}), np.int32)


class Encoder(nn.Module):
    vocabulary: Tensor

    def __init__(
        self, settings: EncoderSettings, vocabulary: Ints, language: Language = LANGUAGE
    ) -> None:
        super().__init__()
        width, operator_count = settings.width, len(language.names)
        self.settings = settings
        self.register_buffer("vocabulary", torch.tensor(vocabulary))
        self.embedding = nn.Embedding(len(vocabulary) + 1, width // 2, padding_idx=PADDING)
        nn.init.normal_(self.embedding.weight[1:], std=0.3)
        self.dropout = Dropout(settings.dropout)
        self.column_input = nn.Linear(width + COLUMN_FEATURES + COLUMN_LINKS, width)
        self.column_summary = nn.Linear(width, width // 4)
        self.flag_input = nn.Linear(RELATION_COUNT + WORD_SHAPES + operator_count, width // 2)
        self.reader = BiLSTM(width, width // 2)
        self.norm = nn.LayerNorm(width)

        self.operator_queries = nn.Parameter(0.1 * torch.randn(operator_count, width))
        self.operator_vectors = nn.Parameter(0.3 * torch.randn(operator_count, width))
        self.operator_gates = nn.Parameter(1 + 0.3 * torch.randn(operator_count, width))
        self.operator_values = nn.Linear(width, width, bias=False)
        self.table_output = nn.Linear(COLUMN_FEATURES, width, bias=False)
        self.relation_bias = nn.Parameter(torch.full((RELATION_COUNT,), 0.5))
        self.column_query = nn.Linear(width, width)
        self.column_output = nn.Linear(2 * width, width)
        self.view_vectors = nn.Parameter(0.1 * torch.randn(len(language.views), width))
        self.mention_output = nn.Linear(2 * width + mention_feature_count(language), width)
        self.other_output = nn.Linear(width, width)
        self.hint_vectors = nn.Parameter(0.3 * torch.randn(HINT_PLACES, width))
        self.meanings = Meanings(width) if language.vectors else None
        layers = range(settings.layers if language.vectors else 0)
        self.layers = nn.ModuleList(JointAttention(width, settings.dropout) for _ in layers)

    def forward(self, batch: Any) -> Encoding:
        """Encode a `QuestionBatch` of tensors."""
        has_word, relations = batch.words != PADDING, batch.relations.float()
        *meanings, bias = self.meanings(batch) if self.meanings else (0.0, 0.0, 0.0)
        words, columns = self._read(batch, relations, has_word, *meanings)
        for layer in self.layers:
            links = torch.cat([relations, batch.affinities], -1)
            words, columns = layer(
                words, columns, links, torch.cat([has_word, batch.has_column], 1)
            )

        def attend(queries: Tensor, bias: Tensor) -> Tensor:
            affinity = queries @ words.mT * words.shape[-1] ** -0.5 + bias
            return affinity.masked_fill(~has_word[:, None], -torch.inf).softmax(-1)

        # The factors of 4 let these few parameters learn faster than the rest.
        operator_attention = attend(4 * self.operator_queries, 2 * batch.hints.mT)
        column_attention = attend(
            self.column_query(columns), 4 * relations @ self.relation_bias + bias
        )
        mean_column = batch.column_features.sum(1) / batch.has_column.sum(1, keepdim=True)
        values = self.operator_values(words) + self.table_output(mean_column)[:, None]
        operators = torch.baddbmm(self.operator_vectors, operator_attention, values)
        columns = self.column_output(torch.cat([columns, column_attention @ words], -1))
        gates = self.operator_gates.expand_as(operators)
        if self.meanings:
            # The operator's words scale its arguments: "oldest" points one way on an age, and the
            # other way on a date of birth. There are fewer words than operators to multiply.
            factor = self.meanings.operator_factor
            fixed = self.operator_gates + factor(self.operator_vectors)
            gates = torch.baddbmm(fixed, operator_attention, F.linear(values, factor.weight))
        actions = self._compose(batch, words, operators, gates, columns)
        return Encoding(words, actions, operator_attention, column_attention)

    def _embed(self, codes: Tensor) -> Tensor:
        place = torch.searchsorted(self.vocabulary, codes).clamp(max=len(self.vocabulary) - 1)
        known = self.vocabulary[place] == codes
        if self.training:
            known &= torch.rand(codes.shape, device=codes.device) >= self.settings.word_dropout
        return self.embedding(torch.where(known, place + 1, _UNKNOWN) * (codes != PADDING))

    def _read(
        self,
        batch: Any,
        relations: Tensor,
        has_word: Tensor,
        word_meanings: Any,
        column_meanings: Any,
    ) -> tuple[Tensor, Tensor]:
        """Words in context, knowing what they link to; and columns, by their words and features."""
        counts = (batch.column_words != PADDING).sum(-1, keepdim=True).clamp(min=1)
        bags = self._embed(batch.column_words).sum(-2) / counts.sqrt()
        described = [bags.flatten(2), batch.column_features, batch.column_links]
        columns = self.column_input(torch.cat(described, -1)) + column_meanings

        summaries = self.column_summary(columns.relu())
        linked = [
            (link / link.sum(1, keepdim=True).clamp(min=1)).mT @ summaries
            for link in (relations[..., :IN_CELL].amax(-1), relations[..., IN_CELL:].amax(-1))
        ]
        flags = self.flag_input(torch.cat([relations.amax(1), batch.shapes, batch.hints], -1))
        inputs = torch.cat([self._embed(batch.words), torch.cat(linked, -1) + flags], -1)
        words = self.reader(self.dropout(inputs + word_meanings), has_word)
        return self.dropout(self.norm(words)), self.dropout(self.norm(self.dropout(columns)))

    def _compose(
        self, batch: Any, words: Tensor, operators: Tensor, gates: Tensor, columns: Tensor
    ) -> Tensor:
        """[action, width] from each action's operator, field and mention."""
        fields = pick_rows(columns, batch.fields[:, 0]) + pick_rows(
            self.view_vectors, batch.fields[:, 1]
        )
        ends = pick_rows(words, batch.mentions).flatten(1)
        mentions = self.mention_output(torch.cat([ends, batch.mention_features], -1))
        operator, field, other, mention, question = batch.actions.T
        arguments = _pick_or_zero(fields, field) + _pick_or_zero(mentions, mention)
        arguments = arguments + _pick_or_zero(self.other_output(fields), other)
        places = question * operators.shape[1] + operator
        actions = pick_rows(operators, places).addcmul(arguments, pick_rows(gates, places))
        return actions.addmm(batch.hints_near.float(), self.hint_vectors).relu()


def _pick_or_zero(vectors: Tensor, indices: Tensor) -> Tensor:
    return pick_rows(F.pad(vectors, (0, 0, 1, 0)), indices + 1)
