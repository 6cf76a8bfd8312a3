"""Sweeps and reports of either task."""

from pathlib import Path

from rlsys.parser import frontier as parser_frontier
from rlsys.parser import report as parser_report
from rlsys.parser import sweep as parser_sweep
from rlsys.parser.sweep_plan import FrontierPlan
from rlsys.qa import report as qa_report
from rlsys.qa import results as qa_results
from rlsys.qa import sweep as qa_sweep
from rlsys.qa.sweep_plan import SweepPlan
from rlsys.storage import RUN_FILE, StorageError, read_json
from rlsys.system.report import Table, write_report_page
from rlsys.system.settings import read_toml, validated
from rlsys.system.tuning import SweepError


def read_sweep(path: Path) -> SweepPlan | FrontierPlan:
    """Read a sweep's file, whose `.toml` may be left off. Its paths start from its folder."""
    if not path.exists() and Path(f"{path}.toml").exists():
        path = Path(f"{path}.toml")
    values = read_toml(path)
    for key in ("data", "grammar"):
        if isinstance(values.get(key), str):
            values[key] = path.parent / values[key]
    if values.get("task") == "parser":
        return validated(FrontierPlan, values, path)
    return validated(SweepPlan, values, path)


def run_sweep(
    plan: SweepPlan | FrontierPlan, out: Path, data: Path | None, grammar: Path | None
) -> Table:
    """Run or resume a sweep, and return its table of results."""
    if isinstance(plan, FrontierPlan):
        return parser_frontier.table_of(parser_sweep.run_sweep(plan, out, data, grammar))
    if grammar:
        raise SweepError('--grammar is for a sweep whose file says task = "parser"')
    return qa_results.table_of(qa_sweep.run_sweep(plan, out, data))


def write_report(folder: Path) -> Path:
    if not (folder / RUN_FILE).is_file():
        raise StorageError(f"{folder} is not a run or a sweep: it has no {RUN_FILE}")
    identity = read_json(folder / RUN_FILE)
    task = parser_report if identity["kind"].startswith("parser") else qa_report
    return write_report_page(folder, identity, task.report_parts(folder))
