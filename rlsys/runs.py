"""Training, evaluating and reporting on a run of any task."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rlsys.console import log
from rlsys.distributed.cluster import wait_for
from rlsys.distributed.placement import Placement, on_cluster
from rlsys.distributed.pool import Pool
from rlsys.learners.arithmetic import small_network_mode
from rlsys.local_ray import local_ray
from rlsys.settings import Resources
from rlsys.storage import DESCRIPTION, StorageError, read_json, write_json
from rlsys.storage.folders import RESULTS, RUN_FILE, begun_with, claim
from rlsys.task import BUILT_IN, ConfigT, ModelT, Source, Task, find_task
from rlsys.training.loop import Limits
from rlsys.training.schedule import remove_scratch, run_stages
from rlsys.training.stage import Context, PausedError, TrainingStage, with_needs


@small_network_mode()
def train(
    task: Task[ConfigT, Any, ModelT],
    out: Path | str,
    source: Source,
    config: ConfigT,
    resources: Resources = Resources(),  # noqa: B008 (frozen)
) -> ModelT:
    """Train in the folder `out`, or resume what is there. Returns the best model so far."""
    out, limits = Path(out), Limits.of(resources)
    with on_cluster(resources):
        data = task.load_data(source.as_begun(begun_with(out)))
        config = task.resolve(config, data)
        stages = task.stages(config, data)
        identity = {"kind": f"{task.name} run", **task.fingerprints(data, config)}
        with claim(out, identity | {"settings": config}):
            if (out / "model" / DESCRIPTION).exists():
                log.info(f"{out} is already finished")
                return task.load_model(out, data)
            pays = task.pays_to_start_ray(config, data, resources.max_seconds or math.inf)
            most_actors = task.most_actors(config, data) if pays or resources.address else 0
            trained = (stage for stage in with_needs(stages) if isinstance(stage, TrainingStage))
            if not any(stage.is_data_parallel for stage in trained):
                resources = resources.model_copy(update={"learners": 0})
            placement = Placement.of(resources, most_actors)
            with local_ray(cpus=placement.total("CPU")) if placement.bundles else nullcontext():
                if placement.bundles:
                    wait_for(placement.bundles)
                context = Context(out, Pool(data, placement.actors), placement, limits)
                try:
                    run_stages(stages, context)
                except PausedError:
                    task.on_pause(config, context)
                    log.info("paused; the same command without its limit goes on from here")
                else:
                    model = task.export(config, context)
                    write_json(out / RESULTS, task.results(model, config, context))
                    model.save(out / "model")
                    remove_scratch(stages, context)
    return task.load_model(out, data)


@small_network_mode()
def evaluate(
    task: Task[Any, Any, Any], run: Path | str, source: Source, split: str = "dev"
) -> dict[str, float]:
    """The metrics on a split of the source of the model of a run, or of a search's best trial."""
    identity = begun = _identity_of(Path(run))
    if not identity["kind"].endswith(" run"):
        begun = read_json(Path(run) / RESULTS).get("best", {"settings": {}})
    if split == "test" and "test" in task.Source.model_fields:
        source = source.model_copy(update={"test": True})
    data = task.load_data(source.as_begun(identity))
    config = task.Config.model_validate(begun["settings"])
    return task.evaluate(task.load_model(Path(run), data), data, config, split)


def report(folder: Path | str, task: Task[Any, Any, Any] | None = None) -> Path:
    """Write `report.html` into a run or sweep.

    A stored file never names code to import, so a task from elsewhere gets the plain report
    unless it is given.
    """
    from rlsys.reports.parts import plain_report, write_report_page

    folder = Path(folder)
    identity = _identity_of(folder)
    if not task and (name := identity["kind"].split()[0]) in BUILT_IN:
        task = find_task(name)
    return write_report_page(
        folder, identity, task.report(folder) if task else plain_report(folder)
    )


def _identity_of(folder: Path) -> dict[str, Any]:
    if not (identity := begun_with(folder)):
        raise StorageError(f"{folder} is not a run or a sweep: it has no {RUN_FILE}")
    return identity
