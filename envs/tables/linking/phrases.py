"""What a question's text says beyond its words: symbols, and letters to look for in cells."""

import re
from collections.abc import Iterator

from rlsys.envs.tables.language.literals import Kind
from rlsys.envs.tables.table import words

_SYMBOLS = {
    r">=|=>|≥": "at least",
    r"<=|=<|≤": "at most",
    r"!=|<>|≠": "is not",
    r"(?<!-)>": "above",
    r"<": "below",
    r"==?": "is",
    r"%": "percent",
    r"#(?=\s)": "number",
    r"(?<=\d)\+(?!\w)": "or more",
    r"(?<=\s)\+(?=\s)": "plus",
    r"(?<=\s)[*×](?=\s)": "times",
    r"(?<=\s)/(?=\s)|÷": "per",
    r"(?<=\s)&(?=\s)": "and",
}
_SYMBOL = re.compile("|".join(f"({pattern})" for pattern in _SYMBOLS))
_MEANINGS = tuple(_SYMBOLS.values())
_QUOTED = re.compile(r"""(?<!\w)["'“‘`]([^"'“”‘’`]{1,40})["'”’`](?!\w)""")
_INTRODUCED = re.compile(
    r"\b(?:with|in|contain\w*|includ\w*|ha[sv]\w*|letter|substring|string|word|prefix|suffix)"
    r"(?= (?:(?:an?|the) )?(?:(?:letter|substring|string|word) )?([^\s,?;\"'“‘`]+))",
    re.IGNORECASE,
)
_ENDS_OF_BOUNDS = frozenset(
    """more less fewer over under above below higher lower greater later earlier older younger
    longer shorter better worse after before equal""".split()
)
_CUES = {
    Kind.PREFIX: words.stems("start begin beginning began prefix initial"),
    Kind.SUFFIX: words.stems("end ending suffix"),
    Kind.PART: words.stems("contain include substring string letter"),
}


def without_symbols(text: str) -> str:
    return _SYMBOL.sub(lambda found: f" {_MEANINGS[(found.lastindex or 0) - 1]} ", text)


def alternatives(question: list[str]) -> list[bool]:
    """For each word, whether it joins two alternatives. The "or" of "3 or more" does not."""
    ahead = [*question[1:], "", ""]
    return [
        word in ("or", "nor")
        and not (after in _ENDS_OF_BOUNDS and further != "than" and not further[:1].isdecimal())
        for word, after, further in zip(question, ahead, ahead[1:], strict=False)
    ]


def letters_asked_for(text: str, stems: list[str]) -> Iterator[tuple[Kind, str]]:
    """Letters that cells may have to start with, end in or contain."""
    kinds = [kind for kind, cues in _CUES.items() if not cues.isdisjoint(stems)]
    quoted = _QUOTED.findall(text)
    if quoted and not kinds:
        kinds = [Kind.PART]
    introduced = [found.rstrip(".!") for found in _INTRODUCED.findall(text)] if kinds else []
    bare = [text for text in introduced if text == "A" or text.lower() not in words.STOP_WORDS]
    for letters in dict.fromkeys(quoted or bare):
        for kind in kinds:
            yield kind, letters.strip("% ")
