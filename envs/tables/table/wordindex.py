"""The words of a table's cells, and where a question's words occur among them.

A kernel splits the cells as `words.split` splits a question. Words are stemmed only when a question
has one that starts alike, and numerals never become Python objects.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.jit import inlined, kernel, leaf
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.interning import NEWLINE, Bytes, mix, slot_of

_MOST_KEYS_KEPT = 10_000
_FOREIGN_MARK = re.compile(r"[^\w\x00-\x7f]")
_SPACE, _MINUS, _POINT, _COMMA, _COLON, _ZERO, _APOSTROPHE = b" -.,:0'"
_PLUS, _SHARP, _A, _B, _S = b"+#abs"
_ST, _ND, _RD, _TH = map(int.from_bytes, (b"st", b"nd", b"rd", b"th"))
# Past this many words, to look each numeral up among all the others would miss the cache.
_MOST_INTERNED = 1 << 16
_RECENT_NUMERALS = 1 << 14
_MARK, _UNDERSCORE, _DIGIT, _LETTER = range(4)
_CLASSES = np.full(256, _LETTER, np.uint8)
_CLASSES[:128] = [
    _LETTER if c.isalpha() else _DIGIT if c.isdecimal() else c == "_" for c in map(chr, range(128))
]


class WordIndex:
    """Built from each column's distinct folded cells, one to a line.

    Attributes:
        ids: The words of all those cells. In a large table, equal numerals may differ in id.
        starts: [cell + 1] where each cell's words begin.
        column_starts: [column + 1] where each column's cells begin.
    """

    def __init__(self, columns: Iterable[str], codes: Sequence[Ints]) -> None:
        """`codes` tell, for each column, which of its lines each row holds."""
        self._codes = np.array(codes, np.int32)
        self.column_starts = np.concatenate([[0], np.cumsum(self._codes.max(axis=1) + 1)])
        self.ids, self.starts, self._hashes, spelled, ends, leads = _index(
            columns, int(self.column_starts[-1])
        )
        self._spelled = spelled.tobytes()
        # Copies let go of the room that the kernel did not need.
        self.ids = self.ids.copy()
        self._hashes = self._hashes.copy()
        self._ends = ends.copy()
        lettered = leads.nonzero()[0]
        self._by_lead = lettered[np.argsort(leads[lettered], kind="stable")]
        sorted_leads = leads[self._by_lead]
        cuts = np.flatnonzero(np.diff(sorted_leads, prepend=0)).tolist()
        spans = pairwise([*cuts, len(lettered)])
        self._spans = dict(zip(sorted_leads[cuts].tolist(), spans, strict=True))
        self._groups: dict[int, dict[str, list[int]]] = {}
        self._found: dict[str, list[int]] = {}

    def spelling(self, word_id: int) -> str:
        return self._spelled[self._ends[word_id] : self._ends[word_id + 1]].decode()

    def has(self, word: str) -> bool:
        """Whether some cell has a word with the same key."""
        return bool(self._ids_of(word))

    def starting_like(self, word: str) -> list[str]:
        """A spelling of each key that shares the word's first two letters, the latest first."""
        spellings = (
            self.spelling(ids[0]) for ids in reversed(self._group(_lead_of(word)).values())
        )
        return [spelling for spelling in spellings if spelling.startswith(word[:2])]

    def longest_matches(self, question: Sequence[str]) -> Ints:
        """[2, column, word] the longest run from each word that is in a cell, and is a cell."""
        longest = np.zeros((2, len(self._codes), len(question)), np.int32)
        self._match(question, self.column_starts, longest, np.empty((2, 0), np.bool_))
        return longest

    def rows_with(self, column: int, phrase: Sequence[str]) -> Flags:
        """[2, row] whether the cell has these words in it, and has no others."""
        span = self.column_starts[column : column + 2]
        holds = np.zeros((2, span[1] - span[0]), np.bool_)
        self._match(phrase, span, np.zeros((2, 1, len(phrase)), np.int32), holds)
        return holds.take(self._codes[column], axis=1)

    def _match(self, phrase: Sequence[str], columns: Ints, longest: Ints, holds: Flags) -> None:
        places = np.zeros(len(self._hashes), np.int32)
        keys = list(map(words.key, phrase))
        firsts: dict[str, int] = {}
        for place, (word, key) in enumerate(zip(phrase, keys, strict=True), start=1):
            if firsts.setdefault(key, place) == place:
                places[self._ids_of(word)] = place
        asked = np.array([firsts[key] for key in keys], np.int32)
        _find_runs(self.ids, self.starts, columns, places, asked, longest, holds)

    def _ids_of(self, word: str) -> list[int]:
        key = words.key(word)
        if (ids := self._found.get(key)) is None:
            ids = [i for lead in _leads_of(key) for i in self._group(lead).get(key, ())]
            numeral = word if words.is_numeral(word) else key
            if words.is_numeral(key) and words.split(numeral) == [numeral]:
                ids += (self._hashes == _hash_of(numeral)).nonzero()[0].tolist()
            if len(self._found) > _MOST_KEYS_KEPT:
                self._found.clear()
            self._found[key] = ids
        return ids

    def _group(self, lead: int) -> dict[str, list[int]]:
        """By key, the ids of the words that begin with these two bytes; never numerals."""
        if (group := self._groups.get(lead)) is None:
            group = {}
            if span := self._spans.get(lead):
                for word_id in self._by_lead[span[0] : span[1]].tolist():
                    group.setdefault(words.key(self.spelling(word_id)), []).append(word_id)
            self._groups[lead] = group
        return group


def _lead_of(word: str) -> int:
    return int.from_bytes(word.encode(errors="replace")[:2].ljust(2, b"\0"))


@lru_cache(maxsize=1 << 16)
def _leads_of(key: str) -> frozenset[int]:
    """How the words with this key may begin."""
    return frozenset(map(_lead_of, (key, *words.OTHER_SPELLINGS.get(key, ()))))


def _index(columns: Iterable[str], cell_count: int) -> tuple[np.ndarray, ...]:
    # The line ends around the text let the kernel look past either end of a word.
    text = bytearray(b"\n")
    for lines in columns:
        text += (lines if lines.isascii() else _FOREIGN_MARK.sub("?", lines)).encode() + b"\n"
    text += b"\n" * 4
    return _split(np.frombuffer(text, np.uint8), cell_count)


@lru_cache(maxsize=1 << 12)
def _hash_of(numeral: str) -> int:
    return _index([numeral], 1)[2][0]


@inlined
def _run_end(text: Bytes, at: int, kind: int) -> int:
    while _CLASSES[text[at]] == kind:
        at += 1
    return at


@inlined
def _numeral_end(text: Bytes, start: int) -> int:
    end = _run_end(text, start, _DIGIT)
    if end > start and text[end] == _COLON:
        while text[end] == _COLON and _run_end(text, end + 1, _DIGIT) >= end + 3:
            end += 3
    elif 0 < end - start <= 3:
        while text[end] == _COMMA and _run_end(text, end + 1, _DIGIT) == end + 4:
            end += 4
    has_fraction = text[end] == _POINT and _CLASSES[text[end + 1]] == _DIGIT
    if has_fraction and (end > start or _CLASSES[text[start - 1]] == _MARK):
        return _run_end(text, end + 1, _DIGIT)
    return end


@inlined
def _is_possessive(text: Bytes, at: int) -> bool:
    return text[at] == _APOSTROPHE and text[at + 1] == _S and _CLASSES[text[at + 2]] == _MARK


@inlined
def _suffix_end(text: Bytes, at: int) -> int:
    pair = 256 * text[at] + text[at + 1]
    is_ordinal = (pair == _ST) | (pair == _ND) | (pair == _RD) | (pair == _TH)
    if (is_ordinal and _CLASSES[text[at + 2]] == _MARK) or _is_possessive(text, at):
        return at + 2
    return at + (text[at] == _S and _CLASSES[text[at + 1]] == _MARK)


@inlined
def _is_grade_mark(byte: int) -> bool:
    return (byte == _PLUS) | (byte == _MINUS) | (byte == _SHARP)


@inlined
def _word_end(text: Bytes, start: int) -> int:
    end = _run_end(text, start, _LETTER)
    is_short = end - start == 1 + (text[start] == _A and text[start + 1] == _B)
    if is_short and _is_grade_mark(text[end]) and _CLASSES[text[start - 1]] == _MARK:
        after = end + 1 + (text[end] == _PLUS and text[end + 1] == _PLUS)
        if _CLASSES[text[after]] == _MARK and not _is_grade_mark(text[after]):
            return after
    return end


@inlined
def _hash(text: Bytes, start: int, end: int, mixed: int) -> int:
    for at in range(start, end):
        if text[at] != _COMMA:
            mixed = mix(mixed, text[at])
    return mixed


@leaf
def _next_word(text: Bytes, start: int) -> tuple[int, int]:
    """The end of the word at `start`, which is `start` if there is none, and its hash."""
    if _CLASSES[text[start]] == _LETTER:
        end = _word_end(text, start)
        return end, _hash(text, start, end, 1 << 8)
    is_spaced = (text[start - 1] == _SPACE) | (text[start - 1] == NEWLINE)
    first = start + (text[start] == _MINUS and is_spaced)
    last = _numeral_end(text, first)
    if last == first:
        return start, 0
    end = _suffix_end(text, last)
    # As in `words.key`, zeros at either end do not count.
    has_point = False
    for at in range(first, last):
        has_point |= text[at] == _POINT
    while has_point and (text[last - 1] == _ZERO or text[last - 1] == _POINT):
        last -= 1
        has_point = text[last] != _POINT
    while first < last and (text[first] == _ZERO or text[first] == _COMMA):
        first += 1
    return end, _hash(text, first, last, (2 + (text[end - 1] == _S)) << 8)


@kernel
def _split(text: Bytes, cell_count: int) -> tuple[np.ndarray, ...]:
    """Word ids and each cell's start; by id, the hash, spelling, its end and first two bytes."""
    room = len(text)  # Pages that are never written take no memory.
    ids, starts = np.empty(room, np.int32), np.empty(cell_count + 1, np.int32)
    hashes, leads = np.empty(room, np.int64), np.empty(room, np.uint16)
    spelled, ends = np.empty(room, np.uint8), np.empty(room, np.uint32)
    slots, recent = np.full(2048, -1, np.int32), np.empty(0, np.int32)
    at, cell, count, known, interned = 1, 0, 0, 0, 0
    starts[0] = ends[0] = 0
    while cell < cell_count:
        if 2 * interned >= len(slots):
            old, slots = slots, np.full(4 * len(slots), -1, np.int32)
            for word in old:
                if word >= 0:
                    slots[slot_of(hashes[word], slots, hashes)] = word
        if known == _MOST_INTERNED and not len(recent):
            recent = np.zeros(_RECENT_NUMERALS, np.int32)
        end, mixed = (at, 0) if text[at] <= _SPACE else _next_word(text, at)
        if end == at:
            cell += text[at] == NEWLINE
            starts[cell] = count if text[at] == NEWLINE else starts[cell]
            at += 1
            continue
        is_lettered = _CLASSES[text[at]] == _LETTER
        if is_lettered or not len(recent):
            slot = slot_of(mixed, slots, hashes)
            if slots[slot] < 0:
                slots[slot], interned = known, interned + 1
            word = slots[slot]
        else:
            slot = mixed >> 16 & (_RECENT_NUMERALS - 1)
            if hashes[recent[slot]] != mixed:
                recent[slot] = known
            word = recent[slot]
        if word == known:
            hashes[known], ends[known + 1] = mixed, ends[known] + end - at
            leads[known] = (256 * text[at] + text[at + 1] * (end - at > 1)) * is_lettered
            for offset in range(end - at):
                spelled[ends[known] + offset] = text[at + offset]
            known += 1
        ids[count] = word
        at, count = end + 2 * _is_possessive(text, end), count + 1
    return (
        ids[:count],
        starts,
        hashes[:known],
        spelled[: ends[known]],
        ends[: known + 1],
        leads[:known],
    )


@kernel
def _find_runs(
    ids: Ints, starts: Ints, columns: Ints, places: Ints, asked: Ints, longest: Ints, holds: Flags
) -> None:
    """`places` and `asked` give the first place, from 1, at which the phrase has a word's key."""
    for column in range(len(columns) - 1):
        for cell in range(columns[column], columns[column + 1]):
            start, end = starts[cell], starts[cell + 1]
            for offset in range(start, end):
                if not places[ids[offset]]:
                    continue
                for word in range(places[ids[offset]] - 1, len(asked)):
                    length, limit = 0, min(end - offset, len(asked) - word)
                    while length < limit and places[ids[offset + length]] == asked[word + length]:
                        length += 1
                    for whole in range(1 + (length == end - start)):
                        longest[whole, column, word] = max(longest[whole, column, word], length)
                        if length == len(asked) and holds.shape[1]:
                            holds[whole, cell - columns[0]] = True
