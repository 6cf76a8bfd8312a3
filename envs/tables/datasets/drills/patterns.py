"""The data files of this package, whose values are patterns for text.

A pattern's lines are alternatives. So are the parts of `[a|b|]`, which may nest, and of `a|b`.
"""

import re
from configparser import ConfigParser
from pathlib import Path
from random import Random

Entry = dict[str, str]

_INNERMOST = re.compile(r"\[([^\[\]]*)\]")


def _read(name: str) -> dict[str, Entry]:
    parser = ConfigParser(interpolation=None, delimiters="=")
    parser.read_string(Path(__file__).with_name(name).read_text("utf-8"))
    return {title: dict(parser[title]) for title in parser.sections()}


def choose(pattern: str, random: Random) -> str:
    text = random.choice(pattern.strip().split("\n"))
    while "[" in text:
        text = _INNERMOST.sub(lambda group: random.choice(group[1].split("|")), text)
    return random.choice(text.split("|"))


def weighted(entries: list[Entry], random: Random) -> Entry:
    return random.choices(entries, [float(entry.get("weight", 1)) for entry in entries])[0]


STOCK = _read("columns.ini")
QUESTIONS = _read("questions.ini")
COMPOSITIONS = _read("compositions.ini")
PHRASES = QUESTIONS["phrases"] | COMPOSITIONS["figure phrases"]
