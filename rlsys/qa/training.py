"""`rlsys qa train`: a policy, then a ranker for its beams, then its confidence."""

import math
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rlsys.actors.tables.actor import warm_up
from rlsys.console import log
from rlsys.envs.tables.datasets.drills import Drill
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, Example
from rlsys.envs.tables.features.beams import Candidates
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.tables.ranker import Ranker
from rlsys.qa.arithmetic import small_network_mode
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.evaluation import answer_all, grade
from rlsys.qa.fine_tuning import load_start, settings_from
from rlsys.qa.model import Model
from rlsys.qa.policy_run import train_policy
from rlsys.qa.ranker_run import NothingToRankError, train_ranker
from rlsys.qa.results import Row, write_results
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stacking import (
    BEAMS,
    Beams,
    calibrated,
    decode_on_actors,
    drill_lessons,
    lessons_of,
    read_beams,
    write_beams,
)
from rlsys.qa.trainer import Mapo, TableCrew, Trainer, explore
from rlsys.qa.unsolved import report_unsolved, write_unsolved
from rlsys.settings import Resources
from rlsys.storage import DESCRIPTION, claim
from rlsys.system.hiring import hire, premises
from rlsys.system.run import Limits

# Below either of these, starting Ray costs more than its actors save.
_QUESTIONS_FOR_ACTORS = 5000
_SECONDS_FOR_ACTORS = 120
# More would only wait for the learner.
_MAX_DEFAULT_ACTORS = 4
# Fewer dev questions than this say less about a model's confidence than its start knew.
_QUESTIONS_FOR_RECALIBRATING = 200


class _PausedError(Exception):
    """The command has used up its steps or its time."""


@small_network_mode()
def train(
    out: Path | str,
    data: Path | str = EXAMPLE_SET,
    settings: TrainSettings = TrainSettings(),  # noqa: B008 (frozen)
    resources: Resources = Resources(),  # noqa: B008 (frozen)
    init: Model | Path | str | None = None,
) -> Model:
    """Train in the folder `out`, or resume what is there. Returns the best model so far."""
    limits = Limits.of(resources)
    with premises(resources):
        start = None if init is None else load_start(init)
        settings = settings_from(start, settings) if start else settings
        log.info(f"reading {data}")
        corpus = Corpus.read(data, ("train", "dev"))
        searched = corpus.examples[: len(corpus.splits["train"])]
        if Path(data).is_file():
            # The user did not choose the split, and should hear of a hopeless question in either.
            searched = corpus.examples
            log.info(f"questions held out as dev: {corpus.subset('dev').size}")
        _train(Path(out), corpus, searched, settings, resources, limits, start)
    return Model.load(out)


def _train(
    out: Path,
    corpus: Corpus,
    searched: list[Example],
    settings: TrainSettings,
    resources: Resources,
    limits: Limits,
    start: Model | None,
) -> None:
    identity = {
        "kind": "qa run",
        "data": corpus.fingerprint(),
        "init": start and start.fingerprint(),
        "settings": settings.model_dump(mode="json"),
    }
    with claim(out, identity):
        if (out / "model" / DESCRIPTION).exists():
            log.info(f"{out} is already finished")
            return
        training = corpus.subset("train")
        drills = corpus.drills(training, settings.drill_count(training.size), settings.seed)
        try:
            # The actors are let go before the ranker, which needs only learners, is trained.
            with _hire(corpus, searched, drills, settings, resources, start) as crew:
                memory = explore(crew, len(searched), settings.search)
                report_unsolved(out, corpus, memory.solved())
                job = _Job(out, corpus, settings, resources.max_lag, crew, memory, drills)
                model = job.policy(out, training, corpus.subset("dev"), limits)
                beams = job.beams(model, limits.deadline) if settings.ranker.kind != "none" else {}
            if beams:
                ranker = _fit_ranker(out, corpus, model, beams, settings, resources, limits, start)
                model = Model(model.policies, ranker)
            _finish(out, corpus, _calibrated(model, corpus, start))
        except _PausedError:
            _calibrated(Model(Model.load(out).policies), corpus, start).save(out / "best")
            log.info("paused; the same command without its limit goes on from here")


def _fit_ranker(
    out: Path,
    corpus: Corpus,
    model: Model,
    beams: Beams,
    settings: TrainSettings,
    resources: Resources,
    limits: Limits,
    start: Model | None,
) -> Ranker | None:
    log.info(f"training the ranker on {len(beams)} beams")
    lessons = lessons_of(corpus, beams, settings.ranker.training_width)
    lessons += drill_lessons(corpus, corpus.subset("train"), model, settings)
    first = start.ranker if start else None
    limits = Limits(deadline=limits.deadline)
    try:
        ranker = train_ranker(
            out / "ranker",
            lessons,
            model.policies[0],
            settings.ranker,
            settings.seed,
            resources,
            limits,
            first,
        )
    except NothingToRankError as fault:
        log.info(str(fault))
        return first
    if not ranker:
        raise _PausedError
    return ranker


def _calibrated(model: Model, corpus: Corpus, start: Model | None) -> Model:
    dev = corpus.subset("dev")
    alike = start and bool(start.ranker) == bool(model.ranker)
    if start and alike and dev.size < _QUESTIONS_FOR_RECALIBRATING:
        return replace(start, policies=model.policies, ranker=model.ranker)
    return calibrated(model, answer_all(model, corpus, dev))


def _finish(out: Path, corpus: Corpus, model: Model) -> None:
    dev = corpus.subset("dev")
    final = alone = {"dev": asdict(grade(model.without_ranker(), corpus, dev))}
    rows = [Row.of("", "policy", [(alone, {})])]
    if model.ranker:
        final = {"dev": asdict(grade(model, corpus, dev))}
        rows.append(Row.of("", "policy + ranker", [(final, alone)]))
    write_results(out, rows)
    model.save(out / "model")
    log.info(f"{out / 'model'}: {final['dev']['accuracy']:.1%} on {dev.size} dev questions")


def _hire(
    corpus: Corpus,
    searched: list[Example],
    drills: list[Drill],
    settings: TrainSettings,
    resources: Resources,
    start: Model | None,
) -> AbstractContextManager[TableCrew]:
    examples = corpus.examples[: len(corpus.splits["train"])]
    pays = (
        len(examples) >= _QUESTIONS_FOR_ACTORS
        and (resources.max_seconds or math.inf) >= _SECONDS_FOR_ACTORS
    )
    # Once, here, and not in every actor.
    warm_up(examples[0])
    drilled = [drill.example for drill in drills]
    first = start.policies[0].state_dict() if start else None
    recipe = Mapo.of(examples + drilled, settings, first)
    return hire(recipe, searched + drilled, resources, _MAX_DEFAULT_ACTORS, pays)


@dataclass
class _Job:
    """The part of a run that needs actors."""

    out: Path
    corpus: Corpus
    settings: TrainSettings
    max_lag: int
    crew: TableCrew
    memory: Memory
    drills: list[Drill]

    def policy(self, folder: Path, training: Subset, dev: Subset | None, limits: Limits) -> Model:
        examples = self.corpus.examples[: len(self.memory.records)]
        trainer = Trainer(
            self.settings,
            self.crew,
            examples,
            self.memory,
            training.indices,
            self.max_lag,
            self.drills,
        )
        finished = train_policy(folder, trainer, self.corpus, training, dev, limits)
        if folder == self.out:
            # Training goes on exploring, and may have solved some since they were first listed.
            write_unsolved(folder, self.corpus, trainer.memory.solved()[: len(examples)])
        if not finished or limits.reached():
            raise _PausedError
        # Without the calibration that a pause may have left there.
        return Model(Model.load(folder / "best").policies)

    def beams(self, model: Model, deadline: float) -> Beams:
        """A beam for each training question: from a policy that never saw its table, if stacked."""
        width, everything = self.settings.ranker.training_width, self.corpus.subset("train")
        count = min(self.settings.ranker.folds, self.corpus.table_count(("train",)))
        if count < 2:
            return decode_on_actors(self.crew, model, everything.indices, width)
        beams: dict[int, Candidates] = {}
        for number, fold in enumerate(self.corpus.folds(("train",), count)):
            folder, limits = self.out / "folds" / str(number), Limits(deadline=deadline)
            if not (folder / BEAMS).exists():
                log.info(f"training the policy that decodes fold {number + 1} of {count}")
                policy = self.policy(folder, everything - fold, None, limits)
                decoded = decode_on_actors(self.crew, policy, fold.indices, width)
                write_beams(folder / BEAMS, decoded)
            beams |= read_beams(folder / BEAMS)
        return beams
