"""The settings that every task has, and reading settings from a file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, StringConstraints, ValidationError

from rlsys.envs.errors import RlsysError
from rlsys.envs.files import read_text
from rlsys.learners.settings import Settings

AnySettings = TypeVar("AnySettings", bound=Settings)
# Names become folders.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


class Resources(Settings):
    """Where and for how long one command runs. These may change when a run is resumed."""

    actors: int | None = Field(default=None, ge=0)
    """Ray actors. With 0, searching is done in this process. By default, as many as pay."""
    learners: int | None = Field(default=None, ge=0)
    """Data-parallel learners. By default one: in this process, or on a cluster's GPU."""
    address: str | None = None
    """A Ray cluster: `auto` on one of its nodes, or its head's HOST:PORT."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The learners' device."""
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
    """A check of several settings at once has no name to stand before its message."""
    faults = (
        (".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, "))
        for error in fault.errors()
    )
    return "; ".join(f"{name}: {message}" if name else message for name, message in faults)


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Nested settings, with each value that both have taken from `over`."""
    return under | {
        key: merged(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }


def nested(values: dict[str, Any]) -> dict[str, Any]:
    """`{"update.schedule": x}` as `{"update": {"schedule": x}}`."""
    result: dict[str, Any] = {}
    for name, value in values.items():
        for key in reversed(name.split(".")):
            value = {key: value}
        result = merged(result, value)
    return result
