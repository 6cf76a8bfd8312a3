"""The page that shows how a run or a sweep went."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rlsys.pages import render, write_page
from rlsys.qa.policy_run import HISTORY
from rlsys.qa.results import RESULTS, read_results, table_of
from rlsys.storage import RUN_FILE, StorageError, read_json

History = list[dict[str, float]]
_POLICY_COLUMNS = ("policy", "steps", "held-out accuracy", "coverage", "most lag")
_CURVES = {
    "dev/accuracy": "Held-out accuracy",
    "memory/coverage": "Training questions with a rewarded program",
    "learner/memory_mass": "Policy's probability on its memory",
    "learner/entropy": "Entropy along a program (nats)",
}


def write_report(folder: Path) -> Path:
    if not (folder / RUN_FILE).is_file():
        raise StorageError(f"{folder} is not a run or a sweep: it has no {RUN_FILE}")
    identity = read_json(folder / RUN_FILE)
    histories = {
        _name(path.parent.relative_to(folder)): epochs
        for path in sorted(folder.rglob(HISTORY), key=lambda path: (len(path.parts), path))
        if (epochs := read_json(path)["epochs"])
    }
    tables: list[tuple[str, Sequence[str], Sequence[Sequence[str]]]] = []
    if (folder / RESULTS).exists():
        header, *rows = table_of(read_results(folder))
        tables.append(("Results (%, mean ± standard deviation)", header, rows))
    by_policy = [_final_figures(name, epochs[-1]) for name, epochs in histories.items()]
    tables.append(("Each policy after its last whole epoch", _POLICY_COLUMNS, by_policy))
    page = render(
        "report.html",
        title=f"{folder.resolve().name}: {identity['kind']}",
        tables=tables,
        curves=base64.b64encode(_draw(histories)).decode(),
        settings=json.dumps(identity["settings"], indent=2),
    )
    write_page(folder / "report.html", page)
    return folder / "report.html"


def _name(relative: Path) -> str:
    return "/".join(relative.parts).removeprefix("policies/") or "policy"


def _final_figures(name: str, epoch: dict[str, float]) -> list[str]:
    accuracy = f"{epoch['dev/accuracy']:.1%}" if "dev/accuracy" in epoch else ""
    return [
        name,
        f"{epoch['step']:.0f}",
        accuracy,
        f"{epoch['memory/coverage']:.1%}",
        f"{epoch['actors/max_policy_lag']:.0f}",
    ]


def _draw(histories: dict[str, History]) -> bytes:
    """An SVG of the curves, with one colour for the policies of each arm."""
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    groups = {name: name.partition("/")[0] for name in histories}
    colours = {group: f"C{index}" for index, group in enumerate(dict.fromkeys(groups.values()))}
    legend = {}
    for axes, (metric, title) in zip(figure.subplots(2, 2).flat, _CURVES.items(), strict=True):
        for name, epochs in histories.items():
            if metric in epochs[0]:
                steps, values = ([epoch[key] for epoch in epochs] for key in ("step", metric))
                colour = colours[groups[name]]
                (legend[groups[name]],) = axes.plot(steps, values, ".-", color=colour, linewidth=1)
        axes.set(title=title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
        if metric != "learner/entropy":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    if legend:
        figure.legend(
            legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False
        )
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return image.getvalue()
