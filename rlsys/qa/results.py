"""The table of figures that a finished run or sweep leaves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rlsys.storage import RESULTS, read_json, write_json
from rlsys.system.figures import mean_and_spread

_FIGURES = ("dev", "dev gain", "test", "test gain", "beam oracle", "calibration error")

# The fields of `Grades`, by split.
SplitGrades = dict[str, dict[str, Any]]


class Row(NamedTuple):
    """One system, with each figure's value in each run, in percent. Gains are the ranker's.

    The beam oracle and the calibration error are on test if that was graded, else on dev.
    """

    arm: str
    system: str
    figures: dict[str, list[float]]

    @classmethod
    def of(cls, arm: str, system: str, runs: Sequence[tuple[SplitGrades, SplitGrades]]) -> "Row":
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


def write_results(folder: Path, rows: Sequence[Row]) -> None:
    write_json(folder / RESULTS, {"rows": [row._asdict() for row in rows]})


def read_results(folder: Path) -> list[Row]:
    return [Row(**row) for row in read_json(folder / RESULTS)["rows"]]


def table_of(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    """A header and rows of means and standard deviations, without the empty columns."""
    columns = zip(["arm", "system", "runs", *_FIGURES], *(row.cells() for row in rows), strict=True)
    return list(zip(*(column for column in columns if any(column[1:])), strict=True))
