"""An actor for any environment that a `Replayer` can search. It keeps no state worth saving."""

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple, Protocol

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.experience import Assignment, Experience, NewPrograms, Record, Trajectories
from rlsys.envs.replay import Actions, Replayer

# Samples that the memory holds are thrown away, so this many times as many are drawn.
_DRAWS_PER_SAMPLE = 3


class Policy(Protocol):
    def score_actions(self, observations: Floats) -> Floats:
        """[state, action] logits."""


class Line(NamedTuple):
    log_prob: float
    actions: Actions


class States(NamedTuple):
    observations: Floats


class ReplayActor:
    """A record's `tried` holds the hash of each prefix below which everything has been tried."""

    def __init__(self, replayer: Replayer, policy: Policy) -> None:
        self._replayer, self._policy = replayer, policy

    def search(
        self,
        problems: Sequence[int],
        width: int,
        closed: Sequence[set[int]] | None = None,
        random: np.random.Generator | None = None,
    ) -> list[list[Line]]:
        """Each problem's beam, best first; or, with `random`, so many samples."""
        state_of = self._replayer.state
        beams = [[Line(0.0, ())] * (width if random else 1) for _ in problems]
        while growing := [
            (index, line, state)
            for index, beam in enumerate(beams)
            for line in beam
            if not (state := state_of(problems[index], line.actions)).ended
        ]:
            beams = [
                [line for line in beam if state_of(problem, line.actions).ended]
                for problem, beam in zip(problems, beams, strict=True)
            ]
            masks = np.stack([state.mask for *_, state in growing])
            logits = self._policy.score_actions(np.stack([own[2].observation for own in growing]))
            logits = np.where(masks, logits, -np.inf)
            log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
            keys = log_probs + random.gumbel(size=masks.shape) if random else log_probs
            orders, counts = np.argsort(-keys).tolist(), masks.sum(1).tolist()
            for (index, line, _), row, order, count in zip(
                growing, log_probs.tolist(), orders, counts, strict=True
            ):
                longer = [Line(line.log_prob + row[a], (*line.actions, a)) for a in order[:count]]
                if closed:
                    longer = [own for own in longer if hash(own.actions) not in closed[index]]
                beams[index] += longer[: 1 if random else width]
            if not random:
                beams = [nlargest(width, beam) for beam in beams]
        return beams

    def collect(self, assignment: Assignment, version: int) -> tuple[Experience, list[NewPrograms]]:
        problems, records, budget, seeds = assignment
        random = np.random.default_rng(seeds)
        findings = self._explore(problems, records, budget.explored, random)
        draws = self.search(problems, _DRAWS_PER_SAMPLE * budget.sampled, random=random)
        programs: list[list[Actions | None]] = []
        for record, found, drawn in zip(records, findings, draws, strict=True):
            stored = random.permutation(np.concatenate([record.rewarded, found.rewarded]))
            replayed = [tuple(row[row >= 0].tolist()) for row in stored[: budget.replayed]]
            # In a random order, because the shorter lines come first.
            shuffled = (drawn[index].actions for index in random.permutation(len(drawn)))
            sampled = [own for own in shuffled if own not in replayed][: budget.sampled]
            programs.append([*replayed, *[None] * (budget.replayed - len(replayed)), *sampled])
        slots = budget.replayed + budget.sampled
        return Experience(
            *self._unfold(problems, programs, budget.replayed, slots), version
        ), findings

    def _explore(
        self, problems: list[int], records: list[Record], width: int, random: np.random.Generator
    ) -> list[NewPrograms]:
        """Try programs that were never tried: some by beam search, and some by sampling."""
        closed = [set(record.tried.tolist()) for record in records]
        rewarded: list[list[Actions]] = [[] for _ in problems]
        for chance in (None, random) if width else ():
            for index, beam in enumerate(self.search(problems, width, closed, chance)):
                for actions in dict.fromkeys(line.actions for line in beam):
                    if self._replayer.state(problems[index], actions).reward > 0 and actions:
                        rewarded[index].append(actions)
                    self._close(problems[index], actions, closed[index])
        return [
            NewPrograms(
                self._padded(own), np.array(sorted(keys - set(record.tried.tolist())), np.int64)
            )
            for own, keys, record in zip(rewarded, closed, records, strict=True)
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
        for index, own in enumerate(programs):
            for slot, actions in enumerate(own):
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
