"""Waits for nodes of Ray's stand-in for a cloud. It runs in cluster/checks/isolated.sh.

Its first argument is the autoscaler's version, 1 or 2. With a second, the commands do the waiting.
"""

import json
import logging
import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from rlsys.distributed import cluster
from rlsys.distributed.internals import autoscaling
from tests.support.commands import COUNTDOWN, as_flags

HEAD_ID = "f" * 51 + "0" * 5
ADDRESS = f"{os.environ['HEAD']}:6379"
WITH_COMMANDS = len(sys.argv) > 2
SMALL = {"object_store_memory": 100_000_000}
CONFIG = {
    "cluster_name": "growing",
    "max_workers": 1 + WITH_COMMANDS,
    "provider": {
        # Under its own name, this provider needs a file that Ray's wheel leaves out.
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "gcs_address": ADDRESS,
        "head_node_id": HEAD_ID,
        "launch_multiple": True,
    },
    "auth": {},
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 2, "GPU": 1} | SMALL,
            "node_config": {},
            "min_workers": 0,
            "max_workers": 1 + WITH_COMMANDS,
        },
    },
    "upscaling_speed": 1,
    "idle_timeout_minutes": 10,
    "file_mounts": {},
    "cluster_synced_files": [],
    **{
        f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")
    },
    **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
}

assert "SANDBOX" in os.environ
# Ray gives a new node the address of the default route. The sandbox's bridge leads nowhere.
subprocess.run(["ip", "route", "add", "default", "dev", "eth0"], check=True)
os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
Path("cluster.json").write_text(json.dumps(CONFIG))
start = "ray start --head --num-cpus=0 --include-dashboard=false --object-store-memory=100000000"
subprocess.run(
    [
        *start.split(),
        f"--node-ip-address={os.environ['HEAD']}",
        "--autoscaling-config=cluster.json",
    ],
    env=os.environ
    | {
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_enable_autoscaler_v2": str(int(sys.argv[1] == "2")),
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
    },
    check=True,
)


def wait_directly():
    said = []
    cluster.log.setLevel(logging.INFO)
    cluster.log.addFilter(lambda record: said.append(record.getMessage()))
    with cluster.joined(ADDRESS), pytest.MonkeyPatch.context() as patch:
        # The node that comes answers with another hash.
        with patch.context() as edited:
            edited.setattr(
                cluster, "_on_nodes", lambda nodes, _: {n["NodeID"]: "0ld" for n in nodes}
            )
            with pytest.raises(cluster.ClusterError, match=r"node f+00001 has source 0ld"):
                cluster.wait_for([{"CPU": 1}, {"CPU": 1}, {"GPU": 1}])
        assert any("waiting up to 30 minutes for the autoscaler" in line for line in said), said
        cluster.wait_for([{"CPU": 1}, {"CPU": 1}, {"GPU": 1}])

        # Both nodes have one address.
        names = list(cluster.on_every_node(os.getpid))
        assert len(names) == 2, names
        assert all(name.startswith(f"{os.environ['HEAD']} (id f") for name in names), names

        if sys.argv[1] == "2" and not torch.cuda.is_available():
            assert cluster.usable_gpus() == 0
            assert said[-1].startswith("not using the GPUs of node"), said

        patch.setattr(cluster, "_ORDER_SECONDS", 1)
        with pytest.raises(
            cluster.ClusterError, match=r"has 2 CPUs and 1 GPUs\. No node is on its way"
        ):
            cluster.wait_for([{"CPU": 1}] * 3)
        assert autoscaling().possible


def logged_by(*arguments):
    command = ["rlsys", *arguments, "--address", ADDRESS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "waiting up to 30 minutes for the autoscaler" in done.stderr, done.stderr
    return done.stderr


def wait_in_commands():
    """The sweep needs a first node, and the run a second. Each node claims to have a GPU."""
    small = {"problems": 8, "held_out": 2, "epochs": 1, "min_steps": 0, "horizon": 4}
    arm = "".join(f"{name} = {value}\n" for name, value in small.items())
    Path("sweep.toml").write_text(f'task = "custom"\nenv = "{COUNTDOWN}"\n[arms.small]\n{arm}')
    logged_by("sweep", "sweep.toml", "--out", "sweep")
    assert Path("sweep/model/model.json").exists()

    logged = logged_by(
        "custom", "train", "--env", COUNTDOWN, *as_flags(small), "--out", "run", "--actors", "3"
    )
    assert Path("run/model/model.json").exists()
    if not torch.cuda.is_available():
        assert logged.count("not using the GPUs of node") == 1, logged
        assert "Ray actors: 3; learners: this process" in logged, logged


wait_in_commands() if WITH_COMMANDS else wait_directly()
