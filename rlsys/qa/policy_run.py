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
            while trainer.step < trainer.total_steps and not (
                trainer.step and limits.reached(trainer.step)
            ):
                self._train_epoch(limits, writer, show)
        finished = trainer.step == trainer.total_steps
        if finished:
            self._export(self._best)
        return finished

    def _train_epoch(
        self, limits: Limits, writer: SummaryWriter, show: Callable[[int], None]
    ) -> None:
        trainer, started = self.trainer, time.monotonic()
        steps: list[Metrics] = []

        def on_step(metrics: Metrics) -> bool:
            steps.append(metrics)
            if trainer.step % _LOGGED_STEPS == 0:
                show(trainer.step)
                for name, value in _summarise(steps[-_LOGGED_STEPS:]).items():
                    writer.add_scalar(name, value, trainer.step)
            return not limits.reached(trainer.step)

        self.run_epoch(trainer, on_step)
        weights = trainer.crew.learn(lambda learner: learner.descent.averaged_weights())
        summary = {
            "memory/coverage": trainer.memory.solved()[self.training.indices].sum()
            / self.training.size,
            "time/questions_per_second": len(steps)
            * trainer.settings.batch_size
            / (time.monotonic() - started),
        }
        if self.validation:
            summary["dev/accuracy"] = grade(
                self._model(weights), self.corpus, self.validation
            ).accuracy
        for name, value in summary.items():
            writer.add_scalar(name, value, trainer.step)
        summary |= _summarise(steps) | {"step": trainer.step}
        accuracy = f": {summary['dev/accuracy']:.1%} on dev" if self.validation else ""
        log.info(f"step {trainer.step} of {trainer.total_steps}{accuracy}")

        earlier = max((epoch.get("dev/accuracy", 0.0) for epoch in self.history), default=0.0)
        best = (
            self._best if self.keep_best and summary.get("dev/accuracy", 1.0) < earlier else weights
        )
        # A pause within an epoch may give `best/`, but leaves no trace in the resumed run.
        if trainer.step % trainer.epoch_steps == 0:
            self._best = best
            self.history.append(summary)
            self.on_epoch(summary)
        write_tensors(
            self.folder / CHECKPOINT, trainer.state() | prefixed("best", self._best), self.history
        )
        self._export(best)

    def _export(self, weights: Tensors) -> None:
        self._model(weights).save(self.folder / "best")
        write_json(self.folder / HISTORY, {"epochs": self.history})

    def _model(self, weights: Tensors) -> Model:
        return Model((Policy.from_weights(self.trainer.settings.encoder, weights),))


def _summarise(steps: list[Metrics]) -> dict[str, float]:
    summary = {name: fmean(float(step[name]) for step in steps) for name in steps[0]}
    return summary | {
        "actors/max_policy_lag": max(float(step["actors/policy_lag"]) for step in steps)
    }
