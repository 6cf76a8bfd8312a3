"""Rules for one cell. Takes its folded text, and gives its numbers, their units, or its date."""

from rlsys.envs.tables.table.cells.dates import Date, DateOrder, read_date
from rlsys.envs.tables.table.cells.numerals import numbers_in, proves_comma, read_numbers

__all__ = ["Date", "DateOrder", "numbers_in", "proves_comma", "read_date", "read_numbers"]
