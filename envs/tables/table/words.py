"""Words of questions, headers and cells, and the keys by which they match one another."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

MONTH_NAMES = """january february march april may june july august september october november
    december""".split()
MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES, start=1)
    for spelling in (name, name[:3])
} | {"sept": 9}

WEEKDAYS = tuple("Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split())
DAYS_NAMED: dict[str, tuple[str, ...]] = {day.lower(): (day,) for day in WEEKDAYS}
DAYS_NAMED |= {"weekday": WEEKDAYS[:5], "weekend": WEEKDAYS[5:]}

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen twenty""".split()
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
    twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth
    twentieth""".split()
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred".split()
NUMBER_WORDS = (
    {word: value for value, word in enumerate(_CARDINALS)}
    | {word: value for value, word in enumerate(_ORDINALS)}
    | {word: 10 * tens for tens, word in enumerate(_TENS, start=3)}
)

ORDINALS = frozenset(_ORDINALS)

STOP_WORDS = frozenset(
    """a about after all also an and any are as at be been before between both but by did do does
    each for from had has have he her his how i if in is it its list listed many more most much
    name no not number of on only or other s same she than that the their there these they this
    to total was were what when where which who whom whose with""".split()
)

# Inflections that a stemmer leaves apart.
_IRREGULAR = {"won": "win", "lost": "loss", "lose": "loss", "loses": "loss", "losing": "loss"}
_IRREGULAR |= {"drawn": "draw", "drew": "draw", "men": "man", "women": "woman"}

# Letters and marks that Unicode does not decompose, but that people type as plain ASCII.
_PLAIN = str.maketrans("øłđðıʼ‘’`´‐‑‒–—−", "olddi'''''------") | str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Decomposed as it stands, 1½ would be 11⁄2.
_PLAIN |= {ord(mark): f" {mark}" for mark in "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_ACCENT = re.compile("[\u0300-\u036f]")
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")
_ASCII = bytes(range(128))
_MOST_REPLACED = 60

NUMERAL = r"\d+(?::\d\d)+(?:\.\d+)?|\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<!\w)\.\d+"
_GRADE = r"(?<!\w)(?:ab|[a-z])(?:\+\+?|[#-])(?![\w+#-])"  # A+, AB-, C++, F#
_WORD = re.compile(
    rf"((?:(?<!\S)-)?(?:{NUMERAL})(?:(?:st|nd|rd|th|'?s)\b)?|{_GRADE}|[^\W\d_]+)(?:'s\b)?"
)
_SUFFIX = re.compile(r"(?:st|nd|rd|th|'?s)$")
_TITLE_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]+(?![a-z]{2})[a-z]?|[^\W\d_]+|\d+")
_STEMMER = Stemmer.Stemmer("english", 0)


def fold(text: str) -> str:
    """Lower case, without accents or typographic marks."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN)))
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), plain)


def fold_long(text: str) -> str:
    """`fold`, but quick on a long text with few kinds of character outside ASCII."""
    if text.isascii():
        return text.lower()
    data = text.encode(errors="replace")
    foreign = set(data.translate(None, _ASCII).decode())
    changes = {
        character: folded for character in foreign if (folded := fold(character)) != character
    }
    if len(changes) > _MOST_REPLACED or any(
        map(unicodedata.combining, "".join(map(fold, foreign)))
    ):
        return fold(text)
    text = data.lower().decode()
    if not changes.keys().isdisjoint("".join(changes.values())):
        return fold(text)
    for character, folded in changes.items():
        text = text.replace(character, folded)
    return text


def split(text: str) -> list[str]:
    """The folded words and numerals of a text."""
    return _WORD.findall(fold(text))


def of_title(title: str) -> list[str]:
    """The folded words of a header, which may be joined as in `order_date` or `OrderDate`."""
    return list(map(fold, _TITLE_WORD.findall(title)))


def is_numeral(word: str) -> bool:
    return word[0].isdecimal() or word[0] in "-."


def bare_numeral(word: str) -> str:
    """A numeral without its thousands separators and the ending of `21st` or `1990s`."""
    return _SUFFIX.sub("", word).replace(",", "")


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    return _IRREGULAR.get(word) or _STEMMER.stemWord(word)


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


@lru_cache(maxsize=1 << 17)
def key(word: str) -> str:
    """What the spellings of a word share: `Third`, `3rd` and `03` all give `3`."""
    if is_numeral(word):
        digits = bare_numeral(word).lstrip("-0")
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return (digits or "0") + ("s" if word.endswith("s") else "")
    if word in NUMBER_WORDS:
        return str(NUMBER_WORDS[word])
    if word in MONTHS:
        return f"month {MONTHS[word]}"
    return stem(word)


# By key, the words that may start otherwise than it does.
OTHER_SPELLINGS: dict[str, list[str]] = {}
for _word in (*NUMBER_WORDS, *MONTHS, *_IRREGULAR, "dying", "lying", "tying"):
    OTHER_SPELLINGS.setdefault(key(_word), []).append(_word)
