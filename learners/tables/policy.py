"""The policy network: a score for each action of a question in each context."""

from typing import Any

import torch
from torch import Tensor, nn

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.features.batches import QuestionBatch
from rlsys.envs.tables.features.contexts import context_count
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.learners.tables.encoder import Encoder, EncoderSettings
from rlsys.learners.tensors import Tensors, device_of, seeded, to_tensors


class Policy(nn.Module):
    def __init__(
        self, settings: EncoderSettings, vocabulary: Ints, language: Language = LANGUAGE
    ) -> None:
        super().__init__()
        self.language = language
        self.encoder = Encoder(settings, vocabulary, language)
        self.contexts = nn.Linear(settings.width, context_count(language))
        nn.init.normal_(self.contexts.weight, std=0.01)
        nn.init.zeros_(self.contexts.bias)

    @classmethod
    def from_seed(
        cls, settings: EncoderSettings, vocabulary: Ints, seed: int, language: Language = LANGUAGE
    ) -> "Policy":
        with seeded(seed):
            return cls(settings, vocabulary, language).eval()

    @classmethod
    def from_weights(
        cls, settings: EncoderSettings, weights: Tensors, language: Language = LANGUAGE
    ) -> "Policy":
        policy = cls.from_seed(settings, weights["encoder.vocabulary"].numpy(), 0, language)
        policy.load_state_dict(weights)
        return policy

    def forward(self, batch: Any) -> Tensor:
        """[action, context] scores of a `QuestionBatch` of tensors."""
        return self.contexts(self.encoder(batch).actions)

    @torch.inference_mode()
    def score_actions(self, questions: QuestionBatch) -> Floats:
        return self(to_tensors(questions, device_of(self))).cpu().numpy()

    @torch.inference_mode()
    def score_and_attend(self, questions: QuestionBatch) -> tuple[Floats, Floats]:
        """The scores, and [action, word] the mean of what an action's operator and column read."""
        batch = to_tensors(questions, device_of(self))
        encoding = self.encoder(batch)
        operator, field, _, _, question = batch.actions.T
        by_operator = encoding.operator_attention[question, operator]
        by_column = encoding.column_attention.flatten(0, 1)[batch.fields[field, 0]]
        attention = torch.where(field[:, None] >= 0, (by_operator + by_column) / 2, by_operator)
        return self.contexts(encoding.actions).cpu().numpy(), attention.cpu().numpy()
