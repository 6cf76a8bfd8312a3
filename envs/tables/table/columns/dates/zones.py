"""Times in several zones, as times in one."""

import datetime
import re
import zoneinfo
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.tables.table.columns.shapes import Shapes

_ZONE = re.compile(
    r"\d:\d\d(?:\.\d+)?(?: ?[ap]\.?m\b\.?)? ?[(\[]?(?:(?:utc|gmt)? ?([-+])(\d\d?)(?::?(\d\d))?"
    r"(?![\d:]| ?[ap]m)|([a-z]+(?:/[a-z_-]+)+|z|utc|[a-z]{1,4}t|msk)\b)"
)
_HOURS_AHEAD = {
    name: hours
    for hours, names in {
        -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
        -4: "ast edt", -3: "adt brt", 0: "z utc gmt ut wet", 1: "cet bst west wat",
        2: "eet cest sast cat", 3: "eest msk eat", 5: "pkt", 7: "ict", 8: "sgt hkt awst",
        9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
    }.items()
    for name in names.split()
}  # fmt: skip
_REGIONS = {"et": "New_York", "ct": "Chicago", "mt": "Denver", "pt": "Los_Angeles"}


class Zones(NamedTuple):
    """The zones of a column, and which each of its distinct texts is in; -1 for none.

    A zone is None if it is named in a way that several share, as India and Israel do IST.
    """

    zones: list[datetime.tzinfo | None]
    codes: Ints


def zones_of(shapes: Shapes) -> Zones:
    names, codes = shapes.classify(_name)
    if names == [""]:
        return Zones([], codes - 1)
    hours = np.nan_to_num(shapes.read(_offset)[:, 0])
    _, firsts, codes_of_pairs = np.unique(
        codes + 1j * hours, return_index=True, return_inverse=True
    )
    places: dict[datetime.tzinfo | None, int] = {}
    found = [
        places.setdefault(_zone(names[codes[first]], hours[first]), len(places))
        if names[codes[first]]
        else -1
        for first in firsts.tolist()
    ]
    return Zones(list(places), np.array(found)[codes_of_pairs])


def _name(text: str) -> str:
    """That of the zone; a plus for one that is given as an offset."""
    if ":" not in text or not (zone := _ZONE.search(text)):
        return ""
    return zone[4] or "+"


def _offset(text: str, parse: Callable[[str], Any]) -> tuple[Any]:
    if not (zone := _ZONE.search(text)) or zone[4]:
        return (0.0,)
    return ((parse(zone[2]) + (parse(zone[3]) / 60 if zone[3] else 0)) * int(f"{zone[1]}1"),)


def _zone(name: str, hours: float) -> datetime.tzinfo | None:
    if name in _REGIONS:
        return zoneinfo.ZoneInfo(f"America/{_REGIONS[name]}")
    if "/" in name:
        return zoneinfo.ZoneInfo(_keys()[name]) if name in _keys() else None
    ahead = hours if name == "+" else _HOURS_AHEAD.get(name)
    is_zone = ahead is not None and abs(ahead) < 24
    return datetime.timezone(datetime.timedelta(hours=ahead or 0)) if is_zone else None


@cache
def _keys() -> dict[str, str]:
    return {key.lower(): key for key in zoneinfo.available_timezones()}


def in_one_zone(instants: Floats, zones: Zones, target: datetime.tzinfo) -> Floats:
    """Each instant, as an ordinal and a share of its day, on the clocks of the target zone."""
    import pandas as pd

    ordinals = np.nan_to_num(instants).astype(np.int64).astype(str)
    days = pd.to_datetime(ordinals, format="%Y%m%d", errors="coerce")
    local = days + pd.to_timedelta(np.rint(np.nan_to_num(instants % 1) * 86_400_000), unit="ms")
    moved = instants.copy()
    for code, zone in enumerate(zones.zones):
        rows = (zones.codes == code) & local.notna()
        # An hour that a change of the clocks repeats is taken for the first of the two.
        aware = local[rows].tz_localize(
            zone or target, ambiguous=np.ones(rows.sum(), np.bool_), nonexistent="shift_forward"
        )
        there = aware.tz_convert(target).tz_localize(None)
        dates = there.year * 10_000 + there.month * 100 + there.day
        moved[rows] = dates + (there - there.normalize()) / pd.Timedelta(days=1)
    return moved
