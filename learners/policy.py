"""The policy network: a score for each action of a question in each context."""

from typing import Any

import torch
from torch import Tensor, nn

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.contexts import CONTEXT_COUNT
from rlsys.envs.tables.features import QuestionBatch
from rlsys.learners.encoder import Encoder, EncoderSettings
from rlsys.learners.tensors import to_tensors


class Policy(nn.Module):
    def __init__(self, settings: EncoderSettings, vocabulary: Ints) -> None:
        super().__init__()
        self.encoder = Encoder(settings, vocabulary)
        self.contexts = nn.Linear(settings.width, CONTEXT_COUNT)
        nn.init.normal_(self.contexts.weight, std=0.01)
        nn.init.zeros_(self.contexts.bias)

    @property
    def device(self) -> torch.device:
        return self.contexts.weight.device

    def forward(self, batch: Any) -> Tensor:
        """[action, context] scores of a `QuestionBatch` of tensors."""
        return self.contexts(self.encoder(batch).actions)

    @torch.inference_mode()
    def score_actions(self, questions: QuestionBatch) -> Floats:
        return self(to_tensors(questions, self.device)).cpu().numpy()
