"""Reach a target number in at most four steps of arithmetic.

rlsys custom train --env rlsys.examples.countdown:Countdown-v0 --out runs/countdown
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

LARGEST, STEPS = 40, 4
MOVES: dict[str, Callable[[int], float]] = {
    "+1": lambda number: number + 1,
    "-1": lambda number: number - 1,
    "+10": lambda number: number + 10,
    "-10": lambda number: number - 10,
    "×2": lambda number: number * 2,
    "÷2": lambda number: number / 2,
}


class Countdown(gymnasium.Env[dict[str, Any], int]):
    """The seed picks the start and the target. Only reaching the target earns anything."""

    def __init__(self) -> None:
        self.action_space = spaces.Discrete(len(MOVES))
        self.observation_space = spaces.Dict(
            number=spaces.Discrete(LARGEST + 1),
            target=spaces.Discrete(LARGEST + 1),
            gap=spaces.Discrete(2 * LARGEST + 1, start=-LARGEST),
            steps_left=spaces.Discrete(STEPS + 1),
            action_mask=spaces.MultiBinary(len(MOVES)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self.number = self.target = int(self.np_random.integers(1, LARGEST + 1))
        # A random walk gives a target that can be reached.
        while self.target == self.number:
            for _ in range(STEPS):
                reachable = list(filter(None, outcomes(self.target)))
                self.target = reachable[self.np_random.integers(len(reachable))]
        self.steps_left = STEPS
        return self.observe(), {}

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        self.number = outcomes(self.number)[action] or self.number
        self.steps_left -= 1
        reached = self.number == self.target
        return self.observe(), float(reached), reached or self.steps_left == 0, False, {}

    def observe(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "target": self.target,
            "gap": self.target - self.number,
            "steps_left": self.steps_left,
            "action_mask": np.array([bool(outcome) for outcome in outcomes(self.number)], np.int8),
        }


def outcomes(number: int) -> list[int | None]:
    """Where each move leads; None if that is not a whole number from 1 to LARGEST."""
    results = (move(number) for move in MOVES.values())
    return [
        int(result) if result % 1 == 0 and 1 <= result <= LARGEST else None for result in results
    ]


gymnasium.register("Countdown-v0", entry_point=f"{__name__}:Countdown")
