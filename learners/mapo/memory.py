"""The memory of rewarded programs, with what has been tried, for all training questions."""

from collections.abc import Iterable

import numpy as np
import torch

from rlsys.envs.arrays import Flags
from rlsys.envs.experience import NewPrograms, Record
from rlsys.learners.tensors import Tensors


class Memory:
    def __init__(self, records: Iterable[Record]) -> None:
        self.records = list(records)

    def add(self, question: int, new: NewPrograms) -> None:
        if len(new.tried):
            rewarded, frontier, tried = self.records[question]
            self.records[question] = Record(
                np.concatenate([rewarded, new.rewarded]),
                frontier,
                np.concatenate([tried, new.tried]),
            )

    def solved(self) -> Flags:
        """[question] whether it has a rewarded program."""
        return np.array([len(record.rewarded) > 0 for record in self.records])

    def extends(self, start: "Memory") -> bool:
        """Whether training could have made this memory from that one."""
        return len(self.records) == len(start.records) and all(
            np.array_equal(later.frontier, first.frontier)
            and np.array_equal(later.rewarded[: len(first.rewarded)], first.rewarded)
            for later, first in zip(self.records, start.records, strict=True)
        )

    def state(self) -> Tensors:
        state = {}
        for name, parts in zip(Record._fields, zip(*self.records, strict=True), strict=True):
            state[name] = torch.from_numpy(np.concatenate(parts))
            state[f"{name}_ends"] = torch.tensor([len(part) for part in parts]).cumsum(0)
        return state

    @classmethod
    def from_state(cls, state: Tensors) -> "Memory":
        columns = (
            np.split(state[name].numpy().copy(), state[f"{name}_ends"][:-1].numpy())
            for name in Record._fields
        )
        return cls(map(Record, *columns))
