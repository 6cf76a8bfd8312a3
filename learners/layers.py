"""Layers that the networks share, written for speed on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """Drops the same channels at every position of a sequence, which needs far fewer draws."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, sequences: Tensor) -> Tensor:
        if not self.training:
            return sequences
        kept = torch.rand_like(sequences[:, :1]) >= self.rate
        return sequences * (kept / (1 - self.rate))


class BiLSTM(nn.Module):
    """Two LSTMs over padded sequences. Packing would leave torch's fused CPU kernel unused."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, sequences: Tensor, present: Tensor) -> Tensor:
        count, length = present.shape
        places = torch.arange(count * length, device=present.device).view(count, length)
        mirror = (
            places[:, :1] + (present.sum(1, keepdim=True) - 1 - places[:1]) % length
        ).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(count, length, -1)

        leftward = reverse(self.leftward(reverse(sequences))[0])
        return torch.cat([self.rightward(sequences)[0], leftward], -1)


def pick_rows(vectors: Tensor, indices: Tensor) -> Tensor:
    """[*indices, width] rows of `vectors`, counted through all its leading axes."""
    picked = vectors.flatten(0, -2).index_select(0, indices.flatten())
    return picked.view(*indices.shape, vectors.shape[-1])
