"""What the networks see of a glossary's terms for values, and the programs that heed those."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from rlsys.envs.arrays import Flags
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.features.question import ColumnFeatures
from rlsys.envs.tables.language.conditions import ON_QUANTITIES
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.language.literals import Condition
from rlsys.envs.tables.language.world import COLUMN, GROUP, LITERAL, NONE, OPERATOR, ROLES
from rlsys.envs.tables.linking.affinities import CELL_MEANING
from rlsys.envs.tables.linking.linker import IS_CELL
from rlsys.envs.tables.linking.vectors import VECTOR_SCALE
from rlsys.envs.tables.table import Table


def with_label_columns(problem: Problem) -> Problem:
    """The problem with one more column for each comparison, whose cells hold its term.

    The networks have never seen a word pick rows by their numbers, and would pass it over. The
    column is for their eyes only: the actions keep their order and their results.
    """
    for place, literal in enumerate(problem.literals):
        if isinstance(literal.value, Condition) and literal.value.test in ON_QUANTITIES:
            problem = _with_label_column(problem, place)
    return problem


def heeding_terms(problem: Problem, beam: Candidates) -> Candidates:
    """The programs that pass over the fewest of the values that the question's terms stand for."""
    actions = problem.world.actions
    heeded: dict[object, Flags] = {}
    for place, literal in enumerate(problem.literals):
        if isinstance(literal.value, Condition):
            in_column = actions[:, COLUMN] == problem.world.columns[literal.field]
            heeds = (actions[:, LITERAL] == place) | in_column & (
                ROLES[actions[:, OPERATOR]] == GROUP
            )
            meaning = literal.field, literal.value
            heeded[meaning] = heeds | heeded.get(meaning, False)
    if not heeded:
        return beam
    taken = beam.programs != NONE
    counts = np.sum([(heeds[beam.programs] & taken).any(axis=1) for heeds in heeded.values()], 0)
    kept = np.flatnonzero(counts == counts.max())
    return Candidates._make([*(part[kept] for part in beam[:-1]), [beam.answers[i] for i in kept]])


def _with_label_column(problem: Problem, place: int) -> Problem:
    seen, (first, last) = problem.features, problem.features.mentions[place].tolist()
    label = _label_column(" ".join(problem.words[first : last + 1]), problem.language)
    column, takes_it = len(seen.relations), problem.world.actions[:, LITERAL] == place
    relations = np.pad(seen.relations, [(0, 1), (0, 0), (0, 0)])
    relations[:, first : last + 1, IS_CELL] = np.arange(column + 1)[:, None] == column
    affinities = seen.affinities
    if affinities.size:
        affinities = np.pad(affinities, [(0, 1), (0, 0), (0, 0)])
        likeness = seen.vectors @ label.vectors[0, 1].astype(np.float32) / VECTOR_SCALE**2
        affinities[column, :, CELL_MEANING] = likeness
    actions, parts = seen.actions.copy(), problem.world.actions.copy()
    actions[takes_it, 1], parts[takes_it, COLUMN] = len(seen.fields), column
    features = seen._replace(
        relations=relations,
        affinities=affinities,
        columns=ColumnFeatures._make(map(np.concatenate, zip(seen.columns, label, strict=True))),
        fields=np.vstack([seen.fields, (column, 0)]),
        actions=actions,
    )
    return replace(problem, features=features, world=problem.world._replace(actions=parts))


@lru_cache(maxsize=256)
def _label_column(term: str, language: Language) -> ColumnFeatures:
    """The features of a column that says of some rows that they are `term`."""
    rows = [(f"item {row}", str(row), "other" if row % 3 else term) for row in range(30)]
    table = Table.from_rows(["name", "number", "type"], rows)
    columns = ProblemMaker(table, language).pose(term).features.columns
    return ColumnFeatures._make(part[2:] for part in columns)
