"""What a priority function sees of an item. Nothing depends on the rest of the chart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats
from rlsys.envs.jit import inlined
from rlsys.envs.parsing.grammar.boundaries import Boundaries
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.chart import END, START, SYMBOL, Chart, RuleIndex
from rlsys.envs.parsing.mdp.guide_scores import GuideScores, span_ends, span_index
from rlsys.envs.parsing.treebank.trees import NONE, Tree

FeatureSet = Literal["inside", "merit", "poster", "learned"]

PATTERN_COUNT = 5
_CASES = ("upper", "lower", "digit", "symbol")
_EVERYWHERE = ("inside", "start", "end", "width")
_POSITION = ("width share", "is first", "is last")
NAMES: dict[FeatureSet, tuple[str, ...]] = {
    "inside": _EVERYWHERE,
    "merit": _EVERYWHERE,
    "poster": (
        *_EVERYWHERE,
        *_POSITION,
        *(f"{word} word {case}" for word in ("previous", "first", "next") for case in _CASES),
        *(f"punctuation {rank + 1}" for rank in range(PATTERN_COUNT)),
    ),
    "learned": (
        *_EVERYWHERE,
        *_POSITION,
        *("log width", "is tag", "is intermediate", "is root", "log frequency"),
        *("tag", "doubt", "odds"),
    ),
}
_SURE = 4.0


class Features(NamedTuple):
    """One sentence's tables.

    Attributes:
        surprise: [fence] its rise over a span is added to the inside score, to even out widths.
        starts: [fence, symbol]
        ends: [fence, symbol]
        spans: [span, feature]
        symbols: [symbol, feature]
        guide_scores: Empty, where there is no guide.
    """

    surprise: Floats
    starts: Floats
    ends: Floats
    spans: Floats
    symbols: Floats
    guide_scores: GuideScores


def starting_weights(kind: FeatureSet) -> list[float]:
    """Uniform cost; or, where there is a boundary estimate, the figure of merit."""
    ones = 3 if kind in ("merit", "learned") else 1
    return [1.0] * ones + [0.0] * (len(NAMES[kind]) - ones)


@inlined
def describe(features: Features, chart: Chart, index: RuleIndex, item: int, out: Floats) -> None:
    """Write the item's features, in the order of NAMES."""
    symbol, first, last = (
        chart.items[item, SYMBOL],
        chart.items[item, START],
        chart.items[item, END],
    )
    span, place = span_index(first, last), 3 + features.spans.shape[1]
    out[0] = chart.inside[item] + features.surprise[last] - features.surprise[first]
    out[1], out[2] = features.starts[first, symbol], features.ends[last, symbol]
    for feature in range(features.spans.shape[1]):
        out[3 + feature] = features.spans[span, feature]
    if not len(features.guide_scores.tags):
        return
    for feature in range(features.symbols.shape[1]):
        out[place + feature] = features.symbols[symbol, feature]
    place += features.symbols.shape[1]
    label, tag_count = index.labels[symbol], features.guide_scores.tags.shape[1]
    tag = features.guide_scores.tags[first, label] if label < tag_count else 0.0
    odds = 0.0 if label < tag_count else features.guide_scores.spans[span, label - tag_count]
    out[place], out[place + 1], out[place + 2] = tag, min(odds, 0.0), min(max(odds, -_SURE), _SURE)


class Describer:
    """Fills a sentence's tables.

    `inside` has the inside score and the width alone; `merit` adds the boundary estimate; `poster`
    has the eight groups of Jiang et al. 2012; and `learned` adds a guide's tables to `merit`.
    """

    def __init__(self, grammar: Grammar, kind: FeatureSet, patterns: Sequence[str] = ()) -> None:
        self.kind, self.patterns, self._grammar = kind, tuple(patterns), grammar
        self._boundaries = boundaries = Boundaries(grammar)
        self._given_previous, self._given_next = (
            np.log(counts / counts.sum(1, keepdims=True).clip(1e-30) + 1e-9).astype(np.float32)
            for counts in (boundaries.preceding, boundaries.following)
        )
        labels = grammar.symbol_labels
        is_tag, is_root = labels < grammar.tag_count, labels == grammar.root_label
        is_intermediate = ~(grammar.is_bracket[labels] | is_tag | is_root)
        kinds = [is_tag, is_intermediate, is_root, np.log(grammar.frequencies.clip(1e-6))]
        self._symbols = np.column_stack(kinds).astype(np.float32)

    def tables(
        self, words: Sequence[str], emissions: Floats, guide_scores: GuideScores | None
    ) -> Features:
        length, (firsts, lasts) = len(words), span_ends(len(words))
        likelihoods, widths = emissions @ self._boundaries.membership, lasts - firsts
        spans: list[np.ndarray] = [widths]
        if self.kind in ("poster", "learned"):
            spans += [widths / length, firsts == 0, lasts == length]
        if self.kind == "learned" and guide_scores:
            likelihoods *= np.exp(guide_scores.tags) + 1e-6
            spans += [np.log(widths)]
        else:
            guide_scores = GuideScores(*np.empty((2, 0, 0), np.float32))
        surprise: Floats = np.zeros(length + 1)
        starts = ends = np.zeros((length + 1, self._grammar.symbol_count), np.float32)
        if self.kind == "poster":
            tags, edge = (likelihoods * self._boundaries.tag_uses).argmax(1), [NONE]
            starts, ends = self._given_previous[[*edge, *tags]], self._given_next[[*tags, *edge]]
            spans += self._spelling(words)
        elif self.kind != "inside":
            starts, ends, surprise = self._boundaries.merit(likelihoods)
        columns = np.array(spans, np.float32).T.copy()
        return Features(surprise, starts, ends, columns, self._symbols, guide_scores)

    def _spelling(self, words: Sequence[str]) -> list[np.ndarray]:
        firsts, lasts = span_ends(len(words))
        cases = np.array([NONE, *map(_case, words), NONE])
        marks = [_mark(word) for word in words]
        patterns = np.array(
            [_pattern(marks[first:last]) for first, last in zip(firsts, lasts, strict=True)]
        )
        wanted = [*self.patterns, *[""] * PATTERN_COUNT][:PATTERN_COUNT]
        return [
            *(cases[at] == case for at in (firsts, firsts + 1, lasts + 1) for case in range(4)),
            *(patterns == pattern for pattern in wanted),
        ]


def common_patterns(trees: Iterable[Tree]) -> list[str]:
    """The most frequent patterns of punctuation in phrases, such as `x , x`."""
    seen = Counter(
        _pattern(list(map(_mark, tree.words[start:end])))
        for tree in trees
        for _, start, end in tree.brackets
    )
    del seen["x"]
    return [pattern for pattern, _ in seen.most_common(PATTERN_COUNT)]


def _case(word: str) -> int:
    return 0 if word[:1].isupper() else 1 if word[:1].isalpha() else 2 if word[:1].isdigit() else 3


def _mark(word: str) -> str:
    return "x" if any(map(str.isalnum, word)) else word


def _pattern(marks: list[str]) -> str:
    return " ".join(
        m for m, old in zip(marks, ["", *marks], strict=False) if m != "x" or old != "x"
    )
