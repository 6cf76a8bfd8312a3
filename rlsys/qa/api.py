"""`rlsys.train`: training with plain keywords in place of objects of settings."""

from pathlib import Path
from typing import Any

from rlsys.qa import training
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.settings import Resources, validated


def train(
    data: Path | str, out: Path | str, *, init: Model | Path | str | None = None, **settings: Any
) -> Model:
    """Learn to answer questions, as `rlsys qa train` does. The same `out` resumes a run.

    Args:
        data: A file of questions, tables and answers; a WikiTableQuestions folder; or "wtq".
        out: The run's folder.
        init: A model to start from, or its folder; "default" is the one inside the package.
        settings: The keys of a `--config` file, such as `epochs=8`, `max_seconds=60` or
            `update={"learning_rate": 1e-3}`.
    """
    resources = {key: settings.pop(key) for key in Resources.model_fields if key in settings}
    return training.train(
        out,
        data,
        validated(TrainSettings, settings, "train"),
        validated(Resources, resources, "train"),
        init,
    )
