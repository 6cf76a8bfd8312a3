"""Tables of results as text."""

from collections.abc import Sequence
from statistics import fmean, stdev

# A header, and then the rows.
TextTable = Sequence[Sequence[str]]


def as_markdown(table: TextTable) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def mean_and_spread(values: Sequence[float], decimals: int) -> str:
    if not values:
        return ""
    spread = f" ± {stdev(values):.{decimals}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{decimals}f}{spread}"


def without_empty_columns(table: TextTable) -> list[tuple[str, ...]]:
    if len(table) == 1:
        return [tuple(table[0])]
    columns = (column for column in zip(*table, strict=True) if any(column[1:]))
    return list(zip(*columns, strict=True))
