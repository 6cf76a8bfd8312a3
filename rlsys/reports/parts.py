"""The parts of a report that every task has: tables, learning curves and the page."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rlsys.reports.pages import render, write_page
from rlsys.reports.tables import TextTable
from rlsys.storage import read_json
from rlsys.storage.folders import HISTORY, RESULTS, read_history

Parts = dict[str, TextTable | Figure]
Histories = dict[str, list[dict[str, float]]]


class Curve(NamedTuple):
    metric: str
    title: str
    is_share: bool = True


def read_results(folder: Path) -> dict[str, Any]:
    """They are empty until the run or sweep has ended."""
    return read_json(folder / RESULTS) if (folder / RESULTS).exists() else {}


def shared_parts(folder: Path) -> Parts:
    """The table of results, if the task has no form of its own for it, and the failed trials."""
    results = read_results(folder)
    parts: Parts = {"Results": results["table"]} if "table" in results else {}
    if failures := results.get("failures"):
        parts["Failed trials"] = [("trial", "cause"), *failures.items()]
    return parts


def plain_report(folder: Path, curves: Sequence[Curve] = ()) -> Parts:
    """The results, and these curves or else those of the first metrics that were logged."""
    histories = read_histories(folder)
    names = dict.fromkeys(name for epochs in histories.values() for name in epochs[0])
    shown = [name for name in names if name.startswith(("dev/", "memory/", "learner/"))]
    curves = curves or [Curve(name, name, is_share=False) for name in shown[:4]]
    return shared_parts(folder) | {"Learning curves": draw_curves(histories, curves)}


def read_histories(folder: Path) -> Histories:
    """The epochs of each run within the folder, by the path to it."""
    return {
        "/".join(path.parent.relative_to(folder).parts).removeprefix("policies/")
        or "policy": epochs
        for path in sorted(folder.rglob(HISTORY), key=lambda path: (len(path.parts), path))
        if (epochs := read_history(path.parent))
    }


def draw_curves(histories: Histories, curves: Sequence[Curve]) -> Figure:
    """Up to four curves, with one colour for the runs that share a folder."""
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    groups = {name: name.rpartition("/")[0] or name for name in histories}
    colours = {group: f"C{index}" for index, group in enumerate(dict.fromkeys(groups.values()))}
    legend = {}
    for axes, curve in zip(figure.subplots(2, 2).flat, curves, strict=False):
        for name, epochs in histories.items():
            if curve.metric in epochs[0]:
                steps, values = ([epoch[key] for epoch in epochs] for key in ("step", curve.metric))
                colour = colours[groups[name]]
                (legend[groups[name]],) = axes.plot(steps, values, ".-", color=colour, linewidth=1)
        axes.set(title=curve.title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
        if curve.is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    if legend:
        figure.legend(
            legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False
        )
    return figure


def write_report_page(folder: Path, identity: dict[str, Any], parts: Parts) -> Path:
    """Write `report.html`, with each part under its heading."""
    page = render(
        "report.html",
        title=f"{folder.resolve().name}: {identity['kind']}",
        parts={
            name: _svg(part) if isinstance(part, Figure) else part for name, part in parts.items()
        },
        settings=json.dumps(identity["settings"], indent=2),
    )
    write_page(folder / "report.html", page)
    return folder / "report.html"


def _svg(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return base64.b64encode(image.getvalue()).decode()
