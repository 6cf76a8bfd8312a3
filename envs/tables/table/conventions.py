"""What a user may say of a table whose own cells do not tell how to read them."""

import math
import re
import zoneinfo
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from rlsys.envs.errors import TableError
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import units

DecimalMark = Literal["point", "comma"]
Order = Literal["day-first", "month-first", "year-first"]


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """Each is worked out from the cells unless it is given."""

    totals: Literal["keep", "drop"] | None = None
    """Whether rows that may sum up the others are data."""
    decimal: DecimalMark | None = None
    """The decimal mark. With a comma, 1.200 is twelve hundred."""
    rates: str | None = None
    """What currencies are worth, such as USD=1,EUR=1.08. Answers are in the one that is worth 1."""
    date_order: Order | None = None
    """Whether a date such as 01/02/03 starts with its day, its month or its year."""
    last_year: int | None = None
    """The latest year that two digits may stand for. With 1999, 15-Mar-38 is in 1938."""
    time_zone: str | None = None
    """The zone, such as UTC or Europe/Berlin, to which times with a zone are converted."""

    def __post_init__(self) -> None:
        for name, choices in (("decimal", get_args(DecimalMark)), ("date_order", get_args(Order))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise TableError(f"{name} is {' or '.join(map(repr, choices))}, not {value!r}")
        if self.last_year is not None and self.last_year not in range(1100, 3000):
            raise TableError(f"last_year is a year such as 1999, not {self.last_year!r}")
        if self.time_zone is not None and self.time_zone not in zoneinfo.available_timezones():
            raise TableError(f"{self.time_zone!r} is no time zone, as UTC and Europe/Berlin are")
        _ = self.currency_rates

    @cached_property
    def currency_rates(self) -> dict[str, float]:
        """`rates`, by the code of each currency."""
        rates = {}
        for entry in str(self.rates).split(",") if self.rates else ():
            name, _, worth = map(str.strip, entry.partition("="))
            currency = units.meaning_as(words.fold(name), units.MONEY)
            if not (currency and re.fullmatch(r"\d*\.?\d+", worth) and 0 < float(worth) < math.inf):
                raise TableError(f"rates are written as USD=1,EUR=1.08, but one is {entry!r}")
            rates[currency.name] = float(worth)
        return rates
