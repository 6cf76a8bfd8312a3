"""A run that starts quickly, and lasts long enough for something to be done to it."""

from rlsys.custom import CustomSettings, train
from rlsys.settings import Resources
from tests.support.commands import COUNTDOWN, as_flags, checkpoint

SMALL = {"problems": 96, "held_out": 8, "epochs": 16, "min_steps": 0, "horizon": 4}
COMMAND = ("custom", "train", "--env", COUNTDOWN, *as_flags(SMALL), "--device", "cpu")


def finished(folder):
    """The last checkpoint, once this process has finished the command's run."""
    train(COUNTDOWN, folder, CustomSettings(**SMALL), Resources(actors=0, device="cpu"))
    return checkpoint(folder)
