"""What the report of a table QA run or sweep shows."""

from pathlib import Path

from matplotlib.figure import Figure

from rlsys.qa.results import read_results, table_of
from rlsys.storage import RESULTS
from rlsys.system.report import Curve, Table, draw_curves, read_histories
from rlsys.system.run import Summary

_POLICY_COLUMNS = ("policy", "steps", "held-out accuracy", "coverage", "most lag")
_CURVES = (
    Curve("dev/accuracy", "Held-out accuracy"),
    Curve("memory/coverage", "Training questions with a rewarded program"),
    Curve("learner/memory_mass", "Policy's probability on its memory"),
    Curve("learner/entropy", "Entropy along a program (nats)", is_share=False),
)


def report_parts(folder: Path) -> dict[str, Table | Figure]:
    histories = {
        name: epochs
        for name, epochs in read_histories(folder).items()
        if "memory/coverage" in epochs[0]
    }
    parts: dict[str, Table | Figure] = {}
    if (folder / RESULTS).exists():
        parts["Results (%, mean ± standard deviation)"] = table_of(read_results(folder))
    by_policy = [_final_figures(name, epochs[-1]) for name, epochs in histories.items()]
    parts["Each policy after its last whole epoch"] = [_POLICY_COLUMNS, *by_policy]
    parts["Learning curves"] = draw_curves(histories, _CURVES)
    return parts


def _final_figures(name: str, epoch: Summary) -> list[str]:
    accuracy = f"{epoch['dev/accuracy']:.1%}" if "dev/accuracy" in epoch else ""
    return [
        name,
        f"{epoch['step']:.0f}",
        accuracy,
        f"{epoch['memory/coverage']:.1%}",
        f"{epoch['actors/max_policy_lag']:.0f}",
    ]
