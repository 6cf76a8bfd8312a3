"""Cutting a sentence into the words that treebanks have. No character of a word is changed."""

import re
from functools import cache
from unicodedata import category

_ABBREVIATIONS = (
    "al approx ca cf Co Corp Dept Dr Drs Eq etc Fig Figs fig Inc Jr Ltd Mr Mrs Ms No no Prof Ref "
    "resp sp spp Sr St vs Jan Feb Aug Sept Oct Nov Dec"
)
# Treebanks that split at hyphens leave these joined to their stems.
_PREFIXES = (
    "anti bi co counter de e ex extra hyper hypo inter intra macro micro mid mini mis multi neo "
    "non over pan para peri post pre pro pseudo re semi sub super trans tri ultra un under uni"
)
# Accents, vowel signs, invisible characters and skin tones belong to the character before them.
_MARKS = "".join(c for c in map(chr, range(0x10000)) if category(c) in ("Mn", "Mc", "Me", "Cf"))
_MARKS += r"\U0001f3fb-\U0001f3ff\U000e0001-\U000e01ef"
_LETTER = rf"[\w{_MARKS}]"
_CLITIC = r"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!\w)"
_TEMPLATE = rf"""
    -[LR][RSC]B-
  | (?:https?://|www\.)[^\s<>"“”()]*[^\s<>"“”().,;:!?'’]
  | \w[\w.+-]{{0,63}}@\w[\w-]{{0,63}}(?:\.[\w-]+)+
  | (?:(?:{"|".join(_ABBREVIATIONS.split())}|[A-Z])\.|(?:[A-Za-z]\.){{2,8}})(?=[\s,;:)\]])
  | {_CLITIC}
  | (?i:can(?=not\b))
  | °[CF]\b
  | (?i:(?:{"|".join(_PREFIXES.split())})-(?=\w))*
    (?:(?!{_CLITIC})(?:{_LETTER}|(?<={_LETTER})[.'’&JOINERS](?=\w)|(?<=\d)[,:](?=\d)))+
  | \.{{2,}} | -{{2,}} | [?!]+ | `` | ''
  | [\U0001f1e6-\U0001f1ff]{{2}}
  | \S(?:\u200d[\u2190-\u2bff\U0001f000-\U0001faff]|[{_MARKS}])*
"""
_GIVEN_TOKEN = re.compile(r"\S+", re.ASCII)


def tokenize(text: str, splits_hyphens: bool) -> list[str]:
    """The words of one raw sentence. A full stop at its very end is a word of its own."""
    tokens = _token(splits_hyphens).findall(text.strip())
    return tokens if text.isprintable() else list(filter(visible, tokens))


def visible(word: str) -> str:
    """Without soft hyphens, zero-width spaces, marks of direction and control codes."""
    return "".join(c for c in word if category(c) not in ("Cf", "Cc"))


@cache
def _token(splits_hyphens: bool) -> re.Pattern[str]:
    return re.compile(_TEMPLATE.replace("JOINERS", "" if splits_hyphens else "/-"), re.VERBOSE)


def split_tokens(text: str) -> list[str]:
    """The words of a tokenised sentence, which only ASCII spaces and line breaks separate."""
    return [token for token in _GIVEN_TOKEN.findall(text) if not token.isspace()]
