"""Grammars in the Berkeley Parser's text export."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import GrammarError
from rlsys.envs.files import MAX_BYTES
from rlsys.envs.parsing.grammar.pcfg import MAX_SYMBOLS, Grammar, Rules, word_code
from rlsys.envs.parsing.treebank.trees import NONE, unescape

_NUMBER = r"\d+(?:\.\d*)?(?:[Ee][-+]?\d+)?"
_SYMBOL = r"\S+_\d{1,3}"
_RULE = re.compile(rf"({_SYMBOL}) -> ({_SYMBOL})(?: ({_SYMBOL}))? ({_NUMBER})", re.ASCII)
_ENTRY = re.compile(rf"(\S+) (\S+) \[({_NUMBER}(?:, {_NUMBER})*)\]", re.ASCII)
_SPLITS = re.compile(r"(\S+)\s+([\d() ]+)", re.ASCII)
_LEAST_PROBABILITY = 1e-30


def find_export(path: Path) -> Path | None:
    """The name that an export's files share, given that, one of the files, or their folder."""
    if path.is_dir():
        found = {_stem(file) for file in path.glob("*.grammar*") if _part(_stem(file), "grammar")}
        if len(found) > 1:
            raise GrammarError(f"{path}: holds several grammars. Name the .grammar file of one.")
        return found.pop() if found else None
    return _stem(path) if _part(_stem(path), "grammar") else None


def read_export(stem: Path) -> Grammar:
    """Read `.grammar` and `.lexicon`, and `.rawunary` and `.splits` if they are there.

    The unary rules of `.grammar` are closed over chains, so without `.rawunary` the middle of a
    chain may be missing from a tree.
    """
    if not _part(stem, "lexicon"):
        raise GrammarError(f"{stem}.lexicon: No such file. An export has .grammar and .lexicon.")
    phrasal = list(_lines(stem, "grammar", _RULE))
    if _part(stem, "rawunary"):
        phrasal = [rule for rule in phrasal if rule[2]] + list(_lines(stem, "rawunary", _RULE))
    phrasal = [rule for rule in phrasal if rule[2] or rule[0] != rule[1]]
    entries = [
        (tag, unescape(w), row.split(", ")) for tag, w, row in _lines(stem, "lexicon", _ENTRY)
    ]

    sizes = {tag: len(row) for tag, _, row in entries}
    tags = sorted(sizes)
    for name in {name for rule in phrasal for name in rule[:3] if name}:
        label, _, state = name.rpartition("_")
        sizes[label] = max(sizes.get(label, 0), int(state) + 1)
    if sum(sizes.values()) > MAX_SYMBOLS:
        raise GrammarError(f"{stem}: has {sum(sizes.values())} symbols; the limit is {MAX_SYMBOLS}")
    labels = (*tags, *sorted(set(sizes) - set(tags)))
    names = (f"{label}_{state}" for label in labels for state in range(sizes[label]))
    symbols: dict[str | None, int] = {None: NONE} | {name: i for i, name in enumerate(names)}
    words = {word: index for index, word in enumerate(sorted({word for _, word, _ in entries}))}
    try:
        rows = [(symbols[a], symbols[b], symbols[c], float(p)) for a, b, c, p in phrasal]
        rows += [
            (symbols[f"{tag}_{state}"], word_code(words[word]), NONE, float(probability))
            for tag, word, row in entries
            for state, probability in enumerate(row)
        ]
        table = np.array(rows).reshape(-1, 4)
        table = table[table[:, 3] > _LEAST_PROBABILITY]
        rules = Rules(*table[:, :3].T.astype(np.int64), table[:, 3].astype(np.float32))  # type: ignore[call-arg]
        ancestry = _ancestry(stem, labels, sizes)
        return Grammar(labels, len(tags), tuple(words), ancestry, rules)
    except (KeyError, ValueError, GrammarError) as fault:
        raise GrammarError(f"{stem}: its files are not those of one whole grammar") from fault


def _ancestry(stem: Path, labels: tuple[str, ...], sizes: dict[str, int]) -> Ints:
    trees = dict(_lines(stem, "splits", _SPLITS)) if _part(stem, "splits") else {}
    lineages = [
        (label, lineage)
        for label, name in enumerate(labels)
        for lineage in (_lineages(trees[name]) if name in trees else [])
        or [[0, state] for state in range(sizes[name])]
    ]
    if len(lineages) != sum(sizes.values()):
        raise ValueError("the splits have other substates than the rules")
    depth = max(len(lineage) for _, lineage in lineages)
    # A label that was never split, as the root, may list fewer levels.
    padded = np.array([[lineage[0]] * (depth - len(lineage)) + lineage for _, lineage in lineages])
    owners = np.array([label for label, _ in lineages])[:, None]
    levels = (owners * MAX_SYMBOLS + padded).T
    return np.array([np.unique(level, return_inverse=True)[1] for level in levels])


def _lineages(tree: str) -> list[list[int]]:
    """The path to each leaf of a tree such as `(0 (0 0 1) (1 2))`."""
    path: list[int] = []
    found = []
    for opening, state in re.findall(r"(\(?)(\d+)|\)", tree):
        if opening:
            path.append(int(state))
        elif state:
            found.append([*path, int(state)])
        else:
            del path[-1:]
    return sorted(found, key=lambda lineage: lineage[-1])


def _stem(path: Path) -> Path:
    return Path(re.sub(r"\.(grammar|lexicon|rawunary|splits|words)(\.gz)?$", "", str(path)))


def _part(stem: Path, part: str) -> Path | None:
    return next(filter(Path.is_file, (Path(f"{stem}.{part}"), Path(f"{stem}.{part}.gz"))), None)


def _lines(stem: Path, part: str, form: re.Pattern[str]) -> Iterator[Any]:
    path = _part(stem, part) or stem
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, UnicodeError, EOFError, zlib.error) as fault:
        raise GrammarError(f"{path}: cannot be read as UTF-8 text ({fault})") from fault
    if len(text) > MAX_BYTES:
        raise GrammarError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
    for number, line in enumerate(text.split("\n"), start=1):
        if fields := form.fullmatch(line.strip(" \t")):
            yield fields.groups()
        elif line.strip():
            raise GrammarError(f"{path}:{number}: not a line of a .{part} file")
