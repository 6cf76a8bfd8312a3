"""One ranker's training in its folder. Each member is an epoch, and a checkpoint follows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlsys.envs.arrays import Ints
from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.problem import batches_by_size
from rlsys.learners.ranker.update import RankerLearner, RankingExample, Shard
from rlsys.learners.tables.encoder import build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tensors import Tensors, copied, prefixed, section
from rlsys.qa.fine_tuning import with_words
from rlsys.qa.strays import stray_lessons
from rlsys.settings import Resources
from rlsys.system.crew import Crew, OnStep
from rlsys.system.hiring import hire
from rlsys.system.run import Limits, Run


class NothingToRankError(DataError):
    """The beams have no order to teach."""


@dataclass(frozen=True)
class Ranking:
    """The recipe for a ranker, which needs no actors. Its data is a list of lessons."""

    settings: RankerSettings
    vocabulary: Ints
    seed: int
    start: Tensors | None = None

    def draws(self) -> tuple[int, np.random.Generator]:
        """The network's seed, and the generator for all the rest."""
        random = np.random.default_rng(self.seed)
        # Not the seed itself, which would give the first member the policy's initial encoder.
        return int(random.integers(2**63)), random

    def network(self) -> Ranker:
        if self.start:
            return Ranker.from_weights(self.settings, with_words(self.start, self.vocabulary))
        return Ranker(self.settings, self.vocabulary, self.draws()[0])

    def actor(self, data: Any, network: Ranker) -> None:
        return None

    def learner(self, network: Ranker) -> RankerLearner:
        return RankerLearner(network)

    def trainer(self, crew: Crew[None, RankerLearner], data: Sequence[RankingExample]) -> "Trainer":
        return Trainer(self, crew, data)


class Trainer:
    def __init__(
        self, recipe: Ranking, crew: Crew[None, RankerLearner], lessons: Sequence[RankingExample]
    ) -> None:
        settings, random, count = recipe.settings, recipe.draws()[1], crew.learner_count
        shuffled = [lessons[index] for index in random.permutation(len(lessons))]
        batches = [
            [shuffled[index] for index in batch]
            for batch in batches_by_size([own.problem for own in shuffled], settings.batch_size)
        ]
        shards = ([Shard.of(batch, rank, count) for batch in batches] for rank in range(count))
        crew.learn_each([partial(RankerLearner.study, shards=own) for own in shards])
        passes = max(settings.epochs, math.ceil(settings.min_steps / len(batches)))
        self._plans = [
            (
                np.concatenate([random.permutation(len(batches)) for _ in range(passes)]).tolist(),
                int(random.integers(2**63)),
            )
            for _ in range(settings.members)
        ]
        self._crew, self._weights = crew, copied(recipe.network().state_dict())
        self.step, self.batch_size, self.epoch_steps = 0, settings.batch_size, passes * len(batches)
        self.total_steps = settings.members * self.epoch_steps

    def run_epoch(self, on_step: OnStep) -> None:
        member, ranks = self.step // self.epoch_steps, range(self._crew.learner_count)
        order, seed = self._plans[member]
        self._crew.learn_each(
            [partial(RankerLearner.begin, member=member, seed=seed + rank) for rank in ranks]
        )
        for done, batch in enumerate(order):
            update = partial(RankerLearner.update, batch=batch, progress=done / len(order))
            metrics = self._crew.learn(update)
            self.step += 1
            if not on_step({**prefixed("learner", metrics)}) and done + 1 < len(order):
                return
        self._weights = self._crew.learn(RankerLearner.finish)

    def weights(self) -> Tensors:
        return self._weights

    def state(self) -> Tensors:
        """As of the last whole member; one that is cut short starts again."""
        steps = torch.tensor(self.step - self.step % self.epoch_steps)
        return prefixed("weights", copied(self._weights)) | {"steps": steps}

    def restore(self, state: Tensors) -> None:
        self.step, self._weights = int(state["steps"]), section("weights", state)
        self._crew.learn(partial(RankerLearner.restore, weights=self._weights))


def train_ranker(
    folder: Path,
    lessons: Sequence[RankingExample],
    policy: Policy,
    settings: RankerSettings,
    seed: int,
    resources: Resources,
    limits: Limits,
    start: Ranker | None = None,
) -> Ranker | None:
    """The ranker, on the CPU; or None if the limits came first."""
    vocabulary = build_vocabulary((own.problem for own in lessons), settings.encoder.min_tables)
    # Only a beam with both right and wrong programs has an order to teach.
    if not (ordered := [lesson for lesson in lessons if len(set(lesson.right)) == 2]):
        raise NothingToRankError(
            "no beam holds both a right and a wrong program, so a ranker has nothing to learn"
        )
    if not settings.abstains:
        lessons = ordered
    else:
        strays = stray_lessons(lessons, policy, settings.strays, settings.beam_width, seed)
        lessons = [*lessons, *strays]
    recipe = Ranking(settings, vocabulary, seed, start.state_dict() if start else None)
    with hire(recipe, None, resources.model_copy(update={"actors": 0})) as crew:
        trainer = recipe.trainer(crew, lessons)
        finished = Run(folder, crew, trainer, review=lambda _: {}).train(limits)
    return Ranker.from_weights(settings, trainer.weights()) if finished else None
