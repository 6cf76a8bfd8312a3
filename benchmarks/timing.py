"""Timing a block of code, or a command."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

RLSYS = [sys.executable, "-m", "rlsys"]


@contextmanager
def cpu_seconds() -> Iterator[Callable[[], float]]:
    start = time.process_time()
    yield lambda: time.process_time() - start


def time_learning(workers: Any) -> list[float]:
    """A list that from now on gets the CPU seconds of each of the workers' updates."""
    update, times = workers.update, []

    def timed(batches: Any) -> Any:
        with cpu_seconds() as elapsed:
            metrics = update(batches)
            times.append(elapsed())
        return metrics

    workers.update = timed
    return times


def watched(*arguments: object, status: int = 0) -> tuple[str, float, float, float]:
    """A command's output, wall and CPU seconds, and the peak GB of all its processes together."""
    start, peak, cpu = time.monotonic(), 0, {}
    with tempfile.TemporaryFile("w+") as output:
        command = psutil.Popen(
            [*RLSYS, *map(str, arguments)], stdout=output, stderr=subprocess.DEVNULL
        )
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            with suppress(psutil.TimeoutExpired):
                command.wait(0.25)
        if command.returncode != status:
            raise SystemExit(f"rlsys {arguments} failed")
        output.seek(0)
        return output.read(), time.monotonic() - start, sum(cpu.values()), peak / 1e9
