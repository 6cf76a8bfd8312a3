# Sourced by the checks. It runs the calling script again in network, PID and mount namespaces of
# its own: nothing in it can reach another host, and every process ends when the script does.
set -euo pipefail

if [ -z "${SANDBOX:-}" ]; then
    SANDBOX=$(mktemp -d /tmp/rlsys.XXXX)
    export SANDBOX
    trap 'rm -rf "$SANDBOX"' EXIT
    as_root=$([ "$(id -u)" = 0 ] || echo --map-root-user)
    unshare $as_root --net --pid --mount --fork --mount-proc --kill-child bash "$0" "$@"
    exit
fi

export PATH="$PATH:/usr/sbin" HOME="$SANDBOX/home" RAY_TMPDIR="$SANDBOX" RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled GLOO_SOCKET_IFNAME=eth0
export RAY_GRAFANA_HOST=DISABLED RAY_PROMETHEUS_HOST=DISABLED
unset RAY_AUTH_TOKEN RAY_ADDRESS RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER
mkdir "$HOME"
# With this file, Ray does not look for a cloud's metadata service.
echo '{}' > "$HOME/ray_bootstrap_config.yaml"

HEAD=10.99.0.1
ip link set lo up
ip link add eth0 type bridge
ip address add $HEAD/24 dev eth0
ip link set eth0 up
