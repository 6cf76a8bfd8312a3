"""A language: the operators that a search is offered, and the orders in which it may use them.

A network has parameters for each operator, stage and phase of the language that it was trained in,
so a model names its language, and later operators change nothing for it. The executor knows no
language: it runs any well-typed sequence of the operators in `OPERATORS`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import LanguageError, first_few
from rlsys.envs.tables.language.declaration import Operator, Role
from rlsys.envs.tables.language.operators import OPCODES, OPERATORS
from rlsys.envs.tables.table.views import CALENDAR, View

# The roles with which a program may begin (Filter, Union, Step); so may any prefix of these.
SHAPES = ("FFFS", "FFS", "FFU", "FUS", "FUU", "FUFF", "FSS", "FSF", "SS", "SF", "SU")

# For each phase of a program, the roles that may come next and the phase that each leads to. A
# program starts in the first phase, and is finished by a role that leads to none.
PHASES = {
    "rows": "filter>rows union>rows step>rows output cells>cells figure>figure column>column "
    "sort>sorted group>groups among>base",
    "base": "filter>base step>base output figure>figure",
    "sorted": "cells>cells show>cells",
    "cells": "cells>cells show>cells end",
    "figure": "figure>figures operand>figures constant>figures versus>versus having>kept end",
    "versus": "filter>versus step>versus figure>figures",
    "figures": "figure>figures arithmetic>result comparison end",
    "result": "figure>figures constant>figures having>kept end",
    "column": "column>columns",
    "columns": "arithmetic>derived end",
    "derived": "column>columns constant>columns having>kept rank>sorted summary>result "
    "cells>cells end",
    "kept": "filter>kept step>kept output cells>cells figure>figure sort>sorted group>groups "
    "summary>result show>cells",
    "groups": "filter>groups group>groups sort>sorted_groups figure>group_figure",
    "group_figure": "figure>group_figures operand>group_figures cells>group_cells "
    "having>kept_groups rank>sorted_groups summary>result end",
    "group_figures": "figure>group_cells arithmetic>group_figure end",
    "kept_groups": "having>kept_groups rank>sorted_groups sort>sorted_groups output "
    "cells>group_cells figure>group_figure summary>result show>group_cells",
    "sorted_groups": "cells>group_cells figure>group_cells show>group_cells",
    "group_cells": "cells>group_cells figure>group_cells show>group_cells end",
}
FORBIDDEN, FINISHED = -1, -2

_LONGEST_PROGRAM = 10
_WORD_VECTORS = "minilm-128"
_ONE_OUTPUT = {"rows": "filter>rows union>rows step>rows output cells figure"}
_STAGES = tuple(sorted({shape[:end] for shape in SHAPES for end in range(len(shape) + 1)}))
_LETTERS = {role: role.name[0] for role in (Role.FILTER, Role.UNION, Role.STEP)}
_UPGRADE = "Upgrade rlsys to a version that has them."


@dataclass(frozen=True, init=False, repr=False)
class Language:
    """Some of the declared operators, and the shapes of their programs.

    Attributes:
        names: The operators, in the order in which networks index them and actions are numbered.
        stages: Each sequence of row operators' roles that may come first, from the empty one on.
        phases: Those of a language that composes. In any other, the first output ends a program.
        max_length: The steps of its longest program.
        vectors: The name of the word vectors through which its questions are linked, if any.
    """

    names: tuple[str, ...]
    stages: tuple[str, ...]
    phases: tuple[tuple[str, str], ...]
    max_length: int
    vectors: str | None

    def __init__(
        self,
        names: Sequence[str],
        stages: Sequence[str] = _STAGES,
        phases: Mapping[str, str] | None = None,
        max_length: int = 0,
        vectors: str | None = None,
    ) -> None:
        object.__setattr__(self, "names", tuple(names))
        object.__setattr__(self, "stages", tuple(stages))
        object.__setattr__(self, "phases", tuple((phases or {}).items()))
        object.__setattr__(self, "max_length", max_length or max(map(len, stages), default=0) + 1)
        object.__setattr__(self, "vectors", vectors)
        letters, roles = set(_LETTERS.values()), {role.name.lower() for role in Role}
        moves = [move.partition(">")[0] for _, rule in self.phases for move in rule.split()]
        lacking: dict[str, list[Any]] = {
            "operators": [name for name in names if name not in OPCODES],
            "shapes of program": [stage for stage in stages if set(stage) - letters]
            + [role for role in moves if role not in roles],
            "word vectors": [vectors] * (vectors not in (None, _WORD_VECTORS)),
        }
        for what, unknown in lacking.items():
            if unknown:
                raise LanguageError(
                    f"the language names {what} that this version of rlsys lacks: "
                    f"{first_few(list(map(repr, unknown)), len(unknown))}. {_UPGRADE}"
                )
        if len(set(names)) < len(names) or len(set(stages)) < len(stages):
            raise LanguageError("a language names each operator and each stage only once")
        if self.stages[:1] != ("",) or any(stage[:-1] not in stages for stage in stages):
            raise LanguageError('the stages of a language start with "", and include each prefix')
        for needed in ("count", "end")[: 1 + self.composes]:
            if needed not in names:
                raise LanguageError(f"a language needs the operator {needed}, to end any program")

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Language":
        further = {k: v for k, v in description.items() if k not in ("operators", "stages")}
        return cls(description["operators"], description["stages"], **further)

    def description(self) -> dict[str, Any]:
        """The JSON that a model stores."""
        described: dict[str, Any] = {"operators": list(self.names), "stages": list(self.stages)}
        if self.composes:
            described |= {"phases": dict(self.phases), "max_length": self.max_length}
        return described | ({"vectors": self.vectors} if self.vectors else {})

    def without(self, *names: str) -> "Language":
        if unknown := [repr(name) for name in names if name not in self.names]:
            raise LanguageError(f"the language has no operator {first_few(unknown, len(unknown))}")
        kept = [name for name in self.names if name not in names]
        return self.from_description(self.description() | {"operators": kept})

    @property
    def composes(self) -> bool:
        """Whether a program may go on after an output. It then stops with the operator `end`."""
        return bool(self.phases)

    @property
    def views(self) -> View:
        return ~View(0) if self.composes else ~CALENDAR

    @cached_property
    def operators(self) -> tuple[Operator, ...]:
        return tuple(OPERATORS[OPCODES[name]] for name in self.names)

    @cached_property
    def cues(self) -> tuple[frozenset[str], ...]:
        """For each operator, the stems of which a question needs one, if any."""
        return tuple(
            op.cues | op.further_cues if self.composes else op.cues for op in self.operators
        )

    @cached_property
    def next_stages(self) -> Ints:
        """[stage, role] the stage after a row operator, or `FORBIDDEN`. Programs start in 0."""
        table = np.full((len(self.stages), len(_LETTERS)), FORBIDDEN, np.int32)
        for index, stage in enumerate(self.stages):
            for role, letter in _LETTERS.items():
                if stage + letter in self.stages:
                    table[index, role] = self.stages.index(stage + letter)
        return table

    @cached_property
    def next_phases(self) -> Ints:
        """[phase, role] the next phase, `FINISHED` or `FORBIDDEN`. Programs start in 0."""
        phases = dict(self.phases) or _ONE_OUTPUT
        table = np.full((len(phases), len(Role)), FORBIDDEN, np.int32)
        for index, rule in enumerate(phases.values()):
            for role, _, after in (move.partition(">") for move in rule.split()):
                table[index, Role[role.upper()]] = list(phases).index(after) if after else FINISHED
        return table

    @cached_property
    def hints(self) -> dict[str, bytes]:
        """For each stem that speaks for some operator, a flag for each operator."""
        stems = {stem for operator in self.operators for stem in operator.hints}
        return {stem: bytes(stem in op.hints for op in self.operators) for stem in stems}

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, which leaves the compiled operators behind."""
        return Language.from_description, (self.description(),)

    def __repr__(self) -> str:
        return f"<Language of {len(self.names)} operators and {len(self.stages)} stages>"


# The newest language, in which new models are trained.
LANGUAGE = Language(list(OPCODES), _STAGES, PHASES, _LONGEST_PROGRAM, _WORD_VECTORS)
