"""Takes a table's columns, and gives the rows that sum up others.

As data they would count twice, and win every maximum.
"""

from rlsys.envs.tables.table.totals.figures import counts_rows
from rlsys.envs.tables.table.totals.judging import find_totals, summary_rows
from rlsys.envs.tables.table.totals.labels import label_of

__all__ = ["counts_rows", "find_totals", "label_of", "summary_rows"]
