"""`python reaper.py HOME PID ...`: once its input closes, end these processes and remove HOME.

Ray's agents outlive a driver that is killed. This script imports nothing of ours, to stay small.
"""

import shutil
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    processes = []
    for pid in sys.argv[2:]:
        # psutil notes when each began, and so never kills another that has taken its number.
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
