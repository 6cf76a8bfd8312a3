"""The labels of rows that sum up other rows, and the figures that bear them out."""

import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats

_LONGEST_LABEL = 60
_MOST_WORDS = 5
_WORD = re.compile(r"[^\W_]+")
_MOST_DECIMALS = 9
_MOST_ROUNDED_SHARE = 0.03


class Statistic(Enum):
    SUM = auto()
    MEAN = auto()
    MEDIAN = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    COUNT = auto()
    SPREAD = auto()


# These mean nothing else.
_SUBTOTALS = (
    "subtotal|subtotals|sub total|sub totals|grand total|grand totals|gesamtsumme|zwischensumme|"
    "gesamtergebnis|total général|sous total|total general|total geral|totale complessivo|"
    "subtotale|subtotaal|eindtotaal|общий итог|小计|小計|总计|総計|總計|소계|총계"
)
_TOTALS = (
    "total|totals|sum|summe|gesamt|insgesamt|totaux|somme|totales|suma|totais|soma|totale|totali|"
    "somma|totaal|totalt|summa|i alt|yhteensä|razem|ogółem|celkem|spolu|összesen|ukupno|toplam|"
    "итого|всего|разом|всього|σύνολο|合计|合計|합계|المجموع|कुल|jumlah|tổng|tổng cộng"
)
_WORDS = {
    Statistic.SUM: f"{_SUBTOTALS}|{_TOTALS}|all|overall|combined|alle|tous|todos|tutti|ensemble",
    Statistic.MEAN: "average|averages|avg|mean|durchschnitt|mittelwert|moyenne|promedio|media|"
    "média|gemiddelde|medel|średnia|среднее|平均|평균",
    Statistic.MEDIAN: "median|médiane|mediana|mediaan|медиана",
    Statistic.MINIMUM: "min|minimum|lowest|mínimo|minimo|минимум",
    Statistic.MAXIMUM: "max|maximum|highest|máximo|massimo|максимум",
    Statistic.COUNT: "count|number of|anzahl|aantal|recuento",
    Statistic.SPREAD: "std|stdev|stddev|std dev|st dev|sd|standard deviation|standardabweichung|"
    "écart type|variance",
}
_STATISTICS = {word: statistic for statistic, words in _WORDS.items() for word in words.split("|")}
_SUBTOTAL_WORDS = frozenset(_SUBTOTALS.split("|"))
_TOTAL_WORDS = frozenset(_TOTALS.split("|")) | _SUBTOTAL_WORDS


class Label(NamedTuple):
    """A cell that names a statistic.

    Attributes:
        word: That by which it does, in lower case.
        is_bare: Whether it has no other word, as `Total Recall` has.
    """

    statistic: Statistic
    word: str
    is_bare: bool

    @property
    def says_total(self) -> bool:
        return self.word in _TOTAL_WORDS

    @property
    def says_subtotal(self) -> bool:
        return self.is_bare and self.word in _SUBTOTAL_WORDS


def label_of(cell: str) -> Label | None:
    """What a cell says of its row, if it starts or ends with the name of a statistic."""
    if len(cell) > _LONGEST_LABEL:
        return None
    words = _WORD.findall(cell.lower())
    if not 0 < len(words) <= _MOST_WORDS:
        return None
    for part in (words[:2], words[-2:], words[:1], words[-1:]):
        if statistic := _STATISTICS.get(word := " ".join(part)):
            # `Total (2024)` is as bare as `Total`.
            is_bare = (
                part == [w for w in words if w.isalpha()]
                or cell.partition("(")[0].strip().lower() == word
            )
            return Label(statistic, word, is_bare)
    return None


def bears_out(statistic: Statistic, claim: float, terms: Floats) -> bool:
    """Whether a figure is that statistic of the terms, to within their rounding and its own."""
    if not claim or len(terms) < 2:
        return False
    slack = _last_place(np.array([claim])) / 2
    match statistic:
        case Statistic.SUM:
            figures = [terms.sum()]
            # Errors of rounding mostly cancel.
            slack += _last_place(terms) * min(len(terms) / 2, len(terms) ** 0.5)
        case Statistic.MEAN:
            figures = [terms.mean()]
        case Statistic.MEDIAN:
            figures = [np.median(terms)]
        case Statistic.MINIMUM:
            figures, slack = [terms.min()], 0
        case Statistic.MAXIMUM:
            figures, slack = [terms.max()], 0
        case Statistic.COUNT:
            figures, slack = [len(terms)], 0
        case Statistic.SPREAD:
            figures = [f(terms, ddof=ddof) for f in (np.std, np.var) for ddof in (0, 1)]
    slack = min(slack, _MOST_ROUNDED_SHARE * abs(claim)) + 1e-9 * abs(claim)
    return any(abs(claim - figure) <= slack for figure in figures)


def _last_place(numbers: Floats) -> float:
    """The value of the last digit that they are written with."""
    sample = numbers[:100]
    places = (p for p in range(_MOST_DECIMALS) if (sample.round(p) == sample).all())
    return float(10.0 ** -next(places, _MOST_DECIMALS))


def significant_digits(number: float) -> int:
    """The more it has, the less likely it is to match by chance."""
    return len(f"{abs(number):.9e}".partition("e")[0].replace(".", "").rstrip("0"))
