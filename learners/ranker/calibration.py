"""From a model's own probability of being right to the rate at which it is."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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

    Attributes:
        sign_weights: Of any further signs that an answer is right, which the task defines.
    """

    low_slope: float = 1.0
    high_slope: float = 1.0
    offset: float = 0.0
    sign_weights: tuple[float, ...] = ()

    def __call__(self, probability: float, signs: Sequence[float] = ()) -> float:
        weights, inputs = (*self[:3], *self.sign_weights), (*_inputs(probability), *signs)
        logit = sum(weight * value for weight, value in zip(weights, inputs, strict=False))
        return (1 + math.tanh(logit / 2)) / 2

    def description(self) -> dict[str, Any]:
        """The JSON that a model stores."""
        return {name: value for name, value in self._asdict().items() if value != ()}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Calibration":
        low, high, offset = (float(description[name]) for name in cls._fields[:3])
        return cls(low, high, offset, tuple(map(float, description.get("sign_weights", ()))))

    @classmethod
    def fit(
        cls,
        probabilities: Sequence[float],
        right: Sequence[bool],
        signs: Sequence[Sequence[float]] = (),
    ) -> "Calibration":
        """Logistic regression, drawn toward no change so that a few examples cannot mislead it."""
        further = np.array(signs) if len(signs) else np.empty((len(probabilities), 0))
        inputs = np.hstack([np.array(list(map(_inputs, probabilities))).reshape(-1, 3), further])
        prior = weights = np.append(cls()[:3], np.zeros(further.shape[1]))
        # A bound on the curvature in place of Newton's own, with which every step is an ascent.
        curvature = inputs.T @ inputs / 4 + _PRIOR_WEIGHT * np.eye(len(prior))
        for _ in range(_ITERATIONS):
            errors = np.array(right) - (1 + np.tanh(inputs @ weights / 2)) / 2
            gradient = inputs.T @ errors + _PRIOR_WEIGHT * (prior - weights)
            weights = weights + np.linalg.solve(curvature, gradient)
        low, high, offset, *rest = weights.tolist()
        return cls(low, high, offset, tuple(rest))
