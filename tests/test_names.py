import ast
from collections import defaultdict


def test_no_two_classes_share_a_name(pytestconfig):
    root, places = pytestconfig.rootpath, defaultdict(set)
    for folder in ("rlsys", "envs", "actors", "learners"):
        # rlsys/ holds links to the other three.
        for path in {path.resolve() for path in (root / folder).rglob("*.py")}:
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    places[node.name].add(f"{path}:{node.lineno}")
    assert "Task" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
