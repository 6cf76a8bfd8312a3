"""`rlsys qa train`: a policy, then the fold policies whose beams teach its ranker."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from rlsys.actors.actor import warm_up
from rlsys.console import log, progress_bar
from rlsys.envs.tables.datasets import EXAMPLE_SET
from rlsys.envs.tables.experience import Candidates
from rlsys.learners.memory import Memory
from rlsys.learners.tensors import pick_device
from rlsys.local_ray import local_ray, usable_cores
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.crew import Crew, LocalCrew
from rlsys.qa.evaluation import grade
from rlsys.qa.model import DESCRIPTION, Model
from rlsys.qa.policy_run import EpochRunner, Limits, PolicyRun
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
    limits = Limits(
        resources.max_steps or math.inf, time.monotonic() + (resources.max_seconds or math.inf)
    )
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
        with _hire(corpus, settings, resources, device) as (crew, run_epoch):
            memory = explore(crew, len(corpus.splits["train"]), settings.search)
            solved, total = memory.solved().sum(), corpus.subset("train").size
            log.info(
                f"{solved} of {total} training questions have a rewarded program; "
                f"{total - solved} have none"
            )
            job = _Job(out, corpus, settings, resources.max_lag, crew, run_epoch, memory, limits)
            try:
                job.run(device)
            except _PausedError:
                log.info(
                    "paused before the end; the same command without its limit goes on from here"
                )
    return Model.load(out)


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

        config = MAPOConfig().task(examples, settings).env_runners(num_env_runners=actors)
        algorithm = config.learners(num_gpus_per_learner=int(device.type == "cuda")).build_algo()
        stack.callback(algorithm.stop)
        yield algorithm.crew, algorithm.run_epoch


@dataclass
class _Job:
    out: Path
    corpus: Corpus
    settings: TrainSettings
    max_lag: int
    crew: Crew
    run_epoch: EpochRunner
    memory: Memory
    limits: Limits

    def run(self, device: torch.device) -> None:
        corpus, ranking, dev = self.corpus, self.settings.ranker, self.corpus.subset("dev")
        model = self._policy(self.out, corpus.subset("train"), dev, self.limits)
        if ranking.kind != "none":
            beams = self._beams(model)
            log.info(f"training the ranker on {len(beams)} beams")
            with progress_bar("ranker", 100) as show:

                def on_step(step: int, total: int) -> None:
                    show(100 * step // total)
                    if self.limits.reached():
                        raise _PausedError

                model = Model(
                    model.policies,
                    fit_ranker(corpus, beams, ranking, self.settings.seed, device, on_step),
                )
        model = calibrated(model, corpus, dev.indices, model.solve(corpus.problems(dev.indices)))
        model.save(self.out / "model")
        log.info(f"{self.out / 'model'}: {grade(model, corpus, dev).accuracy:.1%} on dev")

    def _policy(
        self, folder: Path, training: Subset, validation: Subset | None, limits: Limits
    ) -> Model:
        trainer = Trainer(
            self.settings,
            self.crew,
            self.corpus.examples,
            self.memory,
            training.indices,
            self.max_lag,
        )
        if not PolicyRun(
            folder, trainer, self.corpus, training, validation, run_epoch=self.run_epoch
        ).train(limits):
            raise _PausedError
        return Model.load(folder / "best")

    def _beams(self, model: Model) -> Beams:
        """A beam for each training question: from a policy that never saw its table, if stacked."""
        width, everything = self.settings.ranker.beam_width, self.corpus.subset("train")
        count = min(self.settings.ranker.folds, self.corpus.table_count(("train",)))
        if count < 2:
            return decode_on_actors(self.crew, model, everything.indices, width)
        beams: dict[int, Candidates] = {}
        for number, fold in enumerate(self.corpus.folds(("train",), count)):
            folder = self.out / "folds" / str(number)
            if not (folder / BEAMS).exists():
                log.info(
                    f"training the policy that decodes fold {number + 1} of {count} for the ranker"
                )
                policy = self._policy(
                    folder, everything - fold, None, Limits(deadline=self.limits.deadline)
                )
                write_beams(
                    folder / BEAMS, decode_on_actors(self.crew, policy, fold.indices, width)
                )
            beams |= read_beams(folder / BEAMS)
        return beams
