"""A step of a program as text: in the form that `syntax` reads back, and in English."""

import json
import re
from typing import NamedTuple

import numpy as np

from rlsys.envs.tables.language.declaration import Binding
from rlsys.envs.tables.language.literals import STATES, Condition, Kind, Literal
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.cells import Date
from rlsys.envs.tables.table.views import NAMED_VIEWS

# Elsewhere, as in "the highest {field}", the operator's English has the article.
_NEEDS_ARTICLE = r"\b(?:where|whether|above|equals|of|in|up|between|and|by|take) {%s}"
_VERBS = {
    Kind.WORDS: "contains",
    Kind.RANGE: "is in",
    Kind.PERIOD: "is in",
    Kind.PART: "has the letters",
    Kind.PREFIX: "starts with",
    Kind.SUFFIX: "ends with",
}
_TESTS = {"exactly": "", "any_of": "", "none_of": "not "}


class Step(NamedTuple):
    """One operator, by its index in `OPERATORS`, and its arguments."""

    operator: int
    field: int = NONE
    literal: Literal | None = None
    other: int = NONE

    def printed(self, table: Table) -> str:
        operator, arguments = OPERATORS[self.operator], []
        for field in (self.field, self.other):
            if field != NONE:
                column, view = table.fields[field]
                name, named = quote(table.names[column]), NAMED_VIEWS.get(view)
                arguments.append(f"{named.printed}({name})" if named else name)
        if operator.binding:
            arguments.insert(operator.binding is Binding.OTHERS, "figure")
        if self.literal is not None:
            arguments.append(_print_literal(self.literal))
        return f"{operator.printed}({', '.join(arguments)})"

    def in_english(self, table: Table) -> str:
        parts, english = {}, OPERATORS[self.operator].english
        for part, field in {"field": self.field, "other": self.other}.items():
            if field != NONE:
                column, view = table.fields[field]
                name = quote(table.names[column])
                parts[part] = f"{NAMED_VIEWS[view].english} {name}" if view in NAMED_VIEWS else name
                if not re.search(_NEEDS_ARTICLE % part, english):
                    parts[part] = parts[part].removeprefix("the ")
        if self.literal is not None:
            parts["literal"] = _describe_literal(self.literal)
            parts["matches"] = f"{_VERBS.get(self.literal.kind, 'is')} {parts['literal']}"
        return english.format(**parts)


def format_number(value: float) -> str:
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if "e" not in (shortest := repr(value)):
        return shortest.removesuffix(".0")
    return np.format_float_positional(value, trim="-")


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _operand(value: str | float | Date) -> str:
    if isinstance(value, Date):
        return str(value)
    return quote(value) if isinstance(value, str) else format_number(value)


def _print_literal(literal: Literal) -> str:
    match literal.kind, literal.value:
        case _, Condition(test, operands) if test != "exactly":
            printed = (f'date("{o}")' if isinstance(o, Date) else _operand(o) for o in operands)
            return f"{test}({', '.join(printed)})"
        case Kind.WORDS, _:
            return f"words({_describe_literal(literal)})"
        case Kind.PART | Kind.PREFIX | Kind.SUFFIX, _:
            return f"{literal.kind.name.lower()}({_describe_literal(literal)})"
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
        case _, Condition(test, operands):
            return _TESTS.get(test, f"{test.replace('_', ' ')} ") + " or ".join(
                map(_operand, operands)
            )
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
    return literal.kind.name.lower() if literal.kind in STATES else quote(str(literal.value))
