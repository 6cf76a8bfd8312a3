"""Moving batches of arrays to a device."""

from typing import Any

import torch

from rlsys.envs.errors import RlsysError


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
        *(
            # Arrays from Ray's object store are read-only, which torch cannot wrap.
            torch.from_numpy(array if array.flags.writeable else array.copy()).to(device, non_blocking=True)
            for array in arrays
        )
    )
