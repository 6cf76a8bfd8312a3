"""The unit that a header gives, as `weight_kg`, `Mass (g)` and `Revenue ($m)` do."""

import re
from functools import lru_cache

from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import units
from rlsys.envs.tables.table.cells.units import MONEY, MULTIPLE, NO_UNIT, SHARE, TIME, Unit

_MEASURED = {
    MONEY: """price cost amount amt revenue sales salary wage pay income profit budget fee fees
        balance spend spending expense expenses total subtotal payment earnings gross funding
        valuation turnover worth cap assets gdp rent fare charge tax compensation""",
    MULTIPLE: "population views followers subscribers likes users downloads viewers visitors",
    TIME: "duration time runtime elapsed wait delay latency age tenure term uptime",
    "length": "length height width depth distance elevation altitude diameter radius event race",
    "mass": "weight mass wt dose",
    "area": "area",
    "volume": "volume",
    "data": "size memory storage ram disk",
    "temperature": "temperature temp",
    "power": "power",
}
_DIMENSIONS = {word: dimension for dimension, named in _MEASURED.items() for word in named.split()}
_SET_APART = re.compile(r"[(\[]([^()\[\]]+)[)\]]|(?:,|\bin )([^,()]+)$")
_TOKEN = re.compile(
    r"(?:sq|square|fl)\.? [a-z]+|[a-z]{0,2}\$|°?[^\W\d_]+(?:/[sh]\b)?|0{3}s?|[^\w\s]"
)
_PLURAL = re.compile(r"(?<=[a-z])\(s\)")
_LETTER, _UNIT_LETTER = re.compile("[a-z]"), re.compile(r"\b[gmshL]\b")
_THOUSANDS = ("000", "000s")
# At the end of a header, these are units only where its other words say what is measured.
_ALSO_WORDS = frozenset(
    """in min second day week month year yr mo us pa bar ac sf st gr gm mi um ha cal mil ma ah
    try cop ron php sar cup cups pound stone foot yard kn cc ti gi ki mb gb tb pb cl dl hl ul
    cr rs kr mm""".split()
)


def dimensions_named(title: list[str]) -> list[str]:
    """What the words of a header say that it measures, the last word first."""
    return [_DIMENSIONS[word] for word in reversed(title) if word in _DIMENSIONS]


@lru_cache(maxsize=1 << 12)
def header_unit(name: str) -> Unit:
    folded, title = units.with_powers(words.fold(_PLURAL.sub("", name))), words.of_title(name)
    named = dimensions_named(title)
    for found in reversed(_SET_APART.findall(folded)):
        if (unit := _spelled(_TOKEN.findall("".join(found)), named, name)) != NO_UNIT:
            # The unit in the brackets of "Height in ft (m)" is that of the cells' own brackets.
            outside = header_unit(name.partition("(")[0].strip()) if "(" in name else NO_UNIT
            is_second = outside.dimension == unit.dimension and not _is_time("".join(title[:1]))
            return outside if is_second and unit.dimension not in (MULTIPLE, MONEY) else unit
    if "%" in name or {"percent", "percentage", "pct"}.intersection(title):
        return _spelled(["%"], [SHARE], name)
    spaced = name if " " in name.strip() and "_" not in name else " ".join(title)
    tokens = _TOKEN.findall(units.with_powers(words.fold(spaced).replace(" 2", "2")))
    signs = [token for token in _TOKEN.findall(folded) if not token.isalnum() and token != "/"]
    if "per" in tokens or "/" in folded.replace("km/h", "").replace("m/s", ""):
        # The kg of a price per kg is not what its numbers count.
        return _spelled([token for token in (*signs, *tokens) if _is_money(token)][:1], named, name)
    ending: list[str] = []
    while tokens and _is_plainly_a_unit(tokens[-1], named, is_alone=len(title) == 1):
        ending.insert(0, tokens.pop())
    opening = [token for token in (*signs, *tokens[:1]) if _is_money(token) or _is_time(token)]
    return _spelled(ending or opening[:1], named, name)


def _is_money(token: str) -> bool:
    return token not in _ALSO_WORDS and len(token) != token.isalpha() and _means(token, MONEY)


def _is_time(token: str) -> bool:
    return token in ("seconds", "minutes", "hours", "days")


def _means(token: str, dimension: str) -> bool:
    return units.meaning_as(token, dimension) is not None


def _is_plainly_a_unit(token: str, named: list[str], is_alone: bool) -> bool:
    if token in _THOUSANDS or _is_money(token):
        return True
    if len(token) > 1 and token not in _ALSO_WORDS:
        return bool(units.meanings(token)) and not (is_alone and len(token) < 3 and token != "km")
    fitting = {*named, MULTIPLE} if MONEY in named else {*named}
    return any(_means(token, dimension) for dimension in fitting - {MONEY})


def _spelled(tokens: list[str], named: list[str], name: str) -> Unit:
    """The unit that some tokens spell together, such as `$` and `m`; none if one is unknown."""
    tokens = ["thousand" if token in _THOUSANDS else token for token in tokens]
    tokens = [token for token in tokens if token not in ("of", "'", ".", ",", "x")]
    tokens = tokens[tokens[:1] == ["in"] and len(tokens) > 1 :]
    if not (0 < len(tokens) <= 2 and all(map(units.meanings, tokens))):
        return NO_UNIT
    if len(tokens) == 2:
        for first, second in (tokens, tokens[::-1]):
            if (multiple := units.meaning_as(first, MULTIPLE)) and not _means(second, MULTIPLE):
                unit = _spelled([second], named, name)
                return unit._replace(scale=unit.scale * multiple.scale)
        return NO_UNIT
    preferred = [*named, MULTIPLE] if MONEY in named else named
    choices = units.meanings(tokens[0], name)
    fitting = [unit for dimension in preferred for unit in choices if unit.dimension == dimension]
    # A lone letter, as in "Goals (A)", is seldom a unit.
    is_doubtful = _LETTER.fullmatch(tokens[0]) and not _UNIT_LETTER.search(name)
    return next(iter(fitting or ([] if is_doubtful else choices)), NO_UNIT)
