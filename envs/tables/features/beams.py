"""A beam of programs, as actors hand it to rankers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints


class Candidates(NamedTuple):
    """One question's beam, best first, with what the policy thought and what each step returned."""

    programs: Ints  # [program, step] actions, -1 for padding
    step_log_probs: Floats  # [program, step], 0 on padding
    attention: Floats  # [program, step, word]
    row_counts: Ints  # [program, step]
    row_ends: Ints  # [program, step, 2] the first and last of those rows, -1 for none
    support: Floats  # [program, word] share of the rows read by the output that hold the word
    sizes: Ints  # [program, 3] the answer's height and width, and the rows that were read for it
    answers: list[tuple[str, ...]]  # The cells of its first rows.

    @property
    def longest(self) -> int:
        """The steps of its longest program."""
        return int((self.programs >= 0).any(axis=0).sum())

    def abridged(self) -> "Candidates":
        """With only the first cell of each answer, which is all that a ranker reads."""
        return self._replace(answers=[answer[:1] for answer in self.answers])

    def best(self, count: int) -> "Candidates":
        return Candidates._make(part[:count] for part in self)


def merge_beams(beams: Sequence[Candidates]) -> tuple[Candidates, list[Ints]]:
    """Each distinct program once, as its first beam has it; and where each beam's programs went."""
    if len(beams) == 1:
        return beams[0], [np.arange(len(beams[0].programs))]
    *arrays, answers = zip(*beams, strict=True)
    parts, texts = (
        list(map(np.concatenate, arrays)),
        [answer for beam in answers for answer in beam],
    )
    _, firsts, places = np.unique(parts[0], axis=0, return_index=True, return_inverse=True)
    merged = Candidates._make([*(part[firsts] for part in parts), [texts[i] for i in firsts]])
    return merged, np.split(places, np.cumsum(list(map(len, answers)))[:-1])
