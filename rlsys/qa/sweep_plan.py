"""What a sweep's file says, and the trials that follow from it."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from rlsys.learners.settings import Settings
from rlsys.learners.tables.ranker import RankerSettings
from rlsys.qa.settings import TrainSettings
from rlsys.settings import Name
from rlsys.system.tuning import Plan


class Arm(Settings):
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


class PolicyTrial(NamedTuple):
    arm: str
    seed: int
    fold: int | None

    def __str__(self) -> str:
        return f"policies/{self.arm}/seed-{self.seed}" + (
            "" if self.fold is None else f"-fold-{self.fold}"
        )


class RankerTrial(NamedTuple):
    arm: str
    seed: int
    ranker: str

    def __str__(self) -> str:
        return f"rankers/{self.arm}/{self.ranker}/seed-{self.seed}"


class SweepPlan(Plan):
    task: Literal["qa"] = "qa"
    arms: dict[Name, Arm] = Field(min_length=1)
    """The last arm gives the sweep's model."""

    def policy_trials(self, arm: str, seed: int | None = None) -> list[PolicyTrial]:
        folds = range(self.arms[arm].folds) or (None,)
        seeds = self.arms[arm].seeds if seed is None else (seed,)
        return [PolicyTrial(arm, own, fold) for own in seeds for fold in folds]

    def ranker_trials(self, arm: str) -> list[RankerTrial]:
        return [
            RankerTrial(arm, seed, name)
            for name in self.arms[arm].rankers
            for seed in self.arms[arm].seeds
        ]
