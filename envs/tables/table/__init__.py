"""What cells mean. Takes columns of text, and gives a `Table` with typed views and row sets."""

from rlsys.envs.tables.table.table import Table

__all__ = ["Table"]
