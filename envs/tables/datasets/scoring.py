"""Answer scoring by the rules of the official WikiTableQuestions evaluator."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.results import NO_TARGET, TOLERANCE, Target
from rlsys.envs.tables.table import Table, cells, words

_PUNCTUATION = str.maketrans("‘’´`“”‐‑‒–—−", "''''\"\"------")
_CITATION_MARKS = "•♦†‡*#+"
_ISO_DATE = re.compile(r"(\d{1,9}|xx|xxxx)-(\d{1,9}|xx)-(\d{1,9}|xx)")
_QUANTITY = re.compile(r"[-+]?[$€£¥]?(?:\d[\d,]*(?:\.\d+)?|\.\d+)(?:st|nd|rd|th| ?%| [a-z./]+)?")
_DATE = re.compile(r"(?:\d{1,2} )?[a-z]+\.?(?: \d{1,2}(?:st|nd|rd|th)?)?(?:,? \d{4})?")


class Value(NamedTuple):
    """One item of an answer: its normalised text, and the number or date that it denotes."""

    text: str
    meaning: float | cells.Date | None

    @property
    def identity(self) -> object:
        """What items that count as the same have in common."""
        return self.text if self.meaning is None else self.meaning

    @property
    def number(self) -> float:
        return self.meaning if isinstance(self.meaning, float) else math.nan

    def matches(self, other: "Value") -> bool:
        if self.text == other.text:
            return True
        if isinstance(self.meaning, float) and isinstance(other.meaning, float):
            return abs(self.meaning - other.meaning) < TOLERANCE
        return self.meaning is not None and self.meaning == other.meaning


def normalize(text: str) -> str:
    """Text without accents, case, trailing citations and remarks, or enclosing quotes."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(char for char in decomposed if unicodedata.category(char) != "Mn")
    text = text.translate(_PUNCTUATION).strip()
    while (shorter := _strip_ending(text).strip()) != text:
        text = shorter
    return " ".join(text.removesuffix(".").lower().split())


def _strip_ending(text: str) -> str:
    if text.endswith("]"):
        opening = text.find("[", max(1, text.rfind("]", 0, -1) + 1))
        if text[0] == "[" and text[1:-1].isdecimal():
            return ""
        return text[:opening] if opening > 0 else text
    if text.endswith(")"):
        opening = text.find(" (", text.rfind(")", 0, -1) + 1)
        return text[:opening] if opening > 0 else text
    if text.count('"') == 2 and text[0] == text[-1] == '"':
        return text[1:-1]
    return text.rstrip(_CITATION_MARKS)


@lru_cache(maxsize=1 << 16)
def read_value(text: str, canonical: str | None = None) -> Value:
    """An item whose meaning is that of `canonical`, or else of the text itself."""
    return Value(normalize(text), _meaning(canonical or text))


def _meaning(text: str) -> float | cells.Date | None:
    if not (text.strip()[-1:].isdecimal() or text.endswith((".", "xx"))):
        return None
    if match := _ISO_DATE.fullmatch(text.lower().strip()):
        year, month, day = (int(part) if part.isdecimal() else None for part in match.groups())
        if month is None and day is None:
            return None if year is None else float(year)
        valid = (month is None or 1 <= month <= 12) and (day is None or 1 <= day <= 31)
        return cells.Date(year or 0, month or 0, day or 0) if valid else None
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def canonical_form(text: str) -> str:
    """The number or date that a gold answer such as `1,200 km` or `3 May 1990` stands for.

    It stands in for the data set's own `targetCanon` where that is not at hand.
    """
    folded = words.fold(text).strip()
    if _DATE.fullmatch(folded) and (date := cells.read_date(folded)):
        return str(date)
    if _QUANTITY.fullmatch(folded):
        return repr(cells.read_numbers(folded)[0])
    return text


def _distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    first: dict[object, Value] = {}
    for value in values:
        first.setdefault(value.identity, value)
    return tuple(first.values())


def answer_key(items: Iterable[str]) -> frozenset[object]:
    """What answers that count as the same have in common."""
    return frozenset(read_value(item).identity for item in items)


def gold_answer(items: Sequence[str], canonical: Sequence[str] | None = None) -> tuple[Value, ...]:
    canonical = canonical or [canonical_form(item) for item in items]
    return _distinct(map(read_value, items, canonical))


def is_correct(gold: Sequence[Value], predicted: Iterable[str]) -> bool:
    """Whether both hold as many distinct items, and each gold item matches a predicted one."""
    values = _distinct(map(read_value, predicted))
    return 0 < len(values) == len(gold) and all(any(map(item.matches, values)) for item in gold)


class TargetFinder:
    """Turns gold answers on one table into the form that kernels check."""

    def __init__(self, table: Table) -> None:
        self._headers = [read_value(table.header[table.fields[f].column]) for f in table.series]
        self._places: dict[object, list[tuple[int, int]]] = defaultdict(list)
        for field, texts in table.texts.items():
            for row, text in enumerate(texts):
                value = read_value(text)
                self._places[value.text].append((field, row))
                if value.meaning is not None:
                    self._places[value.meaning].append((field, row))

    def places(self, item: Value) -> list[tuple[int, int]]:
        """The field and row of each text that matches."""
        return [*self._places.get(item.text, ()), *self._places.get(item.meaning, ())]

    def values(self, item: Value, truth_words: tuple[str, str]) -> tuple[float, float, float]:
        """An answer of one item as a number, a truth and a header."""
        truth = dict(zip(truth_words, (1.0, 0.0), strict=True)).get(item.text, math.nan)
        named = (float(i) for i, header in enumerate(self._headers) if item.matches(header))
        return item.number, truth, next(named, math.nan)

    def target(self, gold: Sequence[Value], truth_words: tuple[str, str] = YES_OR_NO) -> Target:
        if not gold:
            return NO_TARGET
        matches = [(*place, i) for i, item in enumerate(gold) for place in self.places(item)]
        return NO_TARGET._replace(
            item_count=len(gold),
            values=self.values(gold[0], truth_words) if len(gold) == 1 else NO_TARGET.values,
            cells=np.array(matches, np.int32).reshape(-1, 3),
            numbers=np.array([(item.number, TOLERANCE) for item in gold], np.float64),
            rows=np.arange(len(gold), dtype=np.int32).reshape(-1, 1),
        )
