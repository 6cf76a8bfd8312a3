"""Takes a file or a DataFrame, and gives a `Table`."""

from rlsys.envs.tables.reading.reader import read_table

__all__ = ["read_table"]
