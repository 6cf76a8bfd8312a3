"""All that rlsys needs of Ray and torch and cannot have through their public interfaces.

Each function says why, and has a test that fails when the library changes.
"""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, urlparse

# Set in the workers of a Ray that `local_ray` started, and nowhere else.
LOCAL_WORKER = "RLSYS_LOCAL_WORKER"


@contextmanager
def single_machine_mode() -> Iterator[None]:
    """Within it, a Ray that this process starts takes the loopback address.

    The public switch is an environment variable that Ray reads on import, which the caller may have
    done already. `ray.init` replaces a loopback address that it is given by the machine's.
    """
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def keep_rendezvous_on_loopback() -> None:
    """In a worker of `local_ray`, make torch's process groups listen on loopback only.

    The store through which learners find each other listens on every interface, unless it is given
    a socket. RLlib has no setting for the store or for its scheme, Ray Train picks the port just
    before torch opens it, and torch's public function refuses to register `env://` a second time.
    """
    if LOCAL_WORKER not in os.environ:
        return
    interface = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface)
    # As an attribute of its package, this module is hidden by a function of the same name.
    import_module("torch.distributed.rendezvous")._rendezvous_handlers["env"] = _meet_on_loopback


def _meet_on_loopback(
    url: str, timeout: timedelta = timedelta(minutes=30), **_: object
) -> Iterator[tuple[Any, int, int]]:
    from torch.distributed import TCPStore

    query = dict(parse_qsl(urlparse(url).query))
    rank, size = (int(query.get(key) or os.environ[key.upper()]) for key in ("rank", "world_size"))
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    listener = None
    if rank == 0:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # The store takes the descriptor over, and closes it.
        listener = socket.create_server((host, port), family=family).detach()
    yield TCPStore(host, port, size, rank == 0, timeout, master_listen_fd=listener), rank, size


@dataclass(frozen=True)
class Autoscaling:
    """What a cluster's autoscaler last reported.

    Attributes:
        possible: False if the nodes were started by hand. True until there is a report.
        starting: How many nodes have been ordered and have not yet joined.
    """

    possible: bool
    starting: int


def autoscaling() -> Autoscaling:
    """The autoscaler's state, from where `ray status` reads it.

    Ray has public ways to ask for nodes, but none to learn whether any will come.
    """
    import ray
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.experimental.internal_kv import _internal_kv_get

    if is_autoscaler_v2(fetch_from_server=True):
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        kinds = [node.ray_node_type_name for node in status.active_nodes + status.idle_nodes]
        starting = len(status.pending_nodes) + sum(order.count for order in status.pending_launches)
    else:
        report = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
        if not (summary := report.get("autoscaler_report")):
            return Autoscaling(possible=True, starting=0)
        kinds = list(summary["active_nodes"])
        starting = len(summary["pending_nodes"]) + sum(summary["pending_launches"].values())
    # A node that no autoscaler started is given a type of its own, named after its id.
    by_hand = {f"node_{node['NodeID']}" for node in ray.nodes()}
    return Autoscaling(bool(starting or not kinds or set(kinds) - by_hand), starting)


class WithoutLogFolder:
    """Put before a Trainable among a class's bases, it keeps it out of `~/ray_results`.

    Outside Tune, each one makes an empty folder there, and fails if the home is read-only. There is
    no setting for the place. A command has its own folder, and RLlib writes nothing to this one.
    """

    def _setup_logdir(self) -> None:
        self._logdir = os.curdir
