"""Run an rlsys command on a launched cluster: `python cluster/submit.py CLUSTER.yaml ARGUMENT ...`.

It sends itself to the head by `ray submit`, and there runs the command with `--address auto`.
"""

import shlex
import subprocess
import sys

_ON_HEAD = "--on-head"

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    first, *arguments = sys.argv[1:]
    if first == _ON_HEAD:
        command = [sys.executable, "-m", "rlsys", *arguments, "--address", "auto"]
    else:
        # `ray submit` joins its arguments with spaces, and hands them to a shell.
        command = ["ray", "submit", first, __file__, "--", _ON_HEAD, *map(shlex.quote, arguments)]
    sys.exit(subprocess.call(command))
