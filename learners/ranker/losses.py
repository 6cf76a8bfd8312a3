"""Losses for ranking a beam, as pure functions of its scores."""

import torch
from torch import Tensor
from torch.nn import functional as F


def pairwise_loss(scores: Tensor, right: Tensor, present: Tensor) -> Tensor:
    """Minus equation 2 of the NPP paper, per question. All arguments are [question, program]."""
    ordered = right[:, :, None] & (present & ~right)[:, None]
    return -(F.logsigmoid(scores[:, :, None] - scores[:, None]) * ordered).sum() / len(scores)


def listwise_loss(scores: Tensor, right: Tensor, present: Tensor) -> Tensor:
    """Minus the log of the softmax's mass on the right programs.

    Beside them stands "none of these", with a score of 0, which is right where no program is.
    """
    scores, present = F.pad(scores, (0, 1)), F.pad(present, (0, 1), value=True)
    right = torch.cat([right, ~right.any(-1, keepdim=True)], -1)
    everything = scores.masked_fill(~present, -torch.inf).logsumexp(-1)
    return (everything - scores.masked_fill(~right, -torch.inf).logsumexp(-1)).mean()
