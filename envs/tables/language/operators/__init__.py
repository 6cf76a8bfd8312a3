"""Takes the declarations in this folder, and gives the operators and the kernels that run them.

See `declaration` for how to read one. A missing value is NaN, so every comparison with it is false;
an operator that has no number to give returns NaN, and is then not offered.

Stored models name their operators, so a new one may be declared anywhere. What an existing name
means must not change, and that includes its types, cues and hints.
"""

from rlsys.envs.tables.language.declaration import ON_FIGURES, ON_ROWS, REGISTRY, Role
from rlsys.envs.tables.language.operators import outputs, shorthands, structure

__all__ = [
    "OPCODES",
    "OPERATORS",
    "outputs",
    "run_on_figures",
    "run_on_rows",
    "shorthands",
    "structure",
]

_ON_FIGURES = {Role.ARITHMETIC, Role.COMPARISON}

OPERATORS = tuple(REGISTRY.operators)
OPCODES = {operator.name: opcode for opcode, operator in enumerate(OPERATORS)}
run_on_rows = REGISTRY.compile(ON_ROWS, set(Role) - _ON_FIGURES)
run_on_figures = REGISTRY.compile(ON_FIGURES, _ON_FIGURES)
