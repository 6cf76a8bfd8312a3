"""The launcher's files, against what its documentation and its own code ask of them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
AWS, OWN_MACHINES = (
    yaml.safe_load((ROOT / "cluster" / f"{name}.yaml").read_text())
    for name in ("aws", "own-machines")
)
NODE_TYPES = AWS["available_node_types"]


def test_every_aws_node_names_an_image_and_a_profile():
    for node in NODE_TYPES.values():
        assert re.match("ami-|resolve:ssm:/", node["node_config"]["ImageId"])
        profile = node["node_config"]["IamInstanceProfile"]["Name"]
        assert f"#   {profile} " in (ROOT / "cluster/aws.yaml").read_text()


def test_a_gpu_trial_fits_on_the_aws_head():
    resources = NODE_TYPES[AWS["head_node_type"]]["resources"]
    assert min(resources["CPU"], resources["GPU"]) >= 1


def test_aws_nodes_get_one_ray_python_and_torch_and_the_head_gets_boto3():
    import ray
    from ray.autoscaler.sdk import fillout_defaults

    images = {AWS["docker"][key].rpartition("-")[0] for key in ("image", "head_image")}
    (image,) = images
    assert image.startswith(f"rayproject/ray:{ray.__version__.rpartition('.')[0]}.")
    filled = fillout_defaults(AWS)
    assert not filled["setup_commands"]
    torch = re.search(r"torch==[\d.]+", (ROOT / "Makefile").read_text())[0]
    assert {"boto3", torch} <= set(" ".join(filled["head_setup_commands"]).split())
    assert f"{torch}+cpu" in filled["worker_setup_commands"][0]


@pytest.fixture
def machine(tmp_path):
    """Runs a command as the launcher does, on a machine with two Pythons and a fake make."""
    source, tools = tmp_path / "rlsys-source", tmp_path / "tools"
    shutil.copytree(ROOT / "cluster", source / "cluster")
    tools.mkdir()
    scripts = {
        "python3": "echo Python 3.99.1",
        "python3.99": "echo Python 3.99.2",
        "make": 'mkdir -p .venv/bin; [ -e .venv/bin/python ] || cp "${2#*=}" .venv/bin/python',
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)

    def run(command):
        variables = {"HOME": str(tmp_path), "PATH": f"{tools}:{os.defpath}"}
        shell = ["bash", "--norc", "-c", f"source ~/.bashrc 2> /dev/null; {command}"]
        return subprocess.run(shell, env=variables, capture_output=True, text=True)

    return run


def set_up(version):
    return " && ".join(OWN_MACHINES["setup_commands"]).replace("PYTHON_VERSION", version)


def test_a_machine_gets_exactly_the_named_python_through_bashrc_alone(machine, tmp_path):
    (tmp_path / ".bashrc").write_text("# No line end")
    for version in ("3.99.1", "3.99.2", "3.99.2"):
        assert machine(set_up(version)).returncode == 0
        assert machine("python --version").stdout == f"Python {version}\n"
    assert (tmp_path / ".bashrc").read_text().count("PATH=") == 1
    assert not (tmp_path / ".profile").exists()


@pytest.mark.parametrize(
    ("version", "message"),
    [("3.99.3", "has no Python 3.99.3"), ("3.99", "whole version"), ("PYTHON_VERSION", "whole")],
)
def test_a_machine_without_it_is_refused(machine, version, message):
    done = machine(set_up(version))
    assert done.returncode == 1
    assert message in done.stderr
