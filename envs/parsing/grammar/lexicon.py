"""How likely each tag's substates are to produce a word, whether it is known or not."""

from collections.abc import Container, Sequence

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel
from rlsys.envs.parsing.grammar.pcfg import Grammar, offsets_of, word_code

UNKNOWN = "UNK"

_ENDINGS = ("ed", "ing", "ion", "er", "est", "ly", "ity", "y", "al")
# Spellings that treebanks differ on. A word that is unknown takes the first one that is known.
VARIANTS = {
    "[": "(", "]": ")", "{": "(", "}": ")", "“": '`` "', "”": "'' \"", "‘": "` '", "’": "'",
    '"': "'' ”", "``": "“", "''": "”", "’s": "'s", "n’t": "n't", "—": "-- –", "–": "-- -",
    "…": "...",
}  # fmt: skip
# A word seen this many times as often as the rarest is taken to have shown all its tags.
_SETTLED = 100
# A rarer one is given the tags of its class too, as if seen this much more.
_PSEUDO_COUNT = 0.3
_FEW = 3
_REMEMBERED_WORDS = 1 << 17


def word_class(word: str, is_first: bool, known: Container[str]) -> str:
    """The class of an unknown word, by the names that the Berkeley Parser's grammars use."""
    capitals, lowered = sum(map(str.isupper, word)), word.lower()
    has_digit, has_dash = any(map(str.isdigit, word)), "-" in word
    parts = [UNKNOWN]
    if is_first and word[:1].isupper() and capitals == 1:
        parts += ["INITC", "KNOWNLC"] if lowered in known else ["INITC"]
    elif word[:1].isupper() or (capitals and not word[:1].isalpha()):
        parts.append("CAPS")
    elif any(map(str.islower, word)):
        parts.append("LC")
    parts += ["NUM"] * has_digit + ["DASH"] * has_dash
    if lowered.endswith("s") and len(word) >= 3:
        parts += ["s"] * (lowered[-2] not in "siu")
    elif len(word) >= 5 and not has_dash and not (has_digit and capitals):
        parts += [ending for ending in _ENDINGS if lowered.endswith(ending)][:1]
    return "-".join(parts)


class Lexicon:
    def __init__(self, grammar: Grammar) -> None:
        lexical = grammar.lexical
        words = word_code(lexical.left)
        order = np.argsort(words, kind="stable")
        self._grammar, self._width = grammar, grammar.tag_symbol_count
        self._rows = (
            offsets_of(words, len(grammar.words)),
            lexical.parent[order].astype(np.int32),
            lexical.probability[order].astype(np.float32),
        )
        uses = lexical.probability * grammar.frequencies[lexical.parent]
        self._masses = np.bincount(words, uses, len(grammar.words))
        self._indices = {word: i for i, word in enumerate(grammar.words) if self._masses[i] > 0}
        self._one_sighting = float(np.quantile(self._masses[self._masses > 0], 0.1))
        self._classes = {w: i for w, i in self._indices.items() if w.split("-")[0] == UNKNOWN}
        # Not an lru_cache, whose cycle would keep these arrays until a full collection.
        self._entries: dict[tuple[str, bool], tuple[float, float, float]] = {}

    def __contains__(self, word: str) -> bool:
        return word in self._indices

    def usual_tag(self, word: str) -> str | None:
        """The most frequent tag of a word, if it was seen more than a few times."""
        if word in self and self._masses[self._indices[word]] > _FEW * self._one_sighting:
            return self.likeliest_tags([word])[0]
        return None

    def emissions(self, words: Sequence[str]) -> Floats:
        """[word, tag symbol] the probability of each of a sentence's words."""
        entries = [self._look_up(word, place == 0) for place, word in enumerate(words)]
        return _mix_rows(*self._rows, np.array(entries).reshape(-1, 3), self._width)

    def likeliest_tags(self, words: Sequence[str]) -> list[str]:
        """Each word's most frequent tag."""
        grammar = self._grammar
        uses = self.emissions(words) * grammar.frequencies[: self._width]
        by_tag = np.add.reduceat(uses, grammar.label_starts[: grammar.tag_count], axis=1)
        return [grammar.labels[tag] for tag in by_tag.argmax(1)]

    def _look_up(self, word: str, is_first: bool) -> tuple[float, float, float]:
        if (entry := self._entries.get((word, is_first))) is None:
            if len(self._entries) >= _REMEMBERED_WORDS:
                self._entries.clear()
            entry = self._entries[word, is_first] = self._entry(word, is_first)
        return entry

    def _entry(self, word: str, is_first: bool) -> tuple[float, float, float]:
        """The word's own row or -1, its class's row or -1, and the weight of the latter."""
        spellings = (word, *VARIANTS.get(word, "").split())
        word_row = next((self._indices[s] for s in spellings if s in self._indices), -1)
        if word_row >= 0 and self._masses[word_row] > _SETTLED * self._one_sighting:
            return word_row, -1, 0.0
        name = word_class(word, is_first, self._indices)
        while name and name not in self._classes:
            name = name.rpartition("-")[0]
        shared = self._classes.get(name, next(iter(self._classes.values()), -1))
        if word_row < 0 and "KNOWNLC" in name:
            word_row = self._indices.get(word.lower(), -1)
        if word_row < 0 or shared < 0:
            return word_row, shared, 1.0
        return word_row, shared, _PSEUDO_COUNT * self._one_sighting / self._masses[shared]


@kernel
def _mix_rows(
    offsets: Ints, symbols: Ints, probabilities: Floats, entries: Floats, width: int
) -> Floats:
    emissions = np.zeros((len(entries), width), np.float32)
    for place in range(len(entries)):
        for part in range(2):
            row, weight = int(entries[place, part]), entries[place, 2] if part else 1.0
            if row >= 0:
                for entry in range(offsets[row], offsets[row + 1]):
                    emissions[place, symbols[entry]] += weight * probabilities[entry]
        if max(entries[place, 0], entries[place, 1]) < 0:
            # A grammar without classes says nothing of a new word: any tag may produce it.
            emissions[place] = 1e-6
    return emissions
