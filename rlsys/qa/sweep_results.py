"""What a sweep's finished trials add up to: a table of figures, and one model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from rlsys.learners.tables.ranker import Ranker
from rlsys.qa.evaluation import answer_all
from rlsys.qa.model import Model
from rlsys.qa.results import Row
from rlsys.qa.stacking import calibrated
from rlsys.qa.sweep_plan import RankerTrial
from rlsys.qa.sweep_trials import Workshop
from rlsys.system.tuning import result_of


def conclude(workshop: Workshop) -> tuple[list[Row], Model]:
    """The model is the last arm's largest ensemble, or its first policy, with its first ranker."""
    ensemble = cache(partial(_ensemble, workshop))
    rows = [row for name in workshop.plan.arms for row in _rows(workshop, name, ensemble)]
    name, arm = list(workshop.plan.arms.items())[-1]
    return rows, ensemble(name, max(arm.ensembles, default=1), next(iter(arm.rankers), None))


def _rows(workshop: Workshop, name: str, ensemble: Callable[..., Model]) -> Iterator[Row]:
    result = partial(result_of, workshop.out)
    arm = workshop.plan.arms[name]
    yield Row.of(
        name, "policy", [(result(trial), {}) for trial in workshop.plan.policy_trials(name)]
    )
    for ranker in arm.rankers:
        runs = [
            run for seed in arm.seeds for run in result(RankerTrial(name, seed, ranker))["policies"]
        ]
        yield Row.of(name, f"policy + {ranker}", [(run["ranked"], run["alone"]) for run in runs])
    # The members of an ensemble of folds have, between them, trained on all of dev.
    dev = None if arm.folds else workshop.corpus.subset("dev")
    for size in arm.ensembles:
        if alone := workshop.grades(ensemble(name, size, None), dev):
            yield Row.of(name, f"ensemble of {size}", [(alone, {})])
            for ranker in arm.rankers:
                ranked = workshop.grades(ensemble(name, size, ranker), dev)
                yield Row.of(name, f"ensemble of {size} + {ranker}", [(ranked, alone)])


def _ensemble(workshop: Workshop, arm: str, size: int, ranker: str | None) -> Model:
    members = workshop.plan.policy_trials(arm)[:size]
    policies = tuple(workshop.policy(member).policies[0] for member in members)
    if ranker is None:
        return Model(policies)
    seeds = dict.fromkeys(member.seed for member in members)
    ranked = [Model.load(workshop.out / str(RankerTrial(arm, seed, ranker))) for seed in seeds]
    first = ranked[0]
    # The paper has one ranker for an ensemble. Our judges differ enough to be worth joining.
    if len(ranked) == 1 or workshop.plan.arms[arm].rankers[ranker].kind == "paper":
        return replace(first, policies=policies)
    model = Model(policies, Ranker.joined([own.ranker for own in ranked if own.ranker]))
    if workshop.plan.arms[arm].folds:
        return replace(model, calibration=first.calibration)
    return calibrated(model, answer_all(model, workshop.corpus, workshop.corpus.subset("dev")))
