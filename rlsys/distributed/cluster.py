"""Joining a Ray cluster, and checking at once that it can do what a command asks."""

import hashlib
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from rlsys.console import log
from rlsys.envs.errors import RlsysError

Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_REPLY_SECONDS = 120
_PACKAGES = (
    "",
    "system",
    "distributed",
    "qa",
    "parser",
    "custom",
    "envs/**",
    "actors/**",
    "learners/**",
)
_TOKEN_ADVICE = (
    "Ray's token authentication refused this command. Copy the cluster's token, which is "
    "~/.ray/auth_token on its head, to that path here; or put it in RAY_AUTH_TOKEN."
)


class ClusterError(RlsysError):
    """A cluster cannot be reached, or cannot give what was asked."""


@contextmanager
def joined(address: str | None) -> Iterator[None]:
    """Be a driver of the cluster at this address. Without one, this does nothing."""
    if not address:
        yield
        return
    _check_reachable(address)
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError as fault:
            raise ClusterError(f"{address}: {_TOKEN_ADVICE}") from fault
        except (ConnectionError, RuntimeError, ValueError) as fault:
            raise ClusterError(f"cannot join {address}: {fault}") from fault
        _check_sources()
        yield
    finally:
        ray.shutdown()


def on_every_node(task: Callable[[], Result]) -> dict[str, Result | Exception]:
    """The task's result, or its failure, by the address of each node."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    remote = ray.remote(num_cpus=0, max_retries=0)(lambda: task())
    replies = {
        node["NodeManagerAddress"]: remote.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for node in ray.nodes()
        if node["Alive"]
    }
    results: dict[str, Any] = {}
    for name, reply in replies.items():
        try:
            results[name] = ray.get(reply, timeout=_REPLY_SECONDS)
        except ray.exceptions.RayError as fault:
            results[name] = getattr(fault, "cause", fault)
    return results


def source_hash() -> str:
    root = Path(__file__).parents[1]
    files = sorted(file for package in _PACKAGES for file in root.glob(f"./{package}/*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "/" in address or not (host and port.isdecimal() and int(port) < 65536):
        raise ClusterError(
            f"--address is `auto` or the head's HOST:PORT, not {address}. "
            "From outside the cluster, use `ray job submit` or cluster/submit.py."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as fault:
        raise ClusterError(f"no Ray head answers at {address}: {fault}") from fault


def _check_sources() -> None:
    """Jobs are pickled functions, which mean something else to another version of the code."""
    ours, theirs = source_hash(), on_every_node(source_hash)
    log.info(f"joined the cluster; nodes: {len(theirs)}, source: {ours}")
    for node, found in theirs.items():
        if found != ours:
            problem = (
                f"has source {found}" if isinstance(found, str) else f"cannot run it ({found})"
            )
            raise ClusterError(f"node {node} {problem}. Install this same rlsys on every node.")
