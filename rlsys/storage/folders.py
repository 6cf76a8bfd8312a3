"""The folder of a run or sweep, which one command owns, and only the same command resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from pydantic_core import to_jsonable_python

from rlsys.learners.settings import Settings
from rlsys.storage.files import (
    PARTIAL,
    StorageError,
    read_json,
    read_tensors,
    write_json,
    write_tensors,
)
from rlsys.storage.migrations import files_to_add

# What a run was begun with.
RUN_FILE = "run.json"
# The figures of a whole run or sweep.
RESULTS = "results.json"
# What one stage found. It is written last, so it also says that the stage is done.
RESULT = "result.json"
# The metrics of each epoch of one stage.
HISTORY = "history.json"
_LOCK_FILE = ".lock"

# Everything that decides a run's result. Its values are JSON, or `Settings`.
Identity = dict[str, Any]


def begun_with(folder: Path) -> Identity:
    """The identity in a folder, which is empty if nothing was begun there."""
    return read_json(folder / RUN_FILE) if (folder / RUN_FILE).is_file() else {}


def read_history(folder: Path) -> list[dict[str, float]]:
    return read_json(folder / HISTORY)["epochs"] if (folder / HISTORY).exists() else []


@contextmanager
def claim(folder: Path, identity: Identity) -> Iterator[None]:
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
        if (folder / RUN_FILE).exists():
            if changes := differences(read_json(folder / RUN_FILE), identity):
                raise StorageError(
                    f"{folder} was begun with other settings ({'; '.join(changes)}). "
                    "Repeat those to resume it, or choose another --out."
                )
            for path, content in files_to_add(folder / RUN_FILE, read_tensors):
                (write_tensors if path.suffix == ".safetensors" else write_json)(path, content)
        write_json(folder / RUN_FILE, to_jsonable_python(identity))
        yield


def differences(stored: Any, current: Any, path: str = "") -> list[str]:
    """How an identity departs from a stored one. A setting that is not stored had its default."""
    if isinstance(current, Settings) and isinstance(stored, dict):
        fields = {name: f for name, f in type(current).model_fields.items() if not f.exclude}
        defaults = {
            field.alias or name: to_jsonable_python(field.get_default(call_default_factory=True))
            for name, field in fields.items()
            if not field.is_required()
        }
        stored = defaults | stored
        current = {field.alias or name: getattr(current, name) for name, field in fields.items()}
    if isinstance(stored, dict) and isinstance(current, dict):
        return [
            change
            for key in stored | current
            for change in differences(stored.get(key), current.get(key), f"{path}.{key}")
        ]
    current = to_jsonable_python(current)
    return [] if stored == current else [f"{path[1:]} was {stored}, now {current}"]
