"""What rlsys/distributed/internals.py relies on, and that nothing else relies on such things."""

import ast
import os
from importlib import import_module
from pathlib import Path

from rlsys.distributed.internals import keep_rendezvous_on_loopback, single_machine_mode
from tests.support.commands import ROOT, is_loopback

SOURCE = ("rlsys", "envs", "actors", "learners", "cluster", "benchmarks")
EXEMPT = "rlsys/distributed/internals.py"


def test_the_rendezvous_is_left_alone_outside_a_local_ray():
    handlers = import_module("torch.distributed.rendezvous")._rendezvous_handlers
    before = dict(handlers), dict(os.environ)
    keep_rendezvous_on_loopback()
    assert (handlers, dict(os.environ)) == before


def test_single_machine_mode_gives_ray_the_loopback_address_for_a_while(monkeypatch):
    from ray._private import ray_constants, services, worker

    monkeypatch.setattr(worker, "_global_node", None)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda _: "the machine's")
    with single_machine_mode():
        assert is_loopback(services.get_node_ip_address())
    assert services.get_node_ip_address() == "the machine's"


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


def rays_private_names():
    """Those that its classes define or set, among the classes that rlsys may extend or hold."""
    folder = Path(import_module("ray").__file__).parent
    files = (
        "rllib/algorithms/algorithm.py",
        "rllib/algorithms/algorithm_config.py",
        "rllib/core/learner/learner.py",
        "rllib/core/learner/learner_group.py",
        "rllib/core/learner/torch/torch_learner.py",
        "rllib/env/env_runner.py",
        "rllib/env/env_runner_group.py",
        "rllib/utils/checkpoints.py",
        "tune/trainable/trainable.py",
    )
    names = set()
    for file in files:
        for node in ast.walk(ast.parse((folder / file).read_bytes())):
            if isinstance(node, ast.FunctionDef):
                names.add(node.name)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                names.add(node.attr)
    return set(filter(is_private, names))


def trespasses(source, rays_names):
    """Imports of mocks or of Ray's private modules, and private attributes that may be Ray's."""
    nodes, imported, found = list(ast.walk(ast.parse(source))), [], []
    for node in nodes:
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}.{alias.name}" for alias in node.names]
    for name in imported:
        package, *parts = name.split(".")
        if package in ("unittest", "mock") or (package == "ray" and any(map(is_private, parts))):
            found.append(name)
    if not any(name.split(".")[0] == "ray" for name in imported):
        return found
    for node in nodes:
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            is_ours = ast.unparse(node.value) in ("self", "cls") and node.attr not in rays_names
            # Named tuples have public methods with such names.
            if not is_ours and node.attr not in ("_asdict", "_replace", "_fields", "_make"):
                found.append(ast.unparse(node))
    for owner in (node for node in nodes if isinstance(node, ast.ClassDef) and node.bases):
        found += [name for part in owner.body if (name := getattr(part, "name", "")) in rays_names]
    return found


def test_no_other_file_uses_a_private_name_of_rays_or_a_mock():
    rays_names = rays_private_names()
    for source in (
        "from unittest.mock import patch",
        "from unittest import mock",
        "from ray._private import worker",
        "import ray\nray._private.worker",
        "import ray\ngroup._workers",
        "import ray\nclass A(B):\n def f(self): self._weights_seq_no",
        "import ray\nclass A(B):\n def _make_modules_ddp_if_necessary(self): ...",
    ):
        assert trespasses(source, rays_names), source
    files = {file.resolve() for folder in SOURCE for file in (ROOT / folder).rglob("*.py")}
    found = {
        name: trespasses(file.read_bytes(), rays_names)
        for file in files
        if (name := file.relative_to(ROOT.resolve()).as_posix()) != EXEMPT
    }
    assert not {name: uses for name, uses in found.items() if uses}
