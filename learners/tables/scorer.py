"""A network that scores each token of each program in a beam. A program's score is the sum."""

from typing import Any

import torch
from torch import Tensor, nn

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.features.evidence import RESULT_FEATURES, STEP_FEATURES
from rlsys.envs.tables.features.question import PADDING
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.learners.layers import Dropout, pick_rows
from rlsys.learners.tables.encoder import Encoder, EncoderSettings


class Scorer(nn.Module):
    """Scores tokens by the question, by what they returned, and by the words left unexplained.

    It is blind to the policy's probabilities. Those are too good on the policy's own training
    questions, and even honest ones leave a network that sees them little reason to learn.
    """

    def __init__(
        self, settings: EncoderSettings, vocabulary: Ints, language: Language = LANGUAGE
    ) -> None:
        super().__init__()
        width, inner = settings.width, settings.width // 2
        self.max_length = language.max_length
        self.encoder = Encoder(settings, vocabulary, language)
        self.action_input = nn.Linear(width, inner)
        self.step_input = nn.Linear(STEP_FEATURES, inner)
        self.word_values = nn.Linear(width, 2 * inner)
        self.expectation = nn.Linear(width, 2 * inner)
        self.result_input = nn.Linear(RESULT_FEATURES, inner)
        self.program_input = nn.Linear((self.max_length + 1) * inner, inner)
        self.token_output = nn.Linear(inner, inner)
        self.program_output = nn.Linear(inner, inner)
        self.output = nn.Linear(inner, 1)
        self.dropout = Dropout(settings.dropout)

    def forward(self, questions: Any, evidence: Any) -> Tensor:
        """[question, program, step] scores, 0 on padding."""
        encoding, has_word = self.encoder(questions), questions.words != PADDING
        taken = evidence.tokens >= 0
        lengths = taken.sum(-1, keepdim=True).clamp(min=1)
        actions = pick_rows(self.action_input(encoding.actions), evidence.tokens.clamp(min=0))
        tokens = (actions + self.step_input(evidence.steps)).relu() * taken[..., None]
        outputs = tokens.take_along_dim(lengths[..., None] - 1, dim=2)

        question = encoding.words.masked_fill(~has_word[..., None], -torch.inf).amax(
            1, keepdim=True
        )
        gain, shift = self.expectation(question).chunk(2, -1)
        unexplained = (~evidence.explained & has_word[:, None]).float()
        left_over, implied = self.word_values(encoding.words).chunk(2, -1)
        programs = (
            self.program_input(torch.cat([tokens[:, :, : self.max_length], outputs], 2).flatten(2))
            + self.result_input(evidence.results) * (1 + gain)
            + shift
            + (unexplained @ left_over + (unexplained * evidence.support) @ implied) / 4
        )
        context = self.program_output(self.dropout(programs.relu()))[:, :, None]
        return (
            self.output((self.token_output(tokens) + context).relu()).squeeze(-1) * taken / lengths
        )
