"""Reading treebanks in Penn brackets."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

from rlsys.envs.errors import TreebankError
from rlsys.envs.files import read_text
from rlsys.envs.parsing.treebank.trees import FRAGMENT, INTERMEDIATE, ROOT, Bracket, Tree, unescape

Split = Literal["train", "dev", "test"]

EXAMPLE_TREEBANK = Path(__file__).parents[1] / "example"
SUFFIXES = (".mrg", ".tree", ".trees", ".ptb", ".parse")

_USUAL_SECTIONS: dict[Split, str] = {"train": "2-21", "dev": "22", "test": "23"}
_ROOTS = ("", ROOT, "TOP", "S1")
# These say where on the page a sentence stands, which its words do not.
_LAYOUT_LABELS = ("CAPTION", "HEADING", "TITLE")
_EMPTY_TAG = "-NONE-"
# ASCII spaces only: a word may hold any other.
_PIECE = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|\(\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)


def read_treebank(path: Path | str, split: Split, sections: str | None = None) -> list[Tree]:
    """The trees of a file or folder; of a folder that has parts, those of the split.

    The parts are named `train`, `dev` and `test`, or are the Penn Treebank's numbered sections.

    Args:
        sections: Such as `2-21` or `0,24`, in place of the split's usual ones.
    """
    files = _files(Path(path), split, sections)
    trees = [tree for file in files for tree in parse_trees(read_text(file, TreebankError), file)]
    if not trees:
        raise TreebankError(f"{path}: holds no trees")
    return trees


def up_to(max_words: int | None, trees: Iterable[Tree]) -> list[Tree]:
    kept = [tree for tree in trees if max_words is None or len(tree.words) <= max_words]
    if not kept:
        raise TreebankError(f"no sentence has {max_words} words or fewer")
    return kept


def has_splits(path: Path) -> bool:
    return bool(_named_parts(path) or _sections(path))


def has_split(path: Path, split: Split) -> bool:
    """Of a folder that has parts, whether one is this."""
    try:
        return bool(_files(path, split, None))
    except TreebankError:
        return False


def fingerprint(trees: Iterable[Tree]) -> str:
    return hashlib.sha256("\n".join(map(str, trees)).encode()).hexdigest()[:16]


def parse_trees(text: str, source: object = "<text>") -> Iterator[Tree]:
    """The trees of a text, without empty elements, function tags, indices and `X -> X`."""
    words: list[str] = []
    tags: list[str] = []
    brackets: list[Bracket] = []
    unclosed: list[int] = []
    tree_start = 0

    def fault(offset: int, problem: str) -> TreebankError:
        line = text.count("\n", 0, offset) + 1
        return TreebankError(f"{source}:{line}: {problem}")

    for piece in _PIECE.finditer(text):
        tag, word, label, closing, stray = piece.groups()
        if stray:
            raise fault(piece.start(), f"{stray[:40]!r} has no tag. Write each word as (TAG word).")
        if not unclosed:
            tree_start = piece.start()
        if closing:
            if not unclosed:
                raise fault(piece.start(), "a closing bracket has no opening one")
            place = unclosed.pop()
            brackets[place] = (*brackets[place][:2], len(words))
        elif tag is None:
            if unclosed and label in ("", ROOT):
                raise fault(tree_start, "this tree lacks a closing bracket, or a phrase's label")
            unclosed.append(len(brackets))
            brackets.append((_category(label), len(words), len(words)))
        elif tag != _EMPTY_TAG:
            words.append(unescape(word))
            tags.append(_category(tag))
        if not unclosed:
            if words:
                yield Tree(tuple(words), tuple(tags), _phrases(brackets, len(words)))
            words, tags, brackets = [], [], []
    if unclosed:
        raise fault(tree_start, "this tree lacks a closing bracket")


@lru_cache(maxsize=4096)
def _category(label: str) -> str:
    """`NP` of `NP-SBJ=1`. A label such as `-LRB-` is all category."""
    label = label.lstrip(INTERMEDIATE) or (label and "X")
    return label if label.startswith("-") else label[:1] + re.split("[-=|]", label[1:])[0]


def _phrases(brackets: list[Bracket], length: int) -> tuple[Bracket, ...]:
    kept: list[Bracket] = []
    for bracket in brackets:
        if bracket[1] < bracket[2] and kept[-1:] != [bracket]:
            kept.append(bracket)
    if kept and kept[0][0] in _ROOTS:
        del kept[0]
    if kept and kept[0][0] in _LAYOUT_LABELS and kept[0][1:] == (0, length):
        wraps_a_phrase = len(kept) > 1 and kept[1][1:] == (0, length)
        kept[:1] = [] if wraps_a_phrase else [(FRAGMENT, 0, length)]
    return tuple(kept)


def _files(path: Path, split: Split, sections: str | None) -> list[Path]:
    roots = [path]
    if sections or _sections(path):
        roots = _chosen_sections(path, sections or _USUAL_SECTIONS[split])
    elif parts := _named_parts(path):
        roots = [part for part in parts if part.stem.lower() == split]
        if not roots:
            raise TreebankError(f"{path}: has no {split} part. Name the folder or file to read.")
    files = [file for root in roots for file in (_tree_files(root) if root.is_dir() else [root])]
    if not files:
        raise TreebankError(f"{roots[0]}: holds no file that ends in {', '.join(SUFFIXES)}")
    return files


def _tree_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _named_parts(path: Path) -> list[Path]:
    return sorted(
        part
        for part in path.glob("*")
        if part.stem.lower() in _USUAL_SECTIONS
        and (part.is_dir() or part.suffix.lower() in SUFFIXES)
    )


def _sections(path: Path) -> dict[int, Path]:
    """The numbered folders, from wherever in the Penn Treebank's layout the path points."""
    for inner in (".", "wsj", "mrg/wsj", "parsed/mrg/wsj", "WSJ", "MRG/WSJ", "PARSED/MRG/WSJ"):
        if found := [folder for folder in (path / inner).glob("[0-9][0-9]") if folder.is_dir()]:
            return {int(folder.name): folder for folder in found}
    return {}


def _chosen_sections(path: Path, sections: str) -> list[Path]:
    wanted: set[int] = set()
    for part in sections.split(","):
        if not (ends := re.fullmatch(r" *(\d\d?)(?:-(\d\d?))? *", part)):
            raise TreebankError(f"sections are written as 2-21 or 0,24, not as {sections!r}")
        first, last = sorted((int(ends[1]), int(ends[2] or ends[1])))
        wanted.update(range(first, last + 1))
    present = _sections(path)
    if missing := sorted(wanted - set(present)):
        raise TreebankError(f"{path}: has no section {missing[0]:02}. Choose with --sections.")
    return [present[number] for number in sorted(wanted)]
