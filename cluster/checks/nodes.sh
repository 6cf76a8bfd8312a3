#!/usr/bin/env bash
# Runs a command beside a head that offers no CPUs, with two worker nodes of two CPUs each. A worker
# has a network namespace of its own, and cannot see the head's $SANDBOX, which is the current
# folder. Only $SHARED is on all three. By default it trains, with an actor on each worker.
# WORKER_CPUS gives the workers another number of CPUs.
source "$(dirname "$0")/sandbox.sh"

cpus=${WORKER_CPUS:-2}
export SHARED="$SANDBOX.shared"
mkdir "$SHARED"
trap 'rm -rf "$SHARED"' EXIT
RAY_AUTH_TOKEN=$(head -c 32 /dev/urandom | sha256sum | cut -c -64)
export RAY_AUTH_TOKEN
node=(ray start --object-store-memory=200000000 --disable-usage-stats)

"${node[@]}" --head --node-ip-address=$HEAD --num-cpus=0 --include-dashboard=false > /dev/null
for number in 2 3; do
    unshare --net --mount sleep infinity &
    worker=$!
    until [ "$(readlink /proc/$worker/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
    ip link add "to$number" master eth0 up type veth peer name eth0 netns $worker
    nsenter --target $worker --net --mount bash -ec "
        mount -t tmpfs none $SANDBOX && mkdir $HOME && echo '{}' > $HOME/ray_bootstrap_config.yaml
        ip link set lo up && ip address add 10.99.0.$number/24 dev eth0 && ip link set eth0 up
        ${node[*]} --address=$HEAD:6379 --node-ip-address=10.99.0.$number --num-cpus=$cpus > /dev/null" &
    starting+=($!)
done
for start in "${starting[@]}"; do wait "$start"; done

export ADDRESS=$HEAD:6379
cd "$SANDBOX"
if [ $# = 0 ]; then
    set -- rlsys qa train --out run --address "$ADDRESS" --actors 2
fi
"$@"
