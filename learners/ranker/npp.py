"""The NPP paper's scorer, which sees only what any task's beam can tell of each token."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlsys.learners.layers import BiLSTM

PaperFeature = Literal[
    "question_match", "attention", "program_probability", "token_probability", "agreement"
]
_ATTENDED_WORDS = 32


class PaperRanker(nn.Module):
    """The Neural Program Planner of Biloki, Liang and Lao 2019, sections 4.1 and 4.2."""

    def __init__(self, without: tuple[PaperFeature, ...] = ()) -> None:
        super().__init__()
        self.without = without
        self.reader = BiLSTM(4 + _ATTENDED_WORDS, 64)
        self.convolution = nn.Conv1d(128, 32, kernel_size=3, padding=1)
        self.output = nn.Linear(32, 1)

    def forward(self, questions: Any, evidence: Any) -> Tensor:
        """[question, program, step] scores, 0 on padding."""
        taken = evidence.tokens >= 0
        features = {
            "question_match": evidence.question_match[..., None].float(),
            "attention": F.pad(
                evidence.attention, (0, _ATTENDED_WORDS - evidence.attention.shape[-1])
            ),
            "program_probability": evidence.log_probs.sum(-1, keepdim=True)
            .exp()
            .expand_as(taken)[..., None],
            "token_probability": evidence.log_probs.exp()[..., None],
            "agreement": evidence.agreement[..., None],
        }
        inputs = torch.cat(
            [values * (name not in self.without) for name, values in features.items()], -1
        )
        present = taken.flatten(0, 1)
        states = self.reader(inputs.flatten(0, 1), present) * present[..., None]
        filtered = self.convolution(states.mT).mT.relu()
        return self.output(filtered).tanh().view_as(taken) * taken
