"""A tree as a picture, for notebooks."""

from collections.abc import Sequence
from html import escape
from unicodedata import east_asian_width

MAX_WORDS = 100
MAX_PHRASES = 200

_MAX_CHARACTERS = 30
# In pixels. A character of a 13-pixel monospace font is about 8 wide.
_CHARACTER, _GAP, _ROW = 8, 12, 36


def draw(words: Sequence[str], tags: Sequence[str], phrases: Sequence[tuple[str, int, int]]) -> str:
    """SVG of the first words, and of the phrases over them. The root is the first phrase."""
    count = min(len(words), MAX_WORDS)
    kept = [(name, start, min(end, count)) for name, start, end in phrases if start < count]
    notes = [
        f"{left:,} more {what}"
        for left, what in ((len(words) - count, "words"), (len(kept) - MAX_PHRASES, "phrases"))
        if left > 0
    ]
    # Each node's text, x and row, with the words in row 0; and its parent's and own places.
    nodes: list[tuple[str, int, int]] = []
    links: list[tuple[int, int]] = []
    # The highest node so far that starts at each word, and its end.
    tops: dict[int, tuple[int, int]] = {}
    widest, width = max(_width(_shown(name)) for name, _, _ in kept), 0
    for place in range(count):
        word, tag = _shown(words[place]), _shown(tags[place])
        room = max(_width(word), _width(tag), widest) + _GAP
        nodes += [(word, width + room // 2, 0), (tag, width + room // 2, 1)]
        links.append((len(nodes) - 1, len(nodes) - 2))
        tops[place], width = (len(nodes) - 1, place + 1), width + room
    for name, start, end in reversed(kept[:MAX_PHRASES]):
        children, place = [], start
        while place < end:
            child, place = tops.pop(place)
            children.append(child)
        links += [(len(nodes), child) for child in children]
        middle = (nodes[children[0]][1] + nodes[children[-1]][1]) // 2
        nodes.append((_shown(name), middle, 1 + max(nodes[child][2] for child in children)))
        tops[start] = len(nodes) - 1, end
    floor = nodes[-1][2] * _ROW + 18
    if notes:
        note = f"… and {', '.join(notes)}"
        nodes.append((note, width + _width(note) // 2, 0))
        width += _width(note) + _GAP
    xs, ys = [x for _, x, _ in nodes], [floor - row * _ROW for _, _, row in nodes]
    # A line falls straight from the row below its parent, so that it crosses no other subtree.
    path = "".join(
        f"M{xs[a]} {ys[a] + 5}L{xs[b]} {ys[a] + _ROW - 13}V{ys[b] - 13}" for a, b in links
    )
    texts = "".join(
        f'<text x="{x}" y="{y}" fill="{"#1a5fb4" if row else "black"}">{escape(text)}</text>'
        for (text, x, row), y in zip(nodes, ys, strict=True)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{floor + 10}" '
        f'viewBox="0 0 {width} {floor + 10}" font-family="monospace" font-size="13" '
        'text-anchor="middle"><rect width="100%" height="100%" fill="white"/>'
        f'<path d="{path}" stroke="#999" fill="none"/>{texts}</svg>'
    )


def _shown(text: str) -> str:
    """Short, and without the characters that XML cannot hold."""
    text = text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"
    return "".join(
        "\ufffd" if c < " " or "\ud800" <= c <= "\udfff" or c in "\ufffe\uffff" else c for c in text
    )


def _width(text: str) -> int:
    return _CHARACTER * sum(1 + (east_asian_width(c) in "WF") for c in text)
