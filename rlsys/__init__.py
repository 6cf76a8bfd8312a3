"""Actor-learner reinforcement learning for structured prediction.

Each name is imported when first used, so `import rlsys` loads neither torch, Numba nor Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Answer",
    "Model",
    "Parser",
    "RlsysError",
    "Table",
    "Tree",
    "describe",
    "read_table",
    "train",
]

if TYPE_CHECKING:
    from rlsys.envs.errors import RlsysError
    from rlsys.envs.parsing.treebank.trees import Tree
    from rlsys.envs.tables.reading import read_table
    from rlsys.envs.tables.table import Table
    from rlsys.parser.model import Parser
    from rlsys.qa.answering.answers import Answer
    from rlsys.qa.description import describe
    from rlsys.qa.model import Model
    from rlsys.qa.task import train
else:
    # Out of a type checker's sight, which would otherwise accept any misspelt name.
    _HOMES = {
        "Answer": "qa.answering.answers",
        "Model": "qa.model",
        "Parser": "parser.model",
        "RlsysError": "envs.errors",
        "Table": "envs.tables.table",
        "Tree": "envs.parsing.treebank.trees",
        "describe": "qa.description",
        "read_table": "envs.tables.reading",
        "train": "qa.task",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'rlsys' has no attribute {name!r}")
        return getattr(import_module(f"rlsys.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
