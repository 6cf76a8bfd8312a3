"""Programs as people see them: printed, put into English, and run for their answer."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import ProgramError
from rlsys.envs.jit import kernel
from rlsys.envs.tables.language.declaration import Gives
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.literals import STATES, Kind, Literal
from rlsys.envs.tables.language.operators import OPERATORS, SIGNIFICANT_DIGITS
from rlsys.envs.tables.language.polar import YES_OR_NO
from rlsys.envs.tables.language.space import NONE, TableWorld, trace
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.rowsets import RowSet, members, unpack
from rlsys.envs.tables.table.views import NAMED_VIEWS

# Elsewhere, as in "the highest {field}", the operator's English has the article.
_NEEDS_ARTICLE = r"\b(?:where|whether|above|of|in|up|between|and) {%s}"


class Step(NamedTuple):
    """One operator, by its index in `OPERATORS`, and its arguments."""

    operator: int
    field: int = NONE
    literal: Literal | None = None
    other: int = NONE


class Result(NamedTuple):
    """What a program returned.

    Attributes:
        answer: One number, word or header, or distinct cells as they are written.
        cells: The row and column of each cell that the output read.
    """

    answer: tuple[str, ...]
    cells: list[tuple[int, int]]


@dataclass(frozen=True, slots=True, repr=False)
class Program:
    """Steps on a table, and the words for true and false should the last give a truth."""

    table: Table
    steps: tuple[Step, ...]
    truth_words: tuple[str, str] = YES_OR_NO

    def __str__(self) -> str:
        return " | ".join(self.tokens())

    def __repr__(self) -> str:
        return f"<Program {self}>"

    def tokens(self) -> list[str]:
        """Each step in the form that `syntax.parse_program` reads."""
        tokens = [self._print(step) for step in self.steps]
        if self._names_its_truths:
            tokens[-1] += f" | say({', '.join(map(_quote, self.truth_words))})"
        return tokens

    @property
    def _names_its_truths(self) -> bool:
        last = self.steps[-1:]
        return self.truth_words != YES_OR_NO and any(
            OPERATORS[step.operator].gives is Gives.TRUTH for step in last
        )

    def in_english(self) -> str:
        sentence = ", then ".join(self._describe(step) for step in self.steps)
        if self._names_its_truths:
            sentence += ": {} if so, else {}".format(*map(_quote, self.truth_words))
        return f"{sentence[0].upper()}{sentence[1:]}."

    def run(self) -> Result:
        """Execute the program on its table."""
        actions = [
            (step.operator, NONE, step.field, NONE, step.other, place, NONE, NONE)
            for place, step in enumerate(self.steps)
        ]
        world = make_world(self.table, np.array(actions, np.int32), [s.literal for s in self.steps])
        sets, values = trace(world, np.arange(len(actions), dtype=np.int32)[None])
        if math.isnan(values[0]):
            raise ProgramError(f"{self} has no result on this table")
        output = self.steps[-1]
        gives = OPERATORS[output.operator].gives
        answer = render_answer(
            self.table, self.truth_words, gives, output.field, sets[0, -1], values[0]
        )
        if gives is Gives.ROWS:
            rows = members(sets[0, -1]).tolist()
        elif len(actions) > 1:
            rows = members(sets[0, -2]).tolist()
        else:
            rows = list(range(self.table.row_count))
        # A count reads no column of its own; it stands on the last one that chose its rows.
        field = next((step.field for step in reversed(self.steps) if step.field != NONE), 0)
        field = self.table.series[int(values[0])] if gives is Gives.HEADER else field
        columns = [self.table.fields[read].column for read in (field, output.other) if read != NONE]
        return Result(answer, [(row, column) for row in rows for column in columns])

    def _print(self, step: Step) -> str:
        arguments = []
        for field in (step.field, step.other):
            if field != NONE:
                column, view = self.table.fields[field]
                name = _quote(self.table.names[column])
                named = NAMED_VIEWS.get(view)
                arguments.append(f"{named.printed}({name})" if named else name)
        if step.literal is not None:
            arguments.append(_print_literal(step.literal))
        return f"{OPERATORS[step.operator].name}({', '.join(arguments)})"

    def _describe(self, step: Step) -> str:
        parts, english = {}, OPERATORS[step.operator].english
        for part, field in {"field": step.field, "other": step.other}.items():
            if field != NONE:
                column, view = self.table.fields[field]
                name = _quote(self.table.names[column])
                parts[part] = f"{NAMED_VIEWS[view].english} {name}" if view in NAMED_VIEWS else name
                if not re.search(_NEEDS_ARTICLE % part, english):
                    parts[part] = parts[part].removeprefix("the ")
        if step.literal is not None:
            verbs = {Kind.WORDS: "contains", Kind.RANGE: "is in", Kind.PERIOD: "is in"}
            parts["literal"] = _describe_literal(step.literal)
            parts["matches"] = f"{verbs.get(step.literal.kind, 'is')} {parts['literal']}"
        return english.format(**parts)


def make_world(
    table: Table, actions: Ints, literals: Sequence[Literal | None], language: Language = LANGUAGE
) -> TableWorld:
    matches = np.zeros((len(literals) + 1, -(-table.row_count // 64)), np.uint64)
    bounds = np.zeros((len(literals) + 1, 3))
    for index, literal in enumerate(literals):
        if literal is not None:
            matches[index], bounds[index] = literal.rows, literal.bounds
    series = table.series.start, table.series.stop
    return TableWorld(
        table.values, actions, matches, bounds, series, language.next_stages, len(language.names)
    )


def render_answer(
    table: Table, truth_words: tuple[str, str], gives: Gives, field: int, rows: RowSet, value: float
) -> tuple[str, ...]:
    """The text of an output's result: its `value`, or else its field's texts in `rows`."""
    if gives is Gives.TRUTH:
        return (truth_words[not value],)
    if gives is Gives.HEADER:
        return (table.header[table.fields[table.series[int(value)]].column].strip(),)
    if gives is Gives.NUMBER:
        if value != round(value):
            value = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        return (format_number(value),)
    cells = table.texts[field]
    return tuple([cells[row].strip() for row in _first_of_each(table.values[field], rows).tolist()])


@kernel
def _first_of_each(texts: Floats, rows: RowSet) -> Ints:
    """The first of these rows to hold each distinct text."""
    chosen, seen, count = np.empty(len(texts), np.int32), np.full(len(texts), False), 0
    for row in chosen[: unpack(rows, chosen)]:
        if not seen[int(texts[row])]:
            seen[int(texts[row])] = True
            chosen[count] = row
            count += 1
    return chosen[:count]


def format_number(value: float) -> str:
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return np.format_float_positional(value, trim="-")


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _print_literal(literal: Literal) -> str:
    match literal.kind, literal.value:
        case Kind.WORDS, _:
            return f"words({_describe_literal(literal)})"
        case Kind.RANGE, _:
            return "between({}, {})".format(*map(format_number, literal.bounds[:2]))
        case Kind.PERIOD, (first, last):
            return f'between(date("{first}"), date("{last}"))'
        case Kind.DATE, date:
            return f'date("{date}")'
        case Kind.PLACE, _:
            return f"place({format_number(literal.bounds.high)})"
    return (
        f"{literal.kind.name.lower()}()" if literal.kind in STATES else _describe_literal(literal)
    )


def _describe_literal(literal: Literal) -> str:
    match literal.kind, literal.value:
        case Kind.NUMBER | Kind.COUNT, _:
            return format_number(literal.bounds.high)
        case Kind.PLACE, _:
            return f"place {format_number(literal.bounds.high)}"
        case Kind.RANGE, _:
            return "{} to {}".format(*map(format_number, literal.bounds[:2]))
        case Kind.PERIOD, (first, last):
            return f"{first} to {last}"
        case Kind.DATE, date:
            return str(date)
    return literal.kind.name.lower() if literal.kind in STATES else _quote(str(literal.value))
