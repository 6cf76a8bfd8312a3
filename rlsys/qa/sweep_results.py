"""What a sweep's finished trials add up to: a table of figures, and one model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any, NamedTuple

from rlsys.qa.model import Model
from rlsys.qa.sweep_plan import PolicyTrial, RankerTrial
from rlsys.qa.sweep_trials import RESULT, Workshop
from rlsys.storage import read_json

RESULTS = "results.json"
_FIGURES = ("dev", "dev gain", "test", "test gain", "beam oracle", "calibration error")


class Row(NamedTuple):
    """One system, with each figure's value in each run, in percent. Gains are the ranker's.

    The beam oracle and the calibration error are on test if that was graded, else on dev.
    """

    arm: str
    system: str
    figures: dict[str, list[float]]

    def cells(self) -> list[str]:
        runs = max(map(len, self.figures.values()), default=0)
        return [
            self.arm,
            self.system,
            str(runs),
            *(_mean_and_spread(self.figures.get(key, [])) for key in _FIGURES),
        ]


def tabulate(workshop: Workshop) -> list[Row]:
    return [row for arm in workshop.plan.arms for row in _rows(workshop, arm)]


def final_model(workshop: Workshop) -> Model:
    """The last arm's largest ensemble, or else its first policy, with its first ranker."""
    name, arm = list(workshop.plan.arms.items())[-1]
    return _ensemble(workshop, name, max(arm.ensembles, default=1), next(iter(arm.rankers), None))


def table_of(rows: Sequence[Row]) -> list[list[str]]:
    """A header and rows of means and standard deviations, without the empty columns."""
    columns = zip(["arm", "system", "runs", *_FIGURES], *(row.cells() for row in rows), strict=True)
    return [
        list(line) for line in zip(*(column for column in columns if any(column[1:])), strict=True)
    ]


def as_text(rows: Sequence[Row]) -> str:
    """The table in Markdown."""
    table = table_of(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in table)


def _rows(workshop: Workshop, name: str) -> Iterator[Row]:
    def result(trial: PolicyTrial | RankerTrial) -> dict[str, Any]:
        return read_json(workshop.out / str(trial) / RESULT)

    arm = workshop.plan.arms[name]
    yield _row(name, "policy", [(result(trial), {}) for trial in workshop.plan.policy_trials(name)])
    for ranker in arm.rankers:
        runs = [
            run for seed in arm.seeds for run in result(RankerTrial(name, seed, ranker))["policies"]
        ]
        yield _row(name, f"policy + {ranker}", [(run["ranked"], run["alone"]) for run in runs])
    # The members of an ensemble of folds have, between them, trained on all of dev.
    dev = None if arm.folds else workshop.corpus.subset("dev")
    for size in arm.ensembles:
        if alone := workshop.grades(_ensemble(workshop, name, size, None), dev):
            yield _row(name, f"ensemble of {size}", [(alone, {})])
            for ranker in arm.rankers:
                ranked = workshop.grades(_ensemble(workshop, name, size, ranker), dev)
                yield _row(name, f"ensemble of {size} + {ranker}", [(ranked, alone)])


def _ensemble(workshop: Workshop, arm: str, size: int, ranker: str | None) -> Model:
    members = workshop.plan.policy_trials(arm)[:size]
    policies = tuple(workshop.policy(member).policies[0] for member in members)
    if ranker is None:
        return Model(policies)
    ranked = Model.load(workshop.out / str(RankerTrial(arm, members[0].seed, ranker)))
    return replace(ranked, policies=policies)


def _row(arm: str, system: str, runs: list[tuple[dict[str, Any], dict[str, Any]]]) -> Row:
    """From each run's grades by split, and those of the same run without its ranker."""
    figures: dict[str, list[float]] = {}
    for grades, alone in runs:
        values = {}
        for split, marks in grades.items():
            values[split] = marks["accuracy"]
            if alone:
                values[f"{split} gain"] = marks["accuracy"] - alone[split]["accuracy"]
            values |= {
                "beam oracle": marks["oracle_accuracy"],
                "calibration error": marks["calibration_error"],
            }
        for key, value in values.items():
            figures.setdefault(key, []).append(100 * value)
    return Row(arm, system, figures)


def _mean_and_spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
