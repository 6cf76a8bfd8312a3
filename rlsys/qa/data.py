"""What a table QA run trains on: questions, and perhaps a model to start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import InstanceOf, field_validator

from rlsys.console import log
from rlsys.envs.tables.datasets.download import NAMES
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, Split, sets_of
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.linking.glossary.entries import from_stored
from rlsys.qa.corpus import Corpus
from rlsys.qa.model import Model
from rlsys.qa.stages.fine_tuning import glossary_from
from rlsys.storage.folders import Identity
from rlsys.task import Source

# The model inside the package, unless a file has that name.
_SHIPPED = Path("default")


class QaSource(Source):
    data: Path | tuple[Path, ...] = EXAMPLE_SET
    """One or several of: a file of questions, tables and answers; a folder of such files for train
    and dev; a WikiTableQuestions folder; `wtq`; `written`."""
    init: Path | InstanceOf[Model] | None = None
    """A model to start from, or its folder; `default` is the one inside the package."""
    test: bool = False
    """Whether the test split is read too."""
    language: InstanceOf[Language] = LANGUAGE
    """The operators to train with, unless `init` has its own."""
    glossary: InstanceOf[tuple] | None = None
    """The entries that a run began with. A new run from `init` learns its own."""

    @field_validator("data", mode="plain")
    @classmethod
    def _as_paths(cls, data: Any) -> Path | tuple[Path, ...]:
        sets = data if isinstance(data, list | tuple) else [data]
        if not sets or not all(isinstance(one, str | PathLike) for one in sets):
            raise ValueError("give a path, or a list of paths")
        return Path(sets[0]) if len(sets) == 1 else tuple(map(Path, sets))

    def within(self, folder: Path) -> Self:
        def placed(path: Path, names: Sequence[Path]) -> Path:
            return path if path in names and not (folder / path).exists() else folder / path

        sets = tuple(placed(path, NAMES) for path in sets_of(self.data))
        paths: dict[str, Any] = {"data": sets if len(sets) > 1 else sets[0]}
        if isinstance(self.init, Path):
            paths["init"] = placed(self.init, [_SHIPPED])
        return self.model_copy(update={key: paths[key] for key in self.model_fields_set & {*paths}})

    def as_begun(self, identity: Identity) -> Self:
        begun: dict[str, Any] = {"glossary": from_stored(identity)} if identity else {}
        if "language" in identity:
            begun["language"] = Language.from_description(identity["language"])
        return self.model_copy(update=begun)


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
        sets = sets_of(source.data)
        log.info(f"reading {', '.join(map(str, sets))}")
        corpus = Corpus.read(sets, splits, start.language if start else source.language)
        is_one_file = len(sets) == 1 and sets[0].is_file()
        if is_one_file:
            log.info(f"questions held out as dev: {corpus.subset('dev').size}")
        glossary = source.glossary
        if start and glossary is None:
            glossary = glossary_from(start, corpus)
        return cls(corpus.with_glossary(glossary or ()), start, is_one_file)


def _load_start(init: Model | Path) -> Model:
    if not isinstance(init, Model):
        init = Model.load(None if init == _SHIPPED and not _SHIPPED.exists() else init)
    if len(init.policies) > 1:
        log.warning(f"starting from the first of the ensemble's {len(init.policies)} policies")
    return init
