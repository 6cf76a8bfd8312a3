"""A search over any task's settings. Each trial is a whole run, which a scheduler may stop."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import Annotated, Any, Generic, NamedTuple, Self

from pydantic import Field, model_validator

from rlsys.distributed.trainer import Summary
from rlsys.learners.settings import Settings
from rlsys.reports.tables import TextTable, mean_and_spread, without_empty_columns
from rlsys.settings import Name, merged, nested, validated
from rlsys.storage import read_json, write_json
from rlsys.storage.folders import read_history
from rlsys.sweep.plan import Conclusion, Plan
from rlsys.sweep.spaces import SearchOptions, SearchSpace, leaves
from rlsys.sweep.trials import SweepError, Trial, TrialRunner
from rlsys.task import ConfigT, Task
from rlsys.training.schedule import remove_scratch
from rlsys.training.stage import (
    Context,
    Layout,
    Stage,
    StageResult,
    main_stage,
    subfolder,
    with_needs,
)

AnyTask = Task[Any, Any, Any]
# A value for each setting that is searched, and for `seed` and `arm` if there are several.
Point = dict[str, Any]

_POINTS = "points.json"
_SHOWN_METRICS = ("dev/", "memory/", "test/")


@dataclass(frozen=True, kw_only=True)
class EvaluationStage(Stage):
    """Grades on dev the model of a run whose last stage is not the one that it is judged by."""

    task: AnyTask = field(compare=False)
    config: Settings
    stages: tuple[Stage, ...]

    def run(self, context: Context) -> StageResult:
        model = self.task.export(self.config, context)
        metrics = self.task.evaluate(model, context.data, self.config, "dev")
        # Counts, such as that of the questions, say nothing about a trial.
        return {f"dev/{name}": v for name, v in metrics.items() if not isinstance(v, int)}


class _Outcome(NamedTuple):
    point: Point
    trial: Trial
    metrics: Summary
    epochs: int
    is_finished: bool


class SearchPlan(Plan, Generic[ConfigT]):
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = Field(default=(0,), min_length=1)
    """Every setting is tried with each of these, and judged by its mean."""
    arms: dict[Name, ConfigT] = Field(default_factory=dict)
    """Named settings to compare. What `settings` gives goes on top of each."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """For any setting, a value or a `SearchSpace`."""
    search: SearchOptions = SearchOptions()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.arms or self.settings):
            raise ValueError("a sweep needs [settings] to search, or [arms] to compare")
        given = {f"arms.{name}": arm.model_fields_set for name, arm in self.arms.items()}
        for name, keys in (given | {"settings": set(self.settings)}).items():
            if "seed" in keys:
                raise ValueError(f"a sweep takes seeds, in place of {name}.seed")
        drawn = [space for space in self._spaces().values() if not space.grid]
        if self.search.samples > 1 and not drawn:
            raise ValueError("search.samples needs a setting with a choice or a range")
        of_asha = self.search.model_fields_set & {"min_epochs", "reduction_factor"}
        if of_asha and self.search.scheduler != "asha":
            raise ValueError(f'search.{min(of_asha)} needs scheduler = "asha"')
        if self.search.searcher == "optuna" and len(drawn) < max(len(self._spaces()), 1):
            raise ValueError("Optuna draws from choices and ranges, with no grid, arms or seeds")
        return self

    def check(self, task: AnyTask, data: Any) -> None:
        self.search.check_installed()
        # Each point's settings are checked as its stages are made.
        self._shared_stages(task, data)
        for name, space in self._spaces().items():
            if name != "arm" and len(space.probes) > 1 and not self._has_effect(task, data, name):
                raise SweepError(f"every {name} gives the same training, under the other settings")

    def run(self, task: AnyTask, runner: TrialRunner) -> Conclusion:
        context = runner.context
        shared = self._shared_stages(task, context.data)
        layout = Layout(shared=frozenset(stage.folder for stage in shared))
        runner.run_stages(shared, layout)
        if runner.failures:
            return Conclusion({"table": [["no trial could start"]]}, None)
        runner.share(shared, replace(context, layout=layout))

        stored = context.root / _POINTS
        tried = read_json(stored)["points"] if stored.exists() else []

        def on_start(point: Point) -> None:
            if _plain(point) not in tried:
                tried.append(_plain(point))
                write_json(stored, {"points": tried})

        make_trial = partial(self._trial, task, layout)
        metric = str(main_stage(make_trial(next(self._extremes()), context.data).stages).metric)
        space = {name: space.for_tune() for name, space in self._spaces().items()}
        points = runner.fit(make_trial, space, on_start, **self.search.for_tune(metric, tried[:]))
        trials = {make_trial(point, context.data).name: _plain(point) for point in points}
        outcomes = [
            _outcome(point, make_trial(point, context.data), context)
            for name, point in trials.items()
            if name not in runner.failures
        ]
        conclusion = self._conclude(task, outcomes, metric, context)
        for outcome in outcomes if not runner.failures else ():
            remove_scratch(outcome.trial.stages, replace(context, layout=outcome.trial.layout))
        return conclusion

    def _conclude(
        self, task: AnyTask, outcomes: Sequence[_Outcome], metric: str, context: Context
    ) -> Conclusion:
        """The model is that of the first seed of the best settings that ran to their end."""
        groups: dict[str, list[_Outcome]] = {}
        for outcome in sorted(outcomes, key=lambda outcome: self._position(outcome.point)):
            groups.setdefault(outcome.trial.name.rpartition("/")[0], []).append(outcome)
        # Seeds that a scheduler stopped would pull down the mean of those that it did not.
        rows = [[o for o in group if o.is_finished] or group for group in groups.values()]
        ranked = sorted(
            rows, key=lambda row: (not row[0].is_finished, -fmean(o.metrics[metric] for o in row))
        )
        shown = ranked if self.settings else rows
        if not (ranked and (best := ranked[0][0]).is_finished):
            return Conclusion({"table": self._table(shown, metric)}, None)
        config = task.resolve(self._config(task, best.point), context.data)
        model = task.export(config, replace(context, layout=best.trial.layout))
        if self.test:
            name = metric.removeprefix("dev/")
            best.metrics[f"test/{name}"] = task.evaluate(model, context.data, config, "test")[name]
        chosen = {
            "trial": best.trial.name,
            "settings": config.model_dump(mode="json", by_alias=True),
        }
        return Conclusion({"table": self._table(shown, metric), "best": chosen}, model)

    def _table(self, rows: Sequence[Sequence[_Outcome]], metric: str) -> TextTable:
        keys = [name for name in self._spaces() if name not in ("arm", "seed")]
        logged = (name for row in rows for name in row[0].metrics)
        figures = dict.fromkeys([metric, *(n for n in logged if n.startswith(_SHOWN_METRICS))])
        table = [["arm", *keys, "epochs", *figures, "folder"]]
        for row in rows:
            first = row[0]
            epochs = f"{first.epochs}" if first.is_finished else f"stopped at {first.epochs}"
            values = ([o.metrics[name] for o in row if name in o.metrics] for name in figures)
            table.append(
                [
                    self._arm(first.point),
                    *(_shown(first.point[key]) for key in keys),
                    epochs if self.search.scheduler != "none" else "",
                    *(mean_and_spread(seeds, 3) for seeds in values),
                    first.trial.name.rpartition("/")[0] if keys else "",
                ]
            )
        return without_empty_columns(table)

    def _spaces(self) -> dict[str, SearchSpace]:
        axes = {"arm": tuple(self.arms), "seed": tuple(dict.fromkeys(self.seeds))}
        grids = {name: SearchSpace(grid=values) for name, values in axes.items() if len(values) > 1}
        return grids | {name: v for name, v in leaves(self.settings) if isinstance(v, SearchSpace)}

    def _arm(self, point: Point) -> str:
        return point.get("arm", next(iter(self.arms), ""))

    def _position(self, point: Point) -> tuple[int, int]:
        arm = list(self.arms).index(self._arm(point)) if self.arms else 0
        return arm, self.seeds.index(point.get("seed", self.seeds[0]))

    def _config(self, task: AnyTask, point: Point) -> Settings:
        arm = self.arms[self._arm(point)].model_dump(exclude_unset=True) if self.arms else {}
        values = dict(leaves(self.settings)) | {"seed": self.seeds[0]} | point
        values.pop("arm", None)
        return validated(task.Config, merged(arm, nested(values)), "[settings]")

    def _trial(self, task: AnyTask, layout: Layout, point: Point, data: Any) -> Trial:
        """Its folder follows from its values, so that a resumed search finds its work again."""
        point = _plain(point)
        config = task.resolve(self._config(task, point), data)
        stages = task.stages(config, data)
        main = main_stage(stages)
        if list(stages) != [main]:
            stages = [EvaluationStage(folder="dev", task=task, config=config, stages=tuple(stages))]
        drawn = {name: value for name, value in point.items() if name not in ("arm", "seed")}
        digest = hashlib.sha256(json.dumps(drawn, sort_keys=True).encode()).hexdigest()[:8]
        seed = f"seed-{point.get('seed', self.seeds[0])}"
        name = subfolder("policies", self._arm(point), digest if drawn else "", seed)
        outcome = partial(Context.result, stage=stages[0])
        return Trial(name, stages, main, replace(layout, prefix=name), outcome)

    def _extremes(self) -> Iterator[Point]:
        """For each arm, one point and all that differ from it by one extreme value."""
        spaces = {name: space.probes for name, space in self._spaces().items()}
        first = {name: values[0] for name, values in spaces.items()}
        arms = [{"arm": arm} for arm in spaces.pop("arm", ())] or [{}]
        changes = [{}, *({name: value} for name, values in spaces.items() for value in values[1:])]
        return (first | arm | change for arm, change in product(arms, changes))

    def _has_effect(self, task: AnyTask, data: Any, name: str) -> bool:
        """Whether this setting changes a trial's stages at any of the extreme points."""
        for point in self._extremes():
            varied = (point | {name: value} for value in self._spaces()[name].probes)
            first, *others = (self._trial(task, Layout(), p, data).stages for p in varied)
            if any(stages != first for stages in others):
                return True
        return False

    def _shared_stages(self, task: AnyTask, data: Any) -> list[Stage]:
        """The earlier stages that no searched setting changes, which need be run only once."""
        trials = [self._trial(task, Layout(), point, data) for point in self._extremes()]
        first, *others = (with_needs(trial.stages)[:-1] for trial in trials)
        return [stage for stage in first if all(stage in stages for stages in others)]


def _outcome(point: Point, trial: Trial, context: Context) -> _Outcome:
    context, main = replace(context, layout=trial.layout), main_stage(trial.stages)
    history = read_history(context.folder(main))
    is_finished = context.is_done(trial.stages[0])
    metrics = context.result(trial.stages[0]) if is_finished else main.kept_epoch(history)
    return _Outcome(point, trial, metrics, len(history), is_finished)


def _plain(point: Point) -> Point:
    """Tune draws NumPy's numbers."""
    return json.loads(json.dumps(point, default=lambda number: number.item()))


def _shown(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
