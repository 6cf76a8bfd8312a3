"""What reading a table left out, and what it could not settle."""

from collections.abc import Sequence
from typing import NamedTuple

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.table.views import Reading, View


class LeftOut(NamedTuple):
    """A part of a file that is not among the table's rows.

    Attributes:
        place: Where it is, such as `line 7`, `row 4` or `the sheet 'Costs'`.
        reason: What it was taken for, such as `a row of totals`.
        cells: What it holds, or the start of that.
        columns: The table's columns on which it could bear. A title bears on none.
    """

    place: str
    reason: str
    cells: Sequence[str] = ()
    columns: Sequence[int] = ()


class Ambiguity(NamedTuple):
    """A column that can be read in several ways. A question that depends on which is declined.

    Attributes:
        views: Those of its views that differ between the readings.
        reason: Sentences that name the cause, and how to say which reading is meant.
        groups: [row] if rows of one group, such as one currency, can be compared and added up
            whatever the reading. A row of the group -1 goes with any.
        other_reading: Those views as the other reading has them, if there is just one other. An
            answer that is the same under both stands.
        has_guess: Whether one who insists on an answer is given one.
        is_ordered: Whether the order of the rows is sure, although their values are not.
        is_about_rows: Whether a row may not be one, which also bears on a count of them all.
    """

    column: int
    views: View
    reason: str
    groups: Ints | None = None
    other_reading: Sequence[Reading] = ()
    has_guess: bool = True
    is_ordered: bool = False
    is_about_rows: bool = False
