"""The flags that several `qa` commands have."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from rlsys.envs.tables.reading.options import ReadOptions
from rlsys.flags import Switch

if TYPE_CHECKING:
    from rlsys.qa.model import Model

TablePath = Annotated[
    Positional[str], arg(metavar="TABLE", help="A table's file, or - for standard input.")
]
ReadingFlags = Annotated[ReadOptions, arg(name="")]
Threshold = Annotated[
    float | None,
    arg(help="Decline a question where the confidence is below this, in place of the default."),
]
AlwaysAnswer = Annotated[Switch, arg(help="Give the best guess, however low the confidence.")]
NoRanker = Annotated[Switch, arg(help="Take the policy's own best program.")]


def load_model(path: Path | None, no_ranker: bool = False) -> "Model":
    """Only this imports torch, so that a mistake in the input is reported without that wait."""
    from rlsys.qa.model import Model

    model = Model.load(path)
    return model.without_ranker() if no_ranker else model
