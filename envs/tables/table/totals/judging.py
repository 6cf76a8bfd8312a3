"""Weighing a row's label, its place and its figures, to tell a summary from data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.conventions import Conventions
from rlsys.envs.tables.table.totals.figures import BLANK, Columns, Figures
from rlsys.envs.tables.table.totals.labels import Label, Statistic, label_of
from rlsys.envs.tables.table.views import View

_NEAR_ROWS = 100
_MOST_EDGE_ROWS = 12
_MOST_JUDGED = 12
_GRADE = re.compile(
    r"good|poor|bad|excellent|high|low|small|large|short|tall|(?:above|below) average", re.I
)
_MIDDLE_GRADE = re.compile(r"medium|moderate|normal|mid(?:dle)?", re.I)
_EXTREMES = (Statistic.MINIMUM, Statistic.MAXIMUM, Statistic.COUNT)


class Summary(NamedTuple):
    """A row that is taken for a statistic of others."""

    statistic: Statistic
    is_sure: bool = True


def find_totals(
    columns: Columns, lines: Sequence[int], conventions: Conventions
) -> tuple[dict[int, LeftOut], list[Ambiguity]]:
    """The rows that sum up others, and the columns on which an undecided row bears."""
    left_out: dict[int, LeftOut] = {}
    reasons: dict[int, str] = {}
    found = {} if conventions.totals == "keep" else summary_rows(columns)
    for row, (statistic, is_sure) in sorted(found.items()):
        cells = [column[row] for column in columns]
        place = f"line {lines[row]}" if lines else f"row {row + 1} below the header"
        kind = f"a row of {statistic.value}"
        left_out[row] = LeftOut(place, kind, cells, range(len(columns)))
        if not is_sure and conventions.totals is None:
            reason = (
                f"{place.capitalize()} ({next(filter(None, cells))[:40]!r}) could be {kind}, or "
                "data. Pass --totals drop to leave it out, or --totals keep."
            )
            reasons |= {column: reason for column, cell in enumerate(cells) if cell}
    return left_out, [
        Ambiguity(column, ~View(0), reason, is_about_rows=True)
        for column, reason in reasons.items()
    ]


def summary_rows(columns: Columns) -> dict[int, Summary]:
    with np.errstate(all="ignore"):
        return _SummaryFinder(columns).find()


def _labelled_rows(columns: Columns) -> dict[int, tuple[int, Label]]:
    """The column and the label of each row that has one."""
    found: dict[int, tuple[int, Label]] = {}
    for place, column in enumerate(columns):
        # A column that has subtotals has one near its top or its bottom.
        texts = {*column[:_NEAR_ROWS], *column[-_NEAR_ROWS:]}
        labels = {text: label for text in texts if (label := label_of(text))}
        if len(column) > 2 * _NEAR_ROWS and (labels or place == 0):
            words = {"total", *(label.word.split()[-1] for label in labels.values())}
            others = filter(re.compile("|".join(words), re.IGNORECASE).search, set(column))
            labels |= {text: label for text in others if (label := label_of(text))}
        if labels and _are_grades(texts):
            labels = {t: own for t, own in labels.items() if own.statistic is Statistic.SUM}
        for row, text in enumerate(column if labels else ()):
            if text in labels and (row not in found or _rank(labels[text]) > _rank(found[row][1])):
                found[row] = place, labels[text]
    return found


def _are_grades(texts: set[str]) -> bool:
    """Whether `Average` would be the middle of a scale, such as that from `Good` to `Poor`."""
    return any(map(_GRADE.fullmatch, texts)) and not any(map(_MIDDLE_GRADE.fullmatch, texts))


def _rank(label: Label) -> tuple[bool, bool]:
    return label.says_total, label.is_bare


class _SummaryFinder:
    def __init__(self, columns: Columns) -> None:
        self._columns, self._height = columns, len(columns[0])
        self._figures = Figures(columns)
        self._labels = _labelled_rows(columns)
        self._unnamed = self._unnamed_rows()
        self._is_suspect = np.zeros(self._height, np.bool_)
        self._is_suspect[[*self._labels, *self._unnamed]] = True
        self._found: dict[int, Summary] = {}

    def find(self) -> dict[int, Summary]:
        if self._is_suspect.all():
            return {}
        alike = defaultdict(list)
        for row, column_and_label in sorted(self._labels.items()):
            alike[column_and_label].append(row)
        # A row that only sounds like a summary is a term of the real ones, so a second round
        # counts all that the first has not left out.
        for is_data in (~self._is_suspect, np.ones(self._height, np.bool_)):
            for rows in (*alike.values(), self._unnamed):
                is_data[list(self._found)] = False
                if rows := [row for row in rows if row not in self._found]:
                    self._by_figures(rows, is_data)
        for row in sorted(self._labels.keys() - self._found.keys()):
            if summary := self._by_looks(row):
                self._found[row] = summary
        for row in (self._height - 1, 0):
            if not self._found and (summary := self._by_figures_alone(row)):
                self._found[row] = summary
        return self._found

    def _unnamed_rows(self) -> list[int]:
        """Those with no cell where the others have their names, or else their numbers."""
        if not self._figures.amount_columns or len(self._columns) < 2:
            return []
        cells = self._columns[next(iter(self._figures.name_columns), 0)]
        blanks = set(filter(BLANK.fullmatch, {*cells[:_NEAR_ROWS], *cells[-_NEAR_ROWS:]}))
        rows = (row for row, cell in enumerate(cells if blanks else ()) if cell in blanks)
        return [row for row in rows if row not in self._labels]

    def _by_figures(self, rows: Sequence[int], is_data: Flags) -> None:
        """Judge rows that have one label in one column, or no label at all."""
        label = self._labels[rows[0]][1] if rows[0] in self._labels else None
        statistic = label.statistic if label else Statistic.SUM
        judged = [*rows[: -1 : 1 + len(rows) // _MOST_JUDGED], rows[-1]]
        held = [row for row in judged if len(rows) > 1 and self._holds(row, statistic, is_data)]
        if held:
            held += [row for row in judged if row not in held and self._is_of_one_row(row)]
        # Subtotals bear one another out. Few rows of a real category match by chance.
        if len(held) > 1 and 3 * len(held) >= 2 * len(judged):
            are_all = len(judged) < len(rows) or (label and label.is_bare)
            self._found |= dict.fromkeys(rows if are_all else held, Summary(statistic))
        elif len(rows) < 3 or not label or label.says_total:
            judge = self._judge_labelled if label else self._judge_unnamed
            for row in rows if len(rows) < 3 else filter(self._is_at_edge, rows):
                if summary := judge(row, is_data):
                    self._found[row] = summary

    def _holds(self, row: int, statistic: Statistic, is_data: Flags) -> bool:
        # `Real Media` and `All-Africa Games` are names.
        is_phrase = row in self._labels and not any(_rank(self._labels[row][1]))
        if is_phrase and self._named_columns(row):
            return False
        if statistic is not Statistic.SUM and self._has_name(row):
            return False
        return self._figures.match(row, statistic, is_data).columns > 0

    def _is_of_one_row(self, row: int) -> bool:
        """Whether it repeats the figures of a group that is just the row above."""
        is_single = row == 1 or (row > 1 and self._is_suspect[row - 2])
        return is_single and not self._is_suspect[row - 1] and self._figures.are_equal(row, row - 1)

    def _judge_labelled(self, row: int, is_data: Flags) -> Summary | None:
        label = self._labels[row][1]
        summary, is_sum = Summary(label.statistic), label.statistic is Statistic.SUM
        is_placed = self._is_at_edge(row) or row - 1 in self._found
        has_name = self._has_name(row)
        # Any middling figure is near a mean, and `Media` or `SD` may be part of a name.
        if not is_sum and (has_name or not is_placed):
            return None
        match = self._figures.match(row, label.statistic, is_data)
        if not match.columns:
            # The total of rates is their mean.
            is_of_rates = is_sum and label.is_bare and is_placed and not has_name
            mean = is_of_rates and self._figures.match(row, Statistic.MEAN, is_data)
            return summary if mean and (mean.digits > 2 or label.word == "overall") else None
        if self._named_columns(row):  # As a row of a category called `All` has.
            column = self._columns[self._labels[row][0]]
            is_the_total = label.says_total and is_placed and column.count(column[row]) == 1
            is_likely = is_the_total and (match.terms > 2 or match.digits > 1)
            return summary if is_likely or match.digits > 2 + has_name else None
        if label.says_total or self._has_gaps(row):
            return summary
        if is_sum:
            return summary if is_placed or match.is_beyond_chance else None
        is_alone = not self._is_suspect[[row - 1, (row + 1) % self._height]].any()
        if label.statistic in _EXTREMES and is_alone and match.columns < 2:
            # Max may be a person whose score is a tie.
            is_sure = label.word not in ("max", "min")
            return summary._replace(is_sure=is_sure) if row and label.is_bare else None
        return summary

    def _judge_unnamed(self, row: int, is_data: Flags) -> Summary | None:
        names = (self._columns[column][row] for column in self._figures.name_columns)
        is_placed = self._is_at_edge(row) and all(map(BLANK.fullmatch, names))
        match = self._figures.match(row, Statistic.SUM, is_data)
        if match.digits > 3 and not self._has_name(row):
            return Summary(Statistic.SUM)
        if not is_placed:
            return None
        is_most = 2 * match.columns > len(self._figures.claimed_columns(row))
        if match.digits > 2 or (is_most and len(self._unnamed) < 4):
            return Summary(Statistic.SUM)
        mean = self._figures.match(row, Statistic.MEAN, is_data)
        is_mean = mean.digits > 2 or (mean.columns and row - 1 in self._found)
        return Summary(Statistic.MEAN) if is_mean else None

    def _by_looks(self, row: int) -> Summary | None:
        """Judge a row whose figures do not bear its label out. They may be stale, or absent."""
        column, label = self._labels[row]
        summary, is_at_edge = Summary(label.statistic), self._is_at_edge(row)
        if label.says_subtotal:
            return summary
        if not (is_at_edge or label.says_total) or self._has_name(row):
            return None
        if is_at_edge and row - 1 in self._found and not self._named_columns(row):
            return summary
        is_merged = sum(cells[row] == self._columns[column][row] for cells in self._columns) > 1
        if label.says_total and is_merged and self._figures.amount_columns:
            return summary
        has_gaps = self._has_gaps(row)
        if label.is_bare and has_gaps and (label.says_total or (row and len(label.word) > 3)):
            return summary
        if self._named_columns(row) and not has_gaps:
            return None
        if label.statistic is Statistic.MEAN and row:
            # It may be weighted.
            claims = self._figures.claims(row, ~self._is_suspect)
            is_near = any(abs(claim - terms.mean()) < abs(claim) / 20 for _, claim, terms in claims)
            is_named = label.is_bare or self._columns[column][row].lower().startswith("weighted")
            return Summary(label.statistic, not label.is_bare) if is_near and is_named else None
        return self._by_size(row, has_gaps) if label.says_total and is_at_edge else None

    def _by_size(self, row: int, has_gaps: bool) -> Summary | None:
        """A total may be roughly rounded, or take in rows that are not listed."""
        is_near = is_large = is_rate = False
        for column, claim, terms in self._figures.claims(row, ~self._is_suspect):
            total, largest = terms.sum(), terms.max()
            is_near |= abs(claim - total) <= min(0.1 * claim, (claim - largest) / 2)
            is_large |= claim > min(1.5 * largest, (largest + total) / 2) >= largest > 0
            is_rate |= "%" in self._columns[column][row] and terms.min() <= claim <= largest
        is_bare = self._labels[row][1].is_bare
        if (is_bare and (is_near or is_rate)) or (
            is_large and (has_gaps or row + 1 in self._labels)
        ):
            return Summary(Statistic.SUM)
        return Summary(Statistic.SUM, is_sure=False) if is_large and is_bare and row else None

    def _by_figures_alone(self, row: int) -> Summary | None:
        """Judge a first or last row whose name, such as `World`, does not say what it is."""
        if self._height < 3 or not self._figures.may_be_sum(row):
            return None
        match = self._figures.match_with(row, Statistic.SUM, np.delete(range(self._height), row))
        if match.columns > 1 and match.digits >= 6:
            return Summary(Statistic.SUM)
        is_most = 2 * match.columns >= len(self._figures.amount_columns)
        if match.terms < 4 or match.digits < 2 or not is_most:
            return None
        # With a date and a payer, it may be a payment that settles the rows above.
        names = sum(not BLANK.fullmatch(self._columns[c][row]) for c in self._figures.name_columns)
        return Summary(Statistic.SUM, is_sure=match.is_beyond_chance and names < 2)

    def _is_at_edge(self, row: int) -> bool:
        """Whether only a few rows lie above it, or below it, and all may be summaries."""
        sides = self._is_suspect[:row], self._is_suspect[row + 1 :]
        return any(len(side) < _MOST_EDGE_ROWS and side.all() for side in sides)

    def _has_name(self, row: int) -> bool:
        """Whether it names a thing of its own, and not a group that other rows belong to."""
        near = slice(max(row - _NEAR_ROWS, 0), row + _NEAR_ROWS)
        return any(cells[near].count(cells[row]) == 1 for cells in self._named_columns(row))

    def _named_columns(self, row: int) -> list[Sequence[str]]:
        """Those in which it has a name beside its label."""
        end = len(self._columns)
        if row in self._labels and self._labels[row][1].says_total:
            end = self._labels[row][0]  # What follows may be a remark, as in `Total, 5 seasons`.
        columns = (self._columns[column] for column in self._figures.name_columns if column < end)
        return [c for c in columns if not BLANK.fullmatch(c[row]) and not label_of(c[row])]

    def _has_gaps(self, row: int) -> bool:
        """Whether it lacks a cell that nearly all rows of data have."""
        rows = np.flatnonzero(~self._is_suspect)[:_NEAR_ROWS].tolist()
        return any(
            10 * sum(bool(BLANK.fullmatch(cells[other])) for other in rows) < len(rows)
            for cells in self._columns
            if BLANK.fullmatch(cells[row])
        )
