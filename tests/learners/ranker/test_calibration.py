import json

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


def test_calibration_learns_which_sign_tells_and_which_does_not():
    random, true = np.random.default_rng(0), Calibration(1.5, 0.3, -0.5, (0.8, 0.0))
    claimed, signs = random.uniform(0.01, 0.99, 10_000), random.normal(size=(10_000, 2))
    right = random.random(len(claimed)) < list(map(true, claimed, signs))
    fitted = Calibration.fit(claimed.tolist(), right.tolist(), signs.tolist())
    assert fitted.sign_weights == pytest.approx(true.sign_weights, abs=0.06)
    assert fitted(0.6, (1, -1)) == pytest.approx(true(0.6, (1, -1)), abs=0.03)


def test_a_calibration_with_no_weights_for_signs_ignores_them_and_stores_none():
    plain = Calibration.fit([0.9, 0.2], [True, False], [(), ()])
    assert plain == Calibration.fit([0.9, 0.2], [True, False])
    assert plain(0.5, (3.0, -1.0)) == plain(0.5)
    assert list(plain.description()) == ["low_slope", "high_slope", "offset"]


@pytest.mark.parametrize("weights", [(), (0.5, -2.0)])
def test_a_calibration_comes_back_from_its_json(weights):
    calibration = Calibration(1.5, 0.3, -0.5, weights)
    stored = json.dumps(calibration.description())
    assert Calibration.from_description(json.loads(stored)) == calibration
