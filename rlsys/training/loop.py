"""One trainer's epochs in its folder: validation, metrics, checkpoints and resume."""

import errno
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlsys.console import log, progress_bar
from rlsys.distributed.trainer import OnStep, Summary, Trainer, summarise
from rlsys.distributed.workers import Metrics, Workers
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.settings import Resources
from rlsys.storage import StorageError, checkpoints, write_json
from rlsys.storage.folders import HISTORY

_LOGGED_STEPS = 20


@dataclass(frozen=True)
class Limits:
    """When to pause. The learning rate ignores them, so a pause changes no result."""

    steps: float = math.inf
    deadline: float = math.inf

    @classmethod
    def of(cls, resources: Resources) -> "Limits":
        """Counted from now."""
        deadline = time.monotonic() + (resources.max_seconds or math.inf)
        return cls(resources.max_steps or math.inf, deadline)

    def reached(self, step: int = 0) -> bool:
        return step >= self.steps or time.monotonic() >= self.deadline


@dataclass
class TrainingLoop:
    """Trains to the end, going on from the folder's checkpoint if it has one.

    Attributes:
        run_epoch: Trains an epoch on the workers.
        best_by: Keep the epoch with the most of this metric, and not the last.
        on_checkpoint: Is called after each one, with the epoch's metrics if it ends an epoch.
        history: For each whole epoch, the means of its metrics.
        best: The weights of the epoch that is kept.
    """

    folder: Path
    trainer: Trainer
    workers: Workers
    run_epoch: Callable[[OnStep], None]
    best_by: str | None
    on_checkpoint: Callable[[Summary | None], None]
    history: list[Summary] = field(default_factory=list, init=False)
    best: Tensors = field(default_factory=dict, init=False)
    _checkpointed: float = field(default_factory=time.monotonic, init=False)

    def train(self, limits: Limits) -> None:
        # Here, so that commands that train nothing do not load TensorBoard.
        from torch.utils.tensorboard import SummaryWriter

        trainer = self.trainer
        self._resume()
        try:
            with (
                SummaryWriter(self.folder / "tensorboard", purge_step=trainer.step + 1) as writer,
                progress_bar("training", trainer.total_steps) as show,
            ):
                # However short the time, a new run takes one step, and so leaves a model.
                while trainer.step == 0 or not (trainer.finished or limits.reached(trainer.step)):
                    self._end_epoch(*self._train_epoch(limits, writer, show))
        except OSError as fault:
            if fault.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise StorageError(f"cannot write to {self.folder}: {fault.strerror}") from fault

    def _resume(self) -> None:
        if not (checkpoint := checkpoints.read_checkpoint(self.folder)):
            return
        (state, self.history), trainer = checkpoint, self.trainer
        self.workers.restore_learners(section("learner", state))
        trainer.restore(state)
        self.best = section("best", state)
        # What is there may be newer than this checkpoint, or missing.
        trainer.save(self.best or self.workers.averaged_weights(), self.folder)
        log.info(f"resuming {self.folder} at step {trainer.step} of {trainer.total_steps}")

    def _train_epoch(
        self, limits: Limits, writer: Any, show: Callable[[int], None]
    ) -> tuple[Tensors, Summary]:
        """The weights after one epoch, or a part of one, and its metrics."""
        trainer, started = self.trainer, time.monotonic()
        steps: list[Metrics] = []

        def write(metrics: Summary) -> None:
            for name, value in metrics.items():
                writer.add_scalar(name, value, trainer.step)

        def on_step(metrics: Metrics) -> bool:
            steps.append(metrics)
            if trainer.step % min(_LOGGED_STEPS, trainer.epoch_steps) == 0:
                show(trainer.step)
                write(summarise(steps[-_LOGGED_STEPS:]))
            is_due = time.monotonic() - self._checkpointed >= checkpoints.CHECKPOINT_SECONDS
            # At the end of an epoch, the checkpoint must wait for its validation.
            if is_due and trainer.step % trainer.epoch_steps:
                self._checkpoint(None)
            return not limits.reached(trainer.step)

        self.run_epoch(on_step)
        pace = len(steps) * trainer.batch_size / (time.monotonic() - started)
        weights = self.workers.averaged_weights()
        summary = trainer.validate(weights) | {"time/examples_per_second": pace}
        write(summary)
        news = "".join(
            f", {name} {value:.4g}" for name, value in summary.items() if name.startswith("dev/")
        )
        log.info(f"step {trainer.step} of {trainer.total_steps}{news}")
        return weights, summary | summarise(steps) | {"step": trainer.step}

    def _end_epoch(self, weights: Tensors, summary: Summary) -> None:
        if self.best_by and any(e[self.best_by] > summary[self.best_by] for e in self.history):
            weights = self.best
        # A pause within an epoch may be kept, but leaves no trace in the resumed run.
        if is_whole := self.trainer.step % self.trainer.epoch_steps == 0:
            self.best = weights
            self.history.append(summary)
        self.trainer.save(weights, self.folder)
        write_json(self.folder / HISTORY, {"epochs": self.history})
        # Last, so that whatever a crash cuts short is written again.
        self._checkpoint(summary if is_whole else None)

    def _checkpoint(self, epoch: Summary | None) -> None:
        state = self.trainer.state() | prefixed("learner", self.workers.learner_state())
        checkpoints.write_checkpoint(self.folder, state | prefixed("best", self.best), self.history)
        self._checkpointed = time.monotonic()
        self.on_checkpoint(epoch)
