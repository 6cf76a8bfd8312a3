"""The ranker of table programs, with its settings."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.features.beams import Candidates, merge_beams
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.envs.tables.features.problem import Problem, batches_by_shape
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.learners.ranker.npp import PaperFeature, PaperRanker
from rlsys.learners.ranker.update import RankingSettings
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.scorer import Scorer
from rlsys.learners.tensors import CPU, Tensors, seeded, to_tensors

RankerKind = Literal["results", "paper", "none"]

# Section 5.1 of the paper, with the beam of the MAPO policy that it ranked.
_PAPER_PRESET = {
    "kind": "paper",
    "loss": "pairwise",
    "members": 1,
    "policy_weight": 0.0,
    "beam_width": 5,
    "training_width": 5,
    "folds": 5,
    "strays": 0.0,
    "epochs": 10,
    "min_steps": 0,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "schedule": "constant",
    "weight_decay": 0.0,
    "averaged_share": 0.0,
}


class ScorerSettings(EncoderSettings):
    dropout: float = Field(default=0.05, ge=0, lt=1)
    word_dropout: float = Field(default=0.05, ge=0, lt=1)
    min_tables: int = Field(default=15, ge=1)


class RankerSettings(RankingSettings):
    """In a file, `preset = "paper"` starts from the settings of the NPP paper."""

    kind: RankerKind = "results"
    """The network: ours, the paper's, or no ranker."""
    members: int = Field(default=2, ge=1)
    """Networks whose scores are averaged."""
    policy_weight: float = Field(default=0.5, ge=0)
    """Weight of the policy's log-probability in a token's score."""
    beam_width: int = Field(default=16, ge=2, le=256)
    """Programs ranked for a question."""
    training_width: int = Field(default=48, ge=2, le=256)
    """Programs of each training beam. A scorer that meets more wrong ones learns more."""
    folds: int = Field(default=0, ge=0)
    """Policies that each decode the fold that they never saw; with 0, the policy's own beams."""
    strays: float = Field(default=0.3, ge=0, le=10)
    """For each training question, tries at making one that its table does not answer."""
    warm_start: float = Field(default=0.5, ge=0, le=1)
    """A scorer starts from the policy's encoder, and then needs this share of the epochs; 0 starts
    it afresh."""
    without: tuple[PaperFeature, ...] = ()
    """Features to hide from the paper's network."""
    encoder: ScorerSettings = ScorerSettings()

    @model_validator(mode="before")
    @classmethod
    def _expand_preset(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("preset") == "paper":
            return _PAPER_PRESET | {key: value for key, value in values.items() if key != "preset"}
        return values


class BeamScores(NamedTuple):
    """What a ranker makes of one question.

    Attributes:
        tokens: [program, step] scores of each of its beams. A program's is the sum of its row.
        causes: [word, cause] the chance that a word puts the question out of reach, if learned.
    """

    tokens: list[Floats]
    causes: Floats


class Ranker(nn.Module):
    """Networks that were trained apart, and whose mean score is added to the policy's."""

    def __init__(
        self,
        settings: RankerSettings,
        vocabulary: Ints | list[Ints],
        seed: int = 0,
        language: Language = LANGUAGE,
    ) -> None:
        """The members share a vocabulary, or have one each."""
        super().__init__()
        self.settings, self.language = settings, language
        each = vocabulary if isinstance(vocabulary, list) else [vocabulary] * settings.members
        with seeded(seed):
            self.members = nn.ModuleList(
                PaperRanker(settings.without)
                if settings.kind == "paper"
                else Scorer(settings.encoder, words, language)
                for words in each
            )
        self.eval()

    @classmethod
    def from_weights(
        cls, settings: RankerSettings, weights: Tensors, language: Language = LANGUAGE
    ) -> "Ranker":
        names = (f"members.{index}.encoder.vocabulary" for index in range(settings.members))
        vocabularies = [weights.get(name, torch.zeros(0)).numpy() for name in names]
        ranker = cls(settings, vocabularies, language=language)
        ranker.load_state_dict(weights)
        return ranker

    @classmethod
    def from_encoder(
        cls, settings: RankerSettings, encoder: Tensors, seed: int, language: Language
    ) -> "Ranker":
        """New members, whose encoders all start with these weights."""
        ranker = cls(settings, encoder["vocabulary"].numpy(), seed, language)
        for member in ranker.members:
            member.get_submodule("encoder").load_state_dict(encoder)
        return ranker

    @classmethod
    def joined(cls, rankers: Sequence["Ranker"]) -> "Ranker":
        """One with the members of all these, which were trained with the same settings."""
        members = nn.ModuleList(member for ranker in rankers for member in ranker.members)
        settings = rankers[0].settings.model_copy(update={"members": len(members)})
        return cls.from_weights(
            settings, members.state_dict(prefix="members."), rankers[0].language
        )

    def forward(self, questions: Any, evidence: Any) -> tuple[Tensor, Tensor]:
        """The members' mean scores, and [question, word, cause] their mean chances."""
        outputs = [member(questions, evidence) for member in self.members]
        if self.settings.kind == "paper":
            return torch.stack(outputs).mean(0), questions.words[..., None][..., :0]
        scores, logits = map(torch.stack, zip(*outputs, strict=True))
        return scores.mean(0), logits.softmax(-1).mean(0)[..., 1:]

    def score(
        self, problems: Sequence[Problem], beams: Sequence[Sequence[Candidates]]
    ) -> list[BeamScores]:
        """Of each problem's beams, of which it has one from each policy."""
        if self.settings.kind == "paper":
            by_policy = [self._score(problems, part) for part in zip(*beams, strict=True)]
            scored = [
                BeamScores([tokens for (tokens,), _ in parts], parts[0].causes)
                for parts in zip(*by_policy, strict=True)
            ]
        else:
            # A scorer is blind to the policy, so it need see each program only once.
            merges = list(map(merge_beams, beams))
            scores = self._score(problems, [merged for merged, _ in merges])
            scored = [
                BeamScores([tokens[part] for part in places], causes)
                for ((tokens,), causes), (_, places) in zip(scores, merges, strict=True)
            ]
        for (parts, _), problem_beams in zip(scored, beams, strict=True):
            for index, beam in enumerate(problem_beams):
                parts[index] = parts[index] + self.settings.policy_weight * beam.step_log_probs
        return scored

    @torch.inference_mode()
    def _score(self, problems: Sequence[Problem], beams: Sequence[Candidates]) -> list[BeamScores]:
        scored = {}
        for batch in batches_by_shape(problems):
            inputs = gather_evidence([problems[i] for i in batch], [beams[i] for i in batch])
            scores, causes = self(*(to_tensors(part, CPU) for part in inputs))
            scores = F.pad(scores, (0, self.language.max_length - scores.shape[2]))
            for i, tokens, chances in zip(batch, scores.numpy(), causes.numpy(), strict=True):
                scored[i] = BeamScores(
                    [tokens[: len(beams[i].programs)]], chances[: len(problems[i].words)]
                )
        return [scored[index] for index in range(len(problems))]
