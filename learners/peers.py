"""The other learners, where several train one network on shards of each batch."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed

# Not `distributed.is_initialized()`: a user's own process group is none of ours.
_has_peers = False


def join_peers() -> None:
    """From now on, this process sums its gradients with those of its process group."""
    global _has_peers
    _has_peers = True


def sum_gradients(parameters: Sequence[Tensor]) -> None:
    """Every learner must call this at every step, even one whose shard counts for nothing."""
    if not _has_peers:
        return
    gradients = [torch.zeros_like(own) if own.grad is None else own.grad for own in parameters]
    flat = torch.nn.utils.parameters_to_vector(gradients)
    distributed.all_reduce(flat)
    for own, summed in zip(
        parameters, flat.split([own.numel() for own in parameters]), strict=True
    ):
        own.grad = summed.view_as(own)
