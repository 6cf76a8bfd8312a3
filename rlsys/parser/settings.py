"""The settings of the parser's commands. They are flags, and the keys of a `--config` file."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from tyro.conf import arg

from rlsys.actors.parsing.decoders import MAX_WORDS, Kind
from rlsys.envs.parsing.mdp.episode import Clock, Terms
from rlsys.learners.parsing.guide_training import GuideSettings
from rlsys.learners.parsing.induction import InductionSettings
from rlsys.learners.parsing.priority import PrioritySettings
from rlsys.learners.settings import Settings


class Decoder(Settings):
    """How a model searches."""

    kind: Kind = "chart"
    threshold: float | None = Field(default=None, ge=0, le=1000)
    """How wide the search is; by default, as usual for its kind."""
    guide_weight: float = Field(default=0.6, ge=0, le=10)
    """In the chart, of the guide's scores beside the grammar's. With 0 the guide only prunes."""

    def __str__(self) -> str:
        return self.kind if self.threshold is None else f"{self.kind}/{self.threshold:g}"


class GrammarSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**31)
    induction: InductionSettings = InductionSettings()
    guide: GuideSettings = GuideSettings()


class ParserSettings(Settings):
    """What decides the priority that a run learns, apart from λ."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    features: Literal["learned", "poster"] = "learned"
    clock: Clock = "pops"
    """What λ is charged for: each pop, or each rule application."""
    epochs: int = Field(default=24, ge=1)
    epoch_steps: int = Field(default=10, ge=1)
    batch_size: int = Field(default=64, ge=1)
    samples: int = Field(default=4, ge=1, le=1000)
    """Episodes of each sentence, where they give each other a baseline."""
    max_words: int = Field(default=40, ge=1, le=MAX_WORDS)
    """Longer sentences are not trained on."""
    max_sentences: int = Field(default=4000, ge=1)
    max_pops: int = Field(default=20_000, ge=1)
    """An episode ends here, with no tree."""
    update: PrioritySettings = PrioritySettings()
    guide: GuideSettings = GuideSettings()
    """For a grammar that comes without a guide."""


class ParserConfig(ParserSettings):
    """What decides the result of a run."""

    model_config = ConfigDict(populate_by_name=True)

    price: Annotated[float, arg(name="lambda")] = Field(default=1e-4, ge=0, le=1, alias="lambda")
    """λ: the recall, from 0 to 1, that one unit of time is worth."""

    @property
    def terms(self) -> Terms:
        return Terms(self.price, self.clock == "rules", self.max_pops)
