"""The data sets that have names: one inside the package, and one that is downloaded once."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from rlsys.envs.errors import DataError


@dataclass(frozen=True)
class Release:
    """A zip archive that holds one folder, and where that folder is kept."""

    url: str
    sha256: str
    folder: Path

    def fetch(self) -> Path:
        """The folder. It appears whole or not at all, and only from the right archive."""
        if not self.folder.is_dir():
            try:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(".partial", dir=self.folder.parent) as scratch:
                    with zipfile.ZipFile(self._download(scratch)) as archive:
                        archive.extractall(scratch)
                    Path(scratch, self.folder.name).rename(self.folder)
            except OSError as fault:
                # Another command may have finished the same download first.
                if not self.folder.is_dir():
                    cause = f"cannot write to {self.folder.parent}: {fault.strerror}"
                    raise self._failure(cause) from fault
        return self.folder

    def _download(self, scratch: str) -> str:
        import pooch
        import requests

        try:
            return pooch.retrieve(self.url, self.sha256, "archive.zip", scratch, progressbar=True)
        except requests.HTTPError as fault:
            raise self._failure(str(fault).partition(" for url")[0]) from fault
        except requests.RequestException as fault:
            raise self._failure("the connection failed, so check the network") from fault
        except ValueError as fault:
            raise self._failure(f"its SHA-256 checksum is not {self.sha256}") from fault

    def _failure(self, cause: str) -> DataError:
        return DataError(
            f"cannot download {self.url}: {cause}. Try again, or get the archive another way, "
            f"unpack it, and give its {self.folder.name} folder as --data."
        )


WTQ = Release(
    "https://github.com/ppasupat/WikiTableQuestions/releases/download/v1.0.2/"
    "WikiTableQuestions-1.0.2-compact.zip",
    "7c9ca7cc1ccd75fe4be0255b44be63f7b566761005f4ee6ce67e51c129d8b085",
    platformdirs.user_cache_path("rlsys") / "wtq-1.0.2" / "WikiTableQuestions",
)
WRITTEN = Path(__file__).parent / "written"
NAMES = (Path("wtq"), Path("written"))


def locate(data: Path | str) -> Path:
    """Where the data is. One of `NAMES` is that set, unless something here has that name."""
    path = Path(data)
    if path not in NAMES or path.exists():
        return path
    return WRITTEN if path == Path("written") else WTQ.fetch()
