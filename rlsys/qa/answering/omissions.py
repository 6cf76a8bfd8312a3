"""Warnings of the parts of a file that were left out of its table, and bear on an answer."""

from collections import defaultdict
from itertools import islice

from rlsys.envs.errors import first_few
from rlsys.envs.tables.language.declaration import Role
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
        if not used.isdisjoint(part.columns):
            by_reason[part.reason].append(part)
    warnings = [
        f"Left out as {reason}: {first_few(map(_named, parts), len(parts))}."
        for reason, parts in islice(by_reason.items(), _MOST_REASONS)
    ]
    more = "More was left out, which `rlsys qa describe` lists."
    return warnings + [more] * (len(by_reason) > _MOST_REASONS)


def _columns_used(program: Program) -> set[int]:
    table, used = program.table, set()
    for step in program.steps:
        reads_rows = OPERATORS[step.operator].role in (Role.FIGURE, Role.OUTPUT, Role.CELLS)
        # A step such as `count` takes whole rows, whichever of their cells are filled.
        if reads_rows and step.field == NONE:
            return set(range(len(table.columns)))
        used |= {table.fields[field].column for field in (step.field, step.other) if field != NONE}
    return used


def _named(part: LeftOut) -> str:
    first = next(filter(str.strip, part.cells), None)
    return f"{part.place} ({quote(shortened(first))})" if first else part.place


def shortened(cell: str, width: int = 30) -> str:
    cell = cell.strip()
    return cell if len(cell) <= width else f"{cell[: width - 1]}…"
