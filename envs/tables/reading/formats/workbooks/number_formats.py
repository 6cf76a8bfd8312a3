"""What an Excel number format says of the numbers that it shows."""

import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

from rlsys.envs.tables.reading.formats.spelling import spell
from rlsys.envs.tables.reading.formats.workbooks.sheets import BARE, SheetCell

# openpyxl lacks the dates of East Asian and Thai locales, and the percentages of Thai.
BUILT_IN = {
    **dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "yyyy-mm-dd"),
    **dict.fromkeys([67, 68], "0%"),
    **BUILTIN_FORMATS,
}
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^-\]]*)[^\]]*\]'
    r"|\[[^\]]*\]|[_*].|(?P<code>general|e[-+]|[0#?.,%/@;])|(?P<plain>.)",
    re.IGNORECASE,
)


class NumberFormat(NamedTuple):
    """All but its rounding, since a cell keeps every digit.

    Attributes:
        unit: Its text before and after the number.
        mask: For codes that are padded with zeros, the pattern, such as `000-0000`.
    """

    is_date: bool = False
    is_duration: bool = False
    is_percent: bool = False
    unit: tuple[str, str] = BARE
    mask: str = ""

    def cell(self, number: float, epoch: datetime) -> SheetCell:
        if self.is_date:
            try:
                moment = from_excel(number, epoch, self.is_duration)
                return SheetCell(spell(moment), BARE if self.is_duration else None)
            except (OverflowError, ValueError):
                return SheetCell(spell(number), BARE)
        if self.is_percent:
            return percentage(number)
        text = spell(number)
        if self.mask and text.isdecimal() and len(text) <= (width := self.mask.count("0")):
            return SheetCell(self.mask.replace("0", "{}").format(*text.zfill(width)))
        return SheetCell(text, self.unit)


def percentage(number: float) -> SheetCell:
    return SheetCell(f"{spell(Decimal(spell(number)).scaleb(2))}%", BARE)


def unit_of(before: str, after: str) -> tuple[str, str]:
    """From the text around a number, without what is only a sign or padding."""
    before, after = (text.strip(" \xa0\u202f()+-−") for text in (before, after))
    return before + " " * before[-1:].isalpha(), " " * bool(after) + after


@lru_cache(1024)
def number_format(code: str) -> NumberFormat:
    if is_date_format(code) or is_timedelta_format(code):
        return NumberFormat(is_date=True, is_duration=is_timedelta_format(code))
    # The first section is for positive numbers, and the second for negative ones.
    sections: list[list[tuple[bool, str]]] = [[]]
    for token in _TOKEN.finditer(code):
        if token["code"] == ";":
            sections.append([])
        elif token.lastgroup:
            sections[-1].append((token.lastgroup == "code", token[token.lastgroup]))
    codes = "".join(text for is_code, text in sections[0] if is_code)
    shown = "".join(text for _, text in sections[0])
    if "%" in codes:
        return NumberFormat(is_percent=True)
    if set(codes) == {"0"} and re.fullmatch(r"0[-0 ./]*0", shown):
        return NumberFormat(mask=shown)
    unit, *others = map(_unit, sections[:2])
    # A closing comma shows thousands, and then a unit such as `k` is not that of the value.
    if codes.endswith(",") or ",." in codes:
        return NumberFormat(unit=(unit[0], ""))
    # Such as CR and DR, which only tell the sign.
    return NumberFormat(unit=unit if others in ([], [unit], [BARE]) else BARE)


def _unit(section: list[tuple[bool, str]]) -> tuple[str, str]:
    places = [place for place, (is_code, _) in enumerate(section) if is_code]
    texts = [text for _, text in section]
    return (
        unit_of("".join(texts[: places[0]]), "".join(texts[places[-1] + 1 :])) if places else BARE
    )
