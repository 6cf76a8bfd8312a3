"""Training a ranker on a policy's beams. Each of its scorers is a stage of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np

from rlsys.actors.tables.candidates import decode
from rlsys.console import log
from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.envs.tables.features.problem import batches_by_size
from rlsys.learners.ranker.update import ScorerLearner, marked_beams
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tables.scorer import DecliningLearner, MarkedQuestions
from rlsys.learners.tensors import Tensors
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.stages.beams import BeamStage, RankingExample, examples_of
from rlsys.qa.stages.fine_tuning import with_words
from rlsys.qa.stages.policy import PolicyStage
from rlsys.qa.stages.strays import stray_examples
from rlsys.storage import WEIGHTS, read_tensors
from rlsys.training.ranking import ScorerTrainer
from rlsys.training.stage import Context, StageResult, TrainingStage, subfolder


class NothingToRankError(DataError):
    """The beams have no order to teach."""


@dataclass(frozen=True, kw_only=True)
class ScorerStage(TrainingStage):
    """One member of a ranker.

    Attributes:
        policy: Decodes new drills and strays, to learn from beside the beams.
        held_out: Questions that are kept from the ranker.
    """

    settings: RankerSettings
    seed: int
    member: int
    beams: tuple[BeamStage, ...]
    policy: PolicyStage
    held_out: Subset
    is_single_core: ClassVar[bool] = True

    @classmethod
    def members(
        cls, folder: str, settings: RankerSettings, **fields: Any
    ) -> tuple["ScorerStage", ...]:
        return tuple(
            cls(folder=subfolder(folder, member), settings=settings, member=member, **fields)
            for member in range(settings.members)
        )

    def run(self, context: Context) -> StageResult:
        try:
            return super().run(context)
        except NothingToRankError as fault:
            return {"untrained": str(fault)}

    def trainer(self, context: Context) -> ScorerTrainer:
        ranker = PurePosixPath(context.layout.path(self)).parent
        examples, vocabulary = context.remember(ranker, lambda: self._examples(context))
        log.info(
            f"training scorer {self.member + 1} of {self.settings.members} on {len(examples)} beams"
        )
        random = np.random.default_rng(self.seed)
        # Not the seed itself, which would give the first member the policy's initial encoder.
        seed, language = int(random.integers(2**63)), context.data.corpus.language
        settings = self.settings
        if (start := context.data.start) and start.ranker:
            weights = with_words(start.ranker.state_dict(), vocabulary)
            network = Ranker.from_weights(settings, weights, language)
        elif language.composes and self._can_start_warm:
            encoder = with_words(self.policy.load(context).encoder.state_dict(), vocabulary)
            network = Ranker.from_encoder(settings, encoder, seed, language)
            epochs = math.ceil(settings.warm_start * settings.epochs)
            settings = settings.model_copy(update={"epochs": epochs})
        else:
            network = Ranker(settings, vocabulary, seed, language)
        shuffled = [examples[index] for index in random.permutation(len(examples))]
        problems = [example.problem for example in shuffled]
        batches = [
            [shuffled[index] for index in batch]
            for batch in batches_by_size(problems, self.settings.batch_size)
        ]
        return ScorerTrainer(
            settings,
            network.members[self.member],
            self.member,
            batches,
            _collate,
            random,
            ScorerLearner if self.settings.kind == "paper" else DecliningLearner,
        )

    @property
    def _can_start_warm(self) -> bool:
        """Whether the policy's encoder fits a scorer, and knows nothing of what is held out."""
        ours, theirs = self.settings.encoder, self.policy.settings.encoder
        return (
            self.settings.kind == "results"
            and self.settings.warm_start > 0
            and (ours.width, ours.layers) == (theirs.width, theirs.layers)
            and not (self.policy.training & self.held_out).size
        )

    def _examples(self, context: Context) -> tuple[list[RankingExample], np.ndarray]:
        """What the ranker's members learn from, and their vocabulary."""
        settings, corpus, policy = self.settings, context.data.corpus, self.policy.load(context)
        beams = {
            question: beam
            for stage in self.beams
            for question, beam in stage.beams(context).items()
            if question not in self.held_out.members
        }
        examples = examples_of(corpus, beams, settings.training_width)
        if settings.kind != "paper":
            examples += self._drill_examples(corpus, policy)
        problems = (example.problem for example in examples)
        vocabulary = build_vocabulary(problems, settings.encoder.min_tables)
        # Only a beam with both right and wrong programs has an order to teach.
        if not (ordered := [example for example in examples if len(set(example.right)) == 2]):
            raise NothingToRankError(
                "no beam holds both a right and a wrong program, so a ranker has nothing to learn"
            )
        if not settings.abstains:
            return ordered, vocabulary
        strays = stray_examples(examples, policy, settings.strays, settings.beam_width, self.seed)
        return examples + strays, vocabulary

    def _drill_examples(self, corpus: Corpus, policy: Policy) -> list[RankingExample]:
        """The policy's beams for new drills. On those that it trained on, it seldom errs."""
        known = self.policy.known - self.held_out
        count = self.policy.settings.drills_per_pass(known.size)
        drills = corpus.drills(known, count, self.seed + 2**31)
        beams = decode(policy, [drill.problem for drill in drills], self.settings.training_width)
        return [
            RankingExample(
                drill.problem,
                beam.abridged(),
                list(map(drill.accepts, beam.programs, beam.answers)),
                [0] * len(drill.problem.words),
            )
            for drill, beam in zip(drills, beams, strict=True)
        ]


def load_ranker(scorers: Sequence[ScorerStage], context: Context) -> Ranker:
    """The ranker that these finished stages make."""
    weights: Tensors = {}
    for scorer in scorers:
        if reason := context.result(scorer).get("untrained"):
            raise NothingToRankError(reason)
        member, _ = read_tensors(context.folder(scorer) / WEIGHTS)
        weights |= {f"members.{scorer.member}.{name}": tensor for name, tensor in member.items()}
    return Ranker.from_weights(scorers[0].settings, weights, context.data.corpus.language)


def _collate(examples: Sequence[RankingExample]) -> tuple[tuple[Any, ...], MarkedQuestions]:
    problems, beams, right, causes, _ = zip(*examples, strict=True)
    longest = max(map(len, causes))
    padded = np.array([by_word + [-1] * (longest - len(by_word)) for by_word in causes])
    return gather_evidence(problems, beams), MarkedQuestions(*marked_beams(right), padded)
