"""Devices, seeds, and flat dictionaries of tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rlsys.envs.errors import RlsysError

Tensors = dict[str, torch.Tensor]
CPU = torch.device("cpu")


def pick_device(name: str) -> torch.device:
    """The named device; `auto` is a GPU where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise RlsysError("the device is cuda, but torch sees no GPU; use auto or cpu")
    return torch.device(name)


def to_tensors(arrays: tuple[Any, ...], device: torch.device) -> Any:
    """A named tuple of arrays as the same named tuple of tensors."""
    return type(arrays)(
        *(torch.from_numpy(array).to(device, non_blocking=True) for array in arrays)
    )


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's generator for a device, and give the caller's own sequence back afterwards."""
    generator = torch.default_generator
    if device.type == "cuda":
        generator = torch.cuda.default_generators[device.index or 0]
    state = generator.get_state()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(state)


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
