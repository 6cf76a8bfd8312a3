"""Running stages as Ray Tune trials, on nodes that need not share a disk."""

import ctypes
import gc
import io
import logging
import platform
import secrets
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from pydantic import Field

from rlsys.console import log
from rlsys.distributed.cluster import check_new_nodes, on_every_node
from rlsys.distributed.placement import Placement
from rlsys.distributed.pool import Pool, fetched
from rlsys.distributed.trainer import Summary
from rlsys.envs.errors import RlsysError
from rlsys.learners.arithmetic import small_network_mode
from rlsys.learners.settings import Settings
from rlsys.local_ray import environment
from rlsys.storage.folders import RESULT, read_history
from rlsys.storage.remote import TrialStorage
from rlsys.training.schedule import ready, run_stage, run_stages
from rlsys.training.stage import Context, Layout, Stage, with_needs

_PROBE = ".probe"
# Tune's handler would return as if the trials had ended; ours stops, and the sweep resumes.
_TUNE_SWITCHES = {"TUNE_DISABLE_SIGINT_HANDLER": "1"}


class SweepError(RlsysError):
    """A sweep cannot start, or a trial failed."""


class TrialResources(Settings):
    """What each trial asks of the cluster. It may change when a sweep is resumed."""

    cpus: int = Field(default=1, ge=1)
    gpus: float = Field(default=0, ge=0, le=1)

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}


class Trial(NamedTuple):
    """The work for one point of Tune's parameter space.

    Attributes:
        name: The folder within the sweep that it writes to.
        watched: The stage whose epochs are reported to Tune.
        outcome: From the finished trial's context, its last report.
    """

    name: str
    stages: Sequence[Stage]
    watched: Stage
    layout: Layout = Layout()
    outcome: Callable[[Context], Summary] | None = None


# From a point of the parameter space and the task's data, in any process.
MakeTrial = Callable[[dict[str, Any], Any], Trial]


@dataclass
class TrialRunner:
    """The driver's side of a sweep.

    Attributes:
        storage: Holds a copy of each stage's folder, if the nodes do not all see the sweep's.
        failures: The cause of each failed trial, by its name.
    """

    context: Context
    needs: TrialResources
    storage: TrialStorage | None = None
    failures: dict[str, str] = field(default_factory=dict)

    def check_nodes(self) -> None:
        """Refuse to start unless every node can reach the sweep's files."""
        place, mark = self._place, secrets.token_bytes(16)
        place.write(_PROBE, mark)
        for node, failure in on_every_node(partial(_probe, place, mark)).items():
            if failure:
                advice = "Put --out on a disk that all share, or give --storage a store's URI."
                raise SweepError(f"node {node} cannot use the sweep's files: {failure}. {advice}")

    def run_stages(self, stages: Sequence[Stage], layout: Layout | None = None) -> None:
        """Finish these stages, as far as they do not depend on one that fails."""
        context = replace(self.context, layout=layout or Layout())
        path = context.layout.path
        for stage in with_needs(stages, stop=context.is_done):
            if self.storage and self.storage.read(f"{path(stage)}/{RESULT}"):
                self.storage.download(context.root, path(stage))
        while wave := [s for s in ready(stages, context) if path(s) not in self.failures]:
            if local := [stage for stage in wave if not stage.is_trial]:
                self._run_here(local[0], context)
                continue
            from ray import tune

            log.info(f"running {len(wave)} trials")
            trials = {path(s): Trial(path(s), [s], s, context.layout) for s in wave}
            parameters = {path(stage): stage.parameters for stage in wave}
            space = {
                "stage": tune.grid_search(list(trials)),
                "parameters": tune.sample_from(partial(_by_stage, parameters)),
            }
            self.share([need for stage in wave for need in with_needs(stage.needs)], context)
            self.fit(partial(_by_stage, trials), space)
            for stage in wave:
                if not context.is_done(stage):
                    self.failures.setdefault(path(stage), "it ended without a result")

    def share(self, stages: Sequence[Stage], context: Context) -> None:
        """Put the folders of finished stages where the trials can read them."""
        for path in sorted({context.layout.path(s) for s in stages if context.is_done(s)}):
            if self.storage and not self.storage.read(f"{path}/{RESULT}"):
                self.storage.upload(context.root, path)

    def fit(
        self,
        make_trial: MakeTrial,
        space: dict[str, Any],
        on_start: Callable[[dict[str, Any]], None] = lambda point: None,
        **tune_options: Any,
    ) -> list[dict[str, Any]]:
        """Run a trial for each point that Tune draws from the space, and return those points."""
        from ray import tune

        data, root = self.context.data, self.context.root
        points: dict[str, dict[str, Any]] = {}

        class Announcer(tune.Callback):
            def on_trial_start(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
                # An autoscaler may have added a node for this trial.
                check_new_nodes()
                points[trial.trial_id] = trial.config
                on_start(trial.config)

            def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
                log.info(f"ended {make_trial(trial.config, data).name}")

        work = _TrialWork(make_trial, [self.context.pool.reference], root, self.storage, self.needs)
        # Tune logs each failure at length. Its trial's folder has the traceback.
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        with (
            environment(_TUNE_SWITCHES),
            # Tune prints banners even when silent, and standard output is for results.
            redirect_stdout(io.StringIO()),
            self._place.opened() as (files, place),
        ):
            results = tune.Tuner(
                tune.with_resources(tune.with_parameters(_trainable, work=work), self.needs.bundle),
                param_space=space,
                tune_config=tune.TuneConfig(
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                    **tune_options,
                ),
                run_config=tune.RunConfig(
                    name=f"trials-{datetime.now():%Y-%m-%d-%H%M%S-%f}",
                    storage_path=f"{place}/tune",
                    storage_filesystem=files,
                    verbose=0,
                    callbacks=[Announcer()],
                ),
            ).fit()
        for result in results:
            if result.error and (point := points.get(Path(result.path).name)):
                self._fail(
                    make_trial(point, data).name, getattr(result.error, "cause", result.error)
                )
        for name in {make_trial(point, data).name for point in points.values()}:
            if self.storage:
                self.storage.download(root, name)
        return list(points.values())

    @property
    def _place(self) -> TrialStorage:
        return self.storage or TrialStorage(self.context.root.as_uri())

    def _run_here(self, stage: Stage, context: Context) -> None:
        try:
            run_stage(stage, context)
        except RlsysError as fault:
            self._fail(context.layout.path(stage), fault)
        self.share([stage], context)

    def _fail(self, name: str, fault: BaseException) -> None:
        kind = "" if isinstance(fault, RlsysError) else f"{type(fault).__name__}: "
        self.failures[name] = kind + str(fault).partition("\n")[0]
        log.warning(f"{name} failed: {self.failures[name]}")


@dataclass(frozen=True)
class _TrialWork:
    """A worker's side of a sweep. In a list, the reference to the data arrives unfetched."""

    make_trial: MakeTrial
    data: list[Any]
    root: Path
    storage: TrialStorage | None
    needs: TrialResources

    @small_network_mode()
    def run(self, point: dict[str, Any], scratch: Path) -> None:
        from ray import tune

        data, root = fetched(self.data[0]), scratch if self.storage else self.root
        trial = self.make_trial(point, data)
        placement = Placement(device="auto" if self.needs.gpus else "cpu", is_trial=True)
        epochs = 0

        def publish() -> None:
            if self.storage:
                self.storage.upload(root, trial.name)

        def report(summary: Summary) -> None:
            nonlocal epochs
            epochs += 1
            tune.report(summary | {"epoch": epochs})

        def on_checkpoint(stage: Stage, epoch: Summary | None) -> None:
            publish()
            if epoch and stage.folder == trial.watched.folder:
                report(epoch)

        context = Context(
            root, Pool(data), placement, layout=trial.layout, on_checkpoint=on_checkpoint
        )
        # A search may draw one point twice.
        with filelock.FileLock(root / trial.name / ".lock"):
            if self.storage:
                for path in sorted(map(trial.layout.path, with_needs(trial.stages))):
                    self.storage.download(root, path)
            # A scheduler must see the epochs of an earlier command too, to compare later trials.
            for epoch in read_history(context.folder(trial.watched)):
                report(epoch)
            run_stages(trial.stages, context)
            publish()
        if trial.outcome:
            tune.report(trial.outcome(context) | {"epoch": epochs})


def _trainable(point: dict[str, Any], work: _TrialWork) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="rlsys-") as scratch:
            work.run(point, Path(scratch))
    finally:
        # Each trial has a new thread, and glibc would keep what each one freed for that one alone.
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)


def _by_stage(values: dict[str, Any], point: dict[str, Any], *_: Any) -> Any:
    return values[point["stage"]]


def _probe(place: TrialStorage, mark: bytes) -> str | None:
    if place.read(_PROBE) != mark:
        return "it does not see them"
    place.write(f"{_PROBE}s/{secrets.token_hex(4)}", mark)
    return None
