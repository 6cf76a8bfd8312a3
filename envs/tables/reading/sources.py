"""The bytes of a file, a stream or standard input, unpacked, and the format that they are in."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, TypeAlias

from rlsys.envs.errors import TableError
from rlsys.envs.files import decode, read_bytes
from rlsys.envs.tables.reading.grid import MAX_BYTES, check_unpacked
from rlsys.envs.tables.reading.options import ReadOptions

FileSource: TypeAlias = str | os.PathLike[str] | IO[Any]

_HEAD_BYTES = 16
_CHUNK_BYTES = 1 << 22
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{])')
_NO_TABLE = re.compile(r"(?:^|/)(?:\.|__MACOSX/|(?:readme|licen[cs]e)[^/]*$)|/$", re.IGNORECASE)
_WORKBOOK_PARTS = {"[Content_Types].xml", "_rels/.rels", "xl/workbook.xml", "content.xml"}
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Format(Enum):
    DELIMITED = auto()
    JSON = auto()
    WORKBOOK = auto()
    PARQUET = auto()
    ARROW = auto()
    SQLITE = auto()


_SIGNATURES = {
    b"PK\3\4": Format.WORKBOOK,
    b"\xd0\xcf\x11\xe0": Format.WORKBOOK,
    b"PAR1\x15": Format.PARQUET,
    b"ARROW1\0\0": Format.ARROW,
    b"\xff\xff\xff\xff": Format.ARROW,
    b"SQLite format 3\0": Format.SQLITE,
}
_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], Format.WORKBOOK),
    **dict.fromkeys([".parquet", ".pq"], Format.PARQUET),
    **dict.fromkeys([".feather", ".arrow", ".arrows", ".ipc"], Format.ARROW),
    **dict.fromkeys([".sqlite", ".sqlite3"], Format.SQLITE),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], Format.JSON),
}
_COMPRESSED = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ)|(?P<zst>\x28\xb5\x2f\xfd)"
)


class TableFile(NamedTuple):
    """One file.

    Attributes:
        origin: What messages call it.
        suffix: Its extension in lower case, after that of any compression was taken off.
        content: Its bytes; of a database on disk, only the first few.
        options: Without a sheet that named it in its archive, and with the encoding of a stream.
        path: Where such a database lies.
    """

    origin: str
    suffix: str
    content: bytes
    options: ReadOptions
    path: Path | None = None

    @property
    def format(self) -> Format:
        for signature, signed in _SIGNATURES.items():
            if self.content.startswith(signature):
                return signed
        if not self.suffix and _JSON_START.match(self.content):
            return Format.JSON
        return _SUFFIXES.get(self.suffix, Format.DELIMITED)

    def text(self) -> str:
        try:
            return decode(self.content, self.origin, self.options.encoding)
        except (UnicodeError, LookupError) as fault:
            raise TableError(
                f"{self.origin}: {fault}. Save it as text in UTF-8, "
                "or name its encoding, as in --encoding cp1251."
            ) from fault


def open_source(file: FileSource, options: ReadOptions) -> TableFile:
    """The path `-` is standard input."""
    if not isinstance(file, str | os.PathLike):
        name = getattr(file, "name", None)
        origin = name if name and isinstance(name, str) else "the stream"
        source = _from_stream(file, origin, options)
    elif os.fspath(file) == "-":
        if sys.stdin is None:
            raise TableError("standard input is closed")
        source = _from_stream(getattr(sys.stdin, "buffer", sys.stdin), "standard input", options)
    else:
        source = _from_path(local_path(file), options)
    try:
        return _unzipped(_decompressed(source))
    except (*_DAMAGE, NotImplementedError) as fault:
        raise TableError(f"{source.origin}: cannot be unpacked ({fault})") from fault


def local_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on `~$book.xlsx`.)


def choose(names: Sequence[str], wanted: str | None, kind: str, origin: str) -> str:
    """The name that was asked for, whatever its case and outer spaces, or else the only one."""
    listed = ", ".join(map(repr, names))
    if not names:
        raise TableError(f"{origin}: holds no {kind}")
    if wanted is None:
        if len(names) > 1:
            raise TableError(f"{origin}: holds several {kind}s: {listed}. Name one with --sheet.")
        return names[0]
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if not alike:
        raise TableError(f"{origin}: has no {kind} {wanted!r}, only {listed}")
    return wanted if wanted in alike else alike[0]


def _from_path(path: Path, options: ReadOptions) -> TableFile:
    source = TableFile(str(path), _suffix(path.name), b"", options, path)
    # A database may be far larger than the table that is wanted of it.
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                head = source._replace(content=file.read(_HEAD_BYTES))
            if _SIGNATURES.get(head.content) is Format.SQLITE:
                return head
    return source._replace(content=read_bytes(path, TableError, MAX_BYTES), path=None)


def _from_stream(stream: IO[Any], origin: str, options: ReadOptions) -> TableFile:
    content, is_text = io.BytesIO(), False
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            is_text = isinstance(chunk, str)
            content.write(chunk.encode(errors="replace") if is_text else chunk)
            if content.tell() > MAX_BYTES:
                raise TableError(f"{origin}: larger than the limit of {MAX_BYTES // 10**6:,} MB")
    except UnicodeError as fault:
        raise TableError(f"{origin}: {fault}. Open it in binary mode.") from fault
    except _DAMAGE as fault:
        raise TableError(f"{origin}: cannot be read ({fault})") from fault
    options = replace(options, encoding="utf-8") if is_text else options
    return TableFile(origin, _suffix(origin), content.getvalue(), options)


def _suffix(name: str) -> str:
    path = PurePath(name.lower())
    is_compressed = path.suffix in (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
    return PurePath(path.stem).suffix if is_compressed else path.suffix


def _decompressed(source: TableFile) -> TableFile:
    if not (signature := _COMPRESSED.match(source.content)):
        return source
    openers: dict[str | None, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    packed, content = io.BytesIO(source.content), io.BytesIO()
    with openers.get(signature.lastgroup, _open_zstandard)(packed) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            content.write(chunk)
            check_unpacked(content.tell(), packed.tell(), source.origin)
    return source._replace(content=content.getvalue())


def _open_zstandard(packed: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(packed, "zstd")


def _unzipped(source: TableFile) -> TableFile:
    """The chosen file of a ZIP archive that is not itself a workbook."""
    if not source.content.startswith(b"PK\3\4") or _SUFFIXES.get(source.suffix) is Format.WORKBOOK:
        return source
    with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
        if not _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return source
        names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
        # The sheet of an archive's only file is that file's own.
        sheet = source.options.sheet
        wanted = sheet if len(names) > 1 or sheet in names else None
        member = archive.getinfo(choose(names, wanted, "file", source.origin))
        if member.flag_bits & 1:
            raise password_error(source.origin)
        check_unpacked(member.file_size, len(source.content), source.origin)
        with archive.open(member) as file:
            content = file.read(member.file_size)
    options = replace(source.options, sheet=None) if wanted else source.options
    name = member.filename
    return TableFile(f"{source.origin}[{name}]", _suffix(name), content, options)


def password_error(origin: str) -> TableError:
    return TableError(f"{origin}: has a password. Save a copy without one.")
