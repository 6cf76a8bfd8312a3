"""What a parser is trained on: trees, and perhaps a grammar that is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, Field

from rlsys.console import log
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.treebank.reader import (
    EXAMPLE_TREEBANK,
    has_split,
    has_splits,
    read_treebank,
)
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.parser.model import Parser
from rlsys.task import Source

# Of a treebank without splits, this share of the trees is kept from a new guide, for the priority.
_PRIORITY_SHARE = 0.25


class ParserSource(Source):
    data: Path = Field(default=EXAMPLE_TREEBANK, validation_alias=AliasChoices("data", "treebank"))
    """Trees that the grammar never saw, or a folder whose dev split is such."""
    grammar: Path | None = None
    """By default, one is learned from the train split."""
    sections: str | None = None
    test: bool = False
    """Whether the test split is read too."""


@dataclass(frozen=True)
class ParserData:
    """The trees, by what is learned from them.

    Attributes:
        parser: The grammar that was given, with its guide if it has one.
        train: The trees for a grammar or a guide that was not given.
        dev: The trees for the priority, and `unseen`, those of them that are not in `train`.
    """

    parser: Parser | None
    train: Sequence[Tree]
    dev: Sequence[Tree] = ()
    unseen: Sequence[Tree] = ()
    test: Sequence[Tree] = ()

    @classmethod
    def read(cls, source: ParserSource) -> "ParserData":
        treebank, is_split = source.data, has_splits(source.data)
        if (source.test or not source.grammar) and not is_split:
            raise TreebankError(f"{treebank}: this needs train, dev and test parts, or sections")
        parser = Parser.load(source.grammar) if source.grammar else None
        log.info(f"reading {treebank}")
        dev = read_treebank(treebank, "dev", source.sections)
        test = read_treebank(treebank, "test") if source.test else []
        if parser and parser.guide:
            return cls(parser, [], dev, dev, test)
        if is_split:
            # A grammar with no guide can do without one, and then without these trees.
            is_read = not parser or has_split(treebank, "train")
            return cls(parser, read_treebank(treebank, "train") if is_read else [], dev, dev, test)
        kept = math.ceil(_PRIORITY_SHARE * len(dev))
        return cls(parser, dev[:-kept] or dev, dev, dev[-kept:])


def sample_of(trees: Sequence[Tree], count: int) -> list[Tree]:
    """At most so many trees, evenly spread."""
    places = np.linspace(0, len(trees), min(count, len(trees)), endpoint=False)
    return [trees[int(place)] for place in places]
