"""What a network sees of a question and its table, as arrays. Words appear as stable hashes."""

import math
import zlib
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.jit import kernel
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.language.literals import LETTERS, NO_FIELD, Kind
from rlsys.envs.tables.linking.headers import Wording, header_words
from rlsys.envs.tables.linking.lexicon import SENSES
from rlsys.envs.tables.linking.linker import IN_CELL, IN_HEADER, MEANS_HEADER, Links
from rlsys.envs.tables.linking.vector_linker import is_affirmation, is_denial
from rlsys.envs.tables.linking.vectors import Quantised
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.views import CALENDAR, View

PADDING = 0
COLUMN_WORDS = 5
_LARGEST_FACTOR, _LARGEST_PRODUCT = math.exp(20), 1e290
_STATISTICS = 9
# A column has the views of the calendar just when it has dates, so they need no flags.
_FLAGGED_VIEWS = len(~CALENDAR)
COLUMN_FEATURES = 2 * _STATISTICS + _FLAGGED_VIEWS + 13
_PLAIN_KINDS = len(Kind) - len(LETTERS)
# A word's shapes are whether it is part of a quantity or the second of a choice, and these
# endings, which stems lose.
_ENDINGS = ("s", "er", "est", "ed", "ing")
WORD_SHAPES = 2 + len(_ENDINGS)
_SAMPLED_CELLS = 50


class ColumnFeatures(NamedTuple):
    words: Ints  # [column, 2, COLUMN_WORDS] of the header, and common ones of the cells
    numbers: Floats  # [column, COLUMN_FEATURES]
    vectors: Quantised = np.empty((0, 2, 0), np.int8)  # [column, 2, channel] of header and cells


def most_rows(language: Language) -> float:
    """Networks train on small tables, so they are shown a larger count of rows as this one."""
    return 80 if language.composes else math.inf


def mention_feature_count(language: Language) -> int:
    return _PLAIN_KINDS + 14 + (len(LETTERS) + 3) * bool(language.vectors)


@lru_cache(maxsize=1 << 16)
def word_code(word: str) -> int:
    """A hash of a word's stem, or of a numeral's shape, that is never `PADDING`."""
    if words.is_numeral(word) and words.key(word) not in ("0", "1", "2"):
        digits = words.bare_numeral(word)
        is_year = len(word) == 4 and word.isdecimal() and word[:2] in ("17", "18", "19", "20")
        marks = "".join(mark for mark in ":." if mark in digits)
        name = "<year>" if is_year else f"<number{marks}{word[-1] * word[-1].isalpha()}>"
    else:
        name = "<month>" if word in words.MONTHS else words.stem(word)
    return zlib.crc32(name.encode(errors="replace")) % (2**31 - 1) + 1


@lru_cache(maxsize=1 << 16)
def _shape_and_stem(word: str) -> tuple[bytes, str]:
    endings = (word not in words.STOP_WORDS and word.endswith(ending) for ending in _ENDINGS)
    return bytes([False, False, *endings]), words.stem(word)


def shapes_and_hints(
    question: list[str], links: Links, alternative: int | None, language: Language
) -> tuple[Flags, Flags]:
    """[word, WORD_SHAPES], and [word, operator] whether the word speaks for the operator."""
    hints, no_hints = language.hints, bytes(len(language.names))
    rows = [shape + hints.get(stem, no_hints) for shape, stem in map(_shape_and_stem, question)]
    flags = np.frombuffer(bytearray().join(rows), np.bool_).reshape(len(question), -1)
    flags[:, 0] = links.quantities
    for place, word in enumerate(question if language.vectors else ()):
        for stem in SENSES.get(word, ()):
            flags[place, WORD_SHAPES:] |= np.frombuffer(hints.get(stem, no_hints), np.bool_)
    if alternative is not None:
        # A program asks whether the first of "more or less" holds.
        flags[alternative], flags[alternative, 1] = False, True
    return flags[:, :WORD_SHAPES], flags[:, WORD_SHAPES:]


def column_features(table: Table, language: Language) -> ColumnFeatures:
    width, height = len(table.columns), table.row_count
    codes = np.full((width, 2, COLUMN_WORDS), PADDING, np.int32)
    ids, starts, column_starts = table.words.ids, table.words.starts, table.words.column_starts
    numerals = np.zeros((2, width))
    for column, title in enumerate(table.header):
        first, end = column_starts[column : column + 2].tolist()
        bounds = starts[first : min(first + _SAMPLED_CELLS, end) + 1].tolist()
        sample = list(map(table.words.spelling, ids[bounds[0] : bounds[-1]].tolist()))
        openings = [sample[start - bounds[0]] for start, stop in pairwise(bounds) if start < stop]
        numerals[:, column] = _share_of_numerals(sample), _share_of_numerals(openings)
        codes[column] = _header_codes(title), _common_codes(sample)

    statistics = _field_statistics(table.values)
    typed = np.zeros((width, _STATISTICS))
    views = np.zeros((width, len(View)))
    for index, (column, view) in enumerate(table.fields):
        views[column, view.bit_length() - 1] = 1
        if view in (View.NUMBER, View.DATE):
            typed[column] = statistics[index]
    position = np.arange(width)
    names = ~typed.any(axis=1) & (statistics[:width, 0] > 0.5)
    keys = names & (statistics[:width, 1] > 0.7)
    titles = Counter(table.header)
    traits = [
        position == 0,
        position == 1,
        position == width - 1,
        position / width,
        names & (names.cumsum() == 1),
        keys & (keys.cumsum() == 1),
        np.log1p(np.diff(starts[column_starts]) / np.diff(column_starts)) / 2,
        np.full(width, min(math.log(min(height, most_rows(language))) / 4, 1.5)),
        np.full(width, _direction_of_time(table, statistics)),
        *numerals,
        [titles[title] > 1 for title in table.header],
        [table.header.index(title) < column for column, title in enumerate(table.header)],
    ]
    numbers = np.concatenate(
        [statistics[:width], typed, views[:, :_FLAGGED_VIEWS], np.array(traits).T], axis=1
    )
    return ColumnFeatures(codes, numbers.astype(np.float32))


def reworded_columns(columns: ColumnFeatures, own: Wording, wording: Wording) -> ColumnFeatures:
    """The features of a table with its `own` wording, as they are with another."""
    codes = columns.words.copy()
    for column, (title, cells) in enumerate(zip(*wording, strict=True)):
        if title != own.header[column]:
            codes[column, 0] = _header_codes(title)
        if cells != own.cells[column]:
            codes[column, 1] = _common_codes(words.split(" ".join(dict.fromkeys(cells))))
    return columns._replace(words=codes)


def _header_codes(title: str) -> list[int]:
    return _padded(list(map(word_code, header_words(title))))


def _common_codes(sample: list[str]) -> list[int]:
    return _padded([code for code, _ in Counter(map(word_code, sample)).most_common()])


def _padded(codes: list[int]) -> list[int]:
    return (codes + [PADDING] * COLUMN_WORDS)[:COLUMN_WORDS]


def _share_of_numerals(sample: list[str]) -> float:
    return sum(map(words.is_numeral, sample)) / max(len(sample), 1)


def _direction_of_time(table: Table, statistics: Floats) -> float:
    """From 1 if the first field of dates or years runs forward, to -1 if it runs backward."""
    for (_, view), (_, _, rising, falling, _, _, yearlike, *_) in zip(
        table.fields, statistics.tolist(), strict=True
    ):
        if (view is View.DATE or (view is View.NUMBER and yearlike > 0.8)) and rising + falling:
            return (rising - falling) / (rising + falling)
    return 0.0


@kernel
def _field_statistics(values: Floats) -> Floats:
    """[field, statistic]: how full, varied, sorted, whole, year-like and large the values are."""
    statistics = np.zeros((len(values), _STATISTICS), np.float64)
    for field in range(len(values)):
        present = rising = falling = counting = whole = yearlike = zero = distinct = 0
        previous, magnitude, product = math.nan, 0.0, 1.0
        for row in range(values.shape[1]):
            value = values[field, row]
            if math.isnan(value):
                continue
            present += 1
            distinct += value == row  # A text that no earlier row holds.
            rising += value > previous
            falling += value < previous
            counting += value == previous + 1
            whole += value == np.floor(value)
            yearlike += 1500 < value < 2100
            zero += value == 0
            # One logarithm of many factors takes a fraction of the time of one for each.
            product *= min(1 + abs(value), _LARGEST_FACTOR)
            if product > _LARGEST_PRODUCT:
                magnitude, product = magnitude + math.log(product), 1.0
            previous = value
        statistics[field, 0] = present / values.shape[1]
        for place, count in enumerate((distinct, rising, falling, counting, whole, yearlike, zero)):
            statistics[field, 1 + place] = count / max(present, 1)
        statistics[field, 8] = (magnitude + math.log(product)) / 10 / max(present, 1)
    return statistics


def mention_features(table: Table, question: list[str], links: Links, language: Language) -> Floats:
    """[mention, feature]"""
    features = np.zeros((len(links.mentions), mention_feature_count(language)), np.float32)
    counts = [mention.literal.row_count for mention in links.mentions]
    found = [
        (m.start, m.end)
        for m, count in zip(links.mentions, counts, strict=True)
        if count and m.literal.kind < Kind.COUNT
    ]
    rivals = Counter(found)
    named = links.relations[:, :, :MEANS_HEADER].max(axis=2).tolist() if links.mentions else []
    in_cells = links.relations[:, :, IN_CELL].tolist()
    in_any_header = links.relations[:, :, IN_HEADER].max(axis=0).tolist()
    for index, (literal, start, end, respelled, aliased) in enumerate(links.mentions):
        column = None if literal.field == NO_FIELD else table.fields[literal.field].column
        in_header, in_cell = ([], []) if column is None else (named[column], in_cells[column])
        features[index, Kind.WORDS if literal.kind in LETTERS else literal.kind] = 1
        if language.vectors:
            traits = is_affirmation(literal), is_denial(literal), column is None
            features[index, _PLAIN_KINDS + 14 :] = *(literal.kind is k for k in LETTERS), *traits
        features[index, _PLAIN_KINDS : _PLAIN_KINDS + 14] = (
            respelled,
            aliased,
            all(in_any_header[start:end]),
            any(in_header[start:end]),
            min(end - start, 4) / 2,
            counts[index] == 0,
            counts[index] == 1,
            counts[index] / table.row_count,
            1 / max(rivals[start, end], 1),
            any(a <= start and end <= b and b - a > end - start for a, b in rivals),
            any(in_header[max(start - 2, 0) : start]),
            any(in_header[end : end + 2]),
            any(in_cell[end : end + 1]),  # Such as a unit.
            words.STOP_WORDS.issuperset(question[start:end]),
        )
    return features


class QuestionFeatures(NamedTuple):
    words: Ints  # [word]
    shapes: Flags  # [word, WORD_SHAPES]
    hints: Flags  # [word, operator] Operators are numbered as in the language, here and below.
    relations: Flags  # [column, word, relation]
    columns: ColumnFeatures
    fields: Ints  # [field, 2] column and index of the view
    mentions: Ints  # [mention, 2] first and last word
    mention_features: Floats
    actions: Ints  # [action, 4] operator, field, second field, mention; -1 for none
    vectors: Quantised  # [word, channel] This and the next are empty in a language without them.
    affinities: Floats  # [column, word, affinity]
