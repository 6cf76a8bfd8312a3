"""A beam of programs, as actors hand it to rankers."""

from typing import NamedTuple

from rlsys.envs.arrays import Floats, Ints


class Candidates(NamedTuple):
    """One question's beam, best first, with what the policy thought and what each step returned."""

    programs: Ints  # [program, step] actions, -1 for padding
    step_log_probs: Floats  # [program, step], 0 on padding
    attention: Floats  # [program, step, word]
    row_counts: Ints  # [program, step]
    support: Floats  # [program, word] share of the rows read by the output that hold the word
    answers: list[tuple[str, ...]]

    def best(self, count: int) -> "Candidates":
        return Candidates(*(part[:count] for part in self))  # type: ignore[arg-type]
