"""Warnings of the parts of a file that were left out of its table, and bear on an answer."""

from collections import defaultdict
from itertools import islice

from rlsys.envs.errors import first_few
from rlsys.envs.tables.language.declaration import Gives
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.printing import quote
from rlsys.envs.tables.language.program import Program
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table.caveats import LeftOut

_MOST_REASONS = 5


def omission_warnings(program: Program) -> list[str]:
    """A sentence for each reason for which something was left out of the columns that it uses."""
    used, by_reason = _columns_used(program), defaultdict(list)
    for part in program.table.left_out:
        # A whole row bears even on a program that names no column, such as a count.
        if len(part.columns) == len(program.table.columns) or not used.isdisjoint(part.columns):
            by_reason[part.reason].append(part)
    warnings = [
        f"Left out as {reason}: {first_few(map(_named, parts), len(parts))}."
        for reason, parts in islice(by_reason.items(), _MOST_REASONS)
    ]
    more = "More was left out, which `rlsys qa describe` lists."
    return warnings + [more] * (len(by_reason) > _MOST_REASONS)


def _columns_used(program: Program) -> set[int]:
    table, fields = program.table, {f for step in program.steps for f in (step.field, step.other)}
    if any(OPERATORS[step.operator].gives is Gives.HEADER for step in program.steps):
        fields.update(table.series)
    return {table.fields[field].column for field in fields - {NONE}}


def _named(part: LeftOut) -> str:
    first = next(filter(str.strip, part.cells), None)
    return f"{part.place} ({quote(shortened(first))})" if first else part.place


def shortened(cell: str, width: int = 30) -> str:
    cell = cell.strip()
    return cell if len(cell) <= width else f"{cell[: width - 1]}…"
