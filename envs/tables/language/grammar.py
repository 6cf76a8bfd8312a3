"""A language: the operators that a search is offered, and the orders in which it may use them.

A network has parameters for each operator and stage of the language that it was trained in, so a
model names its language, and later operators change nothing for it. The executor knows no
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

# The roles that may come before the output (Filter, Union, Step); so may any prefix of these.
SHAPES = ("FFF", "FFS", "FUS", "FUU", "FUF", "FSS", "FSF", "SS", "SF", "SU")

# Programs of every language are padded to this length.
MAX_LENGTH = max(map(len, SHAPES)) + 1
FORBIDDEN = -1

_STAGES = tuple(sorted({shape[:end] for shape in SHAPES for end in range(len(shape) + 1)}))
_LETTERS = {role: role.name[0] for role in Role if role is not Role.OUTPUT}
_UPGRADE = "Upgrade rlsys to a version that has them."


@dataclass(frozen=True, init=False, repr=False)
class Language:
    """Some of the declared operators, and the shapes of their programs.

    Attributes:
        names: The operators, in the order in which networks index them and actions are numbered.
        stages: Each sequence of roles that may come before the output, starting with the empty one.
    """

    names: tuple[str, ...]
    stages: tuple[str, ...]

    def __init__(self, names: Sequence[str], stages: Sequence[str] = _STAGES) -> None:
        object.__setattr__(self, "names", tuple(names))
        object.__setattr__(self, "stages", tuple(stages))
        if unknown := [repr(name) for name in names if name not in OPCODES]:
            raise LanguageError(
                "the language names operators that this version of rlsys lacks: "
                f"{first_few(unknown, len(unknown))}. {_UPGRADE}"
            )
        letters = set(_LETTERS.values())
        if unknown := [repr(s) for s in stages if len(s) >= MAX_LENGTH or set(s) - letters]:
            raise LanguageError(
                "the language names shapes of program that this version of rlsys lacks: "
                f"{first_few(unknown, len(unknown))}. {_UPGRADE}"
            )
        if len(set(names)) < len(names) or len(set(stages)) < len(stages):
            raise LanguageError("a language names each operator and each stage only once")
        if self.stages[:1] != ("",) or any(stage[:-1] not in stages for stage in stages):
            raise LanguageError('the stages of a language start with "", and include each prefix')
        if "count" not in names:
            raise LanguageError("a language needs the operator count, which can end any program")

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Language":
        return cls(description["operators"], description["stages"])

    def description(self) -> dict[str, list[str]]:
        """The JSON that a model stores."""
        return {"operators": list(self.names), "stages": list(self.stages)}

    def without(self, *names: str) -> "Language":
        if unknown := [repr(name) for name in names if name not in self.names]:
            raise LanguageError(f"the language has no operator {first_few(unknown, len(unknown))}")
        return Language([name for name in self.names if name not in names], self.stages)

    @cached_property
    def operators(self) -> tuple[Operator, ...]:
        return tuple(OPERATORS[OPCODES[name]] for name in self.names)

    @property
    def max_length(self) -> int:
        """The steps of its longest program."""
        return max(map(len, self.stages)) + 1

    @cached_property
    def next_stages(self) -> Ints:
        """[stage, role] the stage after a row operator, or `FORBIDDEN`. Programs start in 0."""
        table = np.full((len(self.stages), len(Role)), FORBIDDEN, np.int32)
        for index, stage in enumerate(self.stages):
            for role, letter in _LETTERS.items():
                if stage + letter in self.stages:
                    table[index, role] = self.stages.index(stage + letter)
        return table

    @cached_property
    def hints(self) -> dict[str, bytes]:
        """For each stem that speaks for some operator, a flag for each operator."""
        stems = {stem for operator in self.operators for stem in operator.hints}
        return {stem: bytes(stem in op.hints for op in self.operators) for stem in stems}

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, which leaves the compiled operators behind."""
        return Language, (self.names, self.stages)

    def __repr__(self) -> str:
        return f"<Language of {len(self.names)} operators and {len(self.stages)} stages>"


# The newest language, in which new models are trained.
LANGUAGE = Language([operator.name for operator in OPERATORS])
