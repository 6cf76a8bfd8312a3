"""MAPO and beam search for a user's own deterministic Gymnasium environment."""

from rlsys.custom.model import CustomSettings, Solution, Solver
from rlsys.custom.training import train

__all__ = ["CustomSettings", "Solution", "Solver", "train"]
