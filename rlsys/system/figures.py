"""How a figure from several runs is shown."""

from collections.abc import Sequence
from statistics import fmean, stdev


def mean_and_spread(values: Sequence[float], decimals: int) -> str:
    if not values:
        return ""
    spread = f" ± {stdev(values):.{decimals}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{decimals}f}{spread}"
