"""An actor: turns requests into experience. It keeps no state that a restart would lose."""

from collections.abc import Sequence

import numpy as np

from rlsys.actors.tables.beam import beam_search
from rlsys.actors.tables.candidates import TablePolicy
from rlsys.actors.tables.enumeration import enumerate_rewarded
from rlsys.actors.tables.rollout import Rollout, roll_out
from rlsys.envs.arrays import Ints
from rlsys.envs.experience import Assignment, Budget, Experience, NewPrograms, Record, Trajectories
from rlsys.envs.tables.datasets.questions import Example
from rlsys.envs.tables.features.batches import collate
from rlsys.envs.tables.features.contexts import context_count

# One for all, so that a pickle of many records holds it once.
_NOTHING_TRIED = np.empty(0, np.int64)


class TableActor:
    def __init__(self, examples: Sequence[Example], policy: TablePolicy) -> None:
        self._examples = examples
        self._policy = policy

    def collect(self, assignment: Assignment, version: int) -> tuple[Experience, list[NewPrograms]]:
        """Roll out each question under the policy, whose weights have the given version."""
        examples = [self._examples[question] for question in assignment.questions]
        batch = collate([problem.features for problem, _ in examples])
        scores = self._policy.score_actions(batch)
        ends = np.cumsum([len(problem.world.actions) for problem, _ in examples]) * scores.shape[1]
        scores, starts = scores.ravel(), [0, *ends[:-1].tolist()]
        rollouts = [
            roll_out(problem.world, target, scores[start:], record, assignment.budget, seed)
            for (problem, target), start, record, seed in zip(
                examples, starts, assignment.records, assignment.seeds, strict=True
            )
        ]
        experience = Experience(batch, _join(rollouts, starts, assignment.budget), version)
        return experience, [
            NewPrograms(rollout.rewarded.copy(), rollout.tried) for rollout in rollouts
        ]


def first_record(example: Example, budget: int, limit: int) -> Record:
    """What exhaustive search finds within the budget."""
    world, target = example.problem.world, example.target
    # No plain program gives several columns, and none should answer a question that has no answer.
    budget *= target.rows.shape[1] == 1 or not world.composes
    rewarded, frontier = enumerate_rewarded(world, target, budget, limit)
    return Record(rewarded, frontier, _NOTHING_TRIED)


def closed_record(program: Ints) -> Record:
    """A memory of one program, to which no rollout adds."""
    return Record(program[None], np.zeros_like(program), _NOTHING_TRIED)


def warm_up(example: Example) -> None:
    """Compile, or load, every kernel that an actor runs."""
    problem, target = example
    scores = np.zeros((len(problem.world.actions), context_count(problem.language)), np.float32)
    record = first_record(example, 1, 1)
    roll_out(problem.world, target, scores.ravel(), record, Budget(1, 1, 1), 0)
    problem.program(beam_search(problem.world, scores, 1).programs[0].tolist()).run()


def _join(rollouts: list[Rollout], score_starts: list[int], budget: Budget) -> Trajectories:
    edge_counts = np.array([len(rollout.lookups) for rollout in rollouts])
    decision_counts = np.array([rollout.decision_count for rollout in rollouts])
    paths = np.stack([rollout.paths for rollout in rollouts])
    present = paths[:, :, 0] >= 0
    is_replay = np.arange(paths.shape[1]) < budget.replayed
    lookups = np.concatenate([rollout.lookups for rollout in rollouts])
    lookups += np.repeat(np.array(score_starts, np.int32), edge_counts)[:, None]
    decisions = np.concatenate([rollout.edge_decisions for rollout in rollouts])
    decisions += np.repeat(decision_counts.cumsum() - decision_counts, edge_counts)
    return Trajectories(
        lookups=lookups,
        edge_decisions=decisions,
        decision_questions=np.repeat(np.arange(len(rollouts)), decision_counts),
        paths=np.where(paths >= 0, paths + (edge_counts.cumsum() - edge_counts)[:, None, None], -1),
        # A drill has no target: only its own program, which is its memory, earns a reward.
        rewards=(np.stack([rollout.rewards for rollout in rollouts]) | present & is_replay).astype(
            "f4"
        ),
        replayed=present & is_replay,
        sampled=present & ~is_replay,
    )
