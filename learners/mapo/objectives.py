"""Objectives for learning from rewarded programs, as pure functions of their probabilities.

Each objective is a weight for every program: the gradient is the weighted sum of the gradients
of the programs' log-probabilities. Shapes are [question, program] unless given.
"""

from typing import Literal, assert_never

import torch
from torch import Tensor

Objective = Literal["mapo", "mml", "hard_em", "iml", "reinforce"]


def memory_weight(log_probs: Tensor, replayed: Tensor, *, floor: float) -> Tensor:
    """[question, 1] share of the gradient given to the memory (MAPO, Liang et al. 2018)."""
    mass = log_probs.masked_fill(~replayed, -torch.inf).logsumexp(-1, keepdim=True).exp()
    # A young policy puts almost no mass on its memory and would never learn from it.
    return torch.where(replayed.any(-1, keepdim=True), mass.clamp(floor, 1.0), 0.0)


def posterior(log_probs: Tensor, replayed: Tensor) -> Tensor:
    """The policy, given that its program is one of those replayed; 0 if there are none."""
    return log_probs.masked_fill(~replayed, -torch.inf).softmax(-1).nan_to_num(0.0)


def baseline(rewards: Tensor, sampled: Tensor, elsewhere: tuple[float, float] = (0, 0)) -> Tensor:
    """[question, 1] mean reward of the other questions' samples.

    Only samples are noisy, so it is they that the baseline centres. Leaving a question's own out
    keeps its gradient unbiased.

    Args:
        elsewhere: The summed reward, and the number, of the batch's samples in other shards.
    """
    totals, counts = (rewards * sampled).sum(-1, keepdim=True), sampled.sum(-1, keepdim=True)
    return (totals.sum() + elsewhere[0] - totals) / (counts.sum() + elsewhere[1] - counts).clamp(
        min=1
    )


def program_weights(
    objective: Objective,
    log_probs: Tensor,
    rewards: Tensor,
    replayed: Tensor,
    sampled: Tensor,
    *,
    floor: float,
    elsewhere: tuple[float, float] = (0, 0),
) -> tuple[Tensor, Tensor]:
    """The share of each question that a program stands for, and its advantage.

    Args:
        replayed: Programs of the memory, over which the expectation is exact.
        sampled: Independent draws from the policy, outside those replayed.
        floor: Least share given to a memory that is not empty, under MAPO.
    """
    log_probs = log_probs.detach()
    match objective:
        case "mapo" | "reinforce":  # REINFORCE is what remains when nothing is replayed.
            inside = memory_weight(log_probs, replayed, floor=floor)
            shares = inside * posterior(log_probs, replayed) + (1 - inside) * _uniform(sampled)
            return shares, rewards - baseline(rewards, sampled, elsewhere)
        case "mml":
            return posterior(log_probs, replayed), rewards
        case "hard_em":
            best = log_probs.masked_fill(~replayed, -torch.inf).argmax(-1, keepdim=True)
            return torch.zeros_like(log_probs).scatter(-1, best, 1.0) * replayed, rewards
        case "iml":
            return _uniform(replayed), rewards
        case _:
            assert_never(objective)


def _uniform(chosen: Tensor) -> Tensor:
    return chosen / chosen.sum(-1, keepdim=True).clamp(min=1)


def path_statistics(
    logits: Tensor, edge_decisions: Tensor, decision_count: int, paths: Tensor
) -> tuple[Tensor, Tensor]:
    """Each program's log-probability, and the summed entropy of the decisions along it.

    Args:
        logits: [edge] of each offered action; a softmax runs over the edges of one decision.
        edge_decisions: [edge]
        paths: [question, program, step] edges, -1 for padding.
    """
    zeros = logits.new_zeros(decision_count)
    highest = zeros.scatter_reduce(0, edge_decisions, logits.detach(), "amax", include_self=False)
    shifted = logits - highest.index_select(0, edge_decisions)
    totals = zeros.index_add(0, edge_decisions, shifted.exp())
    log_probs = shifted - totals.log().index_select(0, edge_decisions)
    entropies = zeros.index_add(0, edge_decisions, -log_probs.exp() * log_probs)

    edges, taken = paths.clamp(min=0).flatten(), paths >= 0
    step_log_probs = log_probs.index_select(0, edges).view_as(paths)
    step_entropies = entropies.index_select(0, edge_decisions[edges]).view_as(paths)
    return (step_log_probs * taken).sum(-1), (step_entropies * taken).sum(-1)
