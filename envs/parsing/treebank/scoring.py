"""Labelled bracket scores, as EVALB gives them with Collins's settings."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, compress
from operator import eq

from rlsys.envs.parsing.treebank.trees import Bracket, Tree

_PUNCTUATION = frozenset([",", ":", ".", "``", "''"])
_SAME_LABEL = {"PRT": "ADVP"}


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1, over all the brackets of all the sentences."""

    precision: float
    recall: float
    f1: float
    complete_match: float
    tag_accuracy: float
    sentences: int
    fallbacks: int

    @classmethod
    def of(cls, counts: Counter[str]) -> "Scores":
        def share(part: str, *wholes: str) -> float:
            return len(wholes) * counts[part] / max(sum(counts[whole] for whole in wholes), 1)

        return Scores(
            precision=share("matched", "found"),
            recall=share("matched", "expected"),
            f1=share("matched", "found", "expected"),
            complete_match=share("complete", "sentences"),
            tag_accuracy=share("tagged", "words"),
            sentences=counts["sentences"],
            fallbacks=counts["fallbacks"],
        )


def score(gold: Iterable[Tree], predicted: Iterable[Tree]) -> Scores:
    return Scores.of(count_matches(gold, predicted))


def count_matches(gold: Iterable[Tree], predicted: Iterable[Tree]) -> Counter[str]:
    """Compare trees over the same words. The gold tags alone say which words are punctuation."""
    counts: Counter[str] = Counter()
    for truth, guess in zip(gold, predicted, strict=True):
        counted = [tag not in _PUNCTUATION for tag in truth.tags]
        places = list(accumulate(counted, initial=0))
        wanted, given = _brackets(truth, places), _brackets(guess, places)
        counts.update(
            matched=(wanted & given).total(),
            expected=wanted.total(),
            found=given.total(),
            complete=int(wanted == given),
            words=places[-1],
            tagged=sum(compress(map(eq, truth.tags, guess.tags), counted)),
            sentences=1,
            fallbacks=int(guess.fallback),
        )
    return counts


def _brackets(tree: Tree, places: list[int]) -> Counter[Bracket]:
    return Counter(
        (_SAME_LABEL.get(label, label), places[start], places[end])
        for label, start, end in tree.brackets
        if places[start] < places[end]
    )
