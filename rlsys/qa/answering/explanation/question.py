"""Finding the words that a model read in the question as it was typed."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from rlsys.envs.tables.linking.phrases import without_symbols
from rlsys.envs.tables.table import words

# From one space to the next, without the punctuation around it.
_TYPED_WORD = re.compile(r"""[^\s"'“‘(](?:\S*[^\s"'”’).,;:?!])?""")


def marked(question: str, read: Sequence[str], places: Collection[int]) -> list[tuple[str, bool]]:
    """The question in pieces, each with whether it is what was read as the words at these places.

    Linking spells out symbols and mends misspellings, so the two lists of words are aligned.
    """
    typed = [
        (word, found.span())
        for found in _TYPED_WORD.finditer(question)
        for word in words.split(without_symbols(found[0]))
    ]
    matcher = SequenceMatcher(None, read, [word for word, _ in typed], autojunk=False)
    spans = []
    for _, start, end, typed_start, typed_end in matcher.get_opcodes():
        block = [span for _, span in typed[typed_start:typed_end]]
        for place in set(range(start, end)).intersection(places):
            spans += [block[place - start]] if len(block) == end - start else block
    if not spans:
        return [(question, False)]
    start, end = min(spans)[0], max(spans)[1]
    pieces = [(question[:start], False), (question[start:end], True), (question[end:], False)]
    return [piece for piece in pieces if piece[0]]
