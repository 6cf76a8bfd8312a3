"""`rlsys sweep` for any task: reading its file, and running or resuming it."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from rlsys.console import log
from rlsys.distributed.cluster import joined, wait_for
from rlsys.distributed.placement import Placement
from rlsys.distributed.pool import Pool
from rlsys.learners.arithmetic import small_network_mode
from rlsys.local_ray import local_ray, machines, usable_cores
from rlsys.reports.tables import TextTable
from rlsys.settings import read_toml, validated
from rlsys.storage import read_json, write_json
from rlsys.storage.files import parse_json
from rlsys.storage.folders import RESULTS, RUN_FILE, Identity, begun_with, claim, differences
from rlsys.storage.remote import TrialStorage
from rlsys.sweep.plan import Plan
from rlsys.sweep.search import SearchPlan
from rlsys.sweep.trials import SweepError, TrialResources, TrialRunner
from rlsys.task import Source, Task, find_task
from rlsys.training.stage import Context

# Each of a pool's processes holds all the data, and more would mostly wait for that.
_MOST_POOL_TASKS = 16


class Sweep(NamedTuple):
    task: Task[Any, Any, Any]
    source: Source
    plan: Plan


class SweepResult(NamedTuple):
    """The table of the trials that ended well, and the cause of each other one, by its name."""

    table: TextTable
    failures: dict[str, str]


def read_sweep(path: Path | str, **sources: Any) -> Sweep:
    """Read a sweep's file, whose `.toml` may be left off. Its paths start from its folder.

    Args:
        sources: Such as `data`, in place of what the file says. None stands for not given.
    """
    path = Path(path)
    if not path.exists() and Path(f"{path}.toml").exists():
        path = Path(f"{path}.toml")
    values = read_toml(path)
    task = find_task(str(values.get("task", "qa")))
    kind: Any = task.Plan
    if not kind or values.keys() & {"settings", "search"}:
        kind = SearchPlan[task.Config]  # type: ignore[name-defined]
    given = {key: value for key, value in sources.items() if value is not None}
    keys = task.Source.model_fields
    for key in [*given, *(["test"] if values.get("test") else [])]:
        if key not in keys:
            raise SweepError(f"a sweep of the task {task.name} takes no {key}")
    in_file = {key: values[key] for key in keys if key in values}
    plan = validated(kind, {k: v for k, v in values.items() if k == "test" or k not in keys}, path)
    source = validated(task.Source, in_file, path).within(path.parent).model_copy(update=given)
    if "data" in keys and "data" not in in_file | given:
        log.warning("no --data was given, so this sweep runs on the small example set")
    return Sweep(task, source, plan)


@small_network_mode()
def run_sweep(
    sweep: Sweep, out: Path | str, address: str | None = None, storage: str | None = None
) -> SweepResult:
    """Run the trials that are not yet done, and write `results.json` and `model/`.

    Args:
        address: Of a Ray cluster. By default, the trials run on this machine.
        storage: An object store's URI, for nodes that do not all see `out`.
    """
    (task, source, plan), out = sweep, Path(out).absolute()
    with joined(address):
        _check_fit(plan.trial, on_cluster=bool(address))
        data = task.load_data(source.as_begun(begun_with(out)))
        plan.check(task, data)
        identity = {"kind": f"{task.name} sweep", **plan.fingerprints(task, data), "settings": plan}
        with claim(out, identity):
            store = _claim_storage(storage, identity, out) if storage else None
            if not (out / RESULTS).exists() or "failures" in read_json(out / RESULTS):
                with nullcontext() if address else local_ray(cpus=usable_cores()):
                    _run(task, plan, data, out, store, on_cluster=bool(address))
            results = read_json(out / RESULTS)
    return SweepResult(plan.table(results), results.get("failures", {}))


def _run(
    task: Task[Any, Any, Any],
    plan: Plan,
    data: Any,
    out: Path,
    storage: TrialStorage | None,
    on_cluster: bool,
) -> None:
    # On one machine, this process has a core of its own.
    spare = int(sum(cpus for cpus, _ in machines())) - (not on_cluster)
    context = Context(out, Pool(data, min(spare, _MOST_POOL_TASKS)), Placement(device="auto"))
    runner = TrialRunner(context, plan.trial, storage)
    if on_cluster:
        runner.check_nodes()
    results, model = plan.run(task, runner)
    if model:
        model.save(out / "model")
    write_json(out / RESULTS, results | ({"failures": runner.failures} if runner.failures else {}))


def _check_fit(trial: TrialResources, on_cluster: bool) -> None:
    """Tune would wait for ever for a trial that fits nowhere."""
    if on_cluster:
        wait_for([trial.bundle])
    elif not any(cpus >= trial.cpus and gpus >= trial.gpus for cpus, gpus in machines()):
        cpus, gpus = max(machines())
        raise SweepError(
            f"each trial asks for {trial.cpus} CPUs and {trial.gpus:g} GPUs, but the largest "
            f"machine has {cpus:g} and {gpus:g}. Lower them under [trial]."
        )


def _claim_storage(uri: str, identity: Identity, out: Path) -> TrialStorage:
    storage = TrialStorage(uri)
    if (stored := storage.read(RUN_FILE)) and differences(
        parse_json(stored, "--storage"), identity
    ):
        raise SweepError("--storage holds another sweep. Give each sweep a place of its own.")
    storage.write(RUN_FILE, (out / RUN_FILE).read_bytes())
    return storage
