"""Platt scaling: from a model's own probability of being right to the rate at which it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_EDGE = 1e-6
_PRIOR_WEIGHT = 2.0
_ITERATIONS = 100


def _logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))


class Calibration(NamedTuple):
    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, probability: float) -> float:
        return (1 + math.tanh((self.slope * _logit(probability) + self.offset) / 2)) / 2

    @classmethod
    def fit(cls, probabilities: Sequence[float], right: Sequence[bool]) -> "Calibration":
        """Logistic regression, drawn toward no change so that a few examples cannot mislead it."""
        inputs = np.array([(_logit(probability), 1.0) for probability in probabilities]).reshape(
            -1, 2
        )
        prior = weights = np.array(cls())
        # A bound on the curvature in place of Newton's own, with which every step is an ascent.
        curvature = inputs.T @ inputs / 4 + _PRIOR_WEIGHT * np.eye(2)
        for _ in range(_ITERATIONS):
            errors = np.array(right) - (1 + np.tanh(inputs @ weights / 2)) / 2
            weights = weights + np.linalg.solve(
                curvature, inputs.T @ errors + _PRIOR_WEIGHT * (prior - weights)
            )
        return cls(*weights.tolist())
