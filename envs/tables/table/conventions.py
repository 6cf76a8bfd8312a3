"""What a user may say of a table whose own cells do not tell how to read them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """Each is worked out from the cells unless it is given."""

    totals: Literal["keep", "drop"] | None = None
    """Whether rows that may sum up the others are data."""
