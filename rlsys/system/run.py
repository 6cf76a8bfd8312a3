"""One trainer's run in its folder: reviews, metrics, checkpoints and resume."""

import errno
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from rlsys.console import log, progress_bar
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.settings import Resources
from rlsys.storage import StorageError, read_tensors, write_json, write_tensors
from rlsys.system.crew import Crew, Metrics, Trainer

CHECKPOINT = "last.safetensors"
HISTORY = "history.json"
_LOGGED_STEPS = 20

Summary = dict[str, float]
Report = Callable[[Summary], None]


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
class Run:
    """Trains to the end, going on from the folder's checkpoint if it has one.

    Attributes:
        review: The metrics of the weights after an epoch.
        best_by: Keep the epoch with the most of this metric, and not the last.
        keep: Is given the weights that are kept, before each checkpoint.
        history: For each whole epoch, the means of its metrics.
    """

    folder: Path
    crew: Crew[Any, Any]
    trainer: Trainer
    review: Callable[[Tensors], Summary]
    best_by: str | None = None
    keep: Callable[[Tensors], None] = lambda _: None
    on_epoch: Report = lambda _: None
    history: list[Summary] = field(default_factory=list, init=False)
    _best: Tensors = field(default_factory=dict, init=False)

    @property
    def finished(self) -> bool:
        return self.trainer.step == self.trainer.total_steps

    def train(self, limits: Limits) -> bool:
        """Say whether training has reached its end."""
        # Here, so that commands that train nothing do not load TensorBoard.
        from torch.utils.tensorboard import SummaryWriter

        trainer = self.trainer
        if (self.folder / CHECKPOINT).exists():
            state, self.history = read_tensors(self.folder / CHECKPOINT)
            trainer.restore(state)
            self._best = section("best", state)
            log.info(f"resuming {self.folder} at step {trainer.step} of {trainer.total_steps}")
        try:
            with (
                SummaryWriter(self.folder / "tensorboard", purge_step=trainer.step + 1) as writer,
                progress_bar("training", trainer.total_steps) as show,
            ):
                # However short the time, a new run takes one step, and so leaves a model.
                while trainer.step == 0 or not (self.finished or limits.reached(trainer.step)):
                    self._save(*self._train_epoch(limits, writer, show))
        except OSError as fault:
            if fault.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise StorageError(f"cannot write to {self.folder}: {fault.strerror}") from fault
        return self.finished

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
            return not limits.reached(trainer.step)

        self.crew.run_epoch(trainer, on_step)
        pace = len(steps) * trainer.batch_size / (time.monotonic() - started)
        weights = trainer.weights()
        summary = self.review(weights) | {"time/examples_per_second": pace}
        write(summary)
        news = "".join(
            f", {name} {value:.4g}" for name, value in summary.items() if name.startswith("dev/")
        )
        log.info(f"step {trainer.step} of {trainer.total_steps}{news}")
        return weights, summary | summarise(steps) | {"step": trainer.step}

    def _save(self, weights: Tensors, summary: Summary) -> None:
        if self.best_by and any(e[self.best_by] > summary[self.best_by] for e in self.history):
            weights = self._best
        # A pause within an epoch may be kept, but leaves no trace in the resumed run.
        if is_whole := self.trainer.step % self.trainer.epoch_steps == 0:
            self._best = weights
            self.history.append(summary)
        self.keep(weights)
        write_json(self.folder / HISTORY, {"epochs": self.history})
        # Last, so that whatever a crash cuts short is written again.
        state = self.trainer.state() | prefixed("best", self._best)
        write_tensors(self.folder / CHECKPOINT, state, self.history)
        if is_whole:
            self.on_epoch(summary)


def summarise(steps: list[Metrics]) -> Summary:
    summary = {
        name: fmean(float(step[name]) for step in steps) for own in steps[:1] for name in own
    }
    most_lag = max((float(step.get("actors/policy_lag", 0)) for step in steps), default=0)
    return summary | {"actors/max_policy_lag": most_lag}
