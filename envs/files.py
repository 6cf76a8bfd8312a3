"""Reading a user's file."""

from pathlib import Path

import charset_normalizer

from rlsys.envs.errors import RlsysError

MAX_BYTES = 500_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, error: type[RlsysError], limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe does not tell its size.
            if path.stat().st_size > limit or len(content := file.read(limit + 1)) > limit:
                raise error(f"{path}: larger than the limit of {limit // 10**6:,} MB")
    except OSError as fault:
        raise error(f"{path}: {fault.strerror}") from fault
    except ValueError as fault:
        raise error(f"{str(path)!r} is not a file's name") from fault
    return content


def read_text(path: Path, error: type[RlsysError], limit: int = MAX_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with a line feed for each line end."""
    # Given no sample to judge, the library takes the first encoding that fits. Its statistics
    # would take some valid UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        read_bytes(path, error, limit),
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise error(f"{path}: not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    if "\0" in (text := str(match)):
        raise error(f"{path}: holds zero bytes, so it is not text. Save it as text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
