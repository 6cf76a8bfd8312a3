"""What the report of a table QA run or sweep shows."""

from pathlib import Path

from rlsys.qa.results import table_of
from rlsys.reports.parts import (
    Curve,
    Parts,
    draw_curves,
    read_histories,
    read_results,
    shared_parts,
)

_POLICY_COLUMNS = ("policy", "steps", "held-out accuracy", "coverage", "most lag")
_CURVES = (
    Curve("dev/accuracy", "Held-out accuracy"),
    Curve("memory/coverage", "Training questions with a rewarded program"),
    Curve("learner/memory_mass", "Policy's probability on its memory"),
    Curve("learner/entropy", "Entropy along a program (nats)", is_share=False),
)


def report_parts(folder: Path) -> Parts:
    histories = {
        name: epochs
        for name, epochs in read_histories(folder).items()
        if "memory/coverage" in epochs[0]
    }
    parts: Parts = shared_parts(folder)
    if "rows" in (results := read_results(folder)):
        parts["Results (%, mean ± standard deviation)"] = table_of(results)
    by_policy = [_final_figures(name, epochs[-1]) for name, epochs in histories.items()]
    parts["Each policy after its last whole epoch"] = [_POLICY_COLUMNS, *by_policy]
    parts["Learning curves"] = draw_curves(histories, _CURVES)
    return parts


def _final_figures(name: str, epoch: dict[str, float]) -> list[str]:
    accuracy = f"{epoch['dev/accuracy']:.1%}" if "dev/accuracy" in epoch else ""
    return [
        name,
        f"{epoch['step']:.0f}",
        accuracy,
        f"{epoch['memory/coverage']:.1%}",
        f"{epoch['actors/max_policy_lag']:.0f}",
    ]
