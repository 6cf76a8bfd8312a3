"""A slow and obvious version of the language, the oracle for the kernels."""

import math
from collections import Counter
from itertools import pairwise

from rlsys.envs.tables import words
from rlsys.envs.tables.grammar import STAGES
from rlsys.envs.tables.literals import Kind
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.space import COLUMN, LITERAL, SPAN_END, SPAN_START


def _place(value, literal):
    """-1, 0 or 1 as a value is below, at or above a quantity."""
    if literal.kind is Kind.DATE:
        parts = (int(value) // 10_000, int(value) // 100 % 100, int(value) % 100)
        ours, theirs = zip(
            *((a, b) for a, b in zip(parts, literal.value, strict=True) if b), strict=True
        )
        return (ours > theirs) - (ours < theirs)
    low, high = literal.value if literal.kind is Kind.RANGE else (literal.value, literal.value)
    return (value > high) - (value < low)


def _matching(table, literal):
    if literal.kind > Kind.WORDS:
        values = enumerate(table.values[literal.field].tolist())
        return {
            row for row, value in values if not math.isnan(value) and _place(value, literal) == 0
        }
    phrase = "|".join(["", *map(words.key, literal.value.split()), ""])
    cells = [
        "|".join(["", *map(words.key, words.split(cell)), ""])
        for cell in table.columns[literal.field]
    ]
    whole = literal.kind is Kind.CELL
    return {row for row, cell in enumerate(cells) if (phrase == cell if whole else phrase in cell)}


def apply(table, step, rows):
    """A set of rows, a number, a list of cells, or None where the step has no result."""
    name, everything = OPERATORS[step.operator].name, set(range(table.row_count))
    if name == "count":
        return float(len(rows))
    if not rows:
        return None
    if name.startswith("or_"):
        plain = next(i for i, operator in enumerate(OPERATORS) if operator.name == name[3:])
        # In a table of one row, the only row is already among `rows`.
        return rows | (apply(table, step._replace(operator=plain), everything) or set())

    column = {
        row: value
        for row, value in enumerate(table.values[step.field].tolist())
        if not math.isnan(value)
    }
    values = {row: column[row] for row in sorted(rows) if row in column}
    places = {"above": {1}, "at_least": {0, 1}, "below": {-1}, "at_most": {-1, 0}}
    if name in places:
        return {row for row, value in values.items() if _place(value, step.literal) in places[name]}
    if step.literal is not None:
        matching = _matching(table, step.literal)
        gap = float(abs(len(rows) - len(matching)))
        return {"where": rows & matching, "where_not": rows - matching, "count_difference": gap}[
            name
        ]

    def cells(kept):
        first = {value: row for row, value in reversed(values.items()) if value in kept}
        return [table.columns[step.field][row].strip() for row in sorted(first.values())] or None

    def by_frequency(pick):
        counts = Counter(values.values())
        if len(set(counts.values())) < 2:
            return None
        return cells({value for value, count in counts.items() if count == pick(counts.values())})

    numbers, some = list(values.values()), rows != everything
    any_rows = {
        "next": lambda: some and {row + 1 for row in rows} & everything,
        "previous": lambda: some and {row - 1 for row in rows} & everything,
        "all_after": lambda: {row for row in everything if row > max(rows)},
        "all_before": lambda: {row for row in everything if row < min(rows)},
        "cells": lambda: cells(set(numbers)),
    }
    one_row = {
        "same": lambda: {row for row, value in column.items() if [value] == numbers} - rows,
        "greater": lambda: {row for row, value in column.items() if numbers and value > numbers[0]},
        "smaller": lambda: {row for row, value in column.items() if numbers and value < numbers[0]},
        "number": lambda: numbers[0] if numbers else None,
    }
    several_rows = {
        "first": lambda: {min(rows)},
        "last": lambda: {max(rows)},
        "argmax": lambda: {row for row, value in values.items() if value == max(numbers)},
        "argmin": lambda: {row for row, value in values.items() if value == min(numbers)},
        "most_common": lambda: by_frequency(max),
        "least_common": lambda: by_frequency(min),
        "count_distinct": lambda: float(len(set(numbers))),
        "sum": lambda: math.fsum(numbers) if numbers else None,
        "average": lambda: math.fsum(numbers) / len(numbers) if numbers else None,
        "difference": lambda: max(numbers) - min(numbers) if len(numbers) > 1 else None,
    }
    assert name in any_rows | one_row | several_rows, f"the oracle lacks {name}"
    result = (any_rows | (one_row if len(rows) == 1 else several_rows)).get(name, lambda: None)()
    return result if isinstance(result, float) else result or None


def run(program):
    state = set(range(program.table.row_count))
    for step in program.steps:
        state = apply(program.table, step, state)
        if state is None:
            return None
    return state


def all_programs(problem):
    """Every program that the search is offered, as actions, with its result."""
    parts, everything = problem.world.actions.tolist(), set(range(problem.table.row_count))
    steps = problem.program(range(len(parts))).steps
    roles = [OPERATORS[step.operator].role.name[0] for step in steps]

    def well_formed(actions):
        linked = [parts[action] for action in actions if parts[action][LITERAL] >= 0]
        if any(left[SPAN_END] > right[SPAN_START] for left, right in pairwise(linked)):
            return False
        last = parts[actions[-1]]
        if last[LITERAL] < 0 or roles[actions[-1]] == "F":
            return True
        return (
            len(actions) > 1
            and parts[actions[-2]][LITERAL] >= 0
            and parts[actions[-2]][COLUMN] == last[COLUMN]
        )

    def extend(prefix, rows):
        stage = "".join(roles[action] for action in prefix)
        for action, step in enumerate(steps):
            longer = (*prefix, action)
            if (roles[action] != "O" and stage + roles[action] not in STAGES) or not well_formed(
                longer
            ):
                continue
            result = apply(problem.table, step, rows)
            if result is not None and roles[action] == "O":
                yield longer, result
            elif result not in (None, rows, everything):
                yield from extend(longer, result)

    return dict(extend((), everything))
