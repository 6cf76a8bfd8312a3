"""What a grammar expects next to each symbol, and the figure of merit that follows from it."""

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.jit import kernel
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.treebank.trees import NONE

_FLOOR = 1e-9


class Boundaries:
    """Expected counts over the grammar's trees. One more tag stands for the sentence's two ends.

    Attributes:
        preceding: [tag + 1, symbol] how often the symbol starts right after the tag.
        following: [tag + 1, symbol] how often it ends right before the tag.
        membership: [tag symbol, tag] the symbol's share of the tag's uses.
    """

    def __init__(self, grammar: Grammar) -> None:
        parent, left, right, probability = grammar.phrasal
        frequencies, identity = grammar.frequencies, np.eye(grammar.symbol_count)
        # How often each symbol is on the left or the right spine of each other, itself included.
        leftmost, rightmost = (
            np.linalg.inv(identity * (1 + 1e-6) - grammar.pair_sums(parent, child, probability))
            for child in (left, np.where(right == NONE, left, right))
        )
        siblings = grammar.pair_sums(left, right, probability * frequencies[parent])
        adjacent = rightmost.T @ siblings @ leftmost
        tags = np.eye(len(grammar.labels))[grammar.symbol_labels, : grammar.tag_count]
        self.preceding = np.maximum(np.vstack([tags.T @ adjacent, leftmost[grammar.root]]), 0)
        self.following = np.maximum(np.vstack([tags.T @ adjacent.T, rightmost[grammar.root]]), 0)
        uses = np.append(frequencies @ tags, 1)
        self.membership = (tags * frequencies[:, None] / uses[:-1])[: grammar.tag_symbol_count]
        self.membership = self.membership.astype(np.float32)
        self.tag_uses = uses[:-1]
        pairs = np.column_stack([self.preceding @ tags, np.append(self.following[-1] @ tags, 0)])
        self._bigrams = pairs / uses[:, None] + _FLOOR
        self._opening = (self.preceding / uses[:, None] + _FLOOR).astype(np.float32)
        self._closing = (self.following / frequencies + _FLOOR).astype(np.float32)

    def merit(self, likelihoods: Floats) -> tuple[Floats, Floats, Floats]:
        """Caraballo and Charniak's boundary estimate, from each word's [word, tag] likelihoods.

        An item's log posterior is about its inside score, plus `starts[start, symbol]` and
        `ends[end, symbol]`, plus `surprise[end] - surprise[start]`. Returns those three.
        """
        before, after, surprise = _forward_backward(self._bigrams, likelihoods)
        return np.log(before @ self._opening), np.log(after @ self._closing), surprise


@kernel
def _forward_backward(bigrams: Floats, likelihoods: Floats) -> tuple[Floats, Floats, Floats]:
    """At each fence: the belief in the tag before; the rest's chance given the tag after."""
    length, tags = likelihoods.shape
    before, after = np.zeros((2, length + 1, tags + 1))
    scales = np.ones(length + 1)
    before[0, tags] = after[length, tags] = 1
    for word in range(length):
        for tag in range(tags):
            if likelihoods[word, tag] > 0:
                for earlier in range(tags + 1):
                    before[word + 1, tag] += before[word, earlier] * bigrams[earlier, tag]
                before[word + 1, tag] *= likelihoods[word, tag]
        scales[word + 1] = before[word + 1].sum()
        before[word + 1] /= scales[word + 1]
    for word in range(length - 1, -1, -1):
        for tag in range(tags):
            if likelihoods[word, tag] > 0:
                for later in range(tags + 1):
                    after[word, tag] += bigrams[tag, later] * after[word + 1, later]
                after[word, tag] *= likelihoods[word, tag] / scales[word + 1]
    return before.astype(np.float32), after.astype(np.float32), -np.log(scales).cumsum()
