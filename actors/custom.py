"""An actor and an agent for any environment that a `Replayer` can search."""

from collections.abc import Sequence
from heapq import nlargest
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np

from rlsys.actors.agent import Agent
from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.errors import AgentError
from rlsys.envs.experience import Assignment, Experience, NewPrograms, Record, Trajectories
from rlsys.envs.replay import Actions, Replayer, action_mask, flatten

# Samples that the memory holds are thrown away, so this many times as many are drawn.
_DRAWS_PER_SAMPLE = 3


class ObservationPolicy(Protocol):
    def score_actions(self, observations: Floats) -> Floats:
        """[state, action] logits."""


class Hypothesis(NamedTuple):
    """A sequence of actions in a beam."""

    log_prob: float
    actions: Actions


class States(NamedTuple):
    observations: Floats


class CustomAgent(Agent):
    """It acts in an environment with the spaces of the one that `replayer` searches."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], replayer: Replayer, policy: ObservationPolicy
    ) -> None:
        observations = replayer.observation_space
        actions: gymnasium.Space[Any] = gymnasium.spaces.Discrete(replayer.action_count)
        given = [getattr(env, name, None) for name in ("observation_space", "action_space")]
        if given != [observations, actions]:
            raise AgentError(
                f"this model acts in one environment with the spaces of {replayer.env_id}, "
                f"{observations} and {actions}; this one has {given[0]} and {given[1]}"
            )
        self._env, self._policy = env, policy

    def _logits(self, observation: Any) -> Floats:
        logits = self._policy.score_actions(flatten(self._env.observation_space, observation)[None])
        return np.where(action_mask(self._env, observation), logits[0], -np.inf)


class ReplayActor:
    """A record's `tried` holds the hash of each prefix below which everything has been tried."""

    def __init__(self, replayer: Replayer, policy: ObservationPolicy) -> None:
        self._replayer, self._policy = replayer, policy

    def search(
        self,
        problems: Sequence[int],
        width: int,
        closed: Sequence[set[int]] | None = None,
        random: np.random.Generator | None = None,
    ) -> list[list[Hypothesis]]:
        """Each problem's beam, best first; or, with `random`, so many samples."""
        state_of = self._replayer.state
        beams = [[Hypothesis(0.0, ())] * (width if random else 1) for _ in problems]
        while growing := [
            (index, hypothesis, state)
            for index, beam in enumerate(beams)
            for hypothesis in beam
            if not (state := state_of(problems[index], hypothesis.actions)).ended
        ]:
            beams = [
                [hypothesis for hypothesis in beam if state_of(problem, hypothesis.actions).ended]
                for problem, beam in zip(problems, beams, strict=True)
            ]
            masks = np.stack([state.mask for *_, state in growing])
            logits = self._policy.score_actions(
                np.stack([state.observation for *_, state in growing])
            )
            logits = np.where(masks, logits, -np.inf)
            log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
            keys = log_probs + random.gumbel(size=masks.shape) if random else log_probs
            orders, counts = np.argsort(-keys).tolist(), masks.sum(1).tolist()
            for (index, hypothesis, _), row, order, count in zip(
                growing, log_probs.tolist(), orders, counts, strict=True
            ):
                longer = [
                    Hypothesis(hypothesis.log_prob + row[a], (*hypothesis.actions, a))
                    for a in order[:count]
                ]
                if closed:
                    longer = [child for child in longer if hash(child.actions) not in closed[index]]
                beams[index] += longer[: 1 if random else width]
            if not random:
                beams = [nlargest(width, beam) for beam in beams]
        return beams

    def collect(self, assignment: Assignment, version: int) -> tuple[Experience, list[NewPrograms]]:
        problems, records, budget, seeds = assignment
        random = np.random.default_rng(seeds)
        new_programs = self._explore(problems, records, budget.explored, random)
        draws = self.search(problems, _DRAWS_PER_SAMPLE * budget.sampled, random=random)
        programs: list[list[Actions | None]] = []
        for record, found, drawn in zip(records, new_programs, draws, strict=True):
            stored = random.permutation(np.concatenate([record.rewarded, found.rewarded]))
            replayed = [tuple(row[row >= 0].tolist()) for row in stored[: budget.replayed]]
            # In a random order, because the shorter programs come first.
            shuffled = (drawn[index].actions for index in random.permutation(len(drawn)))
            sampled = [draw for draw in shuffled if draw not in replayed][: budget.sampled]
            programs.append([*replayed, *[None] * (budget.replayed - len(replayed)), *sampled])
        slots = budget.replayed + budget.sampled
        states, trajectories = self._unfold(problems, programs, budget.replayed, slots)
        return Experience(states, trajectories, version), new_programs

    def _explore(
        self, problems: list[int], records: list[Record], width: int, random: np.random.Generator
    ) -> list[NewPrograms]:
        """Try programs that were never tried: some by beam search, and some by sampling."""
        closed = [set(record.tried.tolist()) for record in records]
        rewarded: list[list[Actions]] = [[] for _ in problems]
        for sampler in (None, random) if width else ():
            for index, beam in enumerate(self.search(problems, width, closed, sampler)):
                for actions in dict.fromkeys(hypothesis.actions for hypothesis in beam):
                    if self._replayer.state(problems[index], actions).reward > 0 and actions:
                        rewarded[index].append(actions)
                    self._close(problems[index], actions, closed[index])
        return [
            NewPrograms(
                self._padded(programs),
                np.array(sorted(keys - set(record.tried.tolist())), np.int64),
            )
            for programs, keys, record in zip(rewarded, closed, records, strict=True)
        ]

    def _close(self, problem: int, actions: Actions, closed: set[int]) -> None:
        closed.add(hash(actions))
        while actions:
            actions = actions[:-1]
            offered = np.flatnonzero(self._replayer.state(problem, actions).mask).tolist()
            if any(hash((*actions, action)) not in closed for action in offered):
                return
            closed.add(hash(actions))

    def _padded(self, programs: Sequence[Actions]) -> Ints:
        rows = np.full((len(programs), self._replayer.max_steps), -1, np.int32)
        for row, actions in zip(rows, programs, strict=True):
            row[: len(actions)] = actions
        return rows

    def _unfold(
        self, problems: list[int], programs: list[list[Actions | None]], replayed: int, slots: int
    ) -> tuple[States, Trajectories]:
        """The decisions along the programs, each with an edge for each action on offer."""
        replayer, decisions = self._replayer, {(0, ()): 0}
        steps = np.full((2, len(problems), slots, replayer.max_steps), -1)
        rewards = np.zeros((len(problems), slots), np.float32)
        for index, chosen in enumerate(programs):
            for slot, actions in enumerate(chosen):
                for step, action in enumerate(actions or ()):
                    decision = decisions.setdefault((index, actions[:step]), len(decisions))  # type: ignore[index, arg-type]
                    steps[:, index, slot, step] = decision, action
                if actions:
                    rewards[index, slot] = replayer.state(problems[index], actions).reward
        states = [replayer.state(problems[index], prefix) for index, prefix in decisions]
        masks = np.stack([state.mask for state in states])
        # A batch needs one edge, even if its only problem offers no action.
        masks[0, 0] |= not masks[0].any()
        edges = masks.cumsum().reshape(masks.shape) - 1
        present, is_replay = steps[0, :, :, 0] >= 0, np.arange(slots) < replayed
        return States(np.stack([state.observation for state in states])), Trajectories(
            lookups=np.flatnonzero(masks)[:, None],
            edge_decisions=masks.nonzero()[0],
            decision_questions=np.array([index for index, _ in decisions]),
            paths=np.where(steps[0] >= 0, edges[steps[0], steps[1]], -1),
            rewards=rewards,
            replayed=present & is_replay,
            sampled=present & ~is_replay,
        )
