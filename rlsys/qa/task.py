"""Table QA as a task: a policy, then a ranker for its beams, then its confidence."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlsys import runs
from rlsys.console import log
from rlsys.distributed.pool import Pool
from rlsys.envs.tables.datasets.questions import Data
from rlsys.envs.tables.linking.glossary.entries import as_stored
from rlsys.learners.ranker.calibration import Calibration
from rlsys.qa.corpus import Subset
from rlsys.qa.data import QaData, QaSource
from rlsys.qa.evaluation import calibrated, grade, marks_of
from rlsys.qa.model import Model
from rlsys.qa.results import ResultRow, as_results
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stages.beams import BeamStage
from rlsys.qa.stages.exploration import ExplorationStage
from rlsys.qa.stages.fine_tuning import is_better, settings_from
from rlsys.qa.stages.policy import MainPolicyStage, PolicyStage
from rlsys.qa.stages.ranker import NothingToRankError, ScorerStage, load_ranker
from rlsys.qa.sweep import QaPlan
from rlsys.settings import Resources, validated
from rlsys.storage.folders import Identity
from rlsys.task import Task
from rlsys.training.stage import Context, Stage

if TYPE_CHECKING:
    from rlsys.reports.parts import Parts

# Below either of these, starting Ray costs more than its actors save.
_QUESTIONS_FOR_ACTORS = 5000
_SECONDS_FOR_ACTORS = 120
# Fewer dev questions than this say less about a model's confidence than its start knew.
_QUESTIONS_FOR_RECALIBRATING = 200


class QaTask(Task[TrainSettings, QaData, Model]):
    name = "qa"
    Config = TrainSettings
    Source = QaSource
    Plan = QaPlan

    def load_data(self, source: QaSource) -> QaData:
        return QaData.read(source)

    def fingerprints(self, data: QaData, config: TrainSettings) -> Identity:
        return {
            "data": data.corpus.fingerprint(),
            "init": data.start and data.start.fingerprint(),
            "language": data.corpus.language.description(),
        } | as_stored(data.corpus.glossary)

    def resolve(self, config: TrainSettings, data: QaData) -> TrainSettings:
        return settings_from(data.start, config) if data.start else config

    def stages(self, config: TrainSettings, data: QaData) -> Sequence[Stage]:
        policy = _policy(config, data)
        return _scorers(config, data, policy) or [policy]

    def export(self, config: TrainSettings, context: Context) -> Model:
        data, ranker = context.data, None
        policy = _policy(config, data)
        if scorers := _scorers(config, data, policy):
            try:
                ranker = load_ranker(scorers, context)
            except NothingToRankError as fault:
                log.info(str(fault))
                ranker = data.start and data.start.ranker
        model = _finished(Model((policy.load(context),), ranker), context)
        if not data.start:
            return model
        start = _finished(data.start if ranker else data.start.without_ranker(), context)
        return model if is_better(*(_right_on_dev(m, context) for m in (model, start))) else start

    def load_model(self, folder: Path, data: QaData) -> Model:
        return Model.load(folder)

    def evaluate(
        self, model: Model, data: QaData, config: TrainSettings, split: Any
    ) -> dict[str, float]:
        return asdict(grade(model, Pool(data), data.corpus.subset(split)))

    def results(self, model: Model, config: TrainSettings, context: Context) -> dict[str, Any]:
        dev = context.data.corpus.subset("dev")
        final = alone = {"dev": asdict(grade(model.without_ranker(), context.pool, dev))}
        rows = [ResultRow.of("", "policy", [(alone, {})])]
        if model.ranker:
            final = {"dev": asdict(grade(model, context.pool, dev))}
            rows.append(ResultRow.of("", "policy + ranker", [(final, alone)]))
        accuracy = final["dev"]["accuracy"]
        log.info(f"{context.root / 'model'}: {accuracy:.1%} on {dev.size} dev questions")
        return as_results(rows)

    def on_pause(self, config: TrainSettings, context: Context) -> None:
        policy = _policy(config, context.data)
        _finished(Model((policy.load(context),)), context).save(context.root / "best")

    def most_actors(self, config: TrainSettings, data: QaData) -> int:
        # More would only wait for the learner.
        return 4

    def pays_to_start_ray(self, config: TrainSettings, data: QaData, seconds: float) -> bool:
        questions = len(data.corpus.splits["train"])
        return questions >= _QUESTIONS_FOR_ACTORS and seconds >= _SECONDS_FOR_ACTORS

    def report(self, folder: Path) -> "Parts":
        from rlsys.qa.report import report_parts

        return report_parts(folder)


TASK = QaTask()


def train(
    data: Data, out: Path | str, *, init: Model | Path | str | None = None, **settings: Any
) -> Model:
    """Learn to answer questions, as `rlsys qa train` does. The same `out` resumes a run.

    Args:
        data: A file of questions, tables and answers; a folder of such files for train and dev;
            a WikiTableQuestions folder; "wtq"; "written"; or a list of these.
        out: The run's folder.
        init: A model to start from, or its folder; "default" is the one inside the package.
        settings: The keys of a `--config` file, such as `epochs=8`, `max_seconds=60` or
            `update={"learning_rate": 1e-3}`.
    """
    resources = {key: settings.pop(key) for key in Resources.model_fields if key in settings}
    return runs.train(
        TASK,
        out,
        validated(QaSource, {"data": data, "init": init}, "train"),
        validated(TrainSettings, settings, "train"),
        validated(Resources, resources, "train"),
    )


def _policy(config: TrainSettings, data: QaData) -> MainPolicyStage:
    corpus = data.corpus
    # A user who did not choose the split should hear of a hopeless question in either part.
    explored = corpus.splits["dev" if data.is_one_file else "train"].stop
    return MainPolicyStage(
        settings=config.policy,
        exploration=ExplorationStage.of(config.search, corpus, explored),
        training=corpus.subset("train"),
        known=corpus.subset("train"),
        validation=corpus.subset("dev"),
    )


def _scorers(config: TrainSettings, data: QaData, policy: PolicyStage) -> Sequence[ScorerStage]:
    if config.ranker.kind == "none":
        return []
    corpus, rankers = data.corpus, [config.ranker]
    beams = [BeamStage.of(policy, policy.training, rankers, corpus)]
    if (count := min(config.ranker.folds, corpus.table_count(("train",)))) >= 2:
        # Stacking: each question's beam comes from a policy that never saw its table.
        beams = [
            BeamStage.of(_without_fold(policy, fold, number), fold, rankers, corpus)
            for number, fold in enumerate(corpus.folds(("train",), count))
        ]
    return ScorerStage.members(
        "ranker",
        config.ranker,
        seed=config.seed,
        beams=tuple(beams),
        policy=policy,
        held_out=policy.validation,
    )


def _without_fold(policy: PolicyStage, fold: Subset, number: int) -> PolicyStage:
    return PolicyStage(
        folder=f"folds/{number}",
        settings=policy.settings,
        exploration=policy.exploration,
        training=policy.training - fold,
        known=policy.known,
        validation=Subset(frozenset()),
    )


def _right_on_dev(model: Model, context: Context) -> list[bool]:
    marks = marks_of(model, context.pool, context.data.corpus.subset("dev"))
    return [mark.right or (mark.declined and mark.may_decline) for mark in marks]


def _finished(model: Model, context: Context) -> Model:
    """With the run's glossary, and its confidence."""
    model = replace(model, calibration=Calibration(), glossary=context.data.corpus.glossary)
    dev, start = context.data.corpus.subset("dev"), context.data.start
    alike = start and bool(start.ranker) == bool(model.ranker)
    if alike and dev.size < _QUESTIONS_FOR_RECALIBRATING:
        return replace(model, calibration=start.calibration)
    return calibrated(model, marks_of(model, context.pool, dev, is_raw=True))
