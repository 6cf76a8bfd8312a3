"""An object store through which a sweep's files travel, where nodes share no disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlsys.storage.files import PARTIAL, StorageError, write_atomically
from rlsys.storage.folders import RESULT


@dataclass(frozen=True)
class TrialStorage:
    """Mirrors parts of a sweep's folder. A stage's result goes last, since it means "done"."""

    uri: str

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, str]]:
        """The file system, and the root within it."""
        from pyarrow import ArrowException, fs

        try:
            files, root = fs.FileSystem.from_uri(self.uri)
            yield files, root.rstrip("/")
        except (OSError, ArrowException) as fault:
            # The URI itself may hold a secret.
            cause = str(fault).replace(self.uri, "the URI")
            raise StorageError(f"cannot use the sweep's --storage: {cause}") from None

    def read(self, name: str) -> bytes | None:
        with self.opened() as (files, root):
            if not files.get_file_info(f"{root}/{name}").is_file:
                return None
            with files.open_input_stream(f"{root}/{name}", compression=None) as stream:
                return stream.read()

    def write(self, name: str, content: bytes) -> None:
        with self.opened() as (files, root):
            if files.type_name == "local":
                write_atomically(Path(root, name), content)
                return
            with files.open_output_stream(f"{root}/{name}", compression=None) as stream:
                stream.write(content)

    def upload(self, folder: Path, part: str) -> None:
        found = (path for path in (folder / part).rglob("*") if path.is_file())
        for name in _in_order(path.relative_to(folder).as_posix() for path in found):
            self.write(name, (folder / name).read_bytes())

    def download(self, folder: Path, part: str) -> None:
        from pyarrow.fs import FileSelector

        with self.opened() as (files, root):
            found = files.get_file_info(FileSelector(f"{root}/{part}", True, recursive=True))
        names = (entry.path.removeprefix(f"{root}/") for entry in found if entry.is_file)
        for name in _in_order(names):
            if ".." not in name.split("/"):
                write_atomically(folder / name, self.read(name) or b"")


def _in_order(names: Iterator[str]) -> list[str]:
    whole = (name for name in names if not name.endswith(PARTIAL))
    return sorted(whole, key=lambda name: name.endswith(RESULT))
