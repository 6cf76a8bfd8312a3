"""The settings of a training run. They are its flags, and the keys of a `--config` file."""

from pydantic import Field

from rlsys.learners.settings import Settings
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.ranking import RankerSettings
from rlsys.learners.tables.update import UpdateSettings


class SearchSettings(Settings):
    enumerated: int = Field(default=2000, ge=0, le=1_000_000)
    """Row programs of each question after which every output is tried, before training."""
    stored: int = Field(default=256, ge=1, le=1_000_000)
    """Enumeration also stops when it has found this many rewarded programs."""
    explored: int = Field(default=4, ge=0, le=1000)
    """Untried programs that a visit takes by beam search, and again by sampling."""
    replayed: int = Field(default=32, ge=1, le=1000)
    """Programs of the memory, the most probable, over which the expectation is taken."""
    sampled: int = Field(default=1, ge=1, le=1000)
    """On-policy samples outside those."""


class TrainSettings(Settings):
    """What decides the result of a run."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    epochs: int = Field(default=6, ge=1)
    min_steps: int = Field(default=300, ge=0)
    """On a small data set, an epoch makes several passes so that the run has this many steps."""
    batch_size: int = Field(default=32, ge=1)
    search: SearchSettings = SearchSettings()
    encoder: EncoderSettings = EncoderSettings()
    update: UpdateSettings = UpdateSettings()
    ranker: RankerSettings = RankerSettings()
