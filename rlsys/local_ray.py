"""A Ray instance for one machine, which listens on loopback only and contacts nothing."""

import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import torch

_SWITCHES = {
    # Ray's single-machine mode: otherwise it finds its address by a socket to a public server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_PROMETHEUS_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
}
# One for the life of the process, because Ray's core reads it once.
_TOKEN = secrets.token_hex(32)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machines() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each node of the caller's Ray cluster, or else of this machine."""
    if "ray" in sys.modules and (ray := sys.modules["ray"]).is_initialized():
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]
    return [(usable_cores(), torch.cuda.device_count())]


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """Run Ray with this many logical CPUs, unless the caller has already started or joined one."""
    switches = _SWITCHES | {"RAY_AUTH_TOKEN": _TOKEN}
    with patch.dict(os.environ, switches):
        import ray
    if ray.is_initialized():
        yield
        return

    with (
        patch.dict(os.environ, switches),
        # The switch is read on import, which the caller may have done first.
        patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        tempfile.TemporaryDirectory(prefix="rlsys-") as home,
    ):
        # Ray probes cloud metadata addresses unless its home holds this file. The cluster
        # launcher owns that name, so it must not go into the user's real home.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        private_home = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        }
        reaper = None
        try:
            with patch.dict(os.environ, private_home):
                ray.init(
                    address="local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
            reaper = _start_reaper(ray._private.worker._global_node, home)
            yield
        finally:
            ray.shutdown()
            if reaper:
                reaper.communicate()


def _start_reaper(node: Any, home: str) -> subprocess.Popen[bytes]:
    (raylet,) = node.all_processes["raylet"]
    agents = [str(child.pid) for child in psutil.Process(raylet.process.pid).children()]
    script = Path(__file__).with_name("reaper.py")
    # -P keeps the script's folder, with our `parser` and `envs`, off the import path.
    command = [sys.executable, "-P", str(script), home, *agents]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
