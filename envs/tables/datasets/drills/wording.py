"""One question and its program, drawn from `questions.ini` and filled in from a table."""

import json
import math
import re
from random import Random

from rlsys.envs.tables.datasets.drills.ledgers import Topic
from rlsys.envs.tables.datasets.drills.patterns import PHRASES, QUESTIONS, Entry, choose, weighted
from rlsys.envs.tables.language.program import format_number
from rlsys.envs.tables.linking.headers import header_words
from rlsys.envs.tables.table import words
from rlsys.envs.tables.table.cells import Date
from rlsys.envs.tables.table.views import View

_SLOT = re.compile(r"\{(?:([A-Z])\.?)?(\w*)(\+?)\}")
_ARGUMENT = re.compile(r"#?\b([A-Z])(?:\.(\w+))?\b")
_NEEDED_PLACES = ("noun", "nouns", "verb")
_PLACES = (*_NEEDED_PLACES, "pre", "post")
_CONDITIONS = {
    place: [entry for entry in QUESTIONS.values() if place in entry] for place in _PLACES
}
_SECOND_OF_A_ROLE = {"H": "G", "Y": "X"}
_ROWS = ("cell", "other", "third")
_UNITS = frozenset("kg g cm mm km m mg l ml h usd eur gbp c pct percent".split())
_SMALL_NUMBERS = {2: "two second 2nd", 3: "three third 3rd", 4: "four fourth 4th"}
_OPENERS = ("in ", "for ", "on ", "at ", "during ", "excluding ")
_LONGEST_CELL = 40
_TYPO_SHARE = 0.08


class UnfitError(Exception):
    """The table lacks what this wording needs."""


class Draft:
    """Letters stand for columns, which are drawn at their first use, each for one letter."""

    def __init__(self, topic: Topic, random: Random) -> None:
        self._topic, self._table, self._random = topic, topic.table, random
        # All conditions hold of the first row, so that together they leave something.
        self._rows = random.choices(range(topic.table.row_count), k=len(_ROWS))
        self._number = random.choice([2, 2, 3, 3, 4])
        self._free = list(range(len(topic.entries)))
        self._columns: dict[str, int] = {}
        self._values: dict[tuple[int, str], tuple[str, str]] = {}

    def write(self, kind: Entry) -> tuple[str, list[str]]:
        """The question, and its programs: each stands in if those before it are not offered."""
        random = self._random
        programs = list(map(self._program, kind["program"].strip().split("\n")))
        text = self._words(kind["ask"])
        places = [place for place in _PLACES if f"<{place}>" in text]
        count = int(choose(kind.get("conditions", "0|1|1|2"), random)) if places else 0
        chosen = [place for place in places if place in _NEEDED_PLACES]
        others = [place for place in places if place not in _NEEDED_PLACES]
        chosen += random.choices(others, k=max(count - len(chosen), 0)) if others else []
        for place in chosen:
            step, phrase = self._condition(place)
            programs = [program.replace("...", f"{step} | ...") for program in programs]
            if place == "post" and phrase.startswith(_OPENERS) and random.random() < 0.1:
                text = f"{phrase}, {text}"
            else:
                text = text.replace(f"<{place}>", f"{phrase} <{place}>", 1)
        text = " ".join(re.sub(f"<(?:{'|'.join(_PLACES)})>", "", text).split())
        text = _mistyped(text, random) if random.random() < _TYPO_SHARE else text
        return text, [program.replace("... | ", "") for program in programs]

    def _condition(self, place: str) -> tuple[str, str]:
        for _ in range(6):
            entry, self._columns = weighted(_CONDITIONS[place], self._random), {}
            free = list(self._free)
            try:
                return self._program(entry["program"]), self._words(entry[place])
            except UnfitError:
                self._free = free
        raise UnfitError

    def _program(self, pattern: str) -> str:
        def argument(match: re.Match[str]) -> str:
            column = self._column(match[1])
            if match[0].startswith("#"):
                return self._value(column, match[2])[1]
            name = json.dumps(self._table.names[column], ensure_ascii=False)
            return f"{name}, {self._value(column, match[2])[1]}" if match[2] else name

        return _ARGUMENT.sub(argument, re.sub(r"\bn\b", str(self._number), pattern))

    def _words(self, pattern: str, letter: str = "") -> str:
        def slot(match: re.Match[str]) -> str:
            text = self._slot(match[1], match[2])
            return _plural(text) if match[3] else text

        return _SLOT.sub(slot, choose(pattern, self._random).replace("@", letter))

    def _slot(self, letter: str | None, name: str) -> str:
        if not letter:
            cardinal, *ordinals = _SMALL_NUMBERS[self._number].split()
            phrases = {"row": self._topic.noun, "n": f"{cardinal}|{self._number}"}
            phrases["nth"] = "|".join(ordinals)
            return self._words(phrases.get(name) or PHRASES[name])
        column = self._column(letter)
        if pattern := self._topic.entries[column].get(name or "called"):
            return self._words(pattern, letter)
        return self._title(column) if name == "title" else self._value(column, name)[0]

    def _column(self, letter: str) -> int:
        if letter not in self._columns:
            role, entries = _SECOND_OF_A_ROLE.get(letter, letter), self._topic.entries
            suited = [
                column
                for column in self._free
                if role in entries[column]["roles"]
                or (role == "B" and entries[column]["roles"] and self._table.blank[column].any())
            ]
            if not suited:
                raise UnfitError
            self._columns[letter] = self._random.choice(suited)
            self._free.remove(self._columns[letter])
        return self._columns[letter]

    def _title(self, column: int) -> str:
        """The header without its unit, or one word that no other header has."""
        titles = [header_words(title.partition("(")[0]) for title in self._table.header]
        header = [word for word in titles.pop(column) if word not in _UNITS]
        telling = [
            w for w in header if w not in words.STOP_WORDS and all(w not in t for t in titles)
        ]
        if not header:
            raise UnfitError
        is_cut = telling and self._random.random() < 0.25
        return self._random.choice(telling) if is_cut else " ".join(header)

    def _value(self, column: int, name: str) -> tuple[str, str]:
        """A literal, as a question and as a program spell it."""
        if (column, name) not in self._values:
            self._values[column, name] = self._draw_value(column, name)
        return self._values[column, name]

    def _draw_value(self, column: int, name: str) -> tuple[str, str]:
        random, cells = self._random, self._table.columns[column]
        match name:
            case "cell" | "other" | "third" | "either":
                place = random.randrange(2) if name == "either" else _ROWS.index(name)
                row = self._rows[place]
                if self._table.blank[column, row] or len(cells[row]) > _LONGEST_CELL:
                    raise UnfitError
                if name != "either" and cells[row] in (
                    cells[earlier] for earlier in self._rows[:place]
                ):
                    raise UnfitError
                said = cells[row]
                if "W" in self._topic.entries[column]["roles"] and random.random() < 0.25:
                    said = said.split()[0]
                return said, json.dumps(cells[row], ensure_ascii=False)
            case "yes":
                return "yes", json.dumps(max(cells))
            case "bound":
                bound = self._round_number(column, self._rows[1])
                return f"{bound:,}".removesuffix(".0"), format_number(bound)
            case "span":
                ends = sorted(self._round_number(column, row) for row in self._rows[:2])
                low, high = map(format_number, ends)
                return f"between {low} and {high}", f"between({low}, {high})"
            case "day" | "month" | "year" | "cutoff":
                return self._date(column, name)
        raise UnfitError

    def _read(self, column: int, view: View, row: int) -> float:
        fields = self._table.fields
        if (column, view) not in fields:
            raise UnfitError
        if not (value := float(self._table.values[fields.index((column, view)), row])) > 0:
            raise UnfitError
        return value

    def _round_number(self, column: int, row: int) -> float:
        value = self._read(column, View.NUMBER, row)
        return round(value, self._random.randrange(2) - math.floor(math.log10(value)))

    def _date(self, column: int, name: str) -> tuple[str, str]:
        ordinal = int(self._read(column, View.DATE, self._rows[name == "cutoff"]))
        year, month, day = ordinal // 10_000, ordinal // 100 % 100, ordinal % 100
        if not (year and month and day):
            raise UnfitError
        form = choose(QUESTIONS["dates"][name], self._random)
        spelled = words.MONTH_NAMES[month - 1]
        text = form.format(y=year, m=month, mon=spelled[:3], month=spelled, d=day)
        date = Date(year * ("{y" in form), month * ("{m" in form), day * ("{d" in form))
        return text, f'date("{date}")'


def _plural(noun: str) -> str:
    if noun.endswith(("ss", "us", "x", "ch", "sh")):
        return f"{noun}es"
    return noun if noun.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def _mistyped(text: str, random: Random) -> str:
    """With a letter lost, or two swapped, inside a long word."""
    if not (spots := [found.end() for found in re.finditer(r"[a-z]{3}(?=[a-z]{3})", text)]):
        return text
    spot = random.choice(spots)
    return text[:spot] + text[spot + 1] + random.choice(["", text[spot]]) + text[spot + 2 :]
