"""Joining a Ray cluster, and making sure that it can do what a command asks."""

import hashlib
import ipaddress
import logging
import os
import shutil
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from rlsys.console import log
from rlsys.distributed.internals import Autoscaling, autoscaling
from rlsys.envs.errors import RlsysError
from rlsys.local_ray import ray_is_up

Result = TypeVar("Result")
Bundle = Mapping[str, float]
# An entry of `ray.nodes()`.
Node = Mapping[str, Any]

_CONNECT_SECONDS = 5
_REPLY_SECONDS = 120
# The workers of a job that has just ended take a moment to give their resources back.
_RELEASE_SECONDS = 15
# An autoscaler looks at the demand every five seconds, and loses sight of a node as it boots.
_ORDER_SECONDS = 60
# A cloud machine has to boot, pull an image of several gigabytes and install torch.
_GROWTH_SECONDS = 30 * 60
_PROGRESS_SECONDS = 30
_TOKEN_ADVICE = (
    "Ray's token authentication refused this command. Copy the cluster's token, which is "
    "~/.ray/auth_token on its head, to that path here; or put it in RAY_AUTH_TOKEN."
)

# The ids of the nodes whose source needs no further check.
_trusted: set[str] = set()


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
        nodes = _nodes()
        log.info(f"joined the cluster; nodes: {len(nodes)}, source: {source_hash()}")
        _check_sources(nodes)
        yield
    finally:
        ray.shutdown()


def wait_for(bundles: Sequence[Bundle]) -> None:
    """Return once the cluster has free room for all these bundles, each within one node.

    An autoscaler is asked for the nodes that are missing, and has 30 minutes to start them.

    Raises:
        ClusterError: At once if the cluster is too small and cannot grow; after 15 seconds if other
            jobs hold the room; after a minute in which an autoscaler had no node on its way.
    """
    from ray.util import placement_group, remove_placement_group

    wanted = [{kind: amount for kind, amount in bundle.items() if amount} for bundle in bundles]
    if not (wanted := [bundle for bundle in wanted if bundle]):
        return
    _trust_callers_nodes()
    # Unlike `request_resources`, a placement group allows for what other jobs hold, overrides no
    # request of theirs, and lapses if this process is killed, so that no idle node is paid for.
    group = placement_group(wanted)
    try:
        _wait_until_placed(group, wanted)
    finally:
        remove_placement_group(group)
    check_new_nodes()


def check_new_nodes() -> None:
    """Refuse any node that has come since the last check with another version of the source."""
    _trust_callers_nodes()
    _check_sources([node for node in _nodes() if node["NodeID"] not in _trusted])


def usable_gpus() -> int:
    """How many GPUs learners can use, on the cluster if Ray is up, and else on this machine.

    If there are GPUs that torch cannot use, this is 0, and the log says why. One such node is
    enough, because Ray may place a learner on any node that offers a GPU.
    """
    if ray_is_up() and not _is_one_machine():
        nodes = [node for node in _nodes() if node["Resources"].get("GPU")]
        count = int(sum(node["Resources"]["GPU"] for node in nodes))
        faults = {f"node {name}": fault for name, fault in _on_nodes(nodes, _gpu_fault).items()}
    else:
        import torch

        count = torch.cuda.device_count()
        if ray_is_up():
            count = int(sum(node["Resources"].get("GPU", 0) for node in _nodes()))
        has_gpus = count or shutil.which("nvidia-smi")
        faults = {"this machine": _gpu_fault()} if has_gpus else {}
    for place, fault in faults.items():
        if fault:
            _log_once(f"not using the GPUs of {place}: {fault}")
            return 0
    return count


def on_every_node(task: Callable[[], Result]) -> dict[str, Result | Exception]:
    """The task's result, or its failure, by the name of each node.

    A node's name is its address, followed by its id if another node has that address too.
    """
    return _on_nodes(_nodes(), task)


def source_hash(root: Path = Path(__file__).parents[1]) -> str:
    """A hash of the name and text of every Python file in the package."""
    files = {}
    # In a checkout, `envs`, `actors` and `learners` are links, which `Path.rglob` would not enter.
    for folder, folders, names in os.walk(root, followlinks=True):
        # Hidden files are an editor's, and are not installed.
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if name.endswith(".py") and not name.startswith("."):
                file = Path(folder, name)
                files[file.relative_to(root).as_posix()] = file.read_bytes()
    digest = hashlib.sha256()
    for name, text in sorted(files.items()):
        digest.update(b"%b\0%b\0" % (name.encode(), text))
    return digest.hexdigest()[:12]


def _nodes() -> list[Node]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def _trust_callers_nodes() -> None:
    """A Ray that was not entered through `joined` is taken as it is first found."""
    present = {node["NodeID"] for node in _nodes()}
    if _trusted.isdisjoint(present):
        _trusted.update(present)


def _is_one_machine() -> bool:
    """No other machine can join a Ray that listens on loopback."""
    addresses = [node["NodeManagerAddress"] for node in _nodes()]
    try:
        return all(ipaddress.ip_address(address).is_loopback for address in addresses)
    except ValueError:
        # A node may be known by a host name.
        return False


def _on_nodes(nodes: Sequence[Node], task: Callable[[], Result]) -> dict[str, Result | Exception]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    if not nodes:
        return {}
    remote = ray.remote(num_cpus=0, max_retries=0)(lambda: task())
    sharing = Counter(node["NodeManagerAddress"] for node in _nodes())
    replies = {}
    for node in nodes:
        address, node_id = node["NodeManagerAddress"], node["NodeID"]
        name = address if sharing[address] == 1 else f"{address} (id {node_id})"
        there = NodeAffinitySchedulingStrategy(node_id, soft=False)
        replies[name] = remote.options(scheduling_strategy=there).remote()
    results: dict[str, Any] = {}
    for name, reply in replies.items():
        try:
            results[name] = ray.get(reply, timeout=_REPLY_SECONDS)
        except ray.exceptions.RayError as fault:
            results[name] = getattr(fault, "cause", fault)
    return results


def _wait_until_placed(group: Any, bundles: Sequence[Bundle]) -> None:
    """Ray itself would wait for ever, and say nothing."""
    import ray

    began = last_growth = next_progress = time.monotonic()
    needs, size = _total(bundles), len(_nodes())
    need = f"the workers need {_in_words(needs, needs)}"
    while not group.wait(timeout_seconds=1):
        now, nodes = time.monotonic(), _nodes()
        scaling = Autoscaling(possible=False, starting=0) if _is_one_machine() else autoscaling()
        if scaling.starting or len(nodes) > size:
            last_growth, size = now, len(nodes)
        shortfall = _shortfall(bundles, [node["Resources"] for node in nodes])
        if shortfall and not scaling.possible:
            raise ClusterError(f"{need}, but {shortfall}")
        state = shortfall or f"only {_in_words(ray.available_resources(), needs)} are free"
        if now - last_growth > (_ORDER_SECONDS if scaling.possible else _RELEASE_SECONDS):
            why = "No node is on its way" if scaling.possible else "They may be held by other jobs"
            raise ClusterError(f"{need}, but {state}. {why}: see `ray status`.")
        if now - began > _GROWTH_SECONDS:
            raise ClusterError(
                f"{need}, but {state}. The nodes that were ordered have not started in "
                f"{_GROWTH_SECONDS / 60:g} minutes: see `ray status`."
            )
        if scaling.possible and now >= next_progress:
            next_progress = now + _PROGRESS_SECONDS
            log.info(
                f"waiting up to {_GROWTH_SECONDS / 60:g} minutes for the autoscaler "
                f"({now - began:.0f} s so far; nodes starting: {scaling.starting}): "
                f"{need}, and {state}"
            )


def _shortfall(bundles: Sequence[Bundle], nodes: Sequence[Bundle]) -> str | None:
    """Why these nodes could not hold the bundles even if they were idle, where that is certain."""
    needs, total = _total(bundles), _total(nodes)
    has = f"the cluster has {_in_words(total, needs)}"
    if _copies(needs, total) < 1:
        return has
    for shape, count in Counter(tuple(sorted(bundle.items())) for bundle in bundles).items():
        if (room := sum(_copies(dict(shape), node) for node in nodes)) < count:
            each = _in_words(dict(shape), needs)
            return f"{has}, on nodes with room for {room} of the {count} workers that take {each}"
    return None


def _copies(bundle: Bundle, room: Bundle) -> int:
    # Shares of a GPU, such as three tenths, do not add up exactly.
    return min(int(room.get(kind, 0) / amount + 1e-6) for kind, amount in bundle.items())


def _total(bundles: Sequence[Bundle]) -> dict[str, float]:
    kinds = {kind for bundle in bundles for kind in bundle}
    return {kind: sum(bundle.get(kind, 0) for bundle in bundles) for kind in kinds}


def _in_words(amounts: Bundle, needs: Bundle) -> str:
    """CPUs and GPUs, and any other resource that is needed."""
    parts = [f"{amounts.get(kind, 0):g} {kind}s" for kind in ("CPU", "GPU")]
    parts += [f"{amounts.get(kind, 0):g} of {kind}" for kind in sorted({*needs} - {"CPU", "GPU"})]
    return " and ".join(parts)


def _gpu_fault() -> str | None:
    import torch

    if not torch.backends.cuda.is_built():
        return f"its torch {torch.__version__} was built without CUDA"
    if not torch.cuda.is_available():
        return "torch sees none there; check the driver and CUDA_VISIBLE_DEVICES"
    return None


@cache
def _log_once(message: str) -> None:
    log.info(message)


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


def _check_sources(nodes: Sequence[Node]) -> None:
    """Workers are sent pickles, which mean something else to another version of the code."""
    if not nodes:
        return
    ours = source_hash()
    for name, found in _on_nodes(nodes, source_hash).items():
        if found != ours:
            problem = (
                f"has source {found}" if isinstance(found, str) else f"cannot run it ({found})"
            )
            raise ClusterError(f"node {name} {problem}. Install this same rlsys on every node.")
    _trusted.update(node["NodeID"] for node in nodes)
