"""Static word vectors, by which a question's words are linked to headers of like meaning."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rlsys.envs.arrays import Floats

VECTOR_WIDTH = 128
# A unit vector's channels are stored as bytes, in steps of one over this.
VECTOR_SCALE = 300.0

Quantised = NDArray[np.int8]

_FOLDER = Path(__file__).with_name("lexicon")
_ENDINGS = ("s", "es", "ed", "d", "ing", "er", "est", "ly")


class WordVectors:
    """Common English words, the most frequent first, each with a unit vector."""

    def __init__(self, words: Sequence[str], vectors: Quantised) -> None:
        self.words = words
        self.ranks = dict(zip(words, range(len(words)), strict=True))
        self._vectors = np.vstack([vectors, np.zeros_like(vectors[:1])])

    def of(self, words: Sequence[str]) -> Floats:
        """[word, channel], and zeros for a word that is unknown even without its ending."""
        rows = [self.ranks[w] if w in self.ranks else self._rank_of_root(w) for w in words]
        return self._vectors[rows].astype(np.float32) / np.float32(VECTOR_SCALE)

    def has(self, word: str) -> bool:
        return word in self.ranks or self._rank_of_root(word) >= 0

    def _rank_of_root(self, word: str) -> int:
        roots = (word.removesuffix(ending) for ending in _ENDINGS)
        return next((self.ranks[r] for r in roots if len(r) > 3 and r in self.ranks), -1)

    @staticmethod
    def write(path: Path, words: Sequence[str], vectors: Floats) -> None:
        spelled = np.frombuffer(" ".join(words).encode(), np.uint8)
        np.savez(path, words=spelled, vectors=quantised(vectors))


def unit(vectors: Floats) -> Floats:
    """Zero stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)


def quantised(vectors: Floats) -> Quantised:
    return np.rint(vectors * VECTOR_SCALE).clip(-127, 127).astype(np.int8)


@cache
def word_vectors(name: str) -> WordVectors:
    """The vectors that a language names. They are a file of the package."""
    with np.load(_FOLDER / f"{name}.npz") as stored:
        return WordVectors(stored["words"].tobytes().decode().split(), stored["vectors"])
