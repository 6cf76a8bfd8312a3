"""Distils static word vectors from a pretrained encoder. It needs the extra `encoders`.

`python -m rlsys.learners.tables.distillation FILE` writes the vectors that the package ships.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.linking.vectors import VECTOR_WIDTH, WordVectors, unit

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WORD_COUNT = 40_000

_BATCH_SIZE = 512


def common_words(count: int) -> list[str]:
    """English words, the most frequent first."""
    from wordfreq import iter_wordlist

    spelled = (word for word in iter_wordlist("en") if word.isascii() and word.isalpha())
    return [word for word, _ in zip(spelled, range(count), strict=False)]


@torch.inference_mode()
def encode(words: Sequence[str], encoder: str) -> Floats:
    """[word, channel] the encoder's mean state on each word alone."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    means = []
    for start in range(0, len(words), _BATCH_SIZE):
        tokens = tokenizer(words[start : start + _BATCH_SIZE], padding=True, return_tensors="pt")
        present = tokens["attention_mask"][..., None]
        means.append((network(**tokens).last_hidden_state * present).sum(1) / present.sum(1))
    return torch.cat(means).numpy()


def principal_components(states: Floats, width: int) -> Floats:
    """Unit vectors. Without the mean, which all words share, unrelated ones are at right angles."""
    centred = unit(states)
    centred -= centred.mean(axis=0)
    return unit(centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, : -width - 1 : -1])


if __name__ == "__main__":
    vocabulary = common_words(WORD_COUNT)
    vectors = principal_components(encode(vocabulary, ENCODER), VECTOR_WIDTH)
    WordVectors.write(Path(sys.argv[1]), vocabulary, vectors)
