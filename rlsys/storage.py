"""Files that are never seen half written, and output folders that one command owns."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors
import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode

from rlsys.envs.errors import RlsysError
from rlsys.learners.tensors import Tensors

FORMAT_VERSION = 1
RUN_FILE = "run.json"
RESULTS = "results.json"
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
_LOCK_FILE = ".lock"
PARTIAL = ".partial"
# Holds the models inside the package, each in a folder named after its task.
SHIPPED = Path(__file__).parent / "models"

_WHOLE = (torch.int8, torch.int16, torch.int32, torch.int64)
_WIDE = {str(kind): kind for kind in (*_WHOLE, torch.float32, torch.float64)}
# What Python, NumPy and torch raise when given values of the wrong kind or size.
_MISFITS = (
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
        content = json.loads(path.read_bytes())
        version = content.pop("format")
    except (OSError, *_MISFITS) as fault:
        raise StorageError(f"cannot read {path}: it is missing or damaged ({fault})") from fault
    if version != FORMAT_VERSION:
        raise StorageError(f"{path} has format {version}, and this rlsys reads {FORMAT_VERSION}")
    return content


def write_tensors(path: Path, tensors: Tensors, notes: Any = None) -> None:
    write_atomically(path, safetensors.torch.save(tensors, {"notes": json.dumps(notes)}))


def read_tensors(path: Path) -> tuple[Tensors, Any]:
    """The tensors of a file, and the notes that were written with them."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            return tensors, json.loads(file.metadata()["notes"])
    except (OSError, safetensors.SafetensorError, *_MISFITS) as fault:
        raise StorageError(f"cannot read {path}: it is missing or damaged ({fault})") from fault


def write_model(
    folder: Path, task: str, description: dict[str, Any], weights: Tensors, compact: bool = False
) -> None:
    """Write a model folder.

    Args:
        compact: Round reals to 16 bits, and keep integers in as few as they need. `read_model`
            gives each tensor its own type back.
    """
    kinds = {name: str(t.dtype) for name, t in weights.items() if compact and str(t.dtype) in _WIDE}
    # The description comes last: a folder that has one is whole.
    write_tensors(folder / WEIGHTS, weights | {n: _narrowed(weights[n]) for n in kinds}, kinds)
    write_json(folder / DESCRIPTION, {"task": task} | description, None if compact else 1)


def _narrowed(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_floating_point():
        return next(own for own in map(tensor.to, _WHOLE) if (own == tensor).all())
    # Half precision would round small probabilities to zero, and large numbers to infinity.
    needs_range = (tensor >= 0).all() or not tensor.half().isfinite().all()
    return tensor.bfloat16() if needs_range else tensor.half()


def find_model(path: Path) -> Path | None:
    """A model folder, or the model of a run or sweep: the final or the best so far."""
    start = path.parent if path.name in (DESCRIPTION, WEIGHTS) else path
    folders = (start, start / "model", start / "best")
    return next((folder for folder in folders if (folder / DESCRIPTION).is_file()), None)


@contextmanager
def read_model(path: Path | None, task: str) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """A model's description and weights. What fails in building from them is the files' fault.

    With no path, it is the task's model inside the package.
    """
    path = path or SHIPPED / task
    if not (folder := find_model(path)):
        raise StorageError(
            f"no model at {path}: give a folder with {DESCRIPTION}, or the --out of a run or sweep"
        )
    description = read_json(folder / DESCRIPTION)
    if description.get("task") != task:
        raise StorageError(f"{folder} is a model for `rlsys {description.get('task')}`, not {task}")
    try:
        weights, kinds = read_tensors(folder / WEIGHTS)
        weights |= {name: weights[name].to(_WIDE[kinds[name]]) for name in kinds or ()}
        if not all(np.isfinite(tensor.numpy()).all() for tensor in weights.values()):
            raise StorageError(f"{folder / WEIGHTS} is damaged: it holds NaN or infinity")
        with _Allowance(2 * sum(tensor.numel() for tensor in weights.values())):
            yield description, weights
    except _MISFITS as fault:
        raise StorageError(f"{folder}: {DESCRIPTION} and {WEIGHTS} do not fit together") from fault


class _Allowance(TorchFunctionMode):
    """Stops this thread from building networks far larger than the weights that are to fill them.

    Layers begin as `torch.empty`, which takes up no memory until it is written to.
    """

    def __init__(self, numbers: int) -> None:
        self._left = numbers

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func is torch.empty:
            self._left -= result.numel()
            if self._left < 0:
                raise ValueError("the networks are larger than their weights")
        return result


@contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Own an output folder that is new, or that was begun with the same identity."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        strangers = {path.name for path in folder.iterdir()} - {_LOCK_FILE, RUN_FILE + PARTIAL}
        if strangers and RUN_FILE not in strangers:
            raise StorageError(f"{folder} holds other files and is not a run; choose another --out")
        lock = filelock.FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise StorageError(f"another command is writing to {folder}") from None
    except OSError as fault:
        raise StorageError(f"cannot write to {folder}: {fault.strerror}") from fault
    with lock:
        if not (folder / RUN_FILE).exists():
            write_json(folder / RUN_FILE, identity)
        if changes := list(_changes(read_json(folder / RUN_FILE), identity)):
            raise StorageError(
                f"{folder} was begun with other settings ({'; '.join(changes)}). "
                "Repeat those to resume it, or choose another --out."
            )
        yield


def _changes(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{path}.{key}")
    elif old != new:
        yield f"{path[1:]} was {old}, now {new}"
