"""Writing a program for a question, one step at a time, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, Data, Split, make_examples, read_split
from rlsys.envs.tables.language.grammar import FINISHED, LANGUAGE, Language
from rlsys.envs.tables.language.literals import Kind
from rlsys.envs.tables.language.space import look_ahead
from rlsys.envs.tables.language.world import (
    FIELD,
    LANGUAGE_INDEX,
    LITERAL,
    NONE,
    OPERATOR,
    OTHER,
    ROLES,
    SPAN_END,
    SPAN_START,
)
from rlsys.envs.tables.linking.linker import RELATION_COUNT
from rlsys.envs.tables.table.views import View

Observation = dict[str, np.ndarray]
_WORD_BUCKETS = 512
_ACTION_PARTS = 4 + 2 * (2 + RELATION_COUNT)


class TableQAEnv(gymnasium.Env[Observation, int]):
    """An episode is one question. An action is an operator with its arguments.

    The action that ends the program earns 1 if its result is the answer. An action that the mask
    forbids ends the episode with 0. `reset(options={"question": i})` picks the split's i-th
    question. Spaces are padded to the largest question of the split. Operators are numbered as in
    the `language`, which is by default the newest.

    Observations:
        action_mask: [action] 1 where the action is offered; after the end, as it was before.
        words: [bucket] a hashed bag of the question's words.
        actions: [action, part] 1 + each of: operator, and the kind, start and end of the literal.
            Then for the field, and again for the second field: 1 + its column, 1 + its view, and
            a flag for each way in which a word may relate to the column. 0 for none.
        program: [step] 1 + each action taken so far, then 0.
        rows: [1] the share of the table's rows that the program holds.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        data: Data = EXAMPLE_SET,
        split: Split = "train",
        render_mode: str | None = None,
        language: Language = LANGUAGE,
    ) -> None:
        faults: list[str] = []
        self.questions = read_split(data, split)
        self._examples = make_examples(self.questions, faults, language)
        if faults:
            raise DataError("\n".join(faults))
        self.render_mode, self.language = render_mode, language
        count = max(len(problem.world.actions) for problem, _ in self._examples.values())
        largest = max(
            int(problem.world.actions[:, FIELD:].max()) for problem, _ in self._examples.values()
        )
        self.action_space = spaces.Discrete(count)
        self.observation_space = spaces.Dict(
            action_mask=spaces.Box(0, 1, (count,), np.int8),
            words=spaces.Box(0, 1, (_WORD_BUCKETS,), np.int8),
            actions=spaces.Box(
                0,
                1 + max(largest, len(language.names), len(View), len(Kind)),
                (count, _ACTION_PARTS),
                np.int32,
            ),
            program=spaces.Box(0, count, (language.max_length,), np.int32),
            rows=spaces.Box(0, 1, (1,), np.float32),
        )
        self._action_count, self._ended = count, True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        index = (options or {}).get("question", int(self.np_random.integers(len(self.questions))))
        self.question = self.questions[index]
        self.problem, self._target = self._examples[index]
        self._program: list[int] = []
        self._phase, self._ended = 0, False

        seen, actions = self.problem.features, self.problem.world.actions
        self._words = np.zeros(_WORD_BUCKETS, np.int8)
        self._words[seen.words % _WORD_BUCKETS] = 1
        # Each ends in an entry for NONE.
        kinds = np.array([*(literal.kind for literal in self.problem.literals), NONE])
        fields = np.hstack([seen.fields + 1, seen.relations.max(axis=1)[seen.fields[:, 0]]])
        fields = np.pad(fields, ((0, 1), (0, 0)))
        self._actions = np.zeros((self._action_count, _ACTION_PARTS), np.int32)
        self._actions[: len(actions)] = np.column_stack(
            [
                actions[:, LANGUAGE_INDEX] + 1,
                kinds[actions[:, LITERAL]] + 1,
                actions[:, [SPAN_START, SPAN_END]] + 1,
                fields[actions[:, FIELD]],
                fields[actions[:, OTHER]],
            ]
        )
        self._look_ahead()
        return self._observe(), {"question": self.question.text}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._ended or not 0 <= action < self._action_count or not self._mask[action]:
            self._ended = True
            return self._observe(), 0.0, True, False, {"invalid_action": True}
        self._program.append(int(action))
        role = ROLES[self.problem.world.actions[action, OPERATOR]]
        self._phase = int(self.language.next_phases[self._phase, role])
        self._ended = self._phase == FINISHED
        if not self._ended:
            self._look_ahead()
            return self._observe(), 0.0, False, False, {}
        return self._observe(), float(self._rewarded[action]), True, False, {}

    def action_masks(self) -> np.ndarray:
        return self._mask.astype(bool)

    def is_current(self, observation: Observation) -> bool:
        """Whether this is the latest observation of an episode that has not ended."""
        return (
            not self._ended
            and isinstance(observation, dict)
            and all(
                np.array_equal(observation.get(name, ()), part)
                for name, part in self._observe().items()
            )
        )

    def render(self) -> Any:
        """The question, and the program so far."""
        return f"{self.question.text}\n{self.problem.program(self._program)}"

    def _look_ahead(self) -> None:
        prefix = np.array(self._program, np.int32)
        self._row_count, offered, self._rewarded = look_ahead(
            self.problem.world, self._target, prefix
        )
        self._mask = np.zeros(self._action_count, np.int8)
        self._mask[offered] = 1

    def _observe(self) -> Observation:
        padding = [NONE] * (self.language.max_length - len(self._program))
        return {
            "action_mask": self._mask.copy(),
            "words": self._words.copy(),
            "actions": self._actions.copy(),
            "program": np.array(self._program + padding, np.int32) + 1,
            "rows": np.array([self._row_count / self.problem.table.row_count], np.float32),
        }
