import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from rlsys.custom import CustomSettings, train
from rlsys.distributed import cluster
from rlsys.distributed.cluster import ClusterError, source_hash, wait_for
from rlsys.distributed.internals import Autoscaling, WithoutLogFolder, autoscaling
from rlsys.local_ray import environment, local_ray
from tests.support.commands import COUNTDOWN, titled, until


@pytest.fixture(scope="module")
def ray():
    # Ray is told of a GPU, whether or not torch can use one.
    with environment({"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}), local_ray(cpus=2):
        yield sys.modules["ray"]


@pytest.fixture
def logged(monkeypatch, caplog):
    monkeypatch.setattr(cluster.log, "handlers", [caplog.handler])
    monkeypatch.setattr(cluster.log, "propagate", False)
    caplog.set_level(logging.INFO, "rlsys")
    return caplog


def test_variables_are_put_back_and_others_are_left(monkeypatch):
    monkeypatch.setenv("RLSYS_OLD", "old")
    with environment({"RLSYS_OLD": "1", "RLSYS_NEW": "2"}):
        assert (os.environ["RLSYS_OLD"], os.environ["RLSYS_NEW"]) == ("1", "2")
        monkeypatch.setenv("RLSYS_OTHER", "3")
    found = [os.environ.get(f"RLSYS_{name}") for name in ("OLD", "NEW", "OTHER")]
    assert found == ["old", None, "3"]


def test_workers_see_the_users_home_and_daemons_one_that_stops_their_probes(ray):
    nested = ray.remote(num_cpus=0, runtime_env={"env_vars": {"A": "1"}})(lambda: Path.home())
    homes = ray.remote(lambda: (Path.home(), ray.get(nested.remote())))
    assert ray.get(homes.remote()) == (Path.home(), Path.home())
    (daemon,) = titled("dashboard/dashboard.py", psutil.Process().children())
    home = Path(daemon.environ()["HOME"])
    assert home != Path.home()
    assert (home / "ray_bootstrap_config.yaml").exists()


def test_room_that_is_there_is_found_at_once_and_left_free(ray):
    began = time.monotonic()
    for bundles in ([], [{"CPU": 0}], [{"CPU": 1, "GPU": 0}] * 2, [{"CPU": 2}]):
        wait_for(bundles)
    assert time.monotonic() - began < 2
    until(lambda: ray.available_resources().get("CPU") == 2, 10)


def test_a_cluster_that_cannot_grow_refuses_more_than_it_has(ray):
    with pytest.raises(ClusterError, match="need 3 CPUs and 99 GPUs, but the cluster has 2 CPUs"):
        wait_for([{"CPU": 1}] * 3 + [{"GPU": 99}])
    until(lambda: autoscaling() == Autoscaling(possible=False, starting=0), 30)


def test_room_that_another_job_holds_is_refused_after_a_wait(ray, monkeypatch):
    monkeypatch.setattr(cluster, "_RELEASE_SECONDS", 0.5)
    held = ray.util.placement_group([{"CPU": 1}])
    assert held.wait()
    with pytest.raises(ClusterError, match=r"need 2 CPUs and 0 GPUs, but only 1 CPUs .* are free"):
        wait_for([{"CPU": 1}] * 2)
    ray.util.remove_placement_group(held)
    wait_for([{"CPU": 1}] * 2)


def test_nodes_that_are_slow_to_start_are_awaited_up_to_a_limit(ray, monkeypatch, logged):
    monkeypatch.setattr(cluster, "_is_one_machine", lambda: False)
    monkeypatch.setattr(cluster, "autoscaling", lambda: Autoscaling(possible=True, starting=2))
    monkeypatch.setattr(cluster, "_ORDER_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_GROWTH_SECONDS", 1.9)
    with pytest.raises(ClusterError, match="nodes that were ordered have not started"):
        wait_for([{"CPU": 3}])
    assert "nodes starting: 2" in logged.text


def test_a_worker_has_to_fit_within_one_node():
    nodes = [{"CPU": 3}, {"GPU": 1}, {"CPU": 1}]
    assert cluster._shortfall([{"CPU": 1}] * 4 + [{"GPU": 0.1}] * 10, nodes) is None
    assert "room for 1 of the 2 workers" in cluster._shortfall([{"CPU": 2}] * 2, nodes)
    assert "room for 0 of the 1 workers" in cluster._shortfall([{"CPU": 1, "GPU": 1}], nodes)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_gpus_that_torch_cannot_use_do_not_count_and_the_log_says_why_once(tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    script = """
import os, sys
from rlsys.console import show_logs
from rlsys.distributed.cluster import usable_gpus
show_logs()
for folder in ("", sys.argv[1], sys.argv[1]):
    os.environ["PATH"] = folder
    print(usable_gpus(), file=sys.stderr)
assert "ray" not in sys.modules
"""
    command = [sys.executable, "-c", script, tmp_path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    why = "not using the GPUs of this machine"
    assert [line.partition(":")[0] for line in lines] == ["0", why, "0", "0"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_only_ray_sees_leaves_training_on_the_cpu(ray, tmp_path, logged):
    assert ray.cluster_resources()["GPU"] == 1
    cluster._log_once.cache_clear()
    train(COUNTDOWN, tmp_path, CustomSettings(problems=8, held_out=2, epochs=1, min_steps=0))
    (line,) = [line for line in logged.messages if "GPU" in line]
    assert line.startswith("not using the GPUs of this machine: ")
    assert "torch" in line
    assert (tmp_path / "model/model.json").exists()


def test_a_trainable_makes_a_log_folder_unless_it_is_ours(ray, tmp_path, monkeypatch):
    from ray.tune import Trainable

    class Ours(WithoutLogFolder, Trainable):
        pass

    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    Ours().stop()
    assert not list(tmp_path.iterdir())
    # Once Ray makes none, `WithoutLogFolder` can go.
    Trainable().stop()
    assert list(tmp_path.iterdir())


def test_the_source_hash_covers_every_module_behind_links_too(tmp_path):
    package = tmp_path / "rlsys"
    for folder in (package / "new" / "deep", tmp_path / "envs" / "deep"):
        folder.mkdir(parents=True)
    (package / "envs").symlink_to("../envs")
    hashes = [source_hash(package)]
    for file in ("a.py", "new/deep/a.py", "envs/deep/a.py"):
        (package / file).write_text("a = 1")
        hashes.append(source_hash(package))
    (package / "a.py").rename(package / "b.py")
    hashes.append(source_hash(package))
    assert len(set(hashes)) == len(hashes)
    for file in ("notes.txt", ".#b.py"):
        (package / file).touch()
    assert source_hash(package) == hashes[-1]
