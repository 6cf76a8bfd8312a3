"""Training a table QA policy by MAPO."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rlsys.actors.tables.actor import TableActor, closed_record
from rlsys.actors.tables.enumeration import has_untried
from rlsys.distributed.pool import Pool
from rlsys.distributed.trainer import Summary
from rlsys.envs.arrays import Flags
from rlsys.envs.errors import DataError
from rlsys.envs.experience import Budget
from rlsys.envs.tables.datasets.drills import Drill
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import Tensors
from rlsys.qa.corpus import Subset
from rlsys.qa.data import QaData
from rlsys.qa.evaluation import grade
from rlsys.qa.model import Model
from rlsys.qa.settings import PolicySettings
from rlsys.qa.stages.exploration import ExplorationStage
from rlsys.qa.stages.fine_tuning import with_words
from rlsys.qa.stages.unsolved import report_coverage, report_unsolved, write_unsolved
from rlsys.training.mapo import MapoTrainer
from rlsys.training.stage import Context, StageResult, TrainingStage

# A program that has less than this share of the best one's probability adds nothing to a gradient.
_LEAST_SHARE = 1e-3
_NOTHING_TO_LEARN = (
    "no program gives the answer to any training question, so there is nothing to learn"
)


@dataclass(frozen=True, kw_only=True)
class PolicyStage(TrainingStage):
    """Writes the policy to `best/`.

    Attributes:
        known: The questions whose words and tables give the vocabulary and the drills.
        validation: The questions that are graded after each epoch.
        is_fold: Whether those are a fold that the policy is to decode for a ranker.
    """

    settings: PolicySettings
    exploration: ExplorationStage
    training: Subset
    known: Subset
    validation: Subset
    is_fold: bool = False
    metric: ClassVar[str] = "dev/accuracy"

    @property
    def keeps_best(self) -> bool:
        # Picking an epoch by the fold would let the fold's answers into its own beams.
        return not self.is_fold and self.validation.size > 0

    def trainer(self, context: Context) -> "PolicyTrainer":
        settings, corpus = self.settings, context.data.corpus
        drills = corpus.drills(self.known, settings.drill_count(self.known.size), settings.seed)
        memory = self.exploration.memory(context)
        return PolicyTrainer(self, context.pool, memory, drills, context.placement.max_lag)

    def load(self, context: Context) -> Policy:
        return Model.load(context.folder(self) / "best").policies[0]


@dataclass(frozen=True, kw_only=True)
class MainPolicyStage(PolicyStage):
    """A run's own policy, which also lists the questions that have no rewarded program."""

    def run(self, context: Context) -> StageResult:
        trainer, folder, corpus = self.trainer(context), context.folder(self), context.data.corpus
        report_unsolved(folder, corpus, enumerated := trainer.solved())
        try:
            result = self.train(trainer, context)
        finally:
            # Training goes on exploring, and may have solved some since they were first listed.
            write_unsolved(folder, corpus, trainer.solved())
            report_coverage(corpus, enumerated, trainer.solved())
        # In a language that composes, no search is ever complete, so only now is this known.
        if not trainer.solved()[self.training.indices].any():
            raise DataError(_NOTHING_TO_LEARN)
        return result


class PolicyTrainer(MapoTrainer):
    """Leaves out the questions that have no answer, or whose programs are all tried and wrong.

    The drills take turns, so that many different ones cost no more than a few.
    """

    settings: PolicySettings

    def __init__(
        self,
        stage: PolicyStage,
        pool: Pool,
        memory: Memory,
        drills: Sequence[Drill],
        max_lag: int,
    ) -> None:
        data: QaData = pool.data
        # The actors keep their CPUs while the policy is validated, although they are idle.
        self._stage, self._data, self._pool = stage, data, pool.here()
        records, training = memory.records, stage.training.indices
        composes, questions = data.corpus.language.composes, data.corpus.questions
        hopeful = [
            q
            for q in training
            if questions[q].is_answerable
            if composes or len(records[q].rewarded) or has_untried(records[q].frontier)
        ]
        if not hopeful:
            raise DataError(_NOTHING_TO_LEARN)
        examples = data.corpus.examples[: len(records)] + [drill.example for drill in drills]
        self._drills = range(len(records), len(examples))
        self._turn = min(len(drills), stage.settings.drills_per_pass(len(training)))
        super().__init__(
            stage.settings,
            self._first_policy(drills),
            partial(TableActor, examples),
            Memory([*records, *(closed_record(drill.actions) for drill in drills)]),
            questions=hopeful,
            sizes=[example.problem.size for example in examples],
            max_lag=max_lag,
            fingerprint=data.corpus.action_fingerprint,
        )

    def model(self, weights: Tensors) -> Model:
        corpus = self._data.corpus
        policy = Policy.from_weights(self.settings.encoder, weights, corpus.language)
        return Model((policy,), glossary=corpus.glossary)

    def validate(self, weights: Tensors) -> Summary:
        training, validation = self._stage.training, self._stage.validation
        questions = self._data.corpus.questions
        answerable = training.size - sum(not questions[q].is_answerable for q in training.indices)
        summary = {"memory/coverage": float(self.solved()[training.indices].sum() / answerable)}
        if validation.size:
            grades = grade(self.model(weights), self._pool, validation)
            summary["dev/accuracy"] = grades.accuracy
        return summary

    def solved(self) -> Flags:
        """[question] whether it has a rewarded program, without the drills."""
        return self.memory.solved()[: self._drills.start]

    def _first_policy(self, drills: Sequence[Drill]) -> Policy:
        settings, corpus, start = self._stage.settings, self._data.corpus, self._data.start
        problems = corpus.problems(self._stage.known.indices) + [drill.problem for drill in drills]
        vocabulary = build_vocabulary(problems, settings.encoder.min_tables)
        if start:
            weights = with_words(start.policies[0].state_dict(), vocabulary)
            return Policy.from_weights(settings.encoder, weights, corpus.language)
        return Policy.from_seed(settings.encoder, vocabulary, settings.seed, corpus.language)

    def _budget(self) -> Budget:
        budget, settings = super()._budget(), self.settings
        if not self._data.corpus.language.composes:
            return budget
        # Under IML, every program of the memory weighs the same.
        least_share = _LEAST_SHARE * (settings.update.objective != "iml")
        return budget._replace(sought=settings.search.sought, least_share=least_share)

    def _questions_of(self, pass_number: int) -> list[int]:
        turns = range(pass_number * self._turn, (pass_number + 1) * self._turn)
        return self._questions + [self._drills[turn % len(self._drills)] for turn in turns]
