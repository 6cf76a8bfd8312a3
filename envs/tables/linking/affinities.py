"""How much each word of a question has to do with each column, by meaning and by spelling."""

from collections import defaultdict

import numpy as np

from rlsys.envs.arrays import Flags, Floats
from rlsys.envs.tables.linking.headers import Wording, header_parts, spelled_headers, spelled_out
from rlsys.envs.tables.linking.lexicon import RELATED
from rlsys.envs.tables.linking.linker import IN_CELL, IN_HEADER, LIKE_HEADER, MEANS_HEADER
from rlsys.envs.tables.linking.vectors import WordVectors, unit
from rlsys.envs.tables.table import words

# The affinities of a word and a column. Each is at most 1.
NEAREST_WORD = 0  # The likeness of the word to the nearest word of the header.
BEST_COLUMN = 1  # The same, shared out among the columns.
WHOLE_HEADER = 2
CELL_MEANING = 3
COVERAGE = 4  # How much of the header the question has, if this word is like it.
IN_LEXICON = 5
SPELLED = 6  # The word helps to spell the header in full,
SPELLED_ALONE = 7  # and spells no longer header.
AFFINITY_COUNT = 8

_SAME_MEANING, _LIKE_MEANING = 0.6, 0.42
# A short header that is rarer than this as a word may be initials.
_RAREST_SHORT_WORD = 4000


class ColumnMeanings:
    """What the columns of one table are about.

    Attributes:
        titles: The words of each header, with those for which they are short.
        vectors: [column, 2, channel] the meaning of each header, and that of its cells.
    """

    def __init__(self, wording: Wording, vectors: WordVectors) -> None:
        parts = [header_parts(title, vectors) for title in wording.header]
        self.titles = [[*header, *spelled_out(header)] for header in parts]
        self._keys = [list(map(words.key, header)) for header in parts]
        self._related: dict[str, set[int]] = defaultdict(set)
        for column, title in enumerate(self.titles):
            for word in title:
                for stem in RELATED.get(words.stem(word), ()):
                    self._related[stem].add(column)
        self._initials = [
            (part, column)
            for column, header in enumerate(parts)
            for part in header
            if 1 < len(part) < 5 and part.isalpha() and part != "id"
            if vectors.ranks.get(part, len(vectors.words)) > _RAREST_SHORT_WORD
        ]
        meant = [
            [word for word in title if word not in words.STOP_WORDS] or title or [""]
            for title in self.titles
        ]
        self._word_vectors = vectors.of([word for title in meant for word in title])
        self._lengths = np.array(list(map(len, meant)))
        self._starts = self._lengths.cumsum() - self._lengths
        headers = np.add.reduceat(self._word_vectors, self._starts)
        cells = [vectors.of(_some_words(column)).sum(axis=0) for column in wording.cells]
        self.vectors = unit(np.stack([headers, cells], axis=1))

    def relate(self, question: list[str], vectors: Floats, relations: Flags) -> Floats:
        """Add to the relations those of words that mean a header, and give all the affinities.

        Args:
            vectors: [word, channel]
            relations: [column, word, relation], as found by spelling.

        Returns:
            [column, word, affinity]
        """
        self._mark_initials(question, relations)
        affinities = np.zeros((*relations.shape[:2], AFFINITY_COUNT), np.float32)
        self._add_meanings(question, vectors, relations, affinities)
        self._add_spellings(question, affinities)
        nearest = affinities[..., NEAREST_WORD]
        is_best = nearest >= np.maximum(nearest.max(axis=0) - 0.03, _LIKE_MEANING)
        is_meant = (nearest >= _SAME_MEANING) | is_best | (affinities[..., IN_LEXICON] > 0)
        # A word that spells one header is not taken to mean another.
        is_meant &= ~relations[..., IN_HEADER].any(axis=0) & ~relations[..., LIKE_HEADER]
        relations[..., MEANS_HEADER] |= is_meant
        return affinities

    def _mark_initials(self, question: list[str], relations: Flags) -> None:
        """Words whose first letters spell a short header, as "heart rate" does `hr`."""
        places = [place for place, word in enumerate(question) if word not in words.STOP_WORDS]
        initials = "".join(question[place][0] for place in places)
        for part, column in self._initials:
            if (start := initials.find(part)) >= 0 and part not in question:
                relations[column, places[start : start + len(part)], LIKE_HEADER] = True

    def _add_meanings(
        self, question: list[str], vectors: Floats, relations: Flags, found: Floats
    ) -> None:
        is_content = [word not in words.STOP_WORDS for word in question]
        for place, word in enumerate(question):
            if is_content[place] and (columns := self._related.get(words.stem(word))):
                found[list(columns), place, IN_LEXICON] = len(columns) ** -0.5
        content = vectors * np.array(is_content)[:, None]
        likeness = self._word_vectors @ content.T
        nearest = np.maximum(np.maximum.reduceat(likeness, self._starts), relations[..., IN_HEADER])
        is_listed = (found[..., IN_LEXICON] > 0) | relations[..., LIKE_HEADER:IN_CELL].max(axis=2)
        nearest = np.maximum(nearest, is_listed * (_LIKE_MEANING + nearest / 3))
        shares = np.exp(10 * nearest)
        coverage = np.add.reduceat(likeness.max(axis=1), self._starts) / self._lengths
        found[..., NEAREST_WORD] = nearest
        found[..., BEST_COLUMN] = nearest * shares / shares.sum(axis=0)
        found[..., WHOLE_HEADER : CELL_MEANING + 1] = content @ self.vectors.mT
        found[..., COVERAGE] = coverage.clip(min=0.2)[:, None] * (nearest >= _LIKE_MEANING)

    def _add_spellings(self, question: list[str], found: Floats) -> None:
        spans = spelled_headers(self._keys, question)
        for column, start, end in spans:
            is_alone = not any(a <= start and end <= b and b - a > end - start for _, a, b in spans)
            found[column, start:end, SPELLED:] = 1, is_alone


def _some_words(cells: tuple[str, ...]) -> list[str]:
    sample = " ".join(cell[:40] for cell in cells)
    return [word for word in dict.fromkeys(words.split(sample)) if word.isalpha()]
