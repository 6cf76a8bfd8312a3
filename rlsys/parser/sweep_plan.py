"""What a parser sweep's file says, and the trials that follow from it."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from rlsys.actors.parsing.decoders import MAX_WORDS, THRESHOLDS, Kind
from rlsys.learners.settings import Settings
from rlsys.parser.settings import Decoder, GrammarSettings, ParserSettings
from rlsys.settings import Name
from rlsys.system.tuning import Plan


class Arm(Settings):
    """One way to learn a priority, at several values of λ."""

    lambdas: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(min_length=1)
    train: ParserSettings = ParserSettings()


class PriorityTrial(NamedTuple):
    arm: str
    price: float
    fold: int

    def __str__(self) -> str:
        return f"policies/{self.arm}/lambda-{self.price}/fold-{self.fold}"


class DecoderTrial(NamedTuple):
    decoder: Decoder

    def __str__(self) -> str:
        return f"decoders/{self.decoder}"


class FrontierPlan(Plan):
    task: Literal["parser"] = "parser"
    grammar: Path | None = None
    """Relative to the file. By default, one is learned from the train split."""
    learning: GrammarSettings = GrammarSettings()
    max_words: int = Field(default=40, ge=1, le=MAX_WORDS)
    sentences: int = Field(default=300, ge=1)
    """The frontiers are on this many sentences, because the exact baselines are slow."""
    folds: int = Field(default=3, ge=2, le=1000)
    arms: dict[Name, Arm] = Field(default_factory=dict)
    decoders: dict[Kind, tuple[Annotated[float, Field(ge=0, le=1000)], ...]] = Field(
        default_factory=dict
    )
    """The thresholds of each; none means its usual one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "agenda" in self.decoders or set(self.arms) & set(self.decoders):
            raise ValueError("learned priorities go under [arms], with names of their own")
        if not self.arms and "chart" not in self.decoders:
            raise ValueError("a sweep needs an arm, or the chart decoder, to give it a model")
        if fixed := [kind for kind, own in self.decoders.items() if own and kind not in THRESHOLDS]:
            raise ValueError(f"{fixed[0]} has no threshold, so its list must be empty")
        if any("max_words" in arm.train.model_fields_set for arm in self.arms.values()):
            raise ValueError("max_words is set once, for the whole sweep")
        return self

    def priority_trials(self) -> list[PriorityTrial]:
        return [
            PriorityTrial(name, price, fold)
            for name, arm in self.arms.items()
            for price in sorted(set(arm.lambdas))
            for fold in range(self.folds)
        ]

    def decoder_trials(self) -> list[DecoderTrial]:
        return [
            DecoderTrial(Decoder(kind=kind, threshold=threshold))
            for kind, thresholds in self.decoders.items()
            for threshold in sorted(set(thresholds)) or (None,)
        ]
