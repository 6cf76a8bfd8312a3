"""The settings of a training run. They are its flags, and the keys of a `--config` file."""

import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from rlsys.envs.errors import RlsysError
from rlsys.envs.files import read_text
from rlsys.learners.encoder import EncoderSettings
from rlsys.learners.ranking import RankerSettings
from rlsys.learners.settings import Settings
from rlsys.learners.update import UpdateSettings

AnySettings = TypeVar("AnySettings", bound=Settings)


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


class Resources(Settings):
    """Where and for how long one command runs. These may change when a run is resumed."""

    actors: int | None = Field(default=None, ge=0)
    """Ray actors. 0 runs everything in this process. By default, the spare cores, up to 4."""
    learners: int = Field(default=1, ge=0, le=1)
    """There is one learner, in this process; 0 means the same."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The learner's device."""
    max_lag: int = Field(default=16, ge=0)
    """Most updates that may pass between an actor's weights and the use of its batch."""
    max_steps: int | None = Field(default=None, ge=1)
    """Pause when the policy has had this many updates in all."""
    max_seconds: float | None = Field(default=None, gt=0)
    """Pause after this long, reading and exploring included."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, RlsysError))
    except tomllib.TOMLDecodeError as fault:
        raise RlsysError(f"{path}: not valid TOML: {fault}") from fault


def validated(kind: type[AnySettings], values: dict[str, Any], source: object) -> AnySettings:
    try:
        return kind.model_validate(values)
    except ValidationError as fault:
        raise RlsysError(f"{source}: {in_one_line(fault)}") from fault


def in_one_line(fault: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in fault.errors())
