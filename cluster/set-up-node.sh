#!/usr/bin/env bash
# `set-up-node.sh 3.11.9` installs rlsys on this machine under exactly that version of Python, for
# own-machines.yaml. Ray refuses a node whose version differs from the head's even in its last part.
set -euo pipefail
cd "$(dirname "$0")/.."

wanted=${1:-}
if ! [[ $wanted =~ ^3\.[0-9]+\.[0-9]+$ ]]; then
    echo "error: give a whole version of Python, such as 3.11.9, in place of '$wanted'" >&2
    exit 1
fi

is_wanted() { [ "$("$1" --version 2> /dev/null)" = "Python $wanted" ]; }

if is_wanted .venv/bin/python; then
    python=.venv/bin/python
else
    python=
    while read -r candidate; do
        if is_wanted "$candidate"; then python=$candidate && break; fi
    done < <(type -ap "python${wanted%.*}" python3)
    if [ -z "$python" ]; then
        echo "error: $HOSTNAME has no Python $wanted on its PATH. Install it, as with pyenv or uv." >&2
        exit 1
    fi
    rm -rf .venv
fi
make install PYTHON="$python"

# The launcher reads ~/.bashrc before every command, and `ray submit` calls plain `python`.
line="export PATH=$(printf %q "$PWD/.venv/bin"):\$PATH"
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >> ~/.bashrc
