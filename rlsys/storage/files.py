"""Files that are never seen half written."""

import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from rlsys.envs.errors import RlsysError
from rlsys.learners.tensors import Tensors
from rlsys.storage.migrations import FORMAT_VERSION, upgrade_json

PARTIAL = ".partial"
# What Python, NumPy and torch raise when given values of the wrong kind or size.
MISFITS = (
    *(LookupError, TypeError, ValueError, AttributeError),
    *(ArithmeticError, RuntimeError, AssertionError, MemoryError),
)


class StorageError(RlsysError):
    """A model, run or sweep folder cannot be used."""


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as fault:
        if partial.is_file():
            partial.unlink()
        raise StorageError(f"cannot write {path}: {fault.strerror}") from fault


def write_json(path: Path, content: dict[str, Any], indent: int | None = 1) -> None:
    write_atomically(path, json.dumps({"format": FORMAT_VERSION} | content, indent=indent).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        return parse_json(path.read_bytes(), path)
    except OSError as fault:
        raise StorageError(f"cannot read {path}: it is missing or damaged ({fault})") from fault


def parse_json(text: bytes, name: object) -> dict[str, Any]:
    """The content of a file that `write_json` wrote in any format, as today's would have it."""
    try:
        content = json.loads(text)
        if (version := content.pop("format")) in range(1, FORMAT_VERSION + 1):
            return upgrade_json(content, version)
    except MISFITS as fault:
        raise StorageError(f"cannot read {name}: it is missing or damaged ({fault})") from fault
    raise StorageError(f"{name} has format {version}, and this rlsys reads up to {FORMAT_VERSION}")


def write_tensors(path: Path, tensors: Tensors, notes: Any = None) -> None:
    write_atomically(path, safetensors.torch.save(tensors, {"notes": json.dumps(notes)}))


def read_tensors(path: Path) -> tuple[Tensors, Any]:
    """The tensors of a file, and the notes that were written with them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            return tensors, json.loads(file.metadata()["notes"])
    except (OSError, safetensors.SafetensorError, *MISFITS) as fault:
        raise StorageError(f"cannot read {path}: it is missing or damaged ({fault})") from fault
