"""Takes the word lists in this folder, and gives other names for cells and for columns."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rlsys.envs.tables.table import words


def _entries(name: str) -> Iterator[tuple[str, str]]:
    for line in Path(__file__).with_name(name).read_text("utf-8").splitlines():
        if not line.startswith("#"):
            yield line.partition(":")[::2]


def _read_aliases() -> dict[tuple[str, ...], list[list[str]]]:
    aliases: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for names, short_forms in _entries("aliases.txt"):
        phrases = [name.split() for name in f"{names},{short_forms}".split(",") if name.strip()]
        for name in map(str.split, names.split(",")):
            aliases[tuple(map(words.stem, name))] += [other for other in phrases if other != name]
    return dict(aliases)


def _read_meanings(name: str) -> dict[str, frozenset[str]]:
    meanings: dict[str, frozenset[str]] = defaultdict(frozenset)
    for titles, further in _entries(name):
        for title in words.stems(titles):
            meanings[title] |= words.stems(f"{titles} {further}")
    return dict(meanings)


def _read_senses() -> dict[str, frozenset[str]]:
    senses: dict[str, frozenset[str]] = defaultdict(frozenset)
    for cue, further in _entries("senses.txt"):
        for word in further.split():
            senses[word] |= words.stems(cue)
    return dict(senses)


# By the stems of a phrase in a question: the phrases that a cell may have in its place.
ALIASES = _read_aliases()
# By the stem of a word in a header: the stems by which a question may mean that column.
MEANINGS, RELATED = map(_read_meanings, ("meanings.txt", "related.txt"))
# By a short form in a header: the words that it may stand for.
ABBREVIATIONS = {
    short: full.split() for forms, full in _entries("abbreviations.txt") for short in forms.split()
}
# By a word of a question: the stems of the cues and hints that it counts as.
SENSES = _read_senses()
