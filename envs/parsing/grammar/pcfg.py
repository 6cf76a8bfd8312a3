"""A latent-variable PCFG: each label is split into substates, and a substate is a symbol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from rlsys.envs.arrays import Flags, Floats, Ints
from rlsys.envs.errors import GrammarError
from rlsys.envs.parsing.treebank.trees import INTERMEDIATE, NONE, ROOT, Tree

MAX_SYMBOLS = 4000

_LABEL = re.compile(r"[^\s()]+", re.ASCII)


class Rules(NamedTuple):
    """Parallel arrays of symbols. A unary rule's `right` is NONE.

    So is that of a lexical rule, whose `left` is `word_code(word)`.
    """

    parent: Ints
    left: Ints
    right: Ints
    probability: Floats

    def select(self, chosen: Flags | Ints) -> "Rules":
        return Rules._make(column[chosen] for column in self)

    def renamed(self, symbols: Ints) -> "Rules":
        """With `symbols[s]` in place of each symbol s."""

        def rename(column: Ints) -> Ints:
            return np.where(column >= 0, symbols[np.maximum(column, 0)], column)

        return Rules(rename(self.parent), rename(self.left), rename(self.right), self.probability)

    @classmethod
    def joined(cls, *parts: "Rules") -> "Rules":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def keys(self) -> Ints:
        """A number for each rule, in the order of left child, right child and parent."""
        base = 1 << 16
        return (self.left.astype(np.int64) * base + self.right + 1) * base + self.parent


def word_code(word: Any) -> Any:
    """A word's index as a negative number that no symbol shares, and back again."""
    return NONE - 1 - word


@dataclass(frozen=True, eq=False)
class Grammar:
    """Symbols are numbered label by label, and the tags come first.

    Attributes:
        words: The vocabulary, with the classes of unknown words.
        ancestry: [level, symbol] the symbol that it comes from in each coarser grammar. Level 0
            has the labels, and the last is this grammar.
    """

    labels: tuple[str, ...]
    tag_count: int
    words: tuple[str, ...]
    ancestry: Ints
    rules: Rules

    def __post_init__(self) -> None:
        parent, left, right, probability = self.rules
        labels, count = self.symbol_labels, self.symbol_count
        if not (
            0 < self.tag_count < len(self.labels)
            and ROOT in self.labels[self.tag_count :]
            and all(isinstance(name, str) and _LABEL.fullmatch(name) for name in self.labels)
            and all(isinstance(word, str) for word in self.words)
            # Induction halves every symbol before it merges some.
            and count <= 2 * MAX_SYMBOLS
            and all(column.ndim == 1 for column in self.rules)
            and np.array_equal(np.unique(labels), np.arange(len(self.labels)))
            and (np.diff(labels) >= 0).all()
            and 0 <= self.ancestry.min() <= self.ancestry.max() < count
            and self._levels_nest()
            and 0 < len(parent) == len(left) == len(right) == len(probability)
            and 0 <= parent.min() <= parent.max() < count
            and -2 - len(self.words) < left.min() < NONE < left.max() < count
            and NONE <= right.min() <= right.max() < count
            and ((left < NONE) == (labels[parent] < self.tag_count)).all()
            and ((left >= 0) | (right == NONE) & (left != NONE)).all()
            and ((probability > 0) & (probability < 1.001)).all()
        ):
            raise GrammarError("the grammar's rules, symbols and words do not fit together")

    def _levels_nest(self) -> bool:
        """Whether each level's symbols are numbered from 0, and each has one coarser symbol."""
        sizes = [len(np.unique(level)) for level in self.ancestry]
        pairs = self.ancestry[1:] * self.symbol_count + self.ancestry[:-1]
        return sizes == (self.ancestry.max(1) + 1).tolist() and sizes[1:] == [
            len(np.unique(level)) for level in pairs
        ]

    @property
    def symbol_labels(self) -> Ints:
        return self.ancestry[0]

    @property
    def symbol_count(self) -> int:
        return self.ancestry.shape[1]

    @cached_property
    def label_starts(self) -> Ints:
        """[label + 1] each label's first symbol."""
        return np.searchsorted(self.symbol_labels, np.arange(len(self.labels) + 1))

    @property
    def tag_symbol_count(self) -> int:
        return int(self.label_starts[self.tag_count])

    @cached_property
    def root_label(self) -> int:
        return self.labels.index(ROOT, self.tag_count)

    @property
    def root(self) -> int:
        return int(self.label_starts[self.root_label])

    @cached_property
    def is_bracket(self) -> Flags:
        """[label] whether it shows as a phrase below the root, and is scored."""
        shown = np.array([not label.startswith(INTERMEDIATE) for label in self.labels])
        shown[: self.tag_count] = shown[self.root_label] = False
        return shown

    def label_index(self, name: str, is_tag: bool) -> int:
        return self._label_indices.get((name, is_tag), NONE)

    @cached_property
    def _label_indices(self) -> dict[tuple[str, bool], int]:
        return {(name, index < self.tag_count): index for index, name in enumerate(self.labels)}

    def tree_of(self, words: Sequence[str], nodes: Ints) -> Tree:
        """The tree of a derivation's [node, 3] labels, starts and ends, parents first."""
        is_tag, labels = nodes[:, 0] < self.tag_count, self.labels
        phrases = nodes[self.is_bracket[nodes[:, 0]]].tolist()
        return Tree(
            tuple(words),
            tuple([labels[tag] for tag in nodes[is_tag, 0].tolist()]),
            tuple([(labels[label], start, end) for label, start, end in phrases]),
        )

    @cached_property
    def phrasal(self) -> Rules:
        return self.rules.select(self.rules.left >= 0)

    @cached_property
    def lexical(self) -> Rules:
        return self.rules.select(self.rules.left < 0)

    def pair_sums(self, rows: Ints, columns: Ints, values: Floats) -> Floats:
        """[symbol, symbol] the sum of the values at each place; a NONE column is left out."""
        count, kept = self.symbol_count, columns >= 0
        sums = np.bincount(rows[kept] * count + columns[kept], values[kept], count * count)
        return sums.reshape(count, count).astype(np.float64)

    @cached_property
    def frequencies(self) -> Floats:
        """[symbol] how often it is expected in one tree."""
        parent, left, right, probability = self.phrasal
        children = sum(self.pair_sums(parent, child, probability) for child in (left, right))
        identity = np.eye(self.symbol_count)
        # A grammar whose trees grow for ever has no finite answer; a small leak gives it one.
        for survival in (1.0, 0.99, 0.9, 0.7, 0.4):
            system = (identity * (1 + 1e-9) - survival * children).T
            if (found := np.linalg.solve(system, identity[self.root])).min() > -1e-9:
                break
        return np.maximum(found, 1e-12)

    def projected(self, level: int, kind: Literal["expected", "best"]) -> "Grammar":
        """The grammar of a coarser level.

        A rule takes the `expected` probability of those that it stands for (Petrov and Klein
        2007), or their `best`, which makes the coarse score of a tree an upper bound.
        """
        ancestry = self.ancestry[: level + 1]
        return self.merged(ancestry, self.frequencies if kind == "expected" else None)

    def merged(self, ancestry: Ints, frequencies: Floats | None) -> "Grammar":
        """Join the symbols that are alike in the last row: by their frequencies, or at best."""
        targets = ancestry[-1]
        rules = self.rules.renamed(targets)
        _, first, groups = np.unique(rules.keys(), return_index=True, return_inverse=True)
        joined = np.zeros(len(first))
        if frequencies is None:
            np.maximum.at(joined, groups, rules.probability.astype(np.float64))
        else:
            shares = frequencies / np.bincount(targets, frequencies)[targets]
            joined[:] = np.bincount(groups, rules.probability * shares[self.rules.parent])
        rules = rules.select(first)._replace(probability=joined.astype(np.float32))
        kept = np.unique(targets, return_index=True)[1]
        return replace(self, ancestry=ancestry[:, kept], rules=rules.select(rules.probability > 0))


def offsets_of(sorted_keys: Ints, count: int) -> Ints:
    """[count + 1] where each key's run begins."""
    return np.concatenate([[0], np.bincount(sorted_keys, minlength=count).cumsum()]).astype(
        np.int32
    )
