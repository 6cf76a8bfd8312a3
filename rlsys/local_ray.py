"""A Ray instance for one machine, which listens on loopback only and contacts nothing."""

import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from rlsys.distributed.internals import LOCAL_WORKER, single_machine_mode

_SWITCHES = {
    # Ray's single-machine mode: otherwise it finds its address by a socket to a public server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_PROMETHEUS_HOST": "DISABLED",
    # With no dashboard, nothing would read these, and they cost CPU time on a small machine.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_AUTH_MODE": "token",
}
# One for the life of the process, because Ray's core reads it once.
_TOKEN = secrets.token_hex(32)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ray_is_up() -> bool:
    """Whether this process has started or joined a Ray. Asking does not import it."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def machines() -> list[tuple[float, float]]:
    """The CPUs and GPUs of each node of the caller's Ray cluster, or else of this machine."""
    if ray_is_up():
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]
    import torch

    return [(usable_cores(), torch.cuda.device_count())]


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables, and afterwards put back what they were."""
    before = {name: os.environ.get(name) for name in values}
    try:
        os.environ.update(values)
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """Run Ray with this many logical CPUs, unless the caller has already started or joined one."""
    if ray_is_up():
        yield
        return

    with (
        environment(_SWITCHES | {"RAY_AUTH_TOKEN": _TOKEN}),
        single_machine_mode(),
        tempfile.TemporaryDirectory(prefix="rlsys-") as home,
    ):
        import ray

        # Ray probes cloud metadata addresses unless its home holds this file. The cluster
        # launcher owns that name, so it must not go into the user's real home.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for_daemons = {"HOME": home, "PYTHONUSERBASE": site.getuserbase()}
        # Workers run the user's code, which looks for credentials and caches in the real home.
        for_workers = {"HOME": str(Path.home()), LOCAL_WORKER: "1"}
        earlier, reaper = psutil.Process().children(), None
        try:
            with environment(for_daemons):
                ray.init(
                    address="local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    runtime_env={"env_vars": for_workers},
                )
            daemons = [child for child in psutil.Process().children() if child not in earlier]
            reaper = _start_reaper(daemons, home)
            yield
        finally:
            ray.shutdown()
            if reaper:
                reaper.communicate()


def _start_reaper(daemons: list[psutil.Process], home: str) -> subprocess.Popen[bytes]:
    agents = []
    for daemon in daemons:
        with suppress(psutil.NoSuchProcess):
            if daemon.name() == "raylet":
                agents += [str(child.pid) for child in daemon.children()]
    script = Path(__file__).parent / "distributed" / "reaper.py"
    # -P keeps the script's folder off the import path, where our modules could hide others.
    command = [sys.executable, "-P", str(script), home, *agents]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
