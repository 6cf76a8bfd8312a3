"""How a state bears on an action's logit.

A policy scores each action of a question once, in every context. The logit of an action in a
state is then a sum of `lookup_count` entries of that [action, context] table, so search never calls
the network, and the learner rebuilds the same logits from the same indices.

The contexts are, in order: after each operator of the language, at the start, before each operator,
in each stage, and those that all languages have in common. A language that composes has further
ones: for a repeated operator, for the named columns that are left, and for each phase.
"""

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.language.space import NOT_RUN, Space, place_of
from rlsys.envs.tables.language.world import (
    COLUMN,
    FIELD,
    LANGUAGE_INDEX,
    LITERAL,
    MARKED,
    NONE,
    OPERATOR,
    SPAN_END,
    SPAN_START,
    STEP,
    TableWorld,
    columns_of,
    role_of,
)

_SIZES = 7
# The last contexts, which every language has, counted from the first of them.
_ROWS_IN = 0
_ROWS_OUT = _ROWS_IN + _SIZES
_COLUMN_REUSE = _ROWS_OUT + _SIZES
_WORDS_LEFT = _COLUMN_REUSE + 9
_ALWAYS = _WORDS_LEFT + 4
_COMMON_COUNT = _ALWAYS + 1
_REPEATS = _COMMON_COUNT
_COLUMNS_LEFT = _REPEATS + 4
_IN_PHASE = _COLUMNS_LEFT + 4
_BY_RESULT = 3
_NEXT_COLUMN = 8


def context_count(language: Language) -> int:
    last = _IN_PHASE + len(language.phases) if language.composes else _COMMON_COUNT
    return 2 * len(language.names) + 1 + len(language.stages) + last


@leaf
def lookup_count(world: TableWorld) -> int:
    return 11 if world.composes else 8


@leaf
def _count_to_three(bits: int) -> int:
    count = 0
    while bits and count < 3:
        bits, count = bits & (bits - 1), count + 1
    return count


@leaf
def _size_class(size: int, height: int) -> int:
    if size < 3:
        return size
    if size >= height - 1:
        return 6
    return 5 if 2 * size > height else 3 if size < 6 else 4


@leaf
def _without_span(words: int, actions: Ints, action: int) -> int:
    for word in range(actions[action, SPAN_START], min(actions[action, SPAN_END], MARKED)):
        words &= ~(1 << word)
    return words


@leaf
def write_lookups(space: Space, prefix: Ints, state: int, offered: Ints, lookups: Ints) -> None:
    """Fill [offered action, lookup] with flat indices into the table of scores."""
    world = space.world
    actions, height, (stage, phase) = world.actions, world.values.shape[1], place_of(world, prefix)
    rows_in = _size_class(space.sizes[state], height)
    at_start = world.operator_count
    before_operator, in_stage = at_start + 1, 2 * at_start + 1
    common = in_stage + len(world.next_stages)
    contexts = common + (_IN_PHASE + len(world.next_phases) if world.composes else _COMMON_COUNT)
    results = space.results[space.entries[state]]
    unused, unread = world.linked_words, world.named_columns
    for earlier in prefix:
        unused = _without_span(unused, actions, earlier)
        unread &= ~columns_of(world, earlier)
    for index in range(len(offered)):
        action = offered[index]
        size, column, repeats = results[action], actions[action, COLUMN], 0
        if size == NOT_RUN:
            size = 0
        elif role_of(actions, action) <= STEP:
            repeats = 3 * (size == space.row_sets[state])
            size = space.sizes[size]
        reuse = 0
        for step in range(len(prefix)):
            if column != NONE and actions[prefix[step], COLUMN] == column:
                reuse |= 1 if actions[prefix[step], LITERAL] != NONE else 2
                reuse |= 4 if step == len(prefix) - 1 else 0
        if not reuse and len(prefix) and 0 < column == actions[prefix[-1], COLUMN] + 1:
            reuse = _NEXT_COLUMN

        left = _without_span(unused, actions, action)
        runs = _count_to_three(left & ~(left << 1))

        first, out = action * contexts, lookups[index]
        out[0] = first + common + _ALWAYS
        out[1] = first + in_stage + stage
        out[2] = first + common + _ROWS_IN + rows_in
        out[_BY_RESULT] = first + common + _ROWS_OUT + _size_class(size, height)
        out[4] = first + common + _COLUMN_REUSE + reuse
        out[7] = first + common + _WORDS_LEFT + runs
        if len(prefix):
            out[5] = first + actions[prefix[-1], LANGUAGE_INDEX]
            # The action before has a say too: the words around "after France" ask for `next`.
            out[6] = prefix[-1] * contexts + before_operator + actions[action, LANGUAGE_INDEX]
        else:
            out[5] = out[6] = first + at_start
        if world.composes:
            for earlier in prefix:
                if actions[earlier, OPERATOR] == actions[action, OPERATOR]:
                    repeats = max(repeats, 1 + (actions[earlier, FIELD] == actions[action, FIELD]))
            columns_left = _count_to_three(unread & ~columns_of(world, action))
            out[8] = first + common + _REPEATS + repeats
            out[9] = first + common + _COLUMNS_LEFT + columns_left
            out[10] = first + common + _IN_PHASE + phase


@leaf
def logit_of(scores: Floats, lookups: Ints) -> float:
    logit = 0.0
    for lookup in lookups:
        logit += scores[lookup]
    return logit


@leaf
def highest_logit(scores: Floats, lookups: Ints) -> float:
    """The most that an action's logit can be, however many rows it returns."""
    first = lookups[0] - _ALWAYS + _ROWS_OUT
    best = scores[first]
    for size in range(1, _SIZES):
        best = max(best, scores[first + size])
    return logit_of(scores, lookups) - scores[lookups[_BY_RESULT]] + best
