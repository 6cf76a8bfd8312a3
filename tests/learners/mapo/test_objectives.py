import math

import numpy as np
import pytest
import torch

from rlsys.actors.tables.actor import TableActor, first_record
from rlsys.actors.tables.beam import beam_search
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.datasets.scoring import gold_answer, is_correct
from rlsys.learners.mapo.objectives import path_statistics, program_weights
from rlsys.learners.mapo.update import UpdateSettings, policy_loss
from rlsys.learners.tensors import CPU, to_tensors
from tests.support.worlds import ONE_OUTPUT, TINY, example, random_scores

# Two replayed programs of probability 0.01 and 0.03, then a sample that failed.
LOG_PROBS = torch.tensor([[0.01, 0.03, 0.5]]).log()
REWARDS = torch.tensor([[1.0, 1.0, 0.0]])
REPLAYED = torch.tensor([[True, True, False]])


@pytest.mark.parametrize(
    ("objective", "floor", "shares"),
    [
        ("mapo", 0.0, [0.01, 0.03, 0.96]),
        ("mapo", 0.1, [0.025, 0.075, 0.9]),
        ("mml", 0.1, [0.25, 0.75, 0]),
        ("hard_em", 0.1, [0, 1, 0]),
        ("iml", 0.1, [0.5, 0.5, 0]),
    ],
)
def test_each_objective_weighs_programs_as_defined(objective, floor, shares):
    weights, _ = program_weights(objective, LOG_PROBS, REWARDS, REPLAYED, ~REPLAYED, floor=floor)
    assert weights[0].tolist() == pytest.approx(shares)


@pytest.mark.parametrize("objective", ["mapo", "mml", "hard_em", "iml", "reinforce"])
def test_an_empty_memory_gets_no_weight(objective):
    nothing = torch.zeros_like(REPLAYED)
    weights, _ = program_weights(objective, LOG_PROBS, REWARDS, nothing, ~REPLAYED, floor=0.1)
    assert weights.tolist() == [[0, 0, objective in ("mapo", "reinforce")]]


def test_the_baseline_is_the_mean_reward_of_the_other_questions_samples():
    sampled, rewards = torch.ones(3, 1, dtype=torch.bool), torch.tensor([[1.0], [0.0], [0.0]])
    _, advantages = program_weights(
        "reinforce", torch.zeros(3, 1), rewards, ~sampled, sampled, floor=0
    )
    assert advantages.flatten().tolist() == [1, -0.5, -0.5]


def test_a_path_has_the_log_probability_and_entropy_of_its_decisions():
    logits, decisions = torch.tensor([7.0, 7.0, 0.0, math.log(3)]), torch.tensor([0, 0, 1, 1])
    log_probs, entropies = path_statistics(logits, decisions, 2, torch.tensor([[[0, 3], [1, -1]]]))
    second = -(0.25 * math.log(0.25) + 0.75 * math.log(0.75))
    assert log_probs.exp()[0].tolist() == pytest.approx([0.375, 0.5])
    assert entropies[0].tolist() == pytest.approx([math.log(2) + second, math.log(2)])


class FixedPolicy:
    """The same table of scores for every copy of one question."""

    def __init__(self, scores):
        self.scores = scores

    def score_actions(self, questions):
        return np.tile(self.scores, (len(questions.words), 1))


def mean_gradient(task, scores, budget, settings, batches):
    actor, copies = TableActor([task], FixedPolicy(scores)), 8
    records = [first_record(task, 1000, 1000)] * copies
    table, gradients = torch.tensor(scores, requires_grad=True), []
    for seed in range(batches):
        seeds = np.random.default_rng(seed).integers(2**32, size=copies).tolist()
        experience, _ = actor.collect(Assignment([0] * copies, records, budget, seeds), 0)
        loss, _ = policy_loss(
            table.repeat(copies, 1), to_tensors(experience.trajectories, CPU), settings
        )
        gradients.append(-torch.autograd.grad(loss, table)[0].numpy())
    return np.mean(gradients, axis=0), np.std(gradients, axis=0) / math.sqrt(batches)


@pytest.mark.parametrize("replayed", [0, 3, 1000], ids=["reinforce", "part of the memory", "all"])
def test_the_unclipped_estimator_has_the_exact_gradient_as_its_mean(replayed):
    task = example(TINY, "size of elm", "2", language=ONE_OUTPUT)
    problem, scores = task.problem, random_scores(task.problem, 0, spread=0.2)
    programs = beam_search(problem.world, scores, 1000).programs.tolist()
    right = {
        tuple(p)
        for p in programs
        if is_correct(gold_answer(["2"]), problem.program(p).run().answer)
    }

    def expected_reward(table):
        beam = beam_search(problem.world, table, 1000)
        chances = zip(beam.programs.tolist(), np.exp(beam.step_log_probs.sum(axis=1)), strict=True)
        return sum(chance for program, chance in chances if tuple(program) in right)

    # The exact gradient, by central differences on the enumerated expectation.
    exact = np.zeros(scores.shape)
    for entry in np.ndindex(scores.shape):
        step = np.zeros_like(scores)
        step[entry] = 0.01
        exact[entry] = (expected_reward(scores + step) - expected_reward(scores - step)) / 0.02

    settings = UpdateSettings(memory_floor=0, entropy_bonus=0)
    mean, error = mean_gradient(task, scores, Budget(0, replayed, 16), settings, batches=150)
    assert (np.abs(mean - exact) <= 5 * error + 1e-4).all()
    assert np.linalg.norm(mean - exact) < 0.05 * np.linalg.norm(exact)


def test_the_entropy_bonus_evens_the_policy_out():
    task = example(TINY, "size of elm", "unreachable", language=ONE_OUTPUT)
    scores = random_scores(task.problem, 0, spread=1)

    def entropy(table):
        log_probs = beam_search(task.problem.world, table, 1000).step_log_probs.sum(axis=1)
        return -(np.exp(log_probs) * log_probs).sum()

    gradient, _ = mean_gradient(
        task, scores, Budget(0, 1, 8), UpdateSettings(entropy_bonus=1), batches=5
    )
    assert entropy(scores + 0.1 * gradient) > entropy(scores)
