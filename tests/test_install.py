import os
import shutil
import subprocess

import pytest

GPU = "echo 'GPU 0: NVIDIA A10G (UUID: GPU-0)'"


@pytest.fixture
def pip_calls(pytestconfig, tmp_path):
    """What `make install` asks of pip, on a machine whose programs are these scripts."""

    def install(system="Linux", nvidia_smi="exit 127", pip="", flags=()):
        tools = tmp_path / "bin"
        tools.mkdir()
        scripts = {
            "uname": f"echo {system}",
            "nvidia-smi": nvidia_smi,
            "python3": "",
            "pip": f'echo "$*" >> calls\n{pip}',
        }
        for name, script in scripts.items():
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(pytestconfig.rootpath / name, tmp_path)
        command = [shutil.which("make"), "install", "VENV=.", *flags]
        subprocess.run(command, cwd=tmp_path, env={"PATH": f"{tools}:{os.defpath}"}, check=True)
        return (tmp_path / "calls").read_text().splitlines()

    return install


@pytest.mark.parametrize(
    ("machine", "takes_cpu_build"),
    [
        ({}, True),
        ({"nvidia_smi": "echo 'No devices found.'"}, True),
        ({"nvidia_smi": GPU}, False),
        ({"system": "Darwin"}, False),
        ({"flags": ["TORCH_BUILD=pypi"]}, False),
    ],
)
def test_torch_is_the_build_that_fits_the_machine(pip_calls, machine, takes_cpu_build):
    *first, last = pip_calls(**machine)
    assert ["+cpu" in call for call in first] == [True] * takes_cpu_build
    assert "--editable" in last
    assert "--index-url" not in str(first)


def test_torchs_own_index_is_asked_only_if_pip_has_no_cpu_build(pip_calls):
    calls = pip_calls(pip='case "$*" in *+cpu) exit 1;; esac')
    assert ["--index-url" in call for call in calls] == [False, True, False]
