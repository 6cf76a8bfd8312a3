"""`rlsys qa train`: a policy, then a ranker for its beams, then its confidence."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from rlsys.actors.actor import warm_up
from rlsys.console import log, progress_bar
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.envs.tables.experience import Candidates
from rlsys.learners.memory import Memory
from rlsys.learners.ranking import Ranker
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import local_ray, usable_cores
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.crew import Crew, LocalCrew
from rlsys.qa.evaluation import answer_all, grade
from rlsys.qa.model import DESCRIPTION, Model
from rlsys.qa.policy_run import EpochRunner, Limits, PolicyRun
from rlsys.qa.results import Row, write_results
from rlsys.qa.settings import Resources, TrainSettings
from rlsys.qa.stacking import (
    BEAMS,
    Beams,
    calibrated,
    decode_on_actors,
    fit_ranker,
    read_beams,
    write_beams,
)
from rlsys.qa.trainer import Trainer, explore
from rlsys.storage import claim

# Below either of these, starting Ray costs more than its actors save.
_QUESTIONS_FOR_ACTORS = 5000
_SECONDS_FOR_ACTORS = 120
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
    out, device = Path(out), pick_device(resources.device)
    deadline = time.monotonic() + (resources.max_seconds or math.inf)
    limits = Limits(resources.max_steps or math.inf, deadline)
    log.info(f"reading {data}")
    corpus = Corpus.read(Path(data), ("train", "dev"))
    identity = {
        "kind": "qa run",
        "data": corpus.fingerprint(),
        "settings": settings.model_dump(mode="json"),
    }
    with claim(out, identity):
        if (out / "model" / DESCRIPTION).exists():
            log.info(f"{out} is already finished")
            return Model.load(out)
        try:
            # The actors are let go before the ranker, which needs only the learner, is trained.
            with _hire(corpus, settings, resources, device) as (crew, run_epoch):
                memory = _explore(corpus, crew, settings)
                job = _Job(out, corpus, settings, resources.max_lag, crew, run_epoch, memory)
                model = job.policy(out, corpus.subset("train"), corpus.subset("dev"), limits)
                beams = job.beams(model, deadline) if settings.ranker.kind != "none" else {}
            if beams:
                model = Model(model.policies, _fit_ranker(corpus, beams, settings, device, limits))
            _finish(out, corpus, model)
        except _PausedError:
            model = Model(Model.load(out).policies)
            calibrated(model, answer_all(model, corpus, corpus.subset("dev"))).save(out / "best")
            log.info("paused; the same command without its limit goes on from here")
    return Model.load(out)


def _explore(corpus: Corpus, crew: Crew, settings: TrainSettings) -> Memory:
    memory = explore(crew, len(corpus.splits["train"]), settings.search)
    solved, total = memory.solved().sum(), corpus.subset("train").size
    log.info(
        f"{solved} of {total} training questions have a rewarded program; "
        f"{total - solved} have none"
    )
    return memory


def _fit_ranker(
    corpus: Corpus, beams: Beams, settings: TrainSettings, device: torch.device, limits: Limits
) -> Ranker:
    log.info(f"training the ranker on {len(beams)} beams")
    with progress_bar("ranker", 100) as show:

        def on_step(step: int, total: int) -> None:
            if step % 20 == 0:
                show(100 * step // total)
            if limits.reached():
                raise _PausedError

        return fit_ranker(corpus, beams, settings.ranker, settings.seed, device, on_step)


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


@contextmanager
def _hire(
    corpus: Corpus, settings: TrainSettings, resources: Resources, device: torch.device
) -> Iterator[tuple[Crew, EpochRunner]]:
    examples = corpus.examples[: len(corpus.splits["train"])]
    actors = resources.actors
    if actors is None:
        worthwhile = (
            len(examples) >= _QUESTIONS_FOR_ACTORS
            and (resources.max_seconds or math.inf) >= _SECONDS_FOR_ACTORS
        )
        actors = min(usable_cores() - 1, _MAX_DEFAULT_ACTORS) if worthwhile else 0
    # Once, here: actors that all compiled into an empty cache could corrupt it.
    warm_up(examples[0])
    if actors == 0:
        yield LocalCrew(examples, settings, device), Trainer.run_epoch
        return

    log.info(f"starting Ray with {actors} actor{'s' * (actors > 1)}")
    with ExitStack() as stack:
        stack.enter_context(local_ray(cpus=actors))
        from rlsys.qa.algorithm import MAPOConfig

        # It greets every run with advice on migrating from an API that we never used.
        logging.getLogger("ray.rllib.algorithms.algorithm_config").setLevel(logging.ERROR)
        config = MAPOConfig().task(examples, settings).env_runners(num_env_runners=actors)
        algorithm = config.learners(num_gpus_per_learner=int(device.type == "cuda")).build_algo()
        stack.callback(algorithm.stop)
        yield algorithm.crew, algorithm.run_epoch


@dataclass
class _Job:
    """The part of a run that needs actors."""

    out: Path
    corpus: Corpus
    settings: TrainSettings
    max_lag: int
    crew: Crew
    run_epoch: EpochRunner
    memory: Memory

    def policy(self, folder: Path, training: Subset, dev: Subset | None, limits: Limits) -> Model:
        examples, questions = self.corpus.examples, training.indices
        trainer = Trainer(self.settings, self.crew, examples, self.memory, questions, self.max_lag)
        run = PolicyRun(folder, trainer, self.corpus, training, dev, run_epoch=self.run_epoch)
        if not run.train(limits) or limits.reached():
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
