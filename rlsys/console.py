"""Results, which go to standard output; and progress and logs, which go to standard error."""

import io
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("rlsys")

# Control codes, and the characters that change the direction of all the text after them.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_CONTROL, _CONTROL_OR_BREAK = re.compile(f"[{_CONTROLS}]"), re.compile(f"[{_CONTROLS}\t\n]")
_BREAK = re.compile(r"\r\n|[\t-\r\x85\u2028\u2029]")
_WIDEST_COLUMN = 40


def printable(text: str) -> str:
    """With each code that could drive a terminal spelled out. Tabs and newlines stay."""
    return _CONTROL.sub(_spelled_out, text)


def escaped(text: str) -> str:
    """With tabs and newlines spelled out too, so that names that differ in them still differ."""
    return _CONTROL_OR_BREAK.sub(_spelled_out, text)


def one_line(text: str) -> str:
    """Printable, and with spaces for its tabs and line breaks."""
    return printable(_BREAK.sub(" ", text))


def _spelled_out(control: re.Match[str]) -> str:
    return control[0].encode("unicode_escape").decode()


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table. A long cell overflows, where it would widen every other line."""
    from rich.cells import cell_len

    cells = [list(map(one_line, row)) for row in rows]
    widths = [min(max(map(cell_len, c)), _WIDEST_COLUMN) for c in zip(*cells, strict=True)]

    def padded(cell: str, width: int) -> str:
        return cell + " " * (width - cell_len(cell))

    return [" | ".join(map(padded, row, widths)).rstrip() for row in cells]


@cache
def _console() -> "Console":
    """Made when first needed, because importing rich would slow every command's start."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class OutputError(OSError):
    """Standard output takes no more, as when it goes to a full disk."""


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as fault:
            raise OutputError(fault.errno, fault.strerror) from fault


def open_output() -> None:
    """Make standard output UTF-8, and its failures distinct from those of any other file."""
    before: Any = sys.stdout
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(_Output(before.fileno(), "w", closefd=False)),
        encoding="utf-8",
        errors="replace",
        line_buffering=before.line_buffering or before.write_through,
    )


class _Handler(logging.Handler):
    """Prints through the console, so that lines appear above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        _console().print(label + printable(record.getMessage()))


def show_logs() -> None:
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def without_error_lines(text: bytes) -> Iterator[None]:
    """Hold standard error back, compiled libraries' too, then pass on the lines without this."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
            held.seek(0)
            original.writelines(line for line in held if text not in line)


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only, and the function that sets how much is done."""
    from rich import progress

    columns = (
        progress.TextColumn(description),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    # Drawn only when told to, and without taking over the streams, so that a debugger can be used.
    with progress.Progress(
        *columns,
        console=_console(),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not _console().is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)
