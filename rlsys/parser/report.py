"""What the report of a parser's run or sweep shows."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rlsys.parser.evaluation import ParserGrades
from rlsys.parser.frontier import GRADE_COLUMNS, Point, cells_of, pareto, points_of, table_of
from rlsys.reports.parts import (
    Curve,
    Parts,
    draw_curves,
    read_histories,
    read_results,
    shared_parts,
)

_CURVES = (
    Curve("dev/recall", "Held-out recall"),
    Curve("dev/pops", "Held-out pops", is_share=False),
    Curve("dev/reward", "Held-out recall − λ · time", is_share=False),
    Curve("actors/oracle_share", "The oracle's share of the steps"),
)
_COSTS = {"pops": "pops", "pushes": "pushes", "cpu_ms": "CPU ms, with features and coarse passes"}
_SHOWN_RECALL = 0.15


def report_parts(folder: Path) -> Parts:
    parts, results = shared_parts(folder), read_results(folder)
    if points := points_of(results):
        parts["Pareto frontiers"] = draw_frontiers(points)
        parts["Means for a sentence"] = table_of(points)
    if decoders := results.get("decoders"):
        rows = [(name, *cells_of(ParserGrades(**grades))) for name, grades in decoders.items()]
        parts["Means for a held-out sentence"] = [("decoder", *GRADE_COLUMNS), *rows]
    if histories := read_histories(folder):
        parts["Learning curves"] = draw_curves(histories, _CURVES)
    return parts


def draw_frontiers(points: Sequence[Point]) -> Figure:
    """Each system's frontier of recall against each cost. Hollow points are off the frontier."""
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    systems = list(dict.fromkeys(point.system for point in points))
    panels = figure.subplots(1, len(_COSTS), sharey=True)
    for axes, (cost, title) in zip(panels, _COSTS.items(), strict=True):
        for number, system in enumerate(systems):
            measured = [point for point in points if point.system == system]
            colour = "black" if system == "chart" else f"C{number}"
            style = {"color": colour, "marker": "osD^v"[number // 10 % 5], "markersize": 4}
            axes.plot(*_coordinates(measured, cost), linestyle="", markerfacecolor="none", **style)
            width = 2 if measured[0].dev else 1
            axes.plot(
                *_coordinates(pareto(measured, cost), cost), label=system, linewidth=width, **style
            )
        axes.set(xscale="log", xlabel=title)
        axes.spines[["top", "right"]].set_visible(False)
    recalls = [point.sample.recall for point in points]
    # A system that failed outright would squeeze all the others into one line.
    lowest = max(min(recalls), max(recalls) - _SHOWN_RECALL)
    panels[0].set(ylabel="labelled recall", ylim=(lowest - 0.005, max(recalls) + 0.005))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _coordinates(points: Sequence[Point], cost: str) -> tuple[list[float], list[float]]:
    return [getattr(p.sample, cost) for p in points], [p.sample.recall for p in points]
