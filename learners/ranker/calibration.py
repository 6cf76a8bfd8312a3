"""From a model's own probability of being right to the rate at which it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_EDGE = 1e-6
_PRIOR_WEIGHT = 2.0
_ITERATIONS = 200


def _inputs(probability: float) -> tuple[float, float, float]:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability), -math.log1p(-probability), 1.0


class Calibration(NamedTuple):
    """Beta calibration: a logistic function of log p and -log(1 - p). The default changes nothing.

    One slope for both ends, as in Platt scaling, cannot say that near certainty among the
    programs of a beam still leaves the chance that none is right.
    """

    low_slope: float = 1.0
    high_slope: float = 1.0
    offset: float = 0.0

    def __call__(self, probability: float) -> float:
        logit = sum(
            weight * value for weight, value in zip(self, _inputs(probability), strict=True)
        )
        return (1 + math.tanh(logit / 2)) / 2

    @classmethod
    def fit(cls, probabilities: Sequence[float], right: Sequence[bool]) -> "Calibration":
        """Logistic regression, drawn toward no change so that a few examples cannot mislead it."""
        prior = weights = np.array(cls())
        inputs = np.array(list(map(_inputs, probabilities))).reshape(-1, len(prior))
        # A bound on the curvature in place of Newton's own, with which every step is an ascent.
        curvature = inputs.T @ inputs / 4 + _PRIOR_WEIGHT * np.eye(len(prior))
        for _ in range(_ITERATIONS):
            errors = np.array(right) - (1 + np.tanh(inputs @ weights / 2)) / 2
            gradient = inputs.T @ errors + _PRIOR_WEIGHT * (prior - weights)
            weights = weights + np.linalg.solve(curvature, gradient)
        return cls(*weights.tolist())
