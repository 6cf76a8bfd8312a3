"""A stage's checkpoints: the last, with a checksum, and the one before it."""

import json
import zlib
from pathlib import Path
from typing import Any

from rlsys.console import log
from rlsys.learners.tensors import Tensors
from rlsys.storage.files import StorageError, read_tensors, write_tensors
from rlsys.storage.migrations import FORMAT_VERSION, upgrade_checkpoint

CHECKPOINT = "last.safetensors"
PREVIOUS = "previous.safetensors"
# A killed command loses no more work than this, and the step that it was taking.
CHECKPOINT_SECONDS = 20


def write_checkpoint(folder: Path, state: Tensors, notes: Any = None) -> None:
    if (folder / CHECKPOINT).exists():
        (folder / CHECKPOINT).replace(folder / PREVIOUS)
    header = {"format": FORMAT_VERSION, "checksum": _checksum(state, notes), "notes": notes}
    write_tensors(folder / CHECKPOINT, state, header)


def read_checkpoint(folder: Path) -> tuple[Tensors, Any] | None:
    """The state and notes of the newest checkpoint that is whole, or None if none was written."""
    damaged: dict[Path, StorageError] = {}
    for path in filter(Path.exists, (folder / CHECKPOINT, folder / PREVIOUS)):
        try:
            checkpoint = _read(path)
        except StorageError as fault:
            damaged[path] = fault
            continue
        for last in damaged:
            log.warning(f"{last} is damaged, so the checkpoint before it is used")
            # It must not take the place of the whole one when the next is written.
            last.unlink()
        return checkpoint
    if damaged:
        causes, files = "; ".join(map(str, damaged.values())), "both" if len(damaged) > 1 else "it"
        raise StorageError(f"{causes}. Delete {files} to do that part again.")
    return None


def _read(path: Path) -> tuple[Tensors, Any]:
    state, header = read_tensors(path)
    if not isinstance(header, dict):
        header = {"format": 1, "notes": header}
    elif header.get("checksum") != _checksum(state, header.get("notes")):
        raise StorageError(f"{path} is damaged: its checksum does not match")
    return upgrade_checkpoint(state, header["format"]), header["notes"]


def _checksum(state: Tensors, notes: Any) -> int:
    checksum = zlib.crc32(json.dumps([sorted(state), notes]).encode())
    for name in sorted(state):
        checksum = zlib.crc32(state[name].contiguous().numpy().reshape(-1).data, checksum)
    return checksum
