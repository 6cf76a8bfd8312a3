"""Questions as one batch for a network, with all that can be worked out before any weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.features.question import (
    COLUMN_FEATURES,
    COLUMN_WORDS,
    PADDING,
    WORD_SHAPES,
    QuestionFeatures,
)
from rlsys.envs.tables.linking.linker import IN_CELL, RELATION_COUNT
from rlsys.envs.tables.linking.vectors import Quantised

COLUMN_LINKS = 4 * RELATION_COUNT
HINT_PLACES = 4
_NEAR = 3


class QuestionBatch(NamedTuple):
    """Questions padded to one length and width, with their mentions and actions end to end."""

    words: Ints  # [question, word]
    shapes: Flags  # [question, word, WORD_SHAPES]
    hints: Flags  # [question, word, operator]
    relations: Flags  # [question, column, word, relation]
    has_column: Flags  # [question, column]
    column_words: Ints  # [question, column, 2, COLUMN_WORDS]
    column_features: Floats  # [question, column, COLUMN_FEATURES]
    column_links: Floats  # [question, column, COLUMN_LINKS]
    fields: Ints  # [field, 2] flat index of the column; view
    mentions: Ints  # [mention, 2] flat indices of the first and last word
    mention_features: Floats  # [mention, feature]
    actions: Ints  # [action, 5] operator, field, second field, mention and question
    hints_near: Flags  # [action, HINT_PLACES]
    word_vectors: Quantised  # [question, word, channel]
    column_vectors: Quantised  # [question, column, 2, channel]
    affinities: Floats  # [question, column, word, affinity]


def collate(questions: Sequence[QuestionFeatures]) -> QuestionBatch:
    count = len(questions)
    width = max(question.relations.shape[0] for question in questions)
    length = max(len(question.words) for question in questions)
    codes = np.full((count, length), PADDING, np.int32)
    shapes = np.zeros((count, length, WORD_SHAPES), np.bool_)
    hinted = np.zeros((count, length, questions[0].hints.shape[1]), np.bool_)
    relations = np.zeros((count, width, length, RELATION_COUNT), np.bool_)
    has_column = np.zeros((count, width), np.bool_)
    column_words = np.full((count, width, 2, COLUMN_WORDS), PADDING, np.int32)
    column_numbers = np.zeros((count, width, COLUMN_FEATURES), np.float32)
    channels, affinity_count = questions[0].vectors.shape[1], questions[0].affinities.shape[2]
    word_vectors = np.zeros((count, length, channels), np.int8)
    column_vectors = np.zeros((count, width, 2, channels), np.int8)
    affinities = np.zeros((count, width, length, affinity_count), np.float16)
    for index, question in enumerate(questions):
        columns, size = question.relations.shape[:2]
        codes[index, :size] = question.words
        shapes[index, :size] = question.shapes
        hinted[index, :size] = question.hints
        relations[index, :columns, :size] = question.relations
        has_column[index, :columns] = True
        column_words[index, :columns], column_numbers[index, :columns] = question.columns[:2]
        if channels:
            word_vectors[index, :size] = question.vectors
            column_vectors[index, :columns] = question.columns.vectors
            affinities[index, :columns, :size] = question.affinities

    fields, field_owner, field_starts = _join([question.fields for question in questions])
    mentions, mention_owner, mention_starts = _join([question.mentions for question in questions])
    actions, owner, _ = _join([question.actions for question in questions])
    fields[:, 0] += field_owner * width
    mentions += mention_owner[:, None] * length
    actions[:, 1:3] += (actions[:, 1:3] >= 0) * field_starts[owner, None]
    actions[:, 3] += (actions[:, 3] >= 0) * mention_starts[owner]
    actions = np.column_stack([actions, owner])
    return QuestionBatch(
        words=codes,
        shapes=shapes,
        hints=hinted,
        relations=relations,
        has_column=has_column,
        column_words=column_words,
        column_features=column_numbers,
        column_links=_column_links(relations, column_words),
        fields=fields,
        mentions=mentions,
        mention_features=np.concatenate([question.mention_features for question in questions]),
        actions=actions,
        hints_near=_hints_near(hinted, relations, fields, mentions, actions),
        word_vectors=word_vectors,
        column_vectors=column_vectors,
        affinities=affinities,
    )


def _column_links(relations: Flags, column_words: Ints) -> Floats:
    """How a question links to each column, and whether it does to the one on its left."""
    related = relations.astype(np.float32)
    counts = related.sum(axis=2)
    linked, left = counts.clip(max=1), np.zeros_like(counts)
    # Such as "Votes", which means those of the candidate before it.
    left[:, 1:] = linked[:, :-1]
    title_lengths = (column_words[:, :, :1] != PADDING).sum(axis=3, dtype=np.float32).clip(min=1)
    # A word that names one column says more than one that all the headers have.
    telling = (related / related.sum(axis=1, keepdims=True).clip(min=1)).max(axis=2)
    return np.dstack([linked, left, counts / title_lengths, telling])


def _hints_near(
    hints: Flags, relations: Flags, fields: Ints, mentions: Ints, actions: Ints
) -> Flags:
    """Where each action's operator is hinted at.

    That is: anywhere, just before its literal, just after it, and near the name of its column.
    """
    operator, field, _, mention, question = actions.T
    before, after = np.zeros_like(hints), np.zeros_like(hints)
    for distance in range(1, _NEAR + 1):
        before[:, distance:] |= hints[:, :-distance]
        after[:, :-distance] |= hints[:, distance:]
    names = relations[..., :IN_CELL].any(axis=3)
    by_name = np.matmul(names, before | after, dtype=np.float32) > 0
    first_word, last_word = np.vstack([mentions, (0, 0)])[mention].T
    near = [
        hints.max(axis=1)[question, operator],
        before.reshape(-1, hints.shape[2])[first_word, operator] & (mention >= 0),
        after.reshape(-1, hints.shape[2])[last_word, operator] & (mention >= 0),
        by_name.reshape(-1, hints.shape[2])[fields[field, 0], operator] & (field >= 0),
    ]
    return np.stack(near, axis=1)


def _join(parts: list[Ints]) -> tuple[Ints, Ints, Ints]:
    """The parts end to end, the part that each row came from, and where each part starts."""
    sizes = np.array([len(part) for part in parts])
    owners = np.repeat(np.arange(len(parts)), sizes)
    return np.concatenate(parts, dtype=np.int64), owners, sizes.cumsum() - sizes
