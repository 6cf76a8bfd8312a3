"""Model folders: a description in JSON, and weights in safetensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from rlsys.learners.tensors import Tensors
from rlsys.storage.files import (
    MISFITS,
    StorageError,
    read_json,
    read_tensors,
    write_json,
    write_tensors,
)

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
# Holds the models inside the package, each in a folder named after its task.
SHIPPED = Path(__file__).parents[1] / "models"

_WHOLE = (torch.int8, torch.int16, torch.int32, torch.int64)
_WIDE = {str(kind): kind for kind in (*_WHOLE, torch.float32, torch.float64)}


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
        return next(narrow for narrow in map(tensor.to, _WHOLE) if (narrow == tensor).all())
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
    except MISFITS as fault:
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
