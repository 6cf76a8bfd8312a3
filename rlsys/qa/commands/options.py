"""The flags that several `qa` commands have, and loading what they name."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, UseAppendAction, arg

from rlsys.envs.tables.linking.glossary.entries import Glossary, read_glossary
from rlsys.envs.tables.reading import read_table
from rlsys.envs.tables.reading.options import ReadOptions
from rlsys.envs.tables.table import Table
from rlsys.flags import Switch

if TYPE_CHECKING:
    from rlsys.qa.model import Model


@dataclass(frozen=True)
class GlossaryOptions:
    glossary: Path | None = None
    """A file of your own words for columns and values, with one entry a line."""
    define: Annotated[UseAppendAction[tuple[str, ...]], arg(metavar="ENTRY")] = ()
    """One such entry, as in "revenue = amt_usd" or "churned = status = C"."""

    def read(self) -> Glossary:
        return read_glossary([self.glossary, *self.define])


TablePath = Annotated[
    Positional[str], arg(metavar="TABLE", help="A table's file, or - for standard input.")
]
ReadingFlags = Annotated[ReadOptions, arg(name="")]
GlossaryFlags = Annotated[GlossaryOptions, arg(name="")]
Threshold = Annotated[float, arg(help="Decline a question where the confidence is below this.")]
AlwaysAnswer = Annotated[Switch, arg(help="Give the best guess, however low the confidence.")]
NoRanker = Annotated[Switch, arg(help="Take the policy's own best program.")]


def load_table(path: str, options: ReadOptions) -> Table:
    return read_table(path, **asdict(options))


def load_model(path: Path | None, no_ranker: bool = False) -> "Model":
    """Torch is imported only now, so that `--help` and `qa describe` do not wait for it."""
    from rlsys.qa.model import Model

    model = Model.load(path)
    return model.without_ranker() if no_ranker else model
