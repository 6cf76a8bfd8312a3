"""A table QA sweep of arms: policies by seeds and folds, rankers on their beams, and ensembles."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rlsys.envs.tables.datasets.questions import Split
from rlsys.learners.settings import Settings
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.data import QaData
from rlsys.qa.evaluation import calibrated, grade, marks_of
from rlsys.qa.model import Model
from rlsys.qa.results import ResultRow, SplitGrades, as_results, table_of
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stages.beams import BeamStage
from rlsys.qa.stages.exploration import ExplorationStage
from rlsys.qa.stages.policy import PolicyStage
from rlsys.qa.stages.ranker import ScorerStage, load_ranker
from rlsys.reports.tables import TextTable
from rlsys.settings import Name
from rlsys.sweep.plan import Conclusion, StagePlan
from rlsys.sweep.trials import SweepError
from rlsys.training.stage import Context, Stage, StageResult

_STACKED: tuple[Split, ...] = ("train", "dev")
_PARTS_FOR_HOLDING_OUT = 30


class QaArm(Settings):
    """One way to train policies, and the rankers to train on their beams."""

    seeds: tuple[Annotated[int, Field(ge=0, lt=2**20)], ...] = Field(default=(0,), min_length=1)
    folds: int = Field(default=0, ge=0, le=1000)
    """Folds of train and dev together, one policy each for a seed; 0 trains one on train."""
    train: TrainSettings = TrainSettings()
    rankers: dict[Name, RankerSettings] = Field(default_factory=dict)
    held_out: float = Field(default=0.1, gt=0, lt=1)
    """Share of the stacked beams kept from the ranker, to grade it and fit its confidence."""
    ensembles: tuple[Annotated[int, Field(ge=1)], ...] = ()
    """Sizes of the ensembles to grade, each of the first policies and their seeds' rankers."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.folds == 1:
            raise ValueError("folds must be 0, for a single split, or at least 2")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        if (count := len(self.seeds) * max(self.folds, 1)) < max(self.ensembles, default=0):
            raise ValueError(
                f"an ensemble of {max(self.ensembles)} needs more than {count} policies"
            )
        if self.train.model_fields_set & {"seed", "ranker"}:
            raise ValueError(
                "an arm takes seeds and rankers, in place of train.seed and train.ranker"
            )
        if any(ranker.kind == "none" for ranker in self.rankers.values()):
            raise ValueError(
                "leave out a ranker of kind none: policies are always graded alone too"
            )
        return self


@dataclass(frozen=True, kw_only=True)
class GradedPolicyStage(PolicyStage):
    """Its result is the policy's grades, by split."""

    def run(self, context: Context) -> StageResult:
        super().run(context)
        return _grades(Model((self.load(context),)), context, self.validation)


@dataclass(frozen=True, kw_only=True)
class GradedRankerStage(Stage):
    """Joins a ranker's scorers, fits its confidence, and grades each policy with and without it."""

    scorers: tuple[ScorerStage, ...]
    policies: tuple[GradedPolicyStage, ...]

    def run(self, context: Context) -> StageResult:
        ranker, held_out = load_ranker(self.scorers, context), self.scorers[0].held_out
        models = [Model((policy.load(context),), ranker) for policy in self.policies]
        unseen = [held_out & policy.validation for policy in self.policies]
        marks = [
            mark
            for model, questions in zip(models, unseen, strict=True)
            for mark in marks_of(model, context.pool, questions, is_raw=True)
        ]
        first = calibrated(models[0], marks)
        first.save(context.folder(self) / "model")
        runs = []
        for policy, model, questions in zip(self.policies, models, unseen, strict=True):
            alone = context.result(policy)
            if policy.is_fold and questions.indices:
                alone["dev"] = asdict(grade(model.without_ranker(), context.pool, questions))
            ranked = _grades(replace(model, calibration=first.calibration), context, questions)
            runs.append({"alone": alone, "ranked": ranked})
        return {"policies": runs}


@dataclass(frozen=True)
class _ArmStages:
    """An arm's policies, seed after seed, and each of its rankers for each seed."""

    name: str
    arm: QaArm
    policies: list[GradedPolicyStage]
    rankers: dict[str, list[GradedRankerStage]]

    @classmethod
    def of(cls, name: str, arm: QaArm, corpus: Corpus) -> "_ArmStages":
        by_seed = {seed: _policies(name, arm, seed, corpus) for seed in arm.seeds}
        rankers = {
            ranker: [_ranker(name, arm, ranker, *entry, corpus) for entry in by_seed.items()]
            for ranker in arm.rankers
        }
        return cls(name, arm, [stage for stages in by_seed.values() for stage in stages], rankers)

    def rows(self, context: Context, ensemble: Any) -> Iterator[ResultRow]:
        """The figures of the stages that are done."""
        name, arm = self.name, self.arm
        if done := list(filter(context.is_done, self.policies)):
            yield ResultRow.of(name, "policy", [(context.result(policy), {}) for policy in done])
        for ranker, stages in self.rankers.items():
            results = (context.result(stage) for stage in stages if context.is_done(stage))
            if pairs := [
                (r["ranked"], r["alone"]) for result in results for r in result["policies"]
            ]:
                yield ResultRow.of(name, f"policy + {ranker}", pairs)
        # The members of an ensemble of folds have, between them, trained on all of dev.
        dev = None if arm.folds else context.data.corpus.subset("dev")
        for size in arm.ensembles:
            if (model := ensemble(size, None)) and (alone := _grades(model, context, dev)):
                yield ResultRow.of(name, f"ensemble of {size}", [(alone, {})])
                for ranker in arm.rankers:
                    if model := ensemble(size, ranker):
                        ranked = _grades(model, context, dev)
                        yield ResultRow.of(
                            name, f"ensemble of {size} + {ranker}", [(ranked, alone)]
                        )

    def ensemble(self, context: Context, size: int, ranker: str | None) -> Model | None:
        """The first so many policies under their seeds' rankers, or None if any has failed."""
        members = self.policies[:size]
        stages = [s for s in self.rankers.get(ranker or "", []) if s.policies[0] in members]
        if not all(map(context.is_done, [*members, *stages])):
            return None
        policies = tuple(member.load(context) for member in members)
        if ranker is None:
            return Model(policies)
        ranked = [Model.load(context.folder(stage)) for stage in stages]
        # The paper has one ranker for an ensemble. Our scorers differ enough to be worth joining.
        if len(ranked) == 1 or self.arm.rankers[ranker].kind == "paper":
            return replace(ranked[0], policies=policies)
        model = Model(policies, Ranker.joined([part.ranker for part in ranked if part.ranker]))
        if self.arm.folds:
            return replace(model, calibration=ranked[0].calibration)
        dev = context.data.corpus.subset("dev")
        return calibrated(model, marks_of(model, context.pool, dev, is_raw=True))


class QaPlan(StagePlan):
    task: Literal["qa"] = "qa"
    arms: dict[Name, QaArm] = Field(min_length=1)
    """The last arm gives the sweep's model."""

    def stages(self, data: QaData) -> Sequence[Stage]:
        if data.start:
            raise SweepError("a sweep of [arms] takes no init; one of [settings] does")
        arms = self._arms(data.corpus)
        rankers = [stage for arm in arms for stages in arm.rankers.values() for stage in stages]
        return [*(policy for arm in arms for policy in arm.policies), *rankers]

    def conclude(self, context: Context) -> Conclusion:
        """The model is the last arm's largest ensemble or first policy, with its first ranker."""
        rows: list[ResultRow] = []
        for stages in self._arms(context.data.corpus):
            ensemble = cache(partial(stages.ensemble, context))
            rows += stages.rows(context, ensemble)
        model = ensemble(max(stages.arm.ensembles, default=1), next(iter(stages.rankers), None))
        return Conclusion(as_results(rows), model)

    def table(self, results: dict[str, Any]) -> TextTable:
        return table_of(results)

    def _arms(self, corpus: Corpus) -> list[_ArmStages]:
        return [_ArmStages.of(name, arm, corpus) for name, arm in self.arms.items()]


def _policies(name: str, arm: QaArm, seed: int, corpus: Corpus) -> list[GradedPolicyStage]:
    both = corpus.subset("train") + corpus.subset("dev")
    held_out = corpus.folds(_STACKED, arm.folds) if arm.folds else [corpus.subset("dev")]
    return [
        GradedPolicyStage(
            folder=f"policies/{name}/seed-{seed}" + (f"-fold-{number}" if arm.folds else ""),
            # Each fold has a seed of its own, so that the members of an ensemble differ more.
            settings=arm.train.policy.model_copy(update={"seed": seed * len(held_out) + number}),
            exploration=ExplorationStage.of(arm.train.search, corpus, corpus.splits["dev"].stop),
            training=both - fold,
            known=both - fold,
            validation=fold,
            is_fold=arm.folds > 0,
        )
        for number, fold in enumerate(held_out)
    ]


def _ranker(
    name: str, arm: QaArm, ranker: str, seed: int, policies: list[GradedPolicyStage], corpus: Corpus
) -> GradedRankerStage:
    folder = f"rankers/{name}/{ranker}/seed-{seed}"
    # An arm's rankers share their beams.
    rankers = arm.rankers.values()
    beams = tuple(
        BeamStage.of(policy, policy.validation if arm.folds else policy.training, rankers, corpus)
        for policy in policies
    )
    held_out = corpus.subset("dev")
    if arm.folds:
        count = min(_PARTS_FOR_HOLDING_OUT, corpus.table_count(_STACKED))
        parts = corpus.folds(_STACKED, count, seed=1)
        held_out = sum(parts[1 : min(round(arm.held_out * count), count - 1)], parts[0])
    scorers = ScorerStage.members(
        folder, arm.rankers[ranker], seed=seed, beams=beams, policy=policies[0], held_out=held_out
    )
    return GradedRankerStage(folder=folder, scorers=scorers, policies=tuple(policies))


def _grades(model: Model, context: Context, dev: Subset | None) -> SplitGrades:
    """On these questions, and on the test split if the sweep has read it."""
    corpus = context.data.corpus
    subsets = {"dev": dev, "test": corpus.subset("test") if "test" in corpus.splits else None}
    return {
        name: asdict(grade(model, context.pool, subset))
        for name, subset in subsets.items()
        if subset and subset.indices
    }
