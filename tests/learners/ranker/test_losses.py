import math

import pytest
import torch

from rlsys.learners.ranker.losses import listwise_loss, pairwise_loss

SCORES = torch.tensor([[2.0, 0.0, 1.0], [1.0, 3.0, 9.0]])
PRESENT = torch.tensor([[True, True, True], [True, True, False]])


def log_sigmoid(value):
    return -math.log1p(math.exp(-value))


def test_the_pairwise_loss_is_equation_2():
    right = torch.tensor([[True, False, False], [True, False, False]])
    # The first beam orders two pairs; the second, whose third place is padding, orders one.
    objective = log_sigmoid(2 - 0) + log_sigmoid(2 - 1) + log_sigmoid(1 - 3)
    assert pairwise_loss(SCORES, right, PRESENT).item() == pytest.approx(-objective / 2)


def test_the_listwise_loss_rewards_the_mass_on_all_right_programs():
    right, e = torch.tensor([[True, False, True], [True, False, False]]), math.e
    # The last 1 of each denominator is "none of these".
    first, second = (e**2 + e) / (e**2 + 1 + e + 1), e / (e + e**3 + 1)
    loss = listwise_loss(SCORES, right, PRESENT)
    assert loss.item() == pytest.approx(-math.log(first * second) / 2)


def test_the_listwise_loss_rewards_rejecting_a_beam_that_is_all_wrong():
    loss = listwise_loss(SCORES[1:], torch.zeros(1, 3, dtype=torch.bool), PRESENT[1:])
    assert loss.item() == pytest.approx(math.log(math.e + math.e**3 + 1))
