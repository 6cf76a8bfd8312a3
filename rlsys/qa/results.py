"""The table of figures that a finished run or sweep leaves."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rlsys.reports.tables import TextTable, mean_and_spread, without_empty_columns

_FIGURES = ("dev", "dev gain", "test", "test gain", "beam oracle", "calibration error")

# The fields of `Grades`, by split.
SplitGrades = dict[str, dict[str, Any]]


class ResultRow(NamedTuple):
    """One system, with each figure's value in each run, in percent. Gains are the ranker's.

    The beam oracle and the calibration error are on test if that was graded, else on dev.
    """

    arm: str
    system: str
    figures: dict[str, list[float]]

    @classmethod
    def of(
        cls, arm: str, system: str, runs: Sequence[tuple[SplitGrades, SplitGrades]]
    ) -> "ResultRow":
        """From each run's grades and, if it has a ranker, its grades without."""
        figures: dict[str, list[float]] = {}
        for grades, alone in runs:
            values = {}
            for split, marks in grades.items():
                values[split] = marks["accuracy"]
                values["beam oracle"] = marks["oracle_accuracy"]
                if alone:
                    values[f"{split} gain"] = marks["accuracy"] - alone[split]["accuracy"]
                    values["calibration error"] = marks["calibration_error"]
            for key, value in values.items():
                figures.setdefault(key, []).append(100 * value)
        return cls(arm, system, figures)

    def cells(self) -> list[str]:
        runs = max(map(len, self.figures.values()), default=0)
        figures = (mean_and_spread(self.figures.get(key, []), 1) for key in _FIGURES)
        return [self.arm, self.system, str(runs), *figures]


def as_results(rows: Iterable[ResultRow]) -> dict[str, Any]:
    return {"rows": [row._asdict() for row in rows]}


def table_of(results: dict[str, Any]) -> TextTable:
    """The means and standard deviations."""
    rows = (ResultRow(**row).cells() for row in results["rows"])
    return without_empty_columns([["arm", "system", "runs", *_FIGURES], *rows])
