"""What a ranker sees of a batch of beams. A token is one step of a program."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.features.batches import QuestionBatch, collate
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.features.question import most_rows
from rlsys.envs.tables.language.declaration import Role
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.linking.affinities import BEST_COLUMN, SPELLED_ALONE
from rlsys.envs.tables.linking.linker import IN_CELL, RELATION_COUNT
from rlsys.envs.tables.table import cells, words

STEP_FEATURES = 21
_ANSWER_FEATURES = 18
_SHAPE_FEATURES = 9
# Where a token counts in its program's vector, by its role. A condition that comes after any other
# role counts in slot 7, and a figure that comes after another in slot 4.
_SLOTS = np.zeros(len(Role), np.int64)
for _slot, _roles in enumerate(
    "step,group among versus,figure column,operand constant,arithmetic comparison summary,"
    "having rank sort,,cells show output".split(","),
    start=1,
):
    _SLOTS[[Role[role.upper()] for role in _roles.split()]] = _slot


def result_feature_count(language: Language) -> int:
    return _ANSWER_FEATURES + 2 * 4 * (RELATION_COUNT + 3) + _SHAPE_FEATURES * language.composes


def slot_count(language: Language) -> int:
    return int(_SLOTS.max()) + 1 if language.composes else language.max_length


class Evidence(NamedTuple):
    """Beams padded to [question, program, step]. None of it depends on a gold answer."""

    tokens: Ints  # The action's index in the `QuestionBatch`, -1 for padding.
    log_probs: Floats  # Of each token under the policy, 0 on padding.
    attention: Floats  # [question, program, step, word]
    question_match: Flags  # The token's column or literal occurs in the question.
    agreement: Floats  # Programs of the beam with this token at this step.
    places: Ints  # [token] the flat index of each token that is no padding, as are the next two
    slots: Ints  # [token] where it counts in its program; see `slot_count`
    steps: Floats  # [token, STEP_FEATURES] what it returned
    results: Floats  # [question, program, feature] the answer, and the words left over
    explained: Flags  # [question, program, word]
    support: Floats  # [question, program, word] as in `Candidates`
    present: Flags  # [question, program]


def gather_evidence(
    problems: Sequence[Problem], beams: Sequence[Candidates]
) -> tuple[QuestionBatch, Evidence]:
    """The questions, with only the actions that their beams take, and those beams."""
    batch = collate([problem.features for problem in problems])
    language, steps_taken = problems[0].language, max(beam.longest for beam in beams)
    shape = (len(beams), max(len(beam.programs) for beam in beams), steps_taken)
    tokens = np.full(shape, -1)
    log_probs, row_counts = np.zeros((2, *shape), np.float32)
    row_ends = np.zeros((*shape, 2), np.float32)
    attention = np.zeros(
        (*shape, batch.words.shape[1] * any(beam.attention.size for beam in beams)), np.float32
    )
    sizes = np.ones((*shape[:2], 3), np.int32)
    answers = np.zeros((*shape[:2], _ANSWER_FEATURES), np.float32)
    support = np.zeros((*shape[:2], batch.words.shape[1]), np.float32)
    content = np.zeros(batch.words.shape, np.bool_)
    first_action, most = 0, most_rows(language)
    for index, (problem, beam) in enumerate(zip(problems, beams, strict=True)):
        count, length = len(beam.programs), len(problem.words)
        programs = beam.programs[:, :steps_taken]
        tokens[index, :count] = np.where(programs >= 0, programs + first_action, -1)
        first_action += len(problem.world.actions)
        log_probs[index, :count] = beam.step_log_probs[:, :steps_taken]
        row_counts[index, :count] = beam.row_counts[:, :steps_taken]
        row_ends[index, :count] = beam.row_ends[:, :steps_taken]
        attention[index, :count, :, : beam.attention.shape[2]] = beam.attention[:, :steps_taken]
        support[index, :count, :length], sizes[index, :count] = beam.support, beam.sizes
        asked, height = set(map(words.key, problem.words)), problem.table.row_count
        answers[index, :count] = [
            _describe(answer[0], asked, height, min(rows, most), read)
            for answer, (rows, _, read) in zip(beam.answers, beam.sizes.tolist(), strict=True)
        ]
        content[index, :length] = [word not in words.STOP_WORDS for word in problem.words]

    taken = tokens >= 0
    used, tokens[taken] = np.unique(tokens[taken], return_inverse=True)
    batch = batch._replace(actions=batch.actions[used], hints_near=batch.hints_near[used])
    in_literal, in_header, hinted = (link[tokens] & taken[..., None] for link in _word_links(batch))
    explained = (in_literal | in_header | hinted).any(axis=2)
    question_match = (in_literal | in_header).any(axis=3)
    heights = np.array([problem.table.row_count for problem in problems])
    steps = [
        *_sizes(row_counts, heights, most),
        *_places(row_ends, heights),
        question_match,
        hinted.any(axis=3),
        *_column_reuse(batch, tokens),
    ]
    results = [answers, _left_over(batch, content, explained, support)]
    slots = np.broadcast_to(np.arange(steps_taken), shape)
    if language.composes:
        results.append(_shapes(batch, tokens, sizes, heights))
        slots = _slots(language, batch, tokens)
    # The training beams of a language that composes are many and long.
    precision = np.float16 if language.composes else np.float32
    return batch, Evidence(
        tokens=tokens,
        places=np.flatnonzero(taken),
        slots=slots[taken],
        log_probs=log_probs,
        attention=attention,
        question_match=question_match,
        agreement=(tokens[:, :, None] == tokens[:, None]).sum(axis=2, dtype=np.float32) * taken,
        steps=np.stack([step[taken] for step in steps], axis=-1, dtype=precision),
        results=np.dstack(results).astype(precision),
        explained=explained,
        support=support,
        present=taken[..., 0],
    )


def _slots(language: Language, batch: QuestionBatch, tokens: Ints) -> Ints:
    roles = np.array([operator.role for operator in language.operators])[batch.actions[tokens, 0]]
    is_figure = (roles == Role.FIGURE) | (roles == Role.COLUMN)
    is_later_condition = (roles <= Role.UNION) & ((roles > Role.STEP).cumsum(axis=2) > 0)
    return _SLOTS[roles] + (is_figure & (is_figure.cumsum(axis=2) > 1)) + 7 * is_later_condition


def _shapes(batch: QuestionBatch, tokens: Ints, sizes: Ints, heights: Ints) -> Floats:
    """[question, program, feature] the answer's shape, and the named columns that go unread."""
    width = batch.has_column.shape[1]
    fields = np.where(tokens[..., None] >= 0, batch.actions[tokens, 1:3], -1)
    columns = np.append(batch.fields[:, 0] % width, width)[fields].reshape(*tokens.shape[:2], -1)
    unread = np.ones((*tokens.shape[:2], width + 1), np.float32)
    np.put_along_axis(unread, columns, 0, axis=2)
    named = batch.affinities[..., [BEST_COLUMN, SPELLED_ALONE]].astype(np.float32).max(axis=2)
    left = unread[..., :width] @ named**2
    read = (1 - unread[..., :width]) @ (named < 0.25).astype(np.float32)
    wide = [sizes[..., 1] == 2, sizes[..., 1] == 3, sizes[..., 1] > 3]
    tall = [sizes[..., 0] == heights[:, None], sizes[..., 2] == heights[:, None]]
    return np.dstack([*wide, *tall, np.log1p(left), np.log1p(read)])


def _sizes(row_counts: Floats, heights: Ints, most: float) -> list[np.ndarray]:
    """How many rows each step returned, and was given."""
    heights = np.broadcast_to(heights[:, None, None], (*row_counts.shape[:2], 1))
    before = np.dstack([heights, row_counts[:, :, :-1]])
    few = [row_counts == count for count in range(3)]
    scaled = [np.log1p(np.minimum(row_counts, most)) / 3, row_counts / heights]
    return [*few, *scaled, before == 1, before == 2, row_counts == before]


def _places(row_ends: Floats, heights: Ints) -> list[np.ndarray]:
    """Where each step's rows lie, in the table and among the rows that it was given.

    A table is mostly in the order that its questions mean, so "best" is near the top whether that
    takes the highest number or the lowest.
    """
    bottom = np.broadcast_to(heights[:, None, None] - 1, (*row_ends.shape[:2], 1))
    first, last = row_ends[..., 0], row_ends[..., 1]
    first_given, last_given = (
        np.dstack([0 * bottom, first[..., :-1]]),
        np.dstack([bottom, last[..., :-1]]),
    )
    middle = np.where(first >= 0, (first + last) / bottom.clip(min=1) - 1, 0)
    return [first == 0, last == bottom, first == first_given, last == last_given, middle]


def _left_over(batch: QuestionBatch, content: Flags, explained: Flags, support: Floats) -> Floats:
    """[question, program, feature] how many words of each kind a program does not account for."""
    linked, hints = batch.relations.any(axis=1), batch.hints.any(axis=2)
    kinds = np.dstack([linked, batch.shapes[..., 0], hints, content]).astype(np.float32)
    # A word that a program passes over may still hold for its rows, or be at odds with them.
    holds, fails = support == 1, support == 0
    fates = [~explained, ~explained & holds, ~explained & fails, explained & fails]
    counts = np.dstack([fate.astype(np.float32) @ kinds for fate in fates])
    return np.dstack([np.minimum(counts, 1), np.log1p(counts)])


def _word_links(batch: QuestionBatch) -> tuple[Flags, Flags, Flags]:
    """[action, word] the words of an action's literal, of its column's name, and its hints."""
    operator, field, other, mention, question = batch.actions.T
    length = batch.words.shape[1]
    spans = np.vstack([batch.mentions % length, (1, 0)])[mention]
    in_literal = (spans[:, :1] <= np.arange(length)) & (np.arange(length) <= spans[:, 1:])
    named = batch.relations[..., :IN_CELL].any(axis=3).reshape(-1, length)
    by_field = np.vstack([named[batch.fields[:, 0]], np.zeros(length, np.bool_)])
    return in_literal, by_field[field] | by_field[other], batch.hints[question, :, operator]


def _column_reuse(batch: QuestionBatch, tokens: Ints) -> list[Flags]:
    """Whether a step's column was filtered on, otherwise used, just used, or used later.

    Also whether it stands just right of one that was used, or left of one.
    """
    field, mention = batch.actions[tokens, 1], batch.actions[tokens, 3]
    column = np.where((field >= 0) & (tokens >= 0), batch.fields[field, 0], -1)
    offsets = column[..., None] - column[:, :, None]
    both = (column >= 0)[..., None] & (column >= 0)[:, :, None]
    same, right, left = (both & (offsets == offset) for offset in (0, 1, -1))
    earlier = np.tril(same, -1)
    filters = (mention >= 0)[:, :, None]
    kinds = [earlier & filters, earlier & ~filters, np.triu(earlier, -1), np.triu(same, 1)]
    return [kind.any(axis=3) for kind in (*kinds, np.tril(right), np.tril(left))]


def _describe(
    first: str, asked: set[str], height: int, count: float, rows_read: int
) -> tuple[float, ...]:
    keys, number, kind = _read_item(first)
    echoed = len(keys & asked) / max(len(keys), 1)
    return (
        *kind,
        count == 1,
        count == 2,
        math.log(count) / 2,
        echoed,
        echoed == 1,
        number == height,
        number == rows_read,
    )


@lru_cache(maxsize=1 << 14)
def _read_item(text: str) -> tuple[frozenset[str], float, tuple[float, ...]]:
    parts = words.split(text)
    folded = words.fold(text)
    numerals = sum(map(words.is_numeral, parts))
    number = cells.read_numbers(folded)[0] if len(parts) == numerals == 1 else math.nan
    kind = (
        not parts,
        numerals / max(len(parts), 1),
        math.log1p(len(parts)) / 2,
        cells.read_date(folded) is not None,
        ":" in text,
        number == 0,
        number == 1,
        number == 2,
        number.is_integer(),
        1700 < number < 2100,
        0.0 if math.isnan(number) else min(math.log1p(abs(number)) / 5, 3),
    )
    return frozenset(map(words.key, parts)), number, kind
