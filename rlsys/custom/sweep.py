"""`rlsys sweep` for a user's environment: settings by seeds, as Ray Tune trials."""

import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator

from rlsys.custom.model import CustomSettings, Solver
from rlsys.custom.training import CustomMapo, train_policy
from rlsys.settings import Name
from rlsys.storage import RESULTS, read_json, write_json
from rlsys.system.crew import LocalCrew
from rlsys.system.figures import mean_and_spread
from rlsys.system.report import Table
from rlsys.system.run import Limits, Report
from rlsys.system.tuning import Plan, Site, at_site, claim_sweep, result_of, run_trials

_FIGURES = ("dev/reward", "dev/beam_reward", "memory/coverage")


class CustomPlan(Plan):
    task: Literal["custom"] = "custom"
    env: str
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = Field(default=(0,), min_length=1)
    arms: dict[Name, CustomSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, arm in self.arms.items():
            if "seed" in arm.model_fields_set:
                raise ValueError(f"a sweep takes seeds, in place of arms.{name}.seed")
        return self


class Trial(NamedTuple):
    arm: str
    seed: int

    def __str__(self) -> str:
        return f"policies/{self.arm}/seed-{self.seed}"


@dataclass(frozen=True)
class Workshop:
    plan: CustomPlan
    out: Path

    def inputs(self, trial: Trial) -> list[str]:
        return []

    def run(self, trial: Trial, device: torch.device, report: Report) -> dict[str, Any]:
        settings = self.plan.arms[trial.arm].model_copy(update={"seed": trial.seed})
        recipe = CustomMapo.of(self.plan.env, settings)
        crew = LocalCrew(recipe, None, device)
        history = train_policy(self.out / str(trial), recipe, crew, Limits(), report).history
        return max(reversed(history), key=lambda epoch: epoch["dev/reward"])


def run_sweep(plan: CustomPlan, out: Path, site: Site = Site()) -> Table:  # noqa: B008 (frozen)
    """Run the trials that are not yet done. `out/model` is the best arm's first seed."""
    sys.path.append(str(Path.cwd()))
    # Refuses an environment that cannot be searched, before any trial starts.
    CustomMapo.of(plan.env, next(iter(plan.arms.values())))
    out, settings = out.absolute(), plan.model_dump(mode="json", exclude={"trial", "data", "test"})
    arms = {arm: [Trial(arm, seed) for seed in dict.fromkeys(plan.seeds)] for arm in plan.arms}
    with (
        at_site(site, plan.trial),
        claim_sweep(out, {"kind": "custom sweep", "settings": settings}, site),
    ):
        if not (out / RESULTS).exists():
            trials = [trial for own in arms.values() for trial in own]
            run_trials(Workshop(plan, out), [trials], plan.trial, site)
            results = {arm: [result_of(out, trial) for trial in own] for arm, own in arms.items()}
            best = max(results, key=lambda arm: fmean(own["dev/reward"] for own in results[arm]))
            Solver.load(out / str(arms[best][0]), plan.env).save(out / "model")
            rows = [
                (arm, *(mean_and_spread([run[name] for run in runs], 3) for name in _FIGURES))
                for arm, runs in results.items()
            ]
            write_json(out / RESULTS, {"table": [("arm", *_FIGURES), *rows]})
        return read_json(out / RESULTS)["table"]
