"""Typed values as the text that a CSV file would hold."""

import json
import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np

# What arithmetic in binary leaves at the end of a short decimal, as in 0.30000000000000004.
RESIDUE = r"\.(\d*?)(?:0{5,}|9{5,})\d{1,4}$"
_RESIDUE = re.compile(RESIDUE)
_RESIDUE_DIGITS = 14
_MOST_ZEROS = 30
_MIDNIGHT = time()


class Numeral(str):
    """A number as its file spells it."""

    __slots__ = ()


def spell(value: object) -> str:
    match value:
        case str():
            # Half of a surrogate pair could be neither stemmed nor printed.
            return (value if value.isascii() else value.encode(errors="replace").decode()).strip()
        case float():
            return _spell_float(value)
        case None:
            return ""
        case bool() | np.bool_():
            return "TRUE" if value else "FALSE"
        case int():
            return format(Decimal(value), "f") if value.bit_length() > 64 else str(value)
        case np.floating():
            # The shortest spelling at the value's own precision.
            return _spell_float(float(str(value)))
        case Decimal():
            return "" if value.is_nan() else _without_exponent(value)
        case datetime():
            return value.date().isoformat() if value.time() == _MIDNIGHT else value.isoformat(" ")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return _spell_duration(value)
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | tuple() | np.ndarray():
            items = value.flat if isinstance(value, np.ndarray) else value
            return f"[{', '.join(map(_spell_item, items))}]"
        case dict():
            pairs = (f"{_spell_item(key)}: {_spell_item(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    return spell(str(value))


def _spell_float(value: float) -> str:
    if value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if math.isnan(value):
        return ""
    text = float.__repr__(value)
    if "e" in text:
        text = _without_exponent(Decimal(text))
    # The zeros that lead a small number are no residue.
    if len(text.lstrip("-0.")) >= _RESIDUE_DIGITS and (residue := _RESIDUE.search(text)):
        return _spell_float(round(float(value), len(residue[1])))
    return text


def _without_exponent(value: Decimal) -> str:
    return format(value, "f" if abs(value.adjusted()) <= _MOST_ZEROS else "e")


def _spell_duration(value: timedelta) -> str:
    """Hours, minutes and seconds, which a cell's number counts in seconds."""
    size = abs(value)
    minutes, seconds = divmod(size.days * 86_400 + size.seconds, 60)
    fraction = f".{size.microseconds:06}".rstrip("0.")
    return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}{fraction}"


def _spell_item(item: object) -> str:
    """A part of a nested value, as JSON."""
    text = spell(item)
    if isinstance(item, bool | np.bool_):
        return text.lower()
    if isinstance(item, Numeral | int | float | np.number | list | tuple | np.ndarray | dict):
        return text or "null"
    return "null" if item is None else json.dumps(text, ensure_ascii=False)
