#!/usr/bin/env bash
# Brings up cluster/own-machines.yaml with this machine as its head, and trains through `ray submit`
# and `ray job submit`. It needs root, sshd and rsync, and the project's environment activated.
source "$(dirname "$0")/sandbox.sh"
cd "$(dirname "$0")/../.."

# An ssh server that gives root the sandbox's home, in which `make install` has nothing left to do.
sed "s|^root:\([^:]*:0:0:[^:]*\):[^:]*:|root:\1:$HOME:|" /etc/passwd > "$SANDBOX/passwd"
mount --bind "$SANDBOX/passwd" /etc/passwd
mount -t tmpfs none /run && mkdir /run/sshd
ssh-keygen -q -N '' -t ed25519 -f "$SANDBOX/key"
"$(command -v sshd)" -f /dev/null -h "$SANDBOX/key" -o PidFile=none -o StrictModes=no \
    -o "AuthorizedKeysFile=$SANDBOX/key.pub" -o "ListenAddress=$HEAD"
mkdir -p "$HOME/rlsys-source/.venv" && touch "$HOME/rlsys-source/.venv/.installed"
ln -s "$(python -c 'import sys; print(sys.prefix)')"/* "$HOME/rlsys-source/.venv"
# With this file there, bash does not read ~/.profile.
export -p | grep ' RAY_' > "$HOME/.bash_profile"
touch "$HOME/.bashrc"

export TMPDIR="$SANDBOX"
config="$SANDBOX/cluster.yaml"
version=$(python -c 'import platform; print(platform.python_version())')
sed "s/HEAD_IP$/$HEAD/; s/WORKER_IPS//; s/SSH_USER/root/; s|SSH_KEY|$SANDBOX/key|
    s/PYTHON_VERSION/$version/" cluster/own-machines.yaml > "$config"
ray up --yes --no-config-cache "$config"

train=(qa train --actors 1 --min-steps 60 --ranker.kind none)
python cluster/submit.py "$config" "${train[@]}" --out "$HOME/by ray submit"
test -f "$HOME/by ray submit/model/model.json"
if python cluster/submit.py "$config" "${train[@]}" --out "$HOME/none" --data missing; then exit 1; fi

job=(ray job submit --address http://127.0.0.1:8265 -- rlsys "${train[@]}" --address auto)
"${job[@]}" --out "$HOME/by ray job"
test -f "$HOME/by ray job/model/model.json"
if "${job[@]}" --out "$HOME/none" --data missing; then exit 1; fi
echo "Both routes trained, kept the spaces in an argument, and passed on a failure."
