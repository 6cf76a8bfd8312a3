"""Table QA's stages one at a time, and runs that are cut short at a chosen update."""

from collections import defaultdict
from contextlib import contextmanager

import pytest

from rlsys.distributed.pool import Pool
from rlsys.distributed.trainer import Trainer
from rlsys.qa.data import QaSource
from rlsys.qa.task import TASK
from rlsys.storage import WEIGHTS, read_tensors
from rlsys.training.schedule import run_stages
from rlsys.training.stage import Context


class Killed(BaseException):
    """Nothing in rlsys catches it, so it leaves on disk what a kill would."""


def first_trainer(settings, folder):
    """A function that gives a new trainer of the run's first scorer, or else of its policy."""
    context = Context(folder, Pool(TASK.load_data(QaSource())))
    stage = TASK.stages(settings, context.data)[0]
    run_stages(stage.needs, context)
    return lambda: stage.trainer(context)


def weights(folder):
    return read_tensors(folder / WEIGHTS)[0]


@contextmanager
def updates(kill_at=None):
    """The steps that this process takes, by trainer. `kill_at` is a trainer's name and a step."""
    taken, learn = defaultdict(list), Trainer.learn

    def counted(trainer, workers, batches):
        if (type(trainer).__name__, trainer.step) == kill_at:
            raise Killed
        taken[type(trainer).__name__].append(trainer.step)
        return learn(trainer, workers, batches)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "learn", counted)
        yield taken


def kill(run, trainer, step):
    """Call `run` with a checkpoint after every update, and cut it short before this one."""
    with pytest.MonkeyPatch.context() as patch, updates((trainer, step)):
        patch.setattr("rlsys.storage.checkpoints.CHECKPOINT_SECONDS", 0)
        with pytest.raises(Killed):
            run()
