"""Handing freed memory back to the system."""

import ctypes
import sys


def release_freed() -> None:
    """glibc keeps the room of freed arrays, although no larger array can use it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
