"""Units, currencies and multiples as people spell them. Pint converts between the units."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.tables.table import words

MONEY, MULTIPLE, TIME, SHARE = "money", "multiple", "time", "share"

HOW_TO_GIVE_RATES = "Say what each currency is worth, as with --rates USD=1,EUR=1.08."

_SHORT_DIGITS, _RESIDUE = 13, 2e-15


class Unit(NamedTuple):
    """What a number counts.

    Attributes:
        symbol: As a person writes it.
        dimension: What it measures. Units convert within one dimension.
        name: Pint's name for it, or the code of a currency.
        scale: How many of that it is, such as a million for `$m`, or a hundredth for cents.
    """

    symbol: str = ""
    dimension: str = ""
    name: str = ""
    scale: float = 1.0

    def __str__(self) -> str:
        if not (multiple := _MULTIPLE_NAMES.get(self.scale)):
            return self.symbol
        # A sign goes before its number, where a multiple would come between the two.
        word = {"$": "dollars", "¥": "yen"}.get(self.name, self.name)
        return f"{multiple} {word if self.dimension == MONEY else self.symbol}".strip()


NO_UNIT = Unit()

# Where a spelling has several meanings, the earlier is the likelier.
_MULTIPLES = {
    1e3: "thousand k thousands",
    1e5: "lakh lakhs lac",
    1e6: "million M mn mm mln mil mio millions",
    1e7: "crore crores cr",
    1e9: "billion B bn bln mrd G billions",
    1e12: "trillion T tn trn trillions",
}
_MULTIPLE_NAMES = {scale: spellings.split()[0] for scale, spellings in _MULTIPLES.items()}
# By dimension, Pint's name of each unit, its symbol, and its other spellings. An underscore is a
# space, and a final + allows a plural. Knowing these spares most tables the import of Pint.
_UNITS = {
    "length": """meter m metre+ meter+; kilometer km kms kilometre+ kilometer+;
        centimeter cm centimetre+ centimeter+; millimeter mm millimetre+ millimeter+;
        micrometer µm um micron+; nanometer nm; inch in ins inch inches " ” '' ′′;
        foot ft foot feet ' ′; yard yd yds yard+; mile mi mile+;
        nautical_mile nmi nautical_mile+""",
    "mass": """kilogram kg kgs kilo+ kilogram+; gram g gm gr gram+; milligram mg milligram+;
        microgram µg ug mcg; metric_ton t tonne+ ton+; pound lb lbs pound+; ounce oz ounce+;
        stone st stone+""",
    TIME: """second s sec+ second+ " ” '' ′′; millisecond ms msec millisecond+;
        microsecond µs us microsecond+; nanosecond ns nanosecond+; minute min m mins minute+ ' ′;
        hour h hr+ hour+; day days d day; week weeks w wk+ week; month months mo+ mth+ month m;
        year years y yr+ year""",
    "area": """m**2 m² sqm sq_m square_metre+ square_meter+; cm**2 cm²; mm**2 mm²;
        km**2 km² sqkm sq_km square_kilometre+ square_kilometer+; hectare ha hectare+;
        ft**2 ft² sqft sq_ft sq_feet sf square_feet square_foot; inch**2 in² sq_in;
        yard**2 yd² sq_yd; mile**2 mi² sqmi sq_mi sq_mile+ square_mile+; acre acres ac acre""",
    "volume": """liter L ltr litre+ liter+; milliliter mL millilitre+ milliliter+; centiliter cL;
        deciliter dL; hectoliter hL; microliter µL ul; cm**3 cm³ cc; ft**3 ft³ cu_ft cubic_feet;
        m**3 m³ cubic_metre+ cubic_meter+; gallon gal gallon+; quart qt quart+; pint pint+;
        fluid_ounce fl_oz floz; cup cups cup; tablespoon tbsp tablespoon+;
        teaspoon tsp teaspoon+""",
    "data": """byte B byte+; kilobyte kB K kilobyte+; megabyte MB M megabyte+;
        gigabyte GB G gigabyte+; terabyte TB T terabyte+; petabyte PB; kibibyte KiB ki;
        mebibyte MiB mi; gibibyte GiB gi; tebibyte TiB ti""",
    "data rate": """bit/s bps; kilobit/s kbps kbit/s; megabit/s Mbps Mbit/s Mb/s;
        gigabit/s Gbps Gbit/s Gb/s; kilobyte/s kB/s; megabyte/s MB/s; gigabyte/s GB/s""",
    "speed": """km/hour km/h kph kmh km/hr km/hour kilometres/hour kilometers/hour;
        mile/hour mph mi/h miles/hour; m/s m/s metres/second meters/second; knot kn kts knot+""",
    "temperature": "degC °C ºC C degc celsius; degF °F ºF F degf fahrenheit; kelvin K kelvin",
    "energy": """joule J joule+; kilojoule kJ; megajoule MJ; gigajoule GJ;
        kilocalorie kcal cal calorie+; watt_hour Wh; kilowatt_hour kWh; megawatt_hour MWh;
        gigawatt_hour GWh; terawatt_hour TWh; Btu BTU""",
    "power": """watt W watt+; kilowatt kW kilowatt+; megawatt MW megawatt+; milliwatt mW;
        gigawatt GW; horsepower hp bhp horsepower""",
    "frequency": "hertz Hz; kilohertz kHz; megahertz MHz; gigahertz GHz",
    "pressure": "pascal Pa; hectopascal hPa; kilopascal kPa; megapascal MPa; bar bar; psi psi",
    "voltage": "volt V volt+; millivolt mV; kilovolt kV",
    "current": "ampere A amp+; milliampere mA",
    "charge": "ampere_hour Ah; milliampere_hour mAh",
    SHARE: "percent % percent pct percentage; permille ‰",
}
# A sign that several countries use is a currency of its own, until its column shows which.
_CURRENCIES = """$ $ dollar+; USD US$; EUR € euro+; GBP £ pound+; ¥ ¥; JPY yen; CNY yuan RMB;
    INR ₹ Rs rupee+; KRW ₩; RUB ₽; TRY ₺; BRL R$; AUD A$ AU$; CAD C$ CA$; HKD HK$; NZD NZ$;
    SGD S$; MXN MX$; TWD NT$; PLN zł; CZK Kč; ILS ₪; NGN ₦; PHP ₱; UAH ₴; VND ₫; THB ฿; kr kr;
    CHF; SEK; NOK; DKK; ISK; HUF; RON; BGN; ZAR; AED; SAR; QAR; EGP; KES; IDR; MYR; PKR; BDT; ARS;
    CLP; COP; BTC"""
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
}
_HUNDREDTHS = {"$": "¢ c cent+", "GBP": "p pence"}
# The units that one amount may run through, as 5 ft 11 in does. After any other, an amount is the
# same again in other words, as in 14,505 ft 4,421 m.
_SUBDIVISIONS = (
    "year month week day hour minute second millisecond".split(),
    "mile yard foot inch".split(),
    "kilometer meter centimeter".split(),
    "stone pound ounce".split(),
    "kilogram gram".split(),
)
_RAISED = re.compile(r"(?:(?<=m)|(?<=ft|in|mi|yd))[23]\b")


def with_powers(folded: str) -> str:
    """Folding makes m² into m2, whose digit would be taken for a number."""
    return _RAISED.sub(lambda power: "²³"[power[0] == "3"], folded)


def _spellings() -> dict[str, list[tuple[str, Unit]]]:
    found = defaultdict(list)

    def add(spellings: list[str], unit: Unit) -> None:
        for listed in spellings:
            bare = listed.replace("_", " ").removesuffix("+")
            for spelling in (bare, f"{bare}s")[: 1 + listed.endswith("+")]:
                found[with_powers(words.fold(spelling))].append((spelling, unit))

    for scale, spellings in _MULTIPLES.items():
        add(spellings.split(), Unit("", MULTIPLE, "", scale))
    for dimension, units in _UNITS.items():
        for name, symbol, *others in map(str.split, units.split(";")):
            add([symbol, *others], Unit(symbol.replace("_", " ").rstrip("+"), dimension, name))
    for code, *others in map(str.split, _CURRENCIES.split(";")):
        add([code], Unit(code, MONEY, code))
        add(others, Unit(others[0] if others else code, MONEY, code))
    for code, spellings in _HUNDREDTHS.items():
        add(spellings.split(), Unit(spellings[0], MONEY, code, 0.01))
    return dict(found)


_SPELLINGS = _spellings()


def meanings(spelling: str, written: str = "") -> list[Unit]:
    """What a folded spelling may mean, the likeliest first.

    Args:
        written: A text that holds it, whose capitals tell 5M from 5m.
    """
    found = _SPELLINGS.get(spelling, [])
    if written and spelling in ("m", "g") and spelling.upper() not in written:
        found = [(listed, unit) for listed, unit in found if unit.dimension != "data"]
    return [unit for _, unit in sorted(found, key=lambda pair: pair[0] not in written)]


def meaning_as(spelling: str, dimension: str) -> Unit | None:
    return next((unit for unit in meanings(spelling) if unit.dimension == dimension), None)


def subdivides(first: str, second: str) -> bool:
    """Whether the second spelling may be that of a smaller part of an amount in the first."""
    return any(
        larger.name in names and smaller.name in names[names.index(larger.name) + 1 :]
        for larger in meanings(first)
        for smaller in meanings(second)
        for names in _SUBDIVISIONS
    )


def is_convertible(source: Unit, target: Unit, rates: Mapping[str, float]) -> bool:
    if source.dimension != MONEY or target.dimension != MONEY:
        return source.dimension == target.dimension
    unrated = [unit for unit in (source, target) if not rate_of(unit, rates)]
    # One currency may go without a rate, as that in which the others are given.
    return is_same_currency(source, target) or len(unrated) <= (1 not in rates.values())


def is_same(first: Unit, second: Unit) -> bool:
    """Whether they differ at most by a multiple, as dollars and millions of dollars do."""
    is_named_alike = first.name == second.name or is_same_currency(first, second)
    return is_named_alike and min(first.scale, 1) == min(second.scale, 1)


def is_same_currency(first: Unit, second: Unit) -> bool:
    """Whether they are, or one is a sign that the other may use. Many currencies have cents."""
    pairs = (first.name, second.name), (second.name, first.name)
    is_money = first.dimension == second.dimension == MONEY
    is_cents = is_money and any(unit.name == "$" and unit.scale < 1 for unit in (first, second))
    return is_cents or any(
        code == sign or code in SHARED_SIGNS.get(sign, ()) for sign, code in pairs
    )


def rate_of(currency: Unit, rates: Mapping[str, float]) -> float | None:
    """A sign takes the rate of a currency that uses it, which for $ is USD; and the reverse."""
    users = SHARED_SIGNS.get(currency.name, ())
    codes = (currency.name, *(users[:1] if currency.name == "$" else users))
    signs = [sign for sign, users in SHARED_SIGNS.items() if currency.name == users[0]]
    return next((rates[code] for code in (*codes, *signs) if code in rates), None)


def convert(values: Floats, source: Unit, target: Unit, rates: Mapping[str, float]) -> Floats:
    """The values in another unit of their dimension. A currency without a rate has the rate 1."""
    if source[1:] == target[1:]:
        return values
    with np.errstate(all="ignore"):
        values = values * source.scale
        if source.dimension == MONEY:
            worth = (rate_of(source, rates) or 1) / (rate_of(target, rates) or 1)
            values = values if is_same_currency(source, target) else values * worth
        elif source.name != target.name:
            # By way of one exact amount, so that 80 min and 4800 s are the very same hours.
            base = _registry().Quantity(values, source.name).to_base_units()
            values = _registry().Quantity(without_residue(base.m), base.units).m_as(target.name)
            # An offset leaves its residue around zero too.
            values = values.round(10) if source.dimension == "temperature" else values
        return without_residue(values / target.scale)


def add_terms(values: Floats, terms: Sequence[Unit]) -> Floats:
    """From [term, amount], each amount such as 5 ft 11 in, in the unit of its first term."""
    least = [
        convert(value, unit, terms[-1], {}) for value, unit in zip(values, terms, strict=False)
    ]
    return convert(np.sum(least, axis=0), terms[-1], terms[0], {})


def without_residue(values: Floats) -> Floats:
    """Those that are all but a short decimal, as that decimal. Infinity is NaN."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(_SHORT_DIGITS - np.ceil(np.log10(abs(values))), 0, 22)
        short = np.rint(values * scale) / scale
        values = np.where(abs(short - values) <= _RESIDUE * abs(values), short, values)
    return np.where(np.isinf(values), np.nan, values)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
