"""Results, which go to standard output; and progress and logs, which go to standard error."""

import io
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger("rlsys")
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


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
        _console.print(label + record.getMessage())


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
    columns = (TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    # Drawn only when told to, and without taking over the streams, so that a debugger can be used.
    with Progress(
        *columns,
        console=_console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not _console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)
