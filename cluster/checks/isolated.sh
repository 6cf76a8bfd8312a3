#!/usr/bin/env bash
# Runs a command in the sandbox, where it can reach no other host and leaves no process behind.
source "$(dirname "$0")/sandbox.sh"
export HEAD
cd "$SANDBOX"
"$@"
