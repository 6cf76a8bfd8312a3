"""Takes files of questions, or generates them, and gives examples whose answers can be graded."""

from rlsys.envs.tables.datasets.questions import EXAMPLE_SET

__all__ = ["EXAMPLE_SET"]
