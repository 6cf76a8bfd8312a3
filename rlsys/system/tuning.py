"""Running a sweep's trials on Ray Tune. Each is a function of a folder, and safe to run again."""

import gc
import io
import os
import pickle
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

import torch
from pydantic import Field

from rlsys.console import log
from rlsys.envs.errors import RlsysError
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import local_ray, machines, usable_cores
from rlsys.storage import read_json, write_json
from rlsys.system.run import Report

RESULT = "result.json"
_TUNE_SWITCHES = {
    # Each trial writes its own TensorBoard events and history.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune's handler would return as if the trials had ended; ours stops, and the sweep resumes.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class SweepError(RlsysError):
    """A sweep cannot start, or a trial failed."""


class TrialResources(Settings):
    """What each trial asks of the cluster. It may change when a sweep is resumed."""

    cpus: int = Field(default=1, ge=1)
    gpus: float = Field(default=0, ge=0, le=1)


class Plan(Settings):
    """What every sweep's file may say."""

    data: Path | None = None
    """Relative to the file. By default, the task's example set."""
    test: bool = False
    """Also grade on the test split, for final figures."""
    trial: TrialResources = TrialResources()

    def data_or(self, given: Path | None, example: Path) -> Path:
        if not (given or self.data):
            log.warning("no --data was given, so this sweep runs on the small example set")
        data = given or self.data or example
        log.info(f"reading {data}")
        return data


class Workshop(Protocol):
    """What all the trials of a sweep share. `str(trial)` is a trial's folder within `out`."""

    @property
    def out(self) -> Path: ...

    def run(self, trial: Any, device: torch.device, report: Report) -> dict[str, Any]:
        """Do the trial's work, and return its result."""


def is_done(out: Path, trial: object) -> bool:
    return (out / str(trial) / RESULT).exists()


def result_of(out: Path, trial: object) -> dict[str, Any]:
    return read_json(out / str(trial) / RESULT)


def check_fit(trial: TrialResources) -> None:
    """Tune would wait for ever for a trial that no machine can hold."""
    sizes = machines()
    if not any(cpus >= trial.cpus and gpus >= trial.gpus for cpus, gpus in sizes):
        cpus, gpus = max(sizes)
        raise SweepError(
            f"each trial asks for {trial.cpus} CPUs and {trial.gpus:g} GPUs, but the largest "
            f"machine has {cpus:g} and {gpus:g}. Lower them under [trial]."
        )


def run_trials(workshop: Workshop, stages: Sequence[Sequence[Any]], needs: TrialResources) -> None:
    """Run the trials that are not yet done, a stage at a time."""
    with (
        local_ray(cpus=usable_cores()),
        patch.dict(os.environ, _TUNE_SWITCHES),
        # Tune prints banners even when silent, and standard output is for results.
        redirect_stdout(io.StringIO()),
    ):
        import ray
        from ray import tune

        class Announcer(tune.Callback):
            def on_trial_complete(
                self, iteration: int, trials: list[Any], trial: Any, **_: Any
            ) -> None:
                done = sum(other.status == "TERMINATED" or other is trial for other in trials)
                log.info(f"finished {trial.config['trial']} ({done} of {len(waiting)})")

        shared = ray.put(pickle.dumps(workshop))
        for stage in stages:
            waiting = {str(trial): trial for trial in stage if not is_done(workshop.out, trial)}
            if not waiting:
                continue
            log.info(f"running {len(waiting)} trials; {len(stage) - len(waiting)} were done")
            trainable = tune.with_parameters(
                _run_trial, shared=[shared], trials=waiting, has_gpu=needs.gpus > 0
            )
            results = tune.Tuner(
                tune.with_resources(trainable, {"cpu": needs.cpus, "gpu": needs.gpus}),
                param_space={"trial": tune.grid_search(list(waiting))},
                tune_config=tune.TuneConfig(
                    reuse_actors=True, trial_dirname_creator=lambda trial: trial.trial_id
                ),
                run_config=tune.RunConfig(
                    storage_path=str(workshop.out / "tune"),
                    verbose=0,
                    callbacks=[Announcer()],
                    failure_config=tune.FailureConfig(fail_fast=True),
                ),
            ).fit()
            if unfinished := [name for name in waiting if not is_done(workshop.out, name)]:
                cause = "".join(f"\n{error}" for error in results.errors[:1])
                advice = "the same command resumes them"
                raise SweepError(f"{len(unfinished)} trials did not finish; {advice}.{cause}")


_workshops: dict[Any, Workshop] = {}


def _run_trial(
    config: dict[str, str], shared: list[Any], trials: dict[str, Any], has_gpu: bool
) -> None:
    import ray
    from ray import tune

    # Tune runs many trials in one process, which unpickles the data once.
    if shared[0] not in _workshops:
        _workshops.clear()
        _workshops[shared[0]] = pickle.loads(ray.get(shared[0]))
        gc.freeze()
    workshop, name = _workshops[shared[0]], config["trial"]
    torch.set_flush_denormal(True)
    result = workshop.run(trials[name], pick_device("auto" if has_gpu else "cpu"), tune.report)
    write_json(workshop.out / name / RESULT, result)
