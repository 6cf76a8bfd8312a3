"""What a table QA run trains on: questions, and perhaps a model to start from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import InstanceOf

from rlsys.console import log
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, Split
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.qa.corpus import Corpus
from rlsys.qa.model import Model
from rlsys.storage.folders import Identity
from rlsys.task import Source

# Names that stand for what rlsys has or downloads, unless a file has that name.
_DOWNLOADED, _SHIPPED = Path("wtq"), Path("default")


class QaSource(Source):
    data: Path = EXAMPLE_SET
    """A file of questions, tables and answers; a WikiTableQuestions folder; or `wtq`."""
    init: Path | InstanceOf[Model] | None = None
    """A model to start from, or its folder; `default` is the one inside the package."""
    test: bool = False
    """Whether the test split is read too."""
    language: InstanceOf[Language] = LANGUAGE
    """The operators to train with, unless `init` has its own."""

    def within(self, folder: Path) -> Self:
        named = {"data": _DOWNLOADED, "init": _SHIPPED}
        kept = {
            key: name
            for key, name in named.items()
            if getattr(self, key) == name and not (folder / name).exists()
        }
        return super().within(folder).model_copy(update=kept)

    def as_begun(self, identity: Identity) -> Self:
        if "language" not in identity:
            return self
        return self.model_copy(update={"language": Language.from_description(identity["language"])})


@dataclass(frozen=True)
class QaData:
    """The questions, linked to their tables.

    Attributes:
        start: The model that training starts from.
        is_one_file: Whether rlsys, and not the user, chose which questions are dev.
    """

    corpus: Corpus
    start: Model | None = None
    is_one_file: bool = False

    @classmethod
    def read(cls, source: QaSource) -> "QaData":
        start = _load_start(source.init) if source.init else None
        splits: list[Split] = ["train", "dev", "test"] if source.test else ["train", "dev"]
        log.info(f"reading {source.data}")
        corpus = Corpus.read(source.data, splits, start.language if start else source.language)
        if source.data.is_file():
            log.info(f"questions held out as dev: {corpus.subset('dev').size}")
        return cls(corpus, start, source.data.is_file())


def _load_start(init: Model | Path) -> Model:
    if not isinstance(init, Model):
        init = Model.load(None if init == _SHIPPED and not _SHIPPED.exists() else init)
    if len(init.policies) > 1:
        log.warning(f"starting from the first of the ensemble's {len(init.policies)} policies")
    return init
