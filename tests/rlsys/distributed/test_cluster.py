import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from rlsys.distributed import cluster


@pytest.mark.parametrize("name", ["own-machines", "aws"])
def test_the_launcher_configs_are_valid_and_never_stop_ray_by_name(pytestconfig, name):
    import jsonschema
    import ray

    config = yaml.safe_load((pytestconfig.rootpath / "cluster" / f"{name}.yaml").read_text())
    schema = Path(ray.__file__).parent / "autoscaler" / "ray-schema.json"
    jsonschema.validate(config, json.loads(schema.read_text()))
    assert "ray stop" not in str(
        config["head_start_ray_commands"] + config["worker_start_ray_commands"]
    )


def test_submit_quotes_for_the_heads_shell_and_passes_on_a_failure(pytestconfig, tmp_path):
    (tmp_path / "ray").write_text('#!/bin/sh\nshift 4\necho "$*"\nexit 3\n')
    (tmp_path / "ray").chmod(0o755)
    arguments = ["qa", "train", "--out", "two words; $HOME 'quoted'"]
    command = [sys.executable, pytestconfig.rootpath / "cluster/submit.py", "c.yaml", *arguments]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (shlex.split(done.stdout)[1:], done.returncode) == (arguments, 3)


def test_what_cannot_be_had_is_refused_before_any_work(rlsys, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for flags, message in [
            (("--actors", 10_000), "need 10000 CPUs and 0 GPUs, but this machine has"),
            (("--learners", 99, "--device", "cuda"), "99 GPUs"),
            (("--address", "ray://head:10001"), "ray job submit"),
            (("--address", f"127.0.0.1:{unused.getsockname()[1]}"), "no Ray head answers"),
        ]:
            assert message in rlsys("qa", "train", "--out", tmp_path / "run", *flags, status=1)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("theirs", ["0ld", ModuleNotFoundError("rlsys")])
def test_a_node_with_other_code_is_named(monkeypatch, theirs):
    monkeypatch.setattr(cluster, "_on_nodes", lambda _, task: {"head": task(), "stale": theirs})
    with pytest.raises(cluster.ClusterError, match=r"node stale .*Install this same rlsys"):
        cluster._check_sources([{"NodeID": "1"}, {"NodeID": "2"}])
