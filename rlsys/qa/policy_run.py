"""One policy's training in its folder: evaluation, metrics, checkpoints and resume."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from rlsys.console import log, progress_bar
from rlsys.learners.policy import Policy
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.evaluation import grade
from rlsys.qa.model import Model
from rlsys.qa.trainer import Metrics, Trainer
from rlsys.storage import read_tensors, write_json, write_tensors

CHECKPOINT = "last.safetensors"
HISTORY = "history.json"
_LOGGED_STEPS = 20

EpochRunner = Callable[[Trainer, Callable[[Metrics], bool]], None]


@dataclass(frozen=True)
class Limits:
    """When to pause. The learning rate ignores them, so a pause changes no result."""

    steps: float = float("inf")
    deadline: float = float("inf")

    def reached(self, step: int = 0) -> bool:
        return step >= self.steps or time.monotonic() >= self.deadline


@dataclass
class PolicyRun:
    """Trains to the end, going on from the folder's checkpoint if it has one.

    Attributes:
        validation: Graded after each epoch, if given.
        keep_best: Keep the epoch that did best on `validation`, and not the last.
        history: For each whole epoch, the means of its metrics.
    """

    folder: Path
    trainer: Trainer
    corpus: Corpus
    training: Subset
    validation: Subset | None
    keep_best: bool = True
    run_epoch: EpochRunner = Trainer.run_epoch
    on_epoch: Callable[[dict[str, float]], None] = lambda _: None
    history: list[dict[str, float]] = field(default_factory=list, init=False)
    _best: Tensors = field(default_factory=dict, init=False)

    def train(self, limits: Limits) -> bool:
        """Write `best/`, and say whether training has reached its end."""
        trainer = self.trainer
        if (self.folder / CHECKPOINT).exists():
            state, self.history = read_tensors(self.folder / CHECKPOINT)
            trainer.restore(state)
            self._best = section("best", state)
            log.info(f"resuming {self.folder} at step {trainer.step} of {trainer.total_steps}")
        with (
            SummaryWriter(self.folder / "tensorboard", purge_step=trainer.step + 1) as writer,
            progress_bar("policy", trainer.total_steps) as show,
        ):
            # However short the time, a new run takes one step, and so leaves a model.
            while trainer.step == 0 or not (trainer.finished or limits.reached(trainer.step)):
                self._save(*self._train_epoch(limits, writer, show))
        return trainer.finished

    def _train_epoch(
        self, limits: Limits, writer: SummaryWriter, show: Callable[[int], None]
    ) -> tuple[Tensors, dict[str, float]]:
        """The averaged weights after one epoch, or a part of one, and its metrics."""
        trainer, started = self.trainer, time.monotonic()
        steps: list[Metrics] = []

        def write(metrics: dict[str, float]) -> None:
            for name, value in metrics.items():
                writer.add_scalar(name, value, trainer.step)

        def on_step(metrics: Metrics) -> bool:
            steps.append(metrics)
            if trainer.step % _LOGGED_STEPS == 0:
                show(trainer.step)
                write(_summarise(steps[-_LOGGED_STEPS:]))
            return not limits.reached(trainer.step)

        self.run_epoch(trainer, on_step)
        visited, seconds = len(steps) * trainer.settings.batch_size, time.monotonic() - started
        solved = trainer.memory.solved()[self.training.indices].sum()
        summary = {
            "memory/coverage": solved / self.training.size,
            "time/questions_per_second": visited / seconds,
        }
        weights = trainer.crew.learn(lambda learner: learner.descent.averaged_weights())
        news = f"step {trainer.step} of {trainer.total_steps}"
        if self.validation:
            grades = grade(self._model(weights), self.corpus, self.validation)
            summary["dev/accuracy"] = grades.accuracy
            news += f": {grades.accuracy:.1%} on dev"
        write(summary)
        log.info(news)
        return weights, summary | _summarise(steps) | {"step": trainer.step}

    def _save(self, weights: Tensors, summary: dict[str, float]) -> None:
        accuracies = [epoch.get("dev/accuracy", 0.0) for epoch in (*self.history, summary)]
        if self.keep_best and accuracies[-1] < max(accuracies):
            weights = self._best
        # A pause within an epoch may give `best/`, but leaves no trace in the resumed run.
        if self.trainer.step % self.trainer.epoch_steps == 0:
            self._best = weights
            self.history.append(summary)
            self.on_epoch(summary)
        self._model(weights).save(self.folder / "best")
        write_json(self.folder / HISTORY, {"epochs": self.history})
        # Last, so that whatever a crash cuts short is written again.
        state = self.trainer.state() | prefixed("best", self._best)
        write_tensors(self.folder / CHECKPOINT, state, self.history)

    def _model(self, weights: Tensors) -> Model:
        return Model((Policy.from_weights(self.trainer.settings.encoder, weights),))


def _summarise(steps: list[Metrics]) -> dict[str, float]:
    summary = {name: fmean(float(step[name]) for step in steps) for name in steps[0]}
    most_lag = max(float(step["actors/policy_lag"]) for step in steps)
    return summary | {"actors/max_policy_lag": most_lag}
