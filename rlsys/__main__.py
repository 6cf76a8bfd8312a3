"""`python -m rlsys`."""

from rlsys.cli import launch

launch()
