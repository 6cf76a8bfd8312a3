"""Reading a user's file."""

import logging
import re
from pathlib import Path

import charset_normalizer

from rlsys.envs.errors import RlsysError

log = logging.getLogger(__name__)

MAX_BYTES = 500_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Almost any bytes are valid in Windows-1252, but no language that it serves is written like these.
_GARBLED = re.compile(
    rb"""[\x80-\xff] (?:
        (?<=[\xc2-\xc5\xce-\xd1]) [\x80-\xbf] | (?<=\xe2) [\x80-\xbf]{2}  # A character of UTF-8.
        | (?<=([\xa1-\xff])) (?!\1\1) [\xa1-\xff]{3}  # A word in another script,
        | (?<=\W[\xc0-\xff]) [\xc0-\xff]{2} (?![\w\x80-\xff])  # or a short one.
        | (?<=[A-Za-z][\x83\x86-\x89\x9f\xa1-\xa5\xaf\xb3\xb9\xbe\xbf]) [a-z]  # Sign in a word.
        | (?<=([\x83\x86-\x8c\x98\x9b-\x9f])) (?!\2) [\x83\x86-\x8c\x98\x9b-\x9f]  # Shift JIS.
    )""",
    re.VERBOSE,
)


def read_bytes(path: Path, error: type[RlsysError], limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # To ask for the limit would reserve that much memory. A pipe does not tell its size.
            size = path.stat().st_size
            if size > limit or len(content := file.read(size or limit + 1)) > limit:
                raise error(f"{path}: larger than the limit of {limit // 10**6:,} MB")
    except OSError as fault:
        raise error(f"{path}: {fault.strerror}") from fault
    except ValueError as fault:
        raise error(f"{str(path)!r} is not a file's name") from fault
    return content


def read_text(path: Path, error: type[RlsysError], limit: int = MAX_BYTES) -> str:
    try:
        return decode(read_bytes(path, error, limit), str(path))
    except UnicodeError as fault:
        raise error(f"{path}: {fault}. Save it as text in UTF-8.") from fault


def decode(content: bytes, origin: str, encoding: str | None = None) -> str:
    """The text, with a line feed for each line end. By default in UTF-8, UTF-16 or Windows-1252.

    Raises:
        UnicodeError: It is not such text.
    """
    text = content.decode(encoding) if encoding else _usual_text(content, origin)
    if "\0" in text:
        raise UnicodeError("holds zero bytes, so it is not text")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def _usual_text(content: bytes, origin: str) -> str:
    # Given no sample to judge, the library takes the first encoding that fits. Its statistics
    # would take some valid UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UnicodeError("not text in UTF-8, UTF-16 or Windows-1252")
    if match.encoding == "cp1252":
        if garbled := _GARBLED.search(content):
            line = content.count(b"\n", 0, garbled.start()) + 1
            raise UnicodeError(
                f"not in UTF-8 throughout, and in Windows-1252 line {line} "
                f"would hold {garbled[0].decode('cp1252')!r}"
            )
        log.info(f"{origin}: not in UTF-8, so it was read as Windows-1252")
    return str(match)
