"""Operators that group, sort and pass figures on, and the variants of others on a figure.

Their functions only say whether they apply to some rows. `frames` keeps what they set up.
"""

import math

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import (
    REGISTRY,
    Binding,
    Measures,
    Ranks,
    Role,
    Rows,
    Spellings,
    Texts,
    operator,
)
from rlsys.envs.tables.language.literals import Bounds
from rlsys.envs.tables.language.operators import cues, figures
from rlsys.envs.tables.language.operators import rows as row_operators
from rlsys.envs.tables.table.rowsets import RowSet


@leaf
def _holds_any(rows: Ints, values: Floats) -> float:
    for row in rows:
        if not math.isnan(values[row]):
            return 0.0
    return math.nan


@operator(Role.GROUP, "group the rows by {field}", hints="each every per by breakdown across")
def group(rows: Rows, values: Texts) -> float:
    return _holds_any(rows, values)


@operator(
    Role.SORT,
    "sort by rising {field}",
    cues=cues.ORDER,
    hints="sort order ascending increasing asc chronological",
    direction=1,
)
def sort_up(rows: Rows, values: Ranks) -> float:
    return _holds_any(rows, values)


@operator(
    Role.SORT,
    "sort by falling {field}",
    cues=cues.ORDER,
    hints="descending decreasing desc rank reverse",
    direction=-1,
)
def sort_down(rows: Rows, values: Ranks) -> float:
    return _holds_any(rows, values)


@operator(
    Role.SORT,
    "sort by {field} from A to Z",
    cues=cues.ALPHABET,
    hints="sort order ascending alphabetical alphabetically lexicographic",
    direction=1,
)
def sort_a_to_z(rows: Rows, values: Spellings) -> float:
    return _holds_any(rows, values)


@operator(
    Role.SORT,
    "sort by {field} from Z to A",
    cues="descending desc reverse reversed decreasing z",
    hints="descending desc reverse reversed",
    direction=-1,
)
def sort_z_to_a(rows: Rows, values: Spellings) -> float:
    return _holds_any(rows, values)


_PAIRED = f"""{cues.SHARE} {cues.CHANGE} per times divided over relative capita density minus
    subtract net difference gap plus combined together add multiplied product x"""


@operator(Role.COLUMN, "take {field} of each row", cues=_PAIRED)
def value(rows: Rows, values: Measures) -> float:
    return _holds_any(rows, values)


@operator(Role.AMONG, "take these rows as the base", hints="among of within")
def among(rows: Rows, height: int) -> float:
    return 0.0 if len(rows) < height else math.nan


@operator(Role.CONSTANT, "take the number {literal}")
def constant(amount: Bounds) -> float:
    return amount.low


@operator(
    Role.OPERAND, "do the same for all rows of the base", hints=f"{cues.SHARE} overall total all"
)
def overall() -> None: ...


@operator(Role.OPERAND, "do the same for each whole group", hints=cues.SHARE)
def unfiltered() -> None: ...


@operator(
    Role.OPERAND,
    "do the same for the other rows",
    cues=f"{cues.NEGATION} rest versus vs",
    hints="non not t without other rest",
)
def rest() -> None: ...


@operator(
    Role.OPERAND,
    "do the same where {field} {matches}",
    cues=f"{cues.GAP} {cues.CHANGE} {cues.MORE} {cues.LESS} {cues.SHARE} minus versus vs times as",
    hints="than versus vs compared minus from",
)
def instead(rows: Rows, matches: RowSet, out: RowSet) -> None:
    _where(rows, matches, out)


_where = row_operators.where.function


@operator(Role.VERSUS, "start again from the base", hints="than versus vs compared minus")
def versus() -> None: ...


@operator(Role.SHOW, "give that figure", hints="many much number")
def show_figure() -> None: ...


@operator(Role.END, "stop")
def end() -> None: ...


def _declare_variants() -> None:
    """What filters, ranks or sums up a field does the same for a figure."""
    on_figure, chosen = REGISTRY.on_figure, row_operators
    for by_field in (chosen.above, chosen.at_least, chosen.below, chosen.at_most):
        english = by_field.english.replace("the rows where {field}", "those whose figure")
        on_figure(by_field, Role.HAVING, english)
    on_figure(chosen.equal_to, Role.HAVING, "keep those whose figure is {literal}", cues="")
    for by_field in (chosen.argmax, chosen.argmin):
        english = by_field.english.replace("the rows", "those").replace("{field}", "figure")
        on_figure(by_field, Role.HAVING, english)
    for by_field in (chosen.from_highest, chosen.from_lowest, chosen.top, chosen.bottom):
        on_figure(by_field, Role.HAVING, by_field.english.replace("{field}", "figure"))
    for binding, side, hints in (
        (Binding.OTHERS, "above", f"{cues.MORE} exceed"),
        (Binding.VALUES, "below", cues.LESS),
    ):
        english = f"keep the rows where {{field}} is {side} that figure"
        on_figure(
            chosen.exceeds, Role.HAVING, english, cues=cues.COMPARISON, hints=hints, binding=binding
        )
    english = "keep the rows where {field} is that figure"
    on_figure(chosen.equals, Role.HAVING, english, cues="each every per", binding=Binding.OTHERS)
    for by_field in (sort_up, sort_down):
        on_figure(by_field, Role.RANK, by_field.english.replace("{field}", "figure"))
    on_figure(figures.count, Role.SUMMARY, "count those figures")
    for by_field in (figures.sum_, figures.average, figures.median):
        on_figure(by_field, Role.SUMMARY, by_field.english.replace("{field}", "those figures"))
    for by_field in (figures.maximum, figures.minimum):
        on_figure(by_field, Role.SUMMARY, by_field.english.replace("{field}", "of those figures"))


_declare_variants()
