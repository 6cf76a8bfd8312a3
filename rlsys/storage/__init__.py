"""Takes models, checkpoints and results, and gives files that every later release can read."""

from rlsys.storage.files import (
    StorageError,
    read_json,
    read_tensors,
    write_atomically,
    write_json,
    write_tensors,
)
from rlsys.storage.models import DESCRIPTION, SHIPPED, WEIGHTS, find_model, read_model, write_model

__all__ = [
    "DESCRIPTION",
    "SHIPPED",
    "WEIGHTS",
    "StorageError",
    "find_model",
    "read_json",
    "read_model",
    "read_tensors",
    "write_atomically",
    "write_json",
    "write_model",
    "write_tensors",
]
