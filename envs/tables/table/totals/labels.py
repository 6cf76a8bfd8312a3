"""The words by which a row says that it sums up other rows."""

import re
from enum import Enum
from typing import NamedTuple

_LONGEST_LABEL = 60
_MOST_WORDS = 5
_WORD = re.compile(r"[^\W_]+")


class Statistic(Enum):
    """What a row may hold of others."""

    SUM = "totals"
    MEAN = "averages"
    MEDIAN = "medians"
    MINIMUM = "minima"
    MAXIMUM = "maxima"
    COUNT = "counts"
    SPREAD = "deviations"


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
    words = _WORD.findall(cell.lower()) if len(cell) <= _LONGEST_LABEL else []
    if not 0 < len(words) <= _MOST_WORDS:
        return None
    for part in (words[:2], words[-2:], words[:1], words[-1:]):
        if statistic := _STATISTICS.get(word := " ".join(part)):
            # `Total (net)` is as bare as `Total`.
            is_bare = part in (words, _WORD.findall(cell.lower().partition("(")[0]))
            return Label(statistic, word, is_bare)
    return None
