"""Running a sweep's trials on Ray Tune. Each is a function of a folder, and safe to run again."""

import ctypes
import gc
import io
import os
import pickle
import platform
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

import torch
from pydantic import Field

from rlsys.console import log
from rlsys.distributed.cluster import joined, on_every_node
from rlsys.envs.errors import RlsysError
from rlsys.learners.settings import Settings
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import local_ray, machines, usable_cores
from rlsys.storage import RUN_FILE, claim, read_json, write_json
from rlsys.system.exchange import RESULT, Exchange
from rlsys.system.run import Report, Summary

_PROBE = ".probe"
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


class Site(Settings):
    """A sweep's `--address` and `--storage`. They may change when it is resumed."""

    address: str | None = None
    storage: str | None = None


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
    """A dataclass of what all trials share. `str(trial)` is a trial's folder within `out`."""

    @property
    def out(self) -> Path: ...

    def inputs(self, trial: Any) -> list[str]:
        """The other folders within `out` that the trial reads."""

    def run(self, trial: Any, device: torch.device, report: Report) -> dict[str, Any]:
        """Do the trial's work, and return its result."""


def is_done(out: Path, trial: object) -> bool:
    return (out / str(trial) / RESULT).exists()


def result_of(out: Path, trial: object) -> dict[str, Any]:
    return read_json(out / str(trial) / RESULT)


@contextmanager
def at_site(site: Site, trial: TrialResources) -> Iterator[None]:
    """Join the cluster, if there is one. Tune would wait for ever for a trial that fits nowhere."""
    with joined(site.address):
        sizes = machines()
        if not any(cpus >= trial.cpus and gpus >= trial.gpus for cpus, gpus in sizes):
            cpus, gpus = max(sizes)
            raise SweepError(
                f"each trial asks for {trial.cpus} CPUs and {trial.gpus:g} GPUs, but the largest "
                f"machine has {cpus:g} and {gpus:g}. Lower them under [trial]."
            )
        yield


@contextmanager
def claim_sweep(out: Path, identity: dict[str, Any], site: Site) -> Iterator[None]:
    """Own the sweep's folder, once every node has shown that it can reach the sweep's files."""
    with claim(out, identity):
        exchange, ours = Exchange(site.storage or out.as_uri()), (out / RUN_FILE).read_bytes()
        if exchange.read(RUN_FILE) not in (None, ours):
            raise SweepError("--storage holds another sweep. Give each sweep a place of its own.")
        if site.storage:
            exchange.write(RUN_FILE, ours)
        if site.address:
            mark = secrets.token_bytes(16)
            exchange.write(_PROBE, mark)
            for node, failure in on_every_node(partial(_probe, exchange, mark)).items():
                if failure:
                    advice = "Put --out on a disk that all share, or give --storage a store's URI."
                    raise SweepError(
                        f"node {node} cannot use the sweep's files: {failure}. {advice}"
                    )
        yield


def _probe(exchange: Exchange, mark: bytes) -> str | None:
    if exchange.read(_PROBE) != mark:
        return "it does not see them"
    exchange.write(f"{_PROBE}s/{secrets.token_hex(4)}", mark)
    return None


def run_trials(
    workshop: Workshop, stages: Sequence[Sequence[Any]], needs: TrialResources, site: Site
) -> None:
    """Run the trials that are not yet done, a stage at a time."""
    out, exchange = workshop.out, Exchange(site.storage) if site.storage else None

    def undone(trials: Iterable[Any]) -> list[Any]:
        waiting = [trial for trial in trials if not is_done(out, trial)]
        for trial in waiting:
            if exchange and exchange.read(f"{trial}/{RESULT}"):
                exchange.download(out, str(trial))
        return [trial for trial in waiting if not is_done(out, trial)]

    with local_ray(cpus=usable_cores()):
        import ray

        shared = ray.put(pickle.dumps(workshop))
        for stage in stages:
            if not (waiting := undone(stage)):
                continue
            log.info(f"running {len(waiting)} trials; {len(stage) - len(waiting)} were done")
            if exchange:
                for part in sorted({part for trial in waiting for part in workshop.inputs(trial)}):
                    exchange.upload(out, part)
            run = partial(_run_trial, shared=[shared], exchange=exchange, has_gpu=needs.gpus > 0)
            errors = _fit(run, waiting, needs, exchange or Exchange(out.as_uri()))
            if unfinished := undone(waiting):
                cause = "".join(f"\n{error}" for error in errors[:1])
                advice = "the same command resumes them"
                raise SweepError(f"{len(unfinished)} trials did not finish; {advice}.{cause}")


def _fit(
    run: Callable[[Any], None], trials: Sequence[Any], needs: TrialResources, place: Exchange
) -> list[Exception]:
    from ray import tune

    class Announcer(tune.Callback):
        def on_trial_complete(
            self, iteration: int, trials: list[Any], trial: Any, **_: Any
        ) -> None:
            done = sum(other.status == "TERMINATED" or other is trial for other in trials)
            log.info(f"finished {trial.config['trial']} ({done} of {len(named)})")

    named = {str(trial): trial for trial in trials}

    trainable = tune.with_parameters(_trainable, run=run, named=named)
    with (
        patch.dict(os.environ, _TUNE_SWITCHES),
        # Tune prints banners even when silent, and standard output is for results.
        redirect_stdout(io.StringIO()),
        place.opened() as (files, root),
    ):
        results = tune.Tuner(
            tune.with_resources(trainable, {"cpu": needs.cpus, "gpu": needs.gpus}),
            param_space={"trial": tune.grid_search(list(named))},
            tune_config=tune.TuneConfig(
                reuse_actors=True, trial_dirname_creator=lambda trial: trial.trial_id
            ),
            run_config=tune.RunConfig(
                storage_path=f"{root}/tune",
                storage_filesystem=files,
                verbose=0,
                callbacks=[Announcer()],
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
    return results.errors


def _trainable(config: dict[str, str], run: Callable[[Any], None], named: dict[str, Any]) -> None:
    run(named[config["trial"]])


_workshops: dict[Any, Any] = {}


def _run_trial(trial: Any, shared: list[Any], exchange: Exchange | None, has_gpu: bool) -> None:
    import ray
    from ray import tune

    # Tune runs many trials in one process, which unpickles the data once.
    if shared[0] not in _workshops:
        _workshops.clear()
        _workshops[shared[0]] = pickle.loads(ray.get(shared[0]))
        gc.freeze()
    torch.set_flush_denormal(True)
    with tempfile.TemporaryDirectory(prefix="rlsys-") as scratch:
        workshop = _workshops[shared[0]]
        if exchange:
            workshop = replace(workshop, out=Path(scratch))
            for part in (*workshop.inputs(trial), str(trial)):
                exchange.download(workshop.out, part)

        def publish() -> None:
            if exchange:
                exchange.upload(workshop.out, str(trial))

        def report(summary: Summary) -> None:
            publish()
            tune.report(summary)

        result = workshop.run(trial, pick_device("auto" if has_gpu else "cpu"), report)
        write_json(workshop.out / str(trial) / RESULT, result)
        publish()
    _give_memory_back()


def _give_memory_back() -> None:
    """Each trial has a new thread, and glibc would keep what each one freed for that one alone."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
