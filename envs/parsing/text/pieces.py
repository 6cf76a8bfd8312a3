"""Fallbacks: trees for sentences that are too long to parse whole, or that have no parse."""

from collections.abc import Sequence
from itertools import accumulate, chain

from rlsys.envs.parsing.treebank.trees import FRAGMENT, Tree

# A sentence is cut after the strongest of these that is in reach.
_BREAKS = {",": 1, ")": 1, ":": 2, ";": 3, "?": 4, "!": 4, ".": 4}


def cut(words: Sequence[str], longest: int) -> list[Sequence[str]]:
    """The sentence itself or, if it is longer than `longest`, pieces of at most half of that."""
    if len(words) <= longest:
        return [words] if words else []
    pieces, start, reach = [], 0, longest // 2
    while len(words) - start > reach:
        ends = range(start + reach, start + reach // 4, -1)
        end = max(ends, key=lambda end: _BREAKS.get(words[end - 1], 0))
        pieces.append(words[start:end])
        start = end
    return [*pieces, words[start:]]


def flat_tree(words: Sequence[str], tags: Sequence[str]) -> Tree:
    return Tree(tuple(words), tuple(tags), ((FRAGMENT, 0, len(words)),), fallback=True)


def join(pieces: Sequence[Tree]) -> Tree:
    """The pieces' trees side by side in one fragment. No pieces give the empty tree."""
    if not pieces:
        return Tree((), (), ())
    starts = accumulate((len(piece.words) for piece in pieces), initial=0)
    brackets = [
        (label, first + start, first + end)
        for piece, first in zip(pieces, starts, strict=False)
        for label, start, end in piece.brackets
    ]
    words = tuple(chain.from_iterable(piece.words for piece in pieces))
    tags = tuple(chain.from_iterable(piece.tags for piece in pieces))
    return Tree(words, tags, ((FRAGMENT, 0, len(words)), *brackets), fallback=True)
