"""Rows that sum up other rows. As data they would count twice, and win every maximum."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.cells import numbers_in
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.summaries import (
    Label,
    Statistic,
    bears_out,
    label_of,
    significant_digits,
)
from rlsys.envs.tables.table.views import Column, View

_EDGE_ROWS = 100
_SAMPLED_ROWS = 12
_MOST_JUDGED = 24
_MOST_FIGURES = 1_000_000
_FIGURE = re.compile(r"[^\w]{0,3}(?:[A-Za-z]{1,3}\W{0,2})?\d[\d.,:' \xa0]*+\D{0,12}")
_DATE = re.compile(r"(?:1[89]|20)\d\d|\d+([-/.])\d+\1\d\d\d\d|[A-Za-z]+[- ]?\d+")
_BLANK = re.compile(r"[-–—\s]*")
_GRADE = re.compile(r"(?:very )?(?:good|poor|bad|high|low|excellent|(?:above|below) average)", re.I)
_REASONS = {
    Statistic.SUM: "a row of totals",
    Statistic.MEAN: "a row of averages",
    Statistic.MEDIAN: "a row of medians",
    Statistic.MINIMUM: "a row of minima",
    Statistic.MAXIMUM: "a row of maxima",
    Statistic.COUNT: "a row of counts",
    Statistic.SPREAD: "a row of deviations",
}

Columns = Sequence[Sequence[str]]


class Summary(NamedTuple):
    """A row that is taken for a statistic of others."""

    statistic: Statistic
    is_sure: bool


def find_totals(
    header: Sequence[str], columns: Columns, conventions: Conventions
) -> tuple[dict[int, LeftOut], list[Ambiguity]]:
    """The rows that sum up others, and the columns on which an undecided row bears."""
    left_out, reasons = {}, {}
    found = {} if conventions.totals == "keep" else summary_rows(columns)
    for row, (statistic, is_sure) in sorted(found.items()):
        cells = [column[row] for column in columns]
        place = f"row {row + 1} below the header"
        left_out[row] = LeftOut(place, _REASONS[statistic], cells, range(len(header)))
        if not is_sure and conventions.totals is None:
            reason = (
                f"Row {row + 1} below the header ({next(filter(None, cells))[:40]!r}) could be "
                f"{_REASONS[statistic]}, or data. Pass --totals drop to leave it out, or "
                "--totals keep."
            )
            reasons |= {column: reason for column, cell in enumerate(cells) if cell}
    return left_out, [Ambiguity(column, ~View(0), reason) for column, reason in reasons.items()]


def summary_rows(columns: Columns) -> dict[int, Summary]:
    if len(columns[0]) < 2:
        return {}
    with np.errstate(all="ignore"):
        return _SummaryFinder(columns).find()


def _numbers(texts: Sequence[str]) -> Floats:
    """[mark, row] with either decimal mark; NaN for none."""
    column = Column(texts)
    both = [column.shapes.read(partial(numbers_in, comma))[:, 0] for comma in (False, True)]
    return column.spread(np.column_stack(both)).T


class _Match(NamedTuple):
    """How far a row's figures are a statistic of some rows.

    Attributes:
        columns: In how many they are.
        digits: How many significant ones the distinct matching figures have.
        terms: The most that a matching figure has.
    """

    columns: int = 0
    digits: int = 0
    terms: int = 0

    @property
    def is_beyond_chance(self) -> bool:
        return self.digits >= 4 or (self.digits >= 3 and self.terms >= 4)


class _SummaryFinder:
    """Weighs each row's label, its place and its figures."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._height = columns, len(columns[0])
        self._numbers: dict[int, Floats] = {}
        self._found: dict[int, Summary] = {}
        rows = range(0, self._height, 1 + self._height // _SAMPLED_ROWS)
        self._samples = [
            [cell for row in rows if not _BLANK.fullmatch(cell := column[row])]
            for column in columns
        ]
        self._figure_columns = [c for c, cells in enumerate(self._samples) if _are_figures(cells)]
        self._name_columns = [
            c for c, cells in enumerate(self._samples) if cells and c not in self._figure_columns
        ]
        self._labels = self._find_labels()

    def find(self) -> dict[int, Summary]:
        alike = defaultdict(list)
        for row, (column, label) in sorted(self._labels.items()):
            alike[column, label].append(row)
        unnamed = self._unnamed_rows()
        suspects = np.zeros(self._height, np.bool_)
        suspects[[*self._labels, *unnamed]] = True
        if suspects.all():
            return {}
        # A row that only sounds like a summary is a term of the real ones, so a second round
        # counts all that the first has not left out.
        for is_first in (True, False):
            for rows in [*alike.values(), unnamed]:
                if rows := [row for row in rows if row not in self._found]:
                    is_data = ~suspects if is_first else np.ones(self._height, np.bool_)
                    is_data[list(self._found)] = False
                    self._judge_alike(rows, is_data)
        self._find_companions()
        for row in {0, self._height - 1} - self._labels.keys() - set(unnamed):
            if not self._found and (summary := self._judge_ordinary(row)):
                self._found[row] = summary
        return self._found

    def _find_labels(self) -> dict[int, tuple[int, Label]]:
        """The column and the label of each row that has one."""
        found: dict[int, tuple[int, Label]] = {}
        for place, column in enumerate(self._columns):
            # Where a column has subtotals, it has one near its top or its bottom.
            edges = {*column[:_EDGE_ROWS], *column[-_EDGE_ROWS:]}
            labels = {text: label for text in edges if (label := label_of(text))}
            if self._height > 2 * _EDGE_ROWS and (labels or place == 0):
                words = {"total", *(label.word for label in labels.values())}
                has_word = re.compile("|".join(words), re.IGNORECASE).search
                texts = filter(has_word, set(column))
                labels |= {text: label for text in texts if (label := label_of(text))}
            # Beside `Good` and `Poor`, `Average` is a grade.
            if labels and any(map(_GRADE.fullmatch, edges)):
                labels = {text: label for text, label in labels.items() if label.says_total}
            for row, text in enumerate(column if labels else ()):
                if text in labels and (row not in found or _outranks(labels[text], found[row][1])):
                    found[row] = place, labels[text]
        return found

    def _unnamed_rows(self) -> list[int]:
        """Those with no cell where the others have their names."""
        if not self._name_columns or not self._figure_columns:
            return []
        first, *others = (self._columns[column] for column in self._name_columns)
        edges = {*first[:_EDGE_ROWS], *first[-_EDGE_ROWS:]}
        blanks = set(filter(_BLANK.fullmatch, edges))
        rows = [row for row, cell in enumerate(first if blanks else ()) if cell in blanks]
        for column in others:
            rows = [row for row in rows if _BLANK.fullmatch(column[row])]
        return [row for row in rows if row not in self._labels]

    def _judge_alike(self, rows: Sequence[int], is_data: Flags) -> None:
        """Judge rows that have one label in one column, or none at all."""
        judged = [*rows[: -1 : 1 + len(rows) // _MOST_JUDGED], rows[-1]]
        verdicts = {}
        for row in judged:
            others = is_data.copy()
            others[row] = False
            judge = self._judge_labelled if row in self._labels else self._judge_unnamed
            if summary := judge(row, others, len(rows)):
                verdicts[row] = summary
        sure = [summary for summary in verdicts.values() if summary.is_sure]
        is_bare = rows[0] not in self._labels or self._labels[rows[0]][1].is_bare
        # The subtotal of a single row proves nothing, but follows the others.
        if len(sure) > 1 and 2 * len(sure) >= len(judged) and (is_bare or len(judged) < len(rows)):
            verdicts = dict.fromkeys(rows, sure[0])
        elif len(rows) > 2 and len(verdicts) == 1:
            # One match among many rows of a category is chance.
            verdicts = {
                row: s for row, s in verdicts.items() if self._is_at_edge(row) and s.is_sure
            }
        self._found |= verdicts

    def _judge_labelled(self, row: int, is_data: Flags, alike: int) -> Summary | None:
        column, label = self._labels[row]
        sure, unsure = Summary(label.statistic, True), Summary(label.statistic, False)
        cells = [cells[row] for cells in self._columns]
        is_merged = label.says_total and cells.count(cells[column]) > 1
        if label.says_subtotal or (is_merged and self._figure_columns):
            return sure
        has_name = self._has_name(row, column if label.says_total else len(cells), is_data)
        has_gaps = self._has_gaps(row, is_data)
        is_at_edge = self._is_at_edge(row)
        if label.statistic is not Statistic.SUM:
            # `Media` and `SD` are parts of names, and any middling figure is near a mean.
            is_placed = is_at_edge or self._follows_summary(row) or alike > 1
            if has_name or not is_placed:
                return None
        match = self._match(row, label.statistic, is_data)
        if not match.columns and label.statistic is Statistic.SUM and label.is_bare and is_at_edge:
            # The total of rates is their mean.
            match = self._match(row, Statistic.MEAN, is_data) if not has_name else match
        if not match.columns and label.says_total and not label.is_bare and has_gaps:
            match = self._match(row, Statistic.COUNT, is_data)
        if match.columns:
            is_extreme = label.statistic in (Statistic.MINIMUM, Statistic.MAXIMUM, Statistic.COUNT)
            if has_name:
                return sure if match.is_beyond_chance or alike > 1 else None
            if label.says_total or has_gaps or (match.is_beyond_chance and not is_extreme):
                return sure
            if not is_at_edge and not self._follows_summary(row):
                return sure if alike > 1 and not is_extreme else None
            # Max may be a person whose score is a tie.
            is_name = label.word in ("max", "min") or not label.is_bare
            is_alone = not self._follows_summary(row) and row + 1 not in self._labels
            if is_name and is_extreme and is_alone and match.columns < 2:
                return unsure if label.is_bare and row else None
            return sure
        if has_name or not (is_at_edge or (label.is_bare and label.says_total)):
            return None
        if label.is_bare and has_gaps and alike * 2 < self._height:
            return sure if label.says_total or (row > 0 and len(label.word) > 3) else None
        if not label.says_total or not is_at_edge:
            return None
        return self._judge_by_size(row, label, is_data, has_gaps)

    def _judge_by_size(self, row: int, label: Label, is_data: Flags, gaps: bool) -> Summary | None:
        """A total may be out of date, or take in rows that are not listed."""
        is_near = is_large = is_rate = False
        for column, claim, terms in self._claims(row, is_data):
            if claim > (largest := terms.max()) > 0:
                is_near |= abs(claim - terms.sum()) <= min(0.1 * claim, (claim - largest) / 2)
                is_large |= claim > min(1.5 * largest, (largest + terms.sum()) / 2)
            is_rate |= "%" in self._columns[column][row] and terms.min() <= claim <= largest
        if (is_near and label.is_bare) or (is_large and gaps) or (is_rate and label.is_bare):
            return Summary(Statistic.SUM, True)
        return Summary(Statistic.SUM, False) if is_large and label.is_bare and row else None

    def _judge_unnamed(self, row: int, is_data: Flags, alike: int) -> Summary | None:
        for statistic in (Statistic.SUM, Statistic.MEAN):
            match = self._match(row, statistic, is_data)
            is_placed = self._is_at_edge(row) or alike > 1
            if statistic is Statistic.MEAN:
                is_placed = self._follows_summary(row)
            if match.is_beyond_chance and (is_placed or statistic is Statistic.SUM):
                return Summary(statistic, True)
            if match.columns and is_placed:
                return Summary(statistic, True)
        return None

    def _judge_ordinary(self, row: int) -> Summary | None:
        """A first or last row whose name, such as `World`, does not say that it is a total."""
        is_data = np.arange(self._height) != row
        rows = [row, *np.flatnonzero(is_data)[:_SAMPLED_ROWS].tolist()]
        # Few rows get past this, so few tables have all their numbers read.
        samples = (_numbers([self._columns[c][r] for r in rows]) for c in self._figure_columns)
        if self._height < 3 or not any(
            (sample[:, 0] >= 0.95 * np.nansum(sample[:, 1:], axis=1)).any() for sample in samples
        ):
            return None
        match = self._match(row, Statistic.SUM, is_data)
        names = sum(not _BLANK.fullmatch(self._columns[c][row]) for c in self._name_columns)
        if match.columns > 1 and match.digits >= 6:
            return Summary(Statistic.SUM, True)
        if match.terms < 4 or match.digits < 2 or 2 * match.columns < len(self._figure_columns):
            return None
        return Summary(Statistic.SUM, match.is_beyond_chance and names < 2)

    def _find_companions(self) -> None:
        """Labelled rows that go on from a last total are summaries, whatever their figures."""
        for row in sorted(self._labels.keys() - self._found.keys()):
            label = self._labels[row][1]
            if self._follows_summary(row) and self._is_at_edge(row):
                self._found[row] = Summary(label.statistic, True)

    def _follows_summary(self, row: int) -> bool:
        return row - 1 in self._found

    def _is_at_edge(self, row: int) -> bool:
        """Whether only rows that may be summaries lie above it, or below it."""
        return any(
            all(other in self._labels or self._is_unnamed(other) for other in rows)
            for rows in (range(row), range(row + 1, self._height))
            if len(rows) < _SAMPLED_ROWS
        )

    def _is_unnamed(self, row: int) -> bool:
        cells = [self._columns[column][row] for column in self._name_columns]
        return bool(cells) and all(map(_BLANK.fullmatch, cells))

    def _has_name(self, row: int, end: int, is_data: Flags) -> bool:
        """Whether, before a column, it names a thing of its own and not a group of other rows."""
        for column in self._name_columns:
            cells = self._columns[column]
            if column >= end or _BLANK.fullmatch(cells[row]) or label_of(cells[row]):
                continue
            near = range(max(row - _EDGE_ROWS, 0), min(row + _EDGE_ROWS, self._height))
            if not any(cells[other] == cells[row] for other in near if other != row):
                return True
        return False

    def _has_gaps(self, row: int, is_data: Flags) -> bool:
        """Whether it lacks a cell that the rows of data all have."""
        rows = np.flatnonzero(is_data)[:_EDGE_ROWS].tolist()
        return any(
            10 * sum(bool(_BLANK.fullmatch(cells[other])) for other in rows) < len(rows)
            for cells in self._columns
            if _BLANK.fullmatch(cells[row])
        )

    def _match(self, row: int, statistic: Statistic, is_data: Flags) -> _Match:
        matches = [_Match()]
        for rows in self._spans(row, is_data):
            found = {
                column: (claim, len(terms))
                for column, claim, terms in self._claims(row, rows)
                if bears_out(statistic, claim, terms)
            }
            if found:
                claims, terms = zip(*found.values(), strict=True)
                digits = sum(map(significant_digits, set(claims)))
                matches.append(_Match(len(found), digits, max(terms)))
        return max(matches)

    def _spans(self, row: int, is_data: Flags) -> Iterator[Ints]:
        """The rows that it could sum up: all, some just above or below, or those of its kind."""
        rows = np.flatnonzero(is_data)
        yield rows
        place = int(np.searchsorted(rows, row))
        breaks = np.flatnonzero(np.diff(rows) > 1) + 1
        above, below = breaks[breaks < place].tolist(), breaks[breaks > place].tolist()
        for start in {0, *above[-_SAMPLED_ROWS:]} - ({0} if place == len(rows) else set()):
            yield rows[start:place]
        if place or below:
            yield rows[place : below[0] if below else len(rows)]
        alike = is_data.copy()
        for column in self._name_columns if row in self._labels else ():
            cell = self._columns[column][row]
            if cell and not label_of(cell):
                alike &= self._texts(column) == cell
        if 1 < alike.sum() < len(rows):
            yield np.flatnonzero(alike)

    def _texts(self, column: int) -> np.ndarray:
        return np.array(self._columns[column], object)

    def _claims(self, row: int, rows: Ints | Flags) -> Iterator[tuple[int, float, Floats]]:
        """Each of a row's figures, by either decimal mark, and the numbers of some other rows."""
        columns = [c for c in self._figure_columns if _FIGURE.fullmatch(self._columns[c][row])]
        for column in columns[-max(2, _MOST_FIGURES // self._height // 4) :]:
            if column not in self._numbers:
                both = _numbers(self._columns[column])
                self._numbers[column] = both[:1] if np.array_equal(*both, equal_nan=True) else both
            for numbers in self._numbers[column]:
                terms = numbers[rows]
                if len(terms := terms[~np.isnan(terms)]):
                    yield column, float(numbers[row]), terms


def _are_figures(cells: Sequence[str]) -> bool:
    """Whether cells are mostly amounts, and not names, years or dates."""
    figures = [cell for cell in cells if _FIGURE.fullmatch(cell)]
    return 2 * len(figures) >= len(cells) and not all(map(_DATE.fullmatch, figures))


def _outranks(label: Label, other: Label) -> bool:
    return (label.says_total, label.is_bare) > (other.says_total, other.is_bare)
