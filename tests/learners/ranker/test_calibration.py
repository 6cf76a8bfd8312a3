import numpy as np
import pytest

from rlsys.learners.ranker.calibration import Calibration


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    claimed = random.uniform(0.01, 0.99, 20_000)
    right = random.random(len(claimed)) < [Calibration(1.5, 0.3, -0.5)(value) for value in claimed]
    fitted = Calibration.fit(claimed.tolist(), right.tolist())
    for value in (0.05, 0.3, 0.6, 0.95):
        assert fitted(value) == pytest.approx(Calibration(1.5, 0.3, -0.5)(value), abs=0.02)


def test_calibration_on_a_few_right_answers_stays_modest():
    assert 0.5 < Calibration.fit([0.9] * 5, [True] * 5)(0.5) < 0.7
