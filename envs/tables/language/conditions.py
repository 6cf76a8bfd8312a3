"""Literals that match cells by a test. A glossary's terms stand for these."""

import numpy as np

from rlsys.envs.tables.language.literals import Condition, Kind, Literal, quantity_literal
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.rowsets import pack

# A third, `exactly`, is `any_of` one cell that its words alone would match, and is printed as it.
ON_TEXTS = ("any_of", "none_of")
# How each compares a value with a bound, and whether that is the upper end of its quantity.
ON_QUANTITIES = {
    "above": (np.greater, True),
    "at_least": (np.greater_equal, False),
    "below": (np.less, False),
    "at_most": (np.less_equal, True),
}


def plain_text(cell: str) -> str:
    """What the spellings of one code share."""
    return " ".join(words.fold(cell).split()).removesuffix(".0")


def condition_literal(table: Table, field: int, condition: Condition) -> Literal:
    """To the networks it is a cell like any other, whatever its test."""
    operand = condition.operands[0]
    if isinstance(operand, str):
        cells, wanted = table.columns[field], {plain_text(str(o)) for o in condition.operands}
        found = {cell for cell in set(cells) if plain_text(cell) in wanted}
        holds = np.fromiter(map(found.__contains__, cells), bool) ^ (condition.test == "none_of")
    else:
        compare, is_upper = ON_QUANTITIES[condition.test]
        low, high, period = quantity_literal(table, field, operand).bounds
        values = table.values[field]
        holds = compare(values if np.isinf(period) else values % period, high if is_upper else low)
    return Literal(Kind.CELL, condition, field, pack(holds))
