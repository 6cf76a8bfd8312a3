"""Questions that are answered by one of two words: yes or no, more or less, before or after."""

from typing import NamedTuple

YES_OR_NO = ("yes", "no")

_AUXILIARIES = frozenset("is are was were did does do has have had can could will".split())
_OPPOSED = frozenset(
    """more less fewer greater higher lower larger smaller bigger above below over under before
    after earlier later longer shorter taller older younger newer faster slower better worse heavier
    lighter increase decrease increased decreased up down yes no true false positive
    negative""".split()
)


class Verdicts(NamedTuple):
    """What a program's true and false are called, and where the question has the second word."""

    words: tuple[str, str] = YES_OR_NO
    alternative: int | None = None


def find_verdicts(question: list[str]) -> Verdicts | None:
    """The words of a choice such as `more or less`, in order; else yes and no, if those answer."""
    for first, word in enumerate(question):
        if word in _OPPOSED:
            # One word may come between, as in "more goals or less".
            joint = question[first + 1 : first + 3]
            second = first + 1 + (joint.index("or") + 1 if "or" in joint else 0)
            other = question[second] if second < len(question) else ""
            if other in _OPPOSED and other != word and not (word == "no" and second == first + 1):
                return Verdicts((word, other), second)
    return Verdicts() if question[0] in _AUXILIARIES else None
