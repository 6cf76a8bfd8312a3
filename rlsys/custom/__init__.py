"""MAPO and beam search for a user's own deterministic Gymnasium environment."""

from rlsys.custom.model import CustomSettings, Solution, Solver
from rlsys.custom.task import train

__all__ = ["CustomSettings", "Solution", "Solver", "train"]
