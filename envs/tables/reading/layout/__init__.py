"""Takes a sheet of text, as rows or as columns, and gives the `Grid` of a table that lies in it."""

from rlsys.envs.tables.reading.layout.finding import find_table, find_table_in_columns, plain_table
from rlsys.envs.tables.reading.layout.options import LayoutOptions
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS

__all__ = ["EXAMINED_ROWS", "LayoutOptions", "find_table", "find_table_in_columns", "plain_table"]
