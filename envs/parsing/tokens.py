"""Cutting a sentence into the words that treebanks have. No character is changed or lost."""

import re

_ABBREVIATIONS = (
    "al approx ca cf Co Corp Dept Dr Drs Eq etc Fig Figs fig Inc Jr Ltd Mr Mrs Ms No no Prof Ref "
    "resp sp spp Sr St vs Jan Feb Aug Sept Oct Nov Dec"
)
# Treebanks that split at hyphens leave these joined to their stems.
_PREFIXES = (
    "anti bi co counter de e ex extra hyper hypo inter intra macro micro mid mini mis multi neo "
    "non over pan para peri post pre pro pseudo re semi sub super trans tri ultra un under uni"
)
_LETTER = r"[\w\u0300-\u036f\u00ad\u200c\u200d]"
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
    (?:(?!{_CLITIC})(?:{_LETTER}|(?<=\w)[.'’&JOINERS](?=\w)|(?<=\d)[,:](?=\d)))+
  | \.{{2,}} | -{{2,}} | [?!]+ | `` | ''
  | \S
"""
_TOKEN = {
    splits: re.compile(_TEMPLATE.replace("JOINERS", "" if splits else "/-"), re.VERBOSE)
    for splits in (False, True)
}
_GIVEN_TOKEN = re.compile(r"\S+", re.ASCII)


def tokenize(text: str, splits_hyphens: bool) -> list[str]:
    """The words of one raw sentence. A full stop at its very end is a word of its own."""
    return _TOKEN[splits_hyphens].findall(text.strip())


def split_tokens(text: str) -> list[str]:
    """The words of a tokenised sentence, which only ASCII spaces and line breaks separate."""
    return [token for token in _GIVEN_TOKEN.findall(text) if not token.isspace()]
