"""Reading a user's text file."""

from pathlib import Path

from rlsys.envs.errors import RlsysError

MAX_BYTES = 500_000_000


def read_text(path: Path, error: type[RlsysError]) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise error(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise error(f"{path}: {fault.strerror}") from fault
    except UnicodeError as fault:
        raise error(f"{path}: not UTF-8 text. Save it as text in UTF-8.") from fault
    except ValueError as fault:
        raise error(f"{str(path)!r} is not a file's name") from fault
