import shutil
import subprocess
import sys
import zipfile

FOLDERS = ("rlsys", "envs", "actors", "learners")


def test_the_wheel_holds_every_file_under_one_name(pytestconfig, tmp_path):
    source, unwanted = tmp_path / "source", shutil.ignore_patterns("__pycache__")
    for folder in FOLDERS:
        shutil.copytree(pytestconfig.rootpath / folder, source / folder, True, unwanted)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(pytestconfig.rootpath / name, source)
    expected = {
        path.relative_to(source).as_posix().removeprefix("rlsys/")
        for folder in FOLDERS
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == {f"rlsys/{name}" for name in expected}
