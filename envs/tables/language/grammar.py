"""Which sequences of operators the search is offered. The executor runs any well-typed one."""

import numpy as np

from rlsys.envs.arrays import Ints
from rlsys.envs.jit import leaf
from rlsys.envs.tables.language.declaration import Role

# The roles that may come before the output (Filter, Union, Step); so may any prefix of these.
SHAPES = ("FFF", "FFS", "FUS", "FUU", "FUF", "FSS", "FSF", "SS", "SF", "SU")

STAGES = tuple(sorted({shape[:end] for shape in SHAPES for end in range(len(shape) + 1)}))
MAX_LENGTH = max(map(len, SHAPES)) + 1
FORBIDDEN = -1

_NEXT_STAGE: Ints = np.array(
    [
        [
            STAGES.index(longer) if (longer := stage + role.name[0]) in STAGES else FORBIDDEN
            for role in Role
        ]
        for stage in STAGES
    ],
    dtype=np.int32,
)


@leaf
def next_stage(stage: int, role: int) -> int:
    """The index in `STAGES` after a row operator, or `FORBIDDEN`. Programs start in stage 0."""
    return _NEXT_STAGE[stage, role]
