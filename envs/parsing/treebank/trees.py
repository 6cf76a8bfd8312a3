"""Constituency trees. They are flat, so that no depth of nesting can exhaust the stack."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from rlsys.envs.parsing.treebank.drawing import draw

ROOT = "ROOT"
FRAGMENT = "FRAG"
INTERMEDIATE = "@"
NONE = -1

_LONGEST_REPR = 4000
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}

# A label, its first word, and the word after its last.
Bracket = tuple[str, int, int]


class Node(NamedTuple):
    """A node of a binarised tree. Children are places in the list of nodes, or NONE."""

    label: str
    start: int
    end: int
    left: int = NONE
    right: int = NONE


@dataclass(frozen=True, repr=False)
class Tree:
    """A sentence's tree. `str` gives it in Penn Treebank brackets, on one line.

    Attributes:
        brackets: The phrases below the root, parents first and from left to right.
        fallback: The grammar did not derive the whole of this tree.
    """

    words: tuple[str, ...]
    tags: tuple[str, ...]
    brackets: tuple[Bracket, ...]
    fallback: bool = False

    def __str__(self) -> str:
        if not self.words:
            return ""
        leaves = [f"({tag} {word})" for tag, word in self._leaves()]
        for label, start, end in reversed(self.brackets):
            leaves[start] = f"({label} {leaves[start]}"
            leaves[end - 1] += ")"
        return f"({ROOT} {' '.join(leaves)})"

    def __repr__(self) -> str:
        text = str(self)
        return f"<Tree {text[:_LONGEST_REPR]}{'…' * (len(text) > _LONGEST_REPR)}>"

    def _repr_svg_(self) -> str | None:
        phrases = ((ROOT, 0, len(self.words)), *self.brackets)
        return draw(self.words, self.tags, phrases) if self.words else None

    def _leaves(self) -> Iterator[tuple[str, str]]:
        return zip(self.tags, map(escape, self.words), strict=True)

    def binarised(self) -> list[Node]:
        """The nodes, children first. `X -> a b c` becomes `X -> @X c` and `@X -> a b`."""
        nodes = [Node(tag, place, place + 1) for place, tag in enumerate(self.tags)]
        # The highest node so far that starts at each word.
        tops = list(range(len(nodes)))
        for label, start, end in (*reversed(self.brackets), (ROOT, 0, len(nodes))):
            left = tops[start]
            if nodes[left].end == end:
                nodes.append(Node(label, start, end, left))
            while nodes[left].end < end:
                right = tops[nodes[left].end]
                reach = nodes[right].end
                name = label if reach == end else INTERMEDIATE + label
                nodes.append(Node(name, start, reach, left, right))
                left = len(nodes) - 1
            tops[start] = len(nodes) - 1
        return nodes

    def to_nltk(self) -> Any:
        """The same tree as an `nltk.Tree`, if NLTK is installed."""
        import nltk

        tops = {
            place: (nltk.Tree(tag, [word]), place + 1)
            for place, (tag, word) in enumerate(self._leaves())
        }
        for label, start, end in (*reversed(self.brackets), (ROOT, 0, len(tops))):
            children, place = [], start
            while place < end:
                child, place = tops.pop(place)
                children.append(child)
            tops[start] = nltk.Tree(label, children), end
        return tops[0][0]


def escape(word: str) -> str:
    return word.replace("(", "-LRB-").replace(")", "-RRB-")


def unescape(word: str) -> str:
    """The word with the brackets that the Penn Treebank spells `-LRB-` and so on."""
    if "B-" in word:
        for escape, bracket in _ESCAPES.items():
            word = word.replace(escape, bracket)
    return word
