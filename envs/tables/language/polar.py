"""Questions that are answered by one of two words: yes or no, more or less, before or after."""

from itertools import product
from typing import NamedTuple

YES_OR_NO = ("yes", "no")

_OPENINGS = frozenset("is are was were did does do has have had can could will any".split())
_OF_OTHER_ANSWERS = frozenset(
    "what which who whom whose how when where list show name give find return count top".split()
)
_OPPOSITES = {
    "more greater higher larger bigger longer taller heavier above over": (
        "less fewer lower smaller shorter lighter below under"
    ),
    "before earlier": "after later",
    "older": "younger newer",
    "faster": "slower",
    "better": "worse",
    "increase increased up": "decrease decreased down",
    "positive": "negative",
}
_PAIRS = [pair for sides in _OPPOSITES.items() for pair in product(*map(str.split, sides))]
# The words for true and false, by the words of a choice. The first is what the program checks,
# unless the words are themselves truths.
_CHOICES = {pair: pair for one, other in _PAIRS for pair in [(one, other), (other, one)]} | {
    asked: truths for truths in (YES_OR_NO, ("true", "false")) for asked in (truths, truths[::-1])
}


class TruthWords(NamedTuple):
    """What a program's true and false are called, and where the question has the second word."""

    words: tuple[str, str] = YES_OR_NO
    alternative: int | None = None


def find_truth_words(question: list[str], is_lenient: bool = False) -> TruthWords | None:
    """The words of a choice such as `more or less`, in order; else yes and no, if those answer.

    Args:
        is_lenient: They may answer any question that does not begin by asking for something else.
    """
    for first, word in enumerate(question):
        # One word may come between, as in "more goals or less"; "more/less" has no "or".
        joint = question[first + 1 : first + 3]
        second = first + 1 + (joint.index("or") + 1 if "or" in joint else 0)
        if second < len(question) and (choice := _CHOICES.get((word, question[second]))):
            return TruthWords(choice, second)
    may_be = question[0] not in _OF_OTHER_ANSWERS or not {"whether", "if"}.isdisjoint(question)
    return TruthWords() if question[0] in _OPENINGS or (is_lenient and may_be) else None
