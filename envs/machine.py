"""Making the most of the machine on a large input: its cores, and its memory."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Value = TypeVar("Value")

# More would wait for the interpreter's lock, and each holds working arrays of its own.
_MOST_THREADS = 2


def threaded_map(function: Callable[..., Value], *items: Iterable[Any]) -> list[Value]:
    """`map` on several threads, for work that is mostly in kernels and NumPy."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        return list(threads.map(function, *items))


def release_freed() -> None:
    """glibc keeps the room of freed arrays, although no larger array can use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
