"""What a guide says about a sentence: the tables that steer the agenda and prune the chart."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import inlined


class GuideScores(NamedTuple):
    """
    Attributes:
        tags: [word, tag] the log probability of each of the grammar's tags.
        spans: [span, phrase] the log odds that the binarised tree has each of its other labels.
    """

    tags: Floats
    spans: Floats


class SentenceScorer(Protocol):
    def score_sentences(self, sentences: Sequence[Sequence[str]]) -> list[GuideScores]: ...


@inlined
def span_index(start: int, end: int) -> int:
    """Spans are numbered by their ends, so a sentence's numbers do not depend on its length."""
    return end * (end - 1) // 2 + start


def span_count(length: int) -> int:
    return length * (length + 1) // 2


@cache
def span_ends(length: int) -> tuple[Ints, Ints]:
    """The start and the end of each span, in the order of `span_index`."""
    lasts, starts = np.tril_indices(length)
    return starts, lasts + 1
