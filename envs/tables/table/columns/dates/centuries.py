"""The century of years that are written with two digits."""

import datetime
from collections.abc import Iterable
from itertools import pairwise

_OF_THE_PAST = frozenset(
    "born birth dob birthday birthdate died death founded built established hired joined".split()
)
_OF_THE_FUTURE = frozenset(
    "expiry expires expiration exp due maturity matures deadline until renewal".split()
)
_YEARS_AHEAD, _YEARS_AHEAD_IF_FUTURE = 10, 60


def last_years(years: Iterable[int], title: list[str]) -> tuple[int, int]:
    """The latest year that a column's two digits may stand for by two rules, the likelier first.

    One keeps the years close together, and the other puts each as late as is likely. Where they
    agree on the years, there is no doubt.
    """
    is_past = not _OF_THE_PAST.isdisjoint(title)
    ahead = _YEARS_AHEAD if _OF_THE_FUTURE.isdisjoint(title) else _YEARS_AHEAD_IF_FUTURE
    latest = datetime.date.today().year + (0 if is_past else ahead)
    full = sorted({latest - (latest - year) % 100 for year in years})
    # A century of years ends at the widest gap between two. That after the last one wins a tie.
    gaps = list(pairwise([*full, full[0] + 100]))
    closest, _ = max(reversed(gaps), key=lambda gap: gap[1] - gap[0])
    return (closest, latest) if is_past else (latest, closest)
