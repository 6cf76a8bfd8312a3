import os
import shutil
import subprocess
import sys


def test_a_cached_kernel_follows_a_change_to_its_callee_in_another_file(tmp_path, pytestconfig):
    package = tmp_path / "rlsys" / "envs"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    shutil.copy(pytestconfig.rootpath / "envs" / "jit.py", package)
    header = "from rlsys.envs.jit import kernel, leaf\n"
    (package / "outer.py").write_text(
        f"{header}from rlsys.envs.inner import value\n@kernel\ndef call(): return value()"
    )

    def result(value):
        (package / "inner.py").write_text(f"{header}@leaf\ndef value(): return {value}")
        command = [
            sys.executable,
            "-B",
            "-c",
            "from rlsys.envs.outer import call; print(call(), len(call.stats.cache_hits))",
        ]
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True
        ).split()

    assert [result(1), result(1), result(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
