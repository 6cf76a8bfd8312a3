import os
import shutil
import subprocess
import sys

import pytest

HEADER = "from rlsys.envs.jit import kernel, leaf\n"
SCRIPT = """
import logging
logging.basicConfig(level="INFO", format="%(name)s: %(message)s")
from rlsys.envs.outer import call, other
print(call() + other())
"""


@pytest.fixture
def package(tmp_path, pytestconfig):
    package = tmp_path / "rlsys" / "envs"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    shutil.copy(pytestconfig.rootpath / "envs" / "jit.py", package)
    (package / "outer.py").write_text(
        f"{HEADER}from rlsys.envs.inner import value\n"
        "@kernel\ndef call(): return value()\n@kernel\ndef other(): return 0"
    )
    return package


def result(package, value):
    """What two kernels give in a new process, and the first two words of each line of its log."""
    (package / "inner.py").write_text(f"{HEADER}@leaf\ndef value(): return {value}")
    root = package.parents[1]
    home = {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "home" / ".cache")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT],
        cwd=root,
        env=os.environ | home | {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), [" ".join(line.split()[:2]) for line in done.stderr.splitlines()]


def test_a_read_only_install_compiles_once_says_so_and_follows_a_change_to_a_callee(package):
    # A file in the folder's place stops even root.
    (package / "__pycache__").touch()
    said = ["rlsys: compiling"]
    assert [result(package, value) for value in (1, 1, 2)] == [(1, said), (1, []), (2, said)]
    assert list((package.parents[1] / "home").rglob("outer.call*.nbc"))


def test_kernels_run_where_no_folder_can_be_written(package):
    (package / "__pycache__").touch()
    (package.parents[1] / "home").touch()
    assert result(package, 1) == (1, ["rlsys: no"])
