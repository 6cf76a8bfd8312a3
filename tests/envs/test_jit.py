import os
import shutil
import subprocess
import sys

import pytest

from rlsys.envs import jit
from tests.support.commands import needs_namespaces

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


def result(package, value, before="", wrapper=()):
    """What two kernels give in a new process, and the first two words of each line of its log."""
    (package / "inner.py").write_text(f"{HEADER}@leaf\ndef value(): return {value}")
    root = package.parents[1]
    home = {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "home" / ".cache")}
    done = subprocess.run(
        [*wrapper, sys.executable, "-B", "-c", before + SCRIPT],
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


def test_a_callee_that_is_renamed_and_comes_through_a_package_is_followed(package):
    (package / "parts").mkdir()
    (package / "parts" / "__init__.py").write_text("from ..inner import (\n    value,\n)")
    (package / "outer.py").write_text(
        f"{HEADER}import rlsys.envs.parts as renamed\n"
        "@kernel\ndef call(): return renamed.value()\n@kernel\ndef other(): return 0"
    )
    assert [result(package, value)[0] for value in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    "statement",
    [
        "import rlsys.envs.inner",
        "import os, rlsys.envs.inner as renamed",
        "import rlsys.envs.parts.empty",
        "from rlsys.envs import inner as renamed",
        "from rlsys.envs import (\n    jit,  # (a remark)\n    inner,\n)",
        "from rlsys.envs import jit, \\\n    inner",
        "from rlsys.envs.inner import *",
        "from rlsys.envs.parts import value",
        "from . import inner",
        "from .parts import value",
        "if True: import rlsys.envs.inner",
        "try:\n    from .inner import value\nexcept ImportError:\n    pass",
        '"""\nimport this, or that\n"""\nfrom .inner import value',
    ],
)
def test_every_form_of_import_is_followed_and_nothing_else(package, monkeypatch, statement):
    monkeypatch.setattr(jit, "_PACKAGE", package.parent)
    (package / "parts").mkdir()
    (package / "parts" / "empty.py").touch()
    (package / "parts" / "__init__.py").write_text("from rlsys.envs.inner import value")
    (package / "outer.py").write_text(statement)

    def stamp_after(name, value):
        # The import closes a cycle.
        (package / name).write_text(f"import rlsys.envs.outer\nvalue = {value}")
        jit._read_module.cache_clear()
        return jit._stamp.__wrapped__(package / "outer.py")

    assert stamp_after("inner.py", 1) != stamp_after("inner.py", 2) == stamp_after("apart.py", 3)


def test_a_failed_save_leaves_no_stale_kernel_and_a_damaged_one_is_compiled_again(package):
    said = ["rlsys: compiling"]
    assert result(package, 1) == (1, said)
    # There is room for a small file, such as an index, and not for machine code.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert result(package, 2, before=limit) == (2, said)
    assert result(package, 2) == (2, said)

    cut, zeroed = sorted((package / "__pycache__").iterdir())
    cut.write_bytes(cut.read_bytes()[:-100])
    zeroed.write_bytes(zeroed.read_bytes()[:500].ljust(zeroed.stat().st_size, b"\0"))
    assert [result(package, 2) for _ in range(2)] == [(2, said), (2, [])]


def test_kernels_run_when_the_caches_disk_is_full(package):
    needs_namespaces()
    folder = package / "__pycache__"
    folder.mkdir()
    fill = 'mount -t tmpfs -o size=8k none "$0" && head -c 4096 /dev/zero > "$0/full" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", fill, folder]
    assert result(package, 1, wrapper=wrapper) == (1, ["rlsys: no"])
