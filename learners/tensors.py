"""Devices, seeds, and flat dictionaries of tensors."""

from typing import Any, TypeVar

import numpy as np
import torch

from rlsys.envs.errors import RlsysError

Tensors = dict[str, torch.Tensor]
Value = TypeVar("Value")
CPU = torch.device("cpu")


def pick_device(name: str) -> torch.device:
    """The named device; `auto` is a GPU where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise RlsysError("the device is cuda, but torch sees no GPU; use auto or cpu")
    return torch.device(name)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def to_tensors(arrays: tuple[Any, ...], device: torch.device) -> Any:
    """A named tuple of arrays as the same named tuple of tensors."""
    tensors = map(torch.from_numpy, arrays)
    # Only a copy from pinned memory lets the host go on without waiting for the GPU.
    pinned = map(torch.Tensor.pin_memory, tensors) if device.type == "cuda" else tensors
    return type(arrays)(*(tensor.to(device, non_blocking=True) for tensor in pinned))


class seeded:
    """Within it, torch's generator for a device follows the seed, and then the caller's again.

    Entered again, it goes on from where it was.
    """

    def __init__(self, seed: int, device: torch.device = CPU) -> None:
        self._generator = torch.default_generator
        if device.type == "cuda":
            self._generator = torch.cuda.default_generators[device.index or 0]
        self.state = torch.Generator(self._generator.device).manual_seed(seed).get_state()

    def _swap(self, *_: object) -> None:
        waiting, self.state = self.state, self._generator.get_state()
        self._generator.set_state(waiting)

    __enter__ = __exit__ = _swap


def copied(tensors: Tensors) -> Tensors:
    """On the CPU."""
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}


def prefixed(prefix: str, tensors: dict[str, Value]) -> dict[str, Value]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: dict[str, Value]) -> dict[str, Value]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def flat_weights(network: torch.nn.Module) -> np.ndarray:
    """A copy of the parameters as one vector, which is the form in which they travel."""
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().cpu().numpy()
