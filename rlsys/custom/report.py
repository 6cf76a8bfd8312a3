"""What the report of a run or sweep on a user's environment shows."""

from pathlib import Path

from matplotlib.figure import Figure

from rlsys.storage import RESULTS, read_json
from rlsys.system.report import Curve, Table, draw_curves, read_histories

_CURVES = (
    Curve("dev/reward", "Held-out reward of the first choice", is_share=False),
    Curve("dev/beam_reward", "Held-out reward of the beam's best", is_share=False),
    Curve("memory/coverage", "Training problems with a rewarded episode"),
    Curve("learner/memory_mass", "Policy's probability on its memory"),
)


def report_parts(folder: Path) -> dict[str, Table | Figure]:
    results = (
        {"Results": read_json(folder / RESULTS)["table"]} if (folder / RESULTS).exists() else {}
    )
    return results | {"Learning curves": draw_curves(read_histories(folder), _CURVES)}
