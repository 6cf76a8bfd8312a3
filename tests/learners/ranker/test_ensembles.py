import math

import pytest

from rlsys.learners.ranker.ensembles import centred_sum, mean_probabilities


def test_the_centred_sum_is_equations_3_to_5():
    # The means are 2 and 5. A program missing from a beam backs off to that mean, and adds 0.
    merged = centred_sum([{"a": 3, "b": 2, "c": 1}, {"b": 7, "d": 3}])
    assert merged == {
        "a": (3 - 2) + (5 - 5),
        "b": (2 - 2) + (7 - 5),
        "c": (1 - 2) + (5 - 5),
        "d": (2 - 2) + (3 - 5),
    }


def test_the_plain_ensemble_adds_probabilities_renormalised_over_each_beam():
    beams = [{"a": math.log(0.3), "b": math.log(0.1)}, {"b": math.log(0.2), "c": math.log(0.2)}]
    assert mean_probabilities(beams) == pytest.approx({"a": 0.375, "b": 0.375, "c": 0.25})
