"""The points that a parser sweep measures, and the frontiers that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rlsys.parser.evaluation import ParserGrades


@dataclass(frozen=True)
class Point:
    """One system at one value of λ or of its threshold.

    Attributes:
        sample: Its grades on the sentences that all points share, pooled over the folds.
        dev: Its grades on all of dev, out of fold; only of the points that can be picked.
        search: What a model needs in order to search in this way.
    """

    system: str
    setting: float | None
    sample: ParserGrades
    dev: ParserGrades | None
    search: dict[str, Any]

    def __str__(self) -> str:
        return self.system if self.setting is None else f"{self.system} at {self.setting:g}"


def points_of(results: dict[str, Any]) -> list[Point]:
    """The points in a sweep's results, if it has any."""
    return [
        Point(
            **point | {key: point[key] and ParserGrades(**point[key]) for key in ("sample", "dev")}
        )
        for point in results.get("points", ())
    ]


def pareto(points: Sequence[Point], cost: str) -> list[Point]:
    """The points that have more recall than all the cheaper ones, cheapest first."""
    best: list[Point] = []
    for point in sorted(points, key=lambda p: (getattr(p.sample, cost), -p.sample.recall)):
        if not best or point.sample.recall > best[-1].sample.recall:
            best.append(point)
    return best


def table_of(points: Sequence[Point]) -> list[tuple[str, ...]]:
    header = ("system", "λ or threshold", *GRADE_COLUMNS, "dev F1")
    return [
        header,
        *(
            (
                point.system,
                "" if point.setting is None else f"{point.setting:g}",
                *cells_of(point.sample),
                f"{100 * point.dev.f1:.1f}" if point.dev else "",
            )
            for point in points
        ),
    ]


GRADE_COLUMNS = ("recall", "F1", "pops", "pushes", "rule applications", "CPU ms", "fallbacks")


def cells_of(grades: ParserGrades) -> tuple[str, ...]:
    counts = (grades.pops, grades.pushes, grades.rule_applications)
    return (
        *(f"{100 * share:.1f}" for share in (grades.recall, grades.f1)),
        *(f"{count:,.0f}" for count in counts),
        f"{grades.cpu_ms:.2f}",
        f"{grades.fallbacks / grades.sentences:.1%}",
    )
