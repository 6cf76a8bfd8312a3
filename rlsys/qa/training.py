"""`rlsys qa train`: a policy, then a ranker for its beams, then its confidence."""

import math
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from rlsys.actors.tables.actor import warm_up
from rlsys.console import log
from rlsys.envs.tables.beams import Candidates
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.learners.memory import Memory
from rlsys.learners.tables.ranking import Ranker, RankerSettings
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.evaluation import answer_all, grade
from rlsys.qa.model import Model
from rlsys.qa.policy_run import train_policy
from rlsys.qa.ranker_run import train_ranker
from rlsys.qa.results import Row, write_results
from rlsys.qa.settings import TrainSettings
from rlsys.qa.stacking import (
    BEAMS,
    Beams,
    calibrated,
    decode_on_actors,
    lessons_of,
    read_beams,
    write_beams,
)
from rlsys.qa.trainer import Mapo, TableCrew, Trainer, explore
from rlsys.storage import DESCRIPTION, claim
from rlsys.system.hiring import hire, premises
from rlsys.system.run import Limits
from rlsys.system.settings import Resources

# Below either of these, starting Ray costs more than its actors save.
_QUESTIONS_FOR_ACTORS = 5000
_SECONDS_FOR_ACTORS = 120
# More would only wait for the learner.
_MAX_DEFAULT_ACTORS = 4


class _PausedError(Exception):
    """The command has used up its steps or its time."""


def train(
    out: Path | str,
    data: Path | str = EXAMPLE_SET,
    settings: TrainSettings = TrainSettings(),  # noqa: B008 (frozen)
    resources: Resources = Resources(),  # noqa: B008 (frozen)
) -> Model:
    """Train in the folder `out`, or resume what is there. Returns the best model so far."""
    limits = Limits.of(resources)
    with premises(resources):
        log.info(f"reading {data}")
        _train(Path(out), Corpus.read(Path(data), ("train", "dev")), settings, resources, limits)
    return Model.load(out)


def _train(
    out: Path, corpus: Corpus, settings: TrainSettings, resources: Resources, limits: Limits
) -> None:
    identity = {
        "kind": "qa run",
        "data": corpus.fingerprint(),
        "settings": settings.model_dump(mode="json"),
    }
    with claim(out, identity):
        if (out / "model" / DESCRIPTION).exists():
            log.info(f"{out} is already finished")
            return
        try:
            # The actors are let go before the ranker, which needs only learners, is trained.
            with _hire(corpus, settings, resources) as crew:
                memory = _explore(corpus, crew, settings)
                job = _Job(out, corpus, settings, resources.max_lag, crew, memory)
                model = job.policy(out, corpus.subset("train"), corpus.subset("dev"), limits)
                beams = job.beams(model, limits.deadline) if settings.ranker.kind != "none" else {}
            if beams:
                ranker = _fit_ranker(
                    out, corpus, beams, settings.ranker, settings.seed, resources, limits.deadline
                )
                model = Model(model.policies, ranker)
            _finish(out, corpus, model)
        except _PausedError:
            model = Model(Model.load(out).policies)
            calibrated(model, answer_all(model, corpus, corpus.subset("dev"))).save(out / "best")
            log.info("paused; the same command without its limit goes on from here")


def _explore(corpus: Corpus, crew: TableCrew, settings: TrainSettings) -> Memory:
    memory = explore(crew, len(corpus.splits["train"]), settings.search)
    solved, total = memory.solved().sum(), corpus.subset("train").size
    log.info(
        f"{solved} of {total} training questions have a rewarded program; "
        f"{total - solved} have none"
    )
    return memory


def _fit_ranker(
    out: Path,
    corpus: Corpus,
    beams: Beams,
    settings: RankerSettings,
    seed: int,
    resources: Resources,
    deadline: float,
) -> Ranker:
    log.info(f"training the ranker on {len(beams)} beams")
    lessons, limits = lessons_of(corpus, beams, settings.training_width), Limits(deadline=deadline)
    if ranker := train_ranker(out / "ranker", lessons, settings, seed, resources, limits):
        return ranker
    raise _PausedError


def _finish(out: Path, corpus: Corpus, model: Model) -> None:
    dev = corpus.subset("dev")
    model = calibrated(model, answer_all(model, corpus, dev))
    final = alone = {"dev": asdict(grade(model.without_ranker(), corpus, dev))}
    rows = [Row.of("", "policy", [(alone, {})])]
    if model.ranker:
        final = {"dev": asdict(grade(model, corpus, dev))}
        rows.append(Row.of("", "policy + ranker", [(final, alone)]))
    write_results(out, rows)
    model.save(out / "model")
    log.info(f"{out / 'model'}: {final['dev']['accuracy']:.1%} on dev")


def _hire(
    corpus: Corpus, settings: TrainSettings, resources: Resources
) -> AbstractContextManager[TableCrew]:
    examples = corpus.examples[: len(corpus.splits["train"])]
    pays = (
        len(examples) >= _QUESTIONS_FOR_ACTORS
        and (resources.max_seconds or math.inf) >= _SECONDS_FOR_ACTORS
    )
    # Once, here, and not in every actor.
    warm_up(examples[0])
    return hire(Mapo.of(examples, settings), examples, resources, _MAX_DEFAULT_ACTORS, pays)


@dataclass
class _Job:
    """The part of a run that needs actors."""

    out: Path
    corpus: Corpus
    settings: TrainSettings
    max_lag: int
    crew: TableCrew
    memory: Memory

    def policy(self, folder: Path, training: Subset, dev: Subset | None, limits: Limits) -> Model:
        examples, questions = self.corpus.examples, training.indices
        trainer = Trainer(self.settings, self.crew, examples, self.memory, questions, self.max_lag)
        if (
            not train_policy(folder, trainer, self.corpus, training, dev, limits)
            or limits.reached()
        ):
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
