"""Sweeps and reports of any task."""

from pathlib import Path
from typing import Any

from rlsys.custom import report as custom_report
from rlsys.custom import sweep as custom_sweep
from rlsys.parser import frontier as parser_frontier
from rlsys.parser import report as parser_report
from rlsys.parser import sweep as parser_sweep
from rlsys.parser.sweep_plan import FrontierPlan
from rlsys.qa import report as qa_report
from rlsys.qa import results as qa_results
from rlsys.qa import sweep as qa_sweep
from rlsys.qa.sweep_plan import SweepPlan
from rlsys.settings import read_toml, validated
from rlsys.storage import RUN_FILE, StorageError, read_json
from rlsys.system.report import Table, write_report_page
from rlsys.system.tuning import Site, SweepError

AnyPlan = SweepPlan | FrontierPlan | custom_sweep.CustomPlan

_PLANS = {"parser": FrontierPlan, "custom": custom_sweep.CustomPlan}
_REPORTS = {"qa": qa_report, "parser": parser_report, "custom": custom_report}


def read_sweep(path: Path) -> AnyPlan:
    """Read a sweep's file, whose `.toml` may be left off. Its paths start from its folder."""
    if not path.exists() and Path(f"{path}.toml").exists():
        path = Path(f"{path}.toml")
    values = read_toml(path)
    for key in ("data", "grammar"):
        if isinstance(values.get(key), str):
            values[key] = path.parent / values[key]
    kind: Any = _PLANS.get(str(values.get("task")), SweepPlan)
    return validated(kind, values, path)


def run_sweep(
    plan: AnyPlan, out: Path, data: Path | None, grammar: Path | None, site: Site
) -> Table:
    """Run or resume a sweep, and return its table of results."""
    if isinstance(plan, FrontierPlan):
        return parser_frontier.table_of(parser_sweep.run_sweep(plan, out, data, grammar, site))
    if grammar:
        raise SweepError('--grammar is for a sweep whose file says task = "parser"')
    if isinstance(plan, SweepPlan):
        return qa_results.table_of(qa_sweep.run_sweep(plan, out, data, site))
    if data or plan.data or plan.test:
        raise SweepError("an environment makes its own problems, so it takes no data or test split")
    return custom_sweep.run_sweep(plan, out, site)


def write_report(folder: Path) -> Path:
    if not (folder / RUN_FILE).is_file():
        raise StorageError(f"{folder} is not a run or a sweep: it has no {RUN_FILE}")
    identity = read_json(folder / RUN_FILE)
    task = _REPORTS[identity["kind"].split()[0]]
    return write_report_page(folder, identity, task.report_parts(folder))
