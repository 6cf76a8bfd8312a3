"""The settings of a training run. They are its flags, and the keys of a `--config` file."""

from pydantic import Field

from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.ranker import RankerSettings
from rlsys.training.mapo import MapoSettings, RolloutSettings


class SearchSettings(RolloutSettings):
    enumerated: int = Field(default=2000, ge=0, le=1_000_000)
    """Row programs of each question after which every output is tried, before training."""
    stored: int = Field(default=256, ge=1, le=1_000_000)
    """Enumeration also stops when it has found this many rewarded programs."""
    sought: int = Field(default=200, ge=0, le=10_000)
    """Most prefixes that a rollout expands in search of programs that enumeration did not find."""


class PolicySettings(MapoSettings):
    """What decides the policy."""

    drills: int = Field(default=5000, ge=0, le=1_000_000)
    """Generated questions to train on as well, but no more than there are real ones."""
    drill_share: float = Field(default=0.4, gt=0)
    """Drills in each pass of the policy, and for the ranker, for each real question."""
    search: SearchSettings = SearchSettings()
    encoder: EncoderSettings = EncoderSettings()

    def drill_count(self, questions: int) -> int:
        """How many drills go with so many real questions."""
        return min(self.drills, questions)

    def drills_per_pass(self, questions: int) -> int:
        return min(self.drill_count(questions), round(self.drill_share * questions))


class TrainSettings(PolicySettings):
    """What decides the result of a run."""

    ranker: RankerSettings = RankerSettings()
    init_rate_factor: float = Field(default=0.1, gt=0)
    """With --init, the learning rates of the policy and the ranker are multiplied by this."""

    @property
    def policy(self) -> PolicySettings:
        return PolicySettings(**{name: getattr(self, name) for name in PolicySettings.model_fields})
