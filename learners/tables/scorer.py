"""A network that scores each token of each program in a beam. A program's score is the sum."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.tables.datasets.questions import CAUSES
from rlsys.envs.tables.features.evidence import STEP_FEATURES, result_feature_count, slot_count
from rlsys.envs.tables.features.question import PADDING
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.learners.layers import Dropout, pick_rows
from rlsys.learners.learner import TrainBatch
from rlsys.learners.ranker.update import ScorerLearner
from rlsys.learners.tables.encoder import Encoder, EncoderSettings
from rlsys.learners.tensors import Tensors, to_tensors

_CAUSE_WEIGHT = 0.5


class MarkedQuestions(NamedTuple):
    """`MarkedBeams`, and [question, word] 1 + the cause that each word is; 0 none, -1 unknown."""

    right: Flags
    present: Flags
    causes: Ints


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
        self.slot_count = slot_count(language)
        self.encoder = Encoder(settings, vocabulary, language)
        self.action_input = nn.Linear(width, inner)
        self.step_input = nn.Linear(STEP_FEATURES, inner)
        self.word_values = nn.Linear(width, 2 * inner)
        self.expectation = nn.Linear(width, 2 * inner)
        self.result_input = nn.Linear(result_feature_count(language), inner)
        self.program_input = nn.Linear((self.slot_count + 1) * inner, inner)
        self.token_output = nn.Linear(inner, inner)
        self.program_output = nn.Linear(inner, inner)
        self.output = nn.Linear(inner, 1)
        self.dropout = Dropout(settings.dropout)
        self.causes = None
        if language.composes:
            self.causes = nn.Sequential(
                nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, 1 + len(CAUSES))
            )

    def forward(self, questions: Any, evidence: Any) -> tuple[Tensor, Tensor]:
        """[question, program, step] scores, 0 on padding; and [question, word, 1 + cause] logits.

        The logits say of each word whether it puts the question out of reach, and why.
        """
        encoding, has_word = self.encoder(questions), questions.words != PADDING
        shape, places = evidence.tokens.shape, evidence.places
        lengths, owners = (evidence.tokens >= 0).sum(-1).flatten(), places // shape[2]
        actions = pick_rows(self.action_input(encoding.actions), evidence.tokens.flatten()[places])
        tokens = (actions + self.step_input(evidence.steps.float())).relu()
        # A program's last token counts in a slot of its own too.
        slots = tokens.new_zeros(len(lengths) * (self.slot_count + 1), tokens.shape[1])
        slots.index_add_(0, owners * (self.slot_count + 1) + evidence.slots, tokens)
        outputs = pick_rows(tokens, (lengths.cumsum(0) - 1).clamp(min=0))
        slots[self.slot_count :: self.slot_count + 1] = outputs

        question = encoding.words.masked_fill(~has_word[..., None], -torch.inf).amax(
            1, keepdim=True
        )
        gain, shift = self.expectation(question).chunk(2, -1)
        unexplained = (~evidence.explained & has_word[:, None]).float()
        left_over, implied = self.word_values(encoding.words).chunk(2, -1)
        programs = (
            self.program_input(slots.view(*shape[:2], -1))
            + self.result_input(evidence.results.float()) * (1 + gain)
            + shift
            + (unexplained @ left_over + (unexplained * evidence.support) @ implied) / 4
        )
        context = pick_rows(self.program_output(self.dropout(programs.relu())), owners)
        scores = self.output((self.token_output(tokens) + context).relu()).squeeze(-1)
        padded = scores.new_zeros(shape.numel()).index_add(
            0, places, scores / lengths[owners].to(scores.dtype)
        )
        logits = self.causes(encoding.words) if self.causes else encoding.words[..., :0]
        return padded.view(shape), logits


class DecliningLearner(ScorerLearner):
    """Learns from `MarkedQuestions` to rank programs, and to find the words that are at fault."""

    def loss(self, output: Any, batch: TrainBatch) -> tuple[Tensor, Tensors]:
        (scores, logits), targets = output, to_tensors(batch.targets, self.device)
        loss, metrics = self.ranking_loss(scores, targets.right, targets.present)
        if logits.shape[-1]:
            loss = loss + _CAUSE_WEIGHT * F.cross_entropy(
                logits.mT, targets.causes, ignore_index=-1, reduction="sum"
            ) / len(scores)
        return loss, metrics
