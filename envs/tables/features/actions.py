"""The actions of a question: each operator that it may ask for, with the arguments that suit."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.tables.language.declaration import Gives, Operator, Role
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.language.literals import PLACES
from rlsys.envs.tables.language.operators import OPCODES
from rlsys.envs.tables.language.world import NONE
from rlsys.envs.tables.linking.affinities import BEST_COLUMN, COVERAGE
from rlsys.envs.tables.linking.linker import IN_CELL, Links
from rlsys.envs.tables.table import Table
from rlsys.envs.tables.table.views import TEXTS, View

_MOST_PAIRS = 12
_MOST_PAIRED = 4
_MOST_SHARED = 32
_MOST_CELLS_SORTED = 50_000

# An action's field, column, second field, literal, and the start and end of the literal's words.
_Arguments = tuple[int, int, int, int, int, int]


class ActionMaker:
    """Lists the actions of any number of questions on one table."""

    def __init__(self, table: Table, language: Language) -> None:
        self.table, self.language = table, language
        self.columns = [*table.field_columns.tolist(), NONE]
        self.views = [int(view & language.views) for _, view in table.fields]
        rows = np.arange(table.row_count)
        self.recurring = {field for field in table.texts if (table.values[field] < rows).any()}
        typed = {column for column, view in table.fields if view in (View.NUMBER, View.DATE)}
        # Their numbers only put them in order, and would mean nothing in an answer.
        self.versions = {
            field
            for field, (column, view) in enumerate(table.fields)
            if view is View.NUMBER and table.kinds[column] == "version"
        }
        is_small = table.row_count * len(table.columns) <= _MOST_CELLS_SORTED
        # Those that may be sorted from A to Z although the question does not name them.
        self.sortable = set(range(len(table.columns))) - typed if is_small else set()
        # By the fields that a question opens and by operator, the actions that no word bears on.
        self._shared: dict[tuple[int, ...], dict[int, list[tuple[int, ...]]]] = defaultdict(dict)

    def actions(self, links: Links, cues: set[str], may_be_truth: bool) -> Ints:
        """The rows of `TableWorld.actions`, for a question that has these links and cues."""
        if len(self._shared) > _MOST_SHARED:
            self._shared.clear()
        suited = {Gives.TRUTH: may_be_truth, Gives.HEADER: bool(self.table.series)}
        arguments, shared = _QuestionArguments(self, links), self._shared[tuple(links.fields)]
        offered: list[tuple[int, ...]] = []
        for index, needed in enumerate(self.language.cues):
            if needed and needed.isdisjoint(cues):
                continue
            if (actions := shared.get(index)) is None:
                operator = self.language.operators[index]
                if not suited.get(operator.gives, True):
                    continue
                actions = [(OPCODES[operator.name], index, *p) for p in arguments.of(operator)]
                if not _depends_on_words(operator):
                    shared[index] = actions
            offered += actions
        return np.fromiter(chain.from_iterable(offered), np.int32).reshape(len(offered), -1)


def _depends_on_words(operator: Operator) -> bool:
    has_links = bool(operator.literals or operator.other_views) or _needs_naming(operator)
    return has_links or operator.gives is Gives.TRUTH


def _needs_naming(operator: Operator) -> bool:
    return operator.role is Role.GROUP or operator.views is View.TEXT


class _QuestionArguments:
    """The fields and literals that one question offers to operators."""

    def __init__(self, maker: ActionMaker, links: Links) -> None:
        self._maker, self._links, self._columns = maker, links, maker.columns
        self._named: list[bool] = links.relations[..., :IN_CELL].max(axis=(1, 2)).tolist()
        self._by_views: dict[View, list[int]] = {}

    def of(self, operator: Operator) -> list[_Arguments]:
        columns = self._columns
        if operator.literals:
            return list(self._with_literals(operator)) if self._links.mentions else []
        if operator.other_views:
            return [(f, columns[f], other, NONE, NONE, NONE) for f, other in self._pairs(operator)]
        return [(f, columns[f], NONE, NONE, NONE, NONE) for f in self._fields(operator)]

    def _with_literals(self, operator: Operator) -> Iterator[_Arguments]:
        is_fieldless = operator.takes_amount or operator.literals <= PLACES
        needs_rows = "matches" in operator.parameters and operator.gives is not Gives.TRUTH
        for place, (literal, start, end, _, _) in enumerate(self._links.mentions):
            fits = literal.kind in operator.literals and is_fieldless == (literal.field == NONE)
            if fits and (not needs_rows or any(literal.rows.tobytes())):
                for field in self._fields(operator) if is_fieldless else [literal.field]:
                    yield field, self._columns[field], NONE, place, start, end

    def _fields(self, operator: Operator) -> list[int]:
        """The fields of the right views, but not those that it would be idle or slow to offer."""
        if not operator.views:
            return [NONE]
        suited, role = self._suited(operator.views), operator.role
        if role in (Role.FIGURE, Role.COLUMN):
            suited = [field for field in suited if field not in self._maker.versions]
        if not _needs_naming(operator):
            return suited
        maker = self._maker
        unnamed = {Role.GROUP: maker.recurring, Role.SORT: maker.sortable}.get(role, set())
        return [field for field in suited if field in unnamed or self._is_named(field)]

    def _suited(self, views: View) -> list[int]:
        if views not in self._by_views:
            bits, known = int(views), self._maker.views
            self._by_views[views] = [field for field in self._links.fields if known[field] & bits]
        return self._by_views[views]

    def _is_named(self, field: int) -> bool:
        return self._named[self._columns[field]]

    @cached_property
    def _naming(self) -> list[float]:
        """For each column, how well the question names it."""
        best = self._links.affinities[..., [BEST_COLUMN, COVERAGE]].max(axis=1)
        return best.sum(axis=1).tolist()

    def _best_named(self, fields: list[int]) -> list[int]:
        if not self._maker.language.vectors:
            return fields
        return sorted(fields, key=lambda f: -self._naming[self._columns[f]])[:_MOST_PAIRED]

    def _pairs(self, operator: Operator) -> list[tuple[int, int]]:
        """Two fields of different columns: of such pairs, those that the question names best."""
        fields, groups = self._maker.table.fields, bool(operator.other_views & TEXTS)
        others = self._suited(operator.other_views)
        others = self._best_named([o for o in others if not groups or o in self._maker.recurring])
        by_naming = {n: [other for other in others if self._is_named(other) == n] for n in (0, 1)}
        firsts = self._best_named(self._suited(operator.views))
        # A figure of two fields does not care for their order, and needs both to be named. Only a
        # correlation, which is offered just where it is asked for, does not.
        is_figure = operator.role is Role.FIGURE
        fewest_named = 0 if operator.name == "correlation" else 1 + is_figure
        for count in range(2, fewest_named - 1, -1):
            pairs = (
                (field, other)
                for field in firsts
                for other in by_naming.get(count - self._is_named(field), ())
                if fields[field].column != fields[other].column
                if not (is_figure and field > other)
                if groups or fields[field].view is fields[other].view
            )
            if best := list(islice(pairs, _MOST_PAIRS)):
                return best
        return []
