"""Ways to merge the beams of several policies. Each beam maps a program to its score."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def mean_probabilities(beams: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Each program's mean probability, from a softmax over the scores of each beam."""
    merged: dict[Key, float] = defaultdict(float)
    for beam in beams:
        highest = max(beam.values())
        total = sum(math.exp(score - highest) for score in beam.values())
        for program, score in beam.items():
            merged[program] += math.exp(score - highest) / total / len(beams)
    return merged


def chance_of_any(beam: Mapping[Key, float]) -> float:
    """The beam's share of a softmax over its scores and a further score of 0."""
    highest = max(0.0, *beam.values())
    total = sum(math.exp(score - highest) for score in beam.values())
    return total / (total + math.exp(-highest))


def centred_sum(beams: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Equations 3 to 5 of the NPP paper: the sum of each score less its beam's mean.

    A program that a beam lacks is given that mean, and so gains nothing from it.
    """
    merged: dict[Key, float] = defaultdict(float)
    for beam in beams:
        mean = fmean(beam.values())
        for program, score in beam.items():
            merged[program] += score - mean
    return merged
