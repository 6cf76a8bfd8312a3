"""How torch should compute for our small networks, in a process that may be someone else's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def small_network_mode() -> Iterator[None]:
    """One thread and no denormal numbers, and afterwards the caller's own settings again.

    More threads only wait for each other, which on a busy machine takes many times the work.
    """
    # Torch has no getter for this, but it is a flag of the processor, which Python obeys too.
    threads, flushes = torch.get_num_threads(), sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    # Setting the count, even to what it is, empties torch's cache of compiled operations.
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushes)
        if threads > 1:
            torch.set_num_threads(threads)
