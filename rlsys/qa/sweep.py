"""`rlsys sweep`: policies and then rankers as Ray Tune trials, and one model at the end."""

import gc
import io
import os
import pickle
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from rlsys.actors.actor import warm_up
from rlsys.console import log
from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.datasets import EXAMPLE_SET, Split
from rlsys.learners.tensors import CPU, pick_device
from rlsys.local_ray import local_ray, machines, usable_cores
from rlsys.qa.corpus import Corpus
from rlsys.qa.crew import LocalCrew
from rlsys.qa.results import RESULTS, Row, read_results, write_results
from rlsys.qa.sweep_plan import PolicyTrial, RankerTrial, SweepPlan, TrialResources
from rlsys.qa.sweep_results import final_model, tabulate
from rlsys.qa.sweep_trials import Workshop
from rlsys.qa.trainer import explore
from rlsys.storage import claim, write_tensors

_TUNE_SWITCHES = {
    # Each trial writes its own TensorBoard events and history.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune's handler would return as if the trials had ended; ours stops, and the sweep resumes.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class SweepError(RlsysError):
    """A sweep cannot start, or a trial failed."""


def run_sweep(plan: SweepPlan, out: Path, data: Path | None = None) -> list[Row]:
    """Run the trials that are not yet done, write `out/model`, and return the table of results."""
    _check_fit(plan.trial)
    if not (data or plan.data):
        log.warning("no --data was given, so this sweep runs on the small example set")
    out, data = out.absolute(), data or plan.data or EXAMPLE_SET
    log.info(f"reading {data}")
    splits: list[Split] = ["train", "dev", "test"] if plan.test else ["train", "dev"]
    workshop = Workshop(plan, Corpus.read(data, splits), out)
    policies = [trial for arm in plan.arms for trial in plan.policy_trials(arm)]
    rankers = [trial for arm in plan.arms for trial in plan.ranker_trials(arm)]
    # Refuses, before any work, more folds than there are tables.
    workshop.corpus.folds(("train", "dev"), max(1, *(arm.folds for arm in plan.arms.values())))

    settings = plan.model_dump(mode="json", exclude={"data", "trial"})
    with claim(
        out, {"kind": "qa sweep", "data": workshop.corpus.fingerprint(), "settings": settings}
    ):
        if not (out / RESULTS).exists():
            if not all(map(workshop.is_done, policies + rankers)):
                _explore_once(workshop)
                _run_on_tune(workshop, [policies, rankers])
            rows = tabulate(workshop)
            final_model(workshop).save(out / "model")
            write_results(out, rows)
        return read_results(out)


def _check_fit(trial: TrialResources) -> None:
    """Tune would wait for ever for a trial that no machine can hold."""
    sizes = machines()
    if not any(cpus >= trial.cpus and gpus >= trial.gpus for cpus, gpus in sizes):
        cpus, gpus = max(sizes)
        raise SweepError(
            f"each trial asks for {trial.cpus} CPUs and {trial.gpus:g} GPUs, but the largest "
            f"machine has {cpus:g} and {gpus:g}. Lower them under [trial]."
        )


def _explore_once(workshop: Workshop) -> None:
    examples = workshop.corpus.examples[: workshop.corpus.splits["dev"].stop]
    warm_up(examples[0])
    for arm in workshop.plan.arms.values():
        if not (path := workshop.exploration(arm.train.search)).exists():
            memory = explore(LocalCrew(examples, arm.train, CPU), len(examples), arm.train.search)
            write_tensors(path, memory.state())


def _run_on_tune(workshop: Workshop, stages: Sequence[Sequence[PolicyTrial | RankerTrial]]) -> None:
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

        shared, needs = ray.put(pickle.dumps(workshop)), workshop.plan.trial
        for stage in stages:
            if not (waiting := [str(trial) for trial in stage if not workshop.is_done(trial)]):
                continue
            log.info(f"running {len(waiting)} trials; {len(stage) - len(waiting)} were done")
            trainable = tune.with_parameters(
                _run_trial, shared=[shared], trials={str(t): t for t in stage}
            )
            results = tune.Tuner(
                tune.with_resources(trainable, {"cpu": needs.cpus, "gpu": needs.gpus}),
                param_space={"trial": tune.grid_search(waiting)},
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
            if unfinished := [str(trial) for trial in stage if not workshop.is_done(trial)]:
                cause = "".join(f"\n{error}" for error in results.errors[:1])
                advice = "the same command resumes them"
                raise SweepError(f"{len(unfinished)} trials did not finish; {advice}.{cause}")


_workshops: dict[Any, Workshop] = {}


def _run_trial(
    config: dict[str, str], shared: list[Any], trials: dict[str, PolicyTrial | RankerTrial]
) -> None:
    import ray
    from ray import tune

    # Tune runs many trials in one process, which unpickles the data once.
    if shared[0] not in _workshops:
        _workshops.clear()
        _workshops[shared[0]] = pickle.loads(ray.get(shared[0]))
        gc.freeze()
    workshop = _workshops[shared[0]]
    torch.set_flush_denormal(True)
    device = pick_device("auto" if workshop.plan.trial.gpus else "cpu")
    workshop.run(trials[config["trial"]], device, tune.report)
