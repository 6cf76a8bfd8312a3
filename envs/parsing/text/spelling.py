"""What the grammar and the guide read in place of words as people type them.

Only words that the treebank had say much to a model, so each is brought as near to one as it can
be. The tree still shows the words that were given.
"""

import re
import unicodedata
from collections.abc import Sequence

from rlsys.envs.parsing.grammar.lexicon import VARIANTS, Lexicon
from rlsys.envs.parsing.text.tokens import visible
from rlsys.envs.parsing.treebank.trees import unescape

# A tag, common words that have it, and English words that a narrow treebank may lack.
_KINDS = (
    ("PRP", "we", "i you"),
    ("PRP", "it", "he she"),
    ("PRP", "them", "me him mine yours hers ours theirs"),
    ("PRP", "itself", "myself yourself himself herself ourselves yourselves"),
    ("PRP$", "our", "my your his her"),
    ("RB", "not", "n't"),
    ("MD", "will", "'ll wo shall"),
    ("MD", "would", "'d"),
    ("VBP", "are", "am 'm 're"),
    ("VBP", "have", "'ve"),
    ("VBZ", "suggests", "says thinks knows"),
    ("VBD", "showed", "said knew"),
    ("VBD", "gave", "ate bought drank drove got kept lost met paid sang sold spoke threw told won"),
    ("VBD", "came", "flew ran sat slept stood swam went woke"),
    (".", ".", "! 。"),
    ("$", "$", "£ € ¥"),
    ("SYM", "*", "$ £ € ¥"),
)
_STAND_INS = {
    word: [(tag, common.split()) for tag, common, rare in _KINDS if word in rare.split()]
    for _, _, words in _KINDS
    for word in words.split()
}
# What `'s` is short for, after a word that owns nothing.
_CONTRACTED = {"let": "us"} | dict.fromkeys(
    "he she it that there here what who where".split(), "is"
)
# After these, `I` is no numeral.
_BEFORE_A_CLAUSE = frozenset(
    "“ ' , ; : ( and but or so that if when while because as what how why where than "
    "am was do did have had can could will would shall should may n't think know said".split()
)
_STRAIGHT = str.maketrans("‘’ʼ„«»‐‑", "'''““”--")
_REMEMBERED_WORDS = 1 << 17
_LEAST_SHOUTED = 3
# Normalising takes time that is quadratic in a run of accents.
_LONGEST = 200


class Speller:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._spellings: dict[tuple[str, bool], str] = {}

    def respell(self, words: Sequence[str]) -> list[str]:
        """As many words as there are."""
        plain = [word if word.isascii() and word.isalnum() else _plain(word) for word in words]
        if "".join(plain).isupper():
            plain = self._quietened(plain)
        spelled: list[str] = []
        is_quoted, before = False, ""
        for place, word in enumerate(plain):
            if word == '"' and word not in self._lexicon:
                word, is_quoted = "”" if is_quoted else "“", not is_quoted
            if word == "n't" and before.lower() == "ca":
                spelled[-1] = spelled[-1][0] + "an"
            if word == "'s":
                word = _CONTRACTED.get(before.lower(), word)
            if word not in ("I", "i"):
                spelled.append(self._spelling(word, not place or before == "“"))
            else:
                begins = not place or before.lower() in _BEFORE_A_CLAUSE
                is_pronoun = begins and "".join(plain[place + 1 : place + 2]).islower()
                spelled.append(self._spelling("I", True) if is_pronoun else word)
            before = word
        return spelled

    def _quietened(self, words: list[str]) -> list[str]:
        """A sentence in capitals as it is usually written, unless it is a list of acronyms."""
        lowered = [word.lower() for word in words]
        known = sum(len(word) > 1 and word.isalpha() and word in self._lexicon for word in lowered)
        if known < min(_LEAST_SHOUTED, max(2, len(words) // 2)):
            return words
        kept = (
            word == "I" or (word in self._lexicon and word.lower() not in self._lexicon)
            for word in words
        )
        quiet = [
            word if keep else low for word, low, keep in zip(words, lowered, kept, strict=True)
        ]
        return [words[0][0] + quiet[0][1:], *quiet[1:]]

    def _spelling(self, word: str, begins: bool) -> str:
        if (spelling := self._spellings.get((word, begins))) is None:
            if len(self._spellings) >= _REMEMBERED_WORDS:
                self._spellings.clear()
            spelling = self._spellings[word, begins] = self._nearest(word, begins)
        return spelling

    def _nearest(self, word: str, begins: bool) -> str:
        """Of a word whose capital may, if it `begins` a clause, be that of any first word."""
        lexicon, is_capital = self._lexicon, begins and word.istitle()
        for tag, common in _STAND_INS.get(word.lower() if is_capital else word, ()):
            capitals = [spelling.capitalize() for spelling in common if is_capital and word != "I"]
            for spelling in (word, *capitals, *common):
                if lexicon.usual_tag(spelling) == tag:
                    return spelling
        if word in lexicon or len(word) > _LONGEST:
            return word
        simple = re.sub(r"^([?!])[?!]+$", r"\1", unicodedata.normalize("NFKC", word))
        if simple != word:
            return self._nearest(simple, begins)
        is_picture = unicodedata.category(word[0]) == "So"
        others = ["*"] if is_picture else VARIANTS.get(word, "").split()
        return next((spelling for spelling in others if spelling in lexicon), word)


def _plain(word: str) -> str:
    if not word.isascii() and len(word) <= _LONGEST:
        word = unicodedata.normalize("NFC", visible(word) or word).translate(_STRAIGHT)
    return unescape(word)
