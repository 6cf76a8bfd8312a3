"""The actor-learner loop for a priority function. It is on-policy: actors share each batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from rlsys.actors.parsing.actor import Example, ParserActor, RolloutRequest, Sampling
from rlsys.actors.parsing.decoders import Ordering
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.episode import World
from rlsys.envs.parsing.mdp.experience import Probes, Rollouts
from rlsys.envs.parsing.mdp.features import Describer, common_patterns, starting_weights
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.parsing.priority import Priority, PriorityLearner
from rlsys.learners.tensors import Tensors, prefixed
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.parser.settings import ParserSettings
from rlsys.system.crew import Crew, Metrics, OnStep, pipeline
from rlsys.system.run import Limits, Report, Run, Summary

ParserCrew = Crew[ParserActor, PriorityLearner]
Arrays = TypeVar("Arrays", Rollouts, Probes)

# Each epoch's review is kept to about the cost of two steps.
_REVIEWED_PER_BATCH = 4


class Lessons(NamedTuple):
    grammar: Grammar
    examples: list[Example]


@dataclass(frozen=True)
class Prioritizing:
    """The recipe for a priority function. Its data is `Lessons`."""

    settings: ParserSettings
    price: float
    patterns: tuple[str, ...]

    @classmethod
    def of(
        cls, parser: Parser, trees: Sequence[Tree], settings: ParserSettings, price: float
    ) -> tuple["Prioritizing", Lessons]:
        """The recipe, and its data."""
        advice: Sequence = [None] * len(trees)
        if parser.guide and settings.features == "learned":
            advice = parser.guide.score_sentences([tree.words for tree in trees])
        patterns = common_patterns(trees) if settings.features == "poster" else ()
        lessons = Lessons(parser.grammar, list(zip(trees, advice, strict=True)))
        return cls(settings, price, tuple(patterns)), lessons

    def network(self) -> Priority:
        return Priority(starting_weights(self.settings.features))

    def actor(self, data: Lessons, network: Priority) -> ParserActor:
        describer = Describer(data.grammar, self.settings.features, self.patterns)
        return ParserActor(
            World(data.grammar, describer, Lexicon(data.grammar)), data.examples, network
        )

    def learner(self, network: Priority) -> PriorityLearner:
        return PriorityLearner(network, self.settings.update)

    def trainer(self, crew: ParserCrew, data: Lessons) -> "Trainer":
        return Trainer(self, crew, len(data.examples))

    def applied(self, parser: Parser, weights: Tensors) -> Parser:
        """The parser, searching by a trainer's weights."""
        ordering = Ordering(
            self.settings.features, self.patterns, tuple(weights["average"].tolist())
        )
        return parser.ordered_by(ordering)


class Trainer:
    def __init__(self, recipe: Prioritizing, crew: ParserCrew, sentence_count: int) -> None:
        self.recipe, self.crew, self._sentence_count = recipe, crew, sentence_count
        settings = recipe.settings
        self.step, self.batch_size, self.epoch_steps = 0, settings.batch_size, settings.epoch_steps
        self.total_steps = settings.epochs * settings.epoch_steps

    def run_epoch(self, on_step: OnStep) -> None:
        end = min(self.total_steps, (self.step // self.epoch_steps + 1) * self.epoch_steps)
        while self.step < end and on_step(self._update()):
            pass

    def weights(self) -> Tensors:
        return {"average": self.state()["average"]}

    def state(self) -> Tensors:
        return self.crew.learn(PriorityLearner.state)

    def restore(self, state: Tensors) -> None:
        self.crew.learn(partial(PriorityLearner.restore, state=state))
        self.step = int(state["steps"])

    def _update(self) -> Metrics:
        settings, update = self.recipe.settings, self.recipe.settings.update
        share = update.oracle_share(self.step // self.epoch_steps)
        sampling = Sampling(1 if update.imitates else settings.samples, share, update.discount)
        collect = partial(
            ParserActor.collect, terms=settings.terms(self.recipe.price), sampling=sampling
        )
        visits, parts = self._visits(share), min(self.crew.capacity, self.batch_size)
        ends = np.linspace(0, len(visits), parts + 1).astype(int)
        jobs = (partial(collect, visits=visits[start:end]) for start, end in pairwise(ends))
        rollouts, probes = zip(*pipeline(self.crew, jobs, parts), strict=True)
        batch = {"rollouts": _joined(rollouts), "probes": _joined(probes)}
        progress = self.step / self.total_steps
        metrics = self.crew.learn(
            partial(PriorityLearner.update, **batch, oracle_share=share, progress=progress)
        )
        self.step += 1
        return {**prefixed("learner", metrics), "actors/oracle_share": share}

    def _visits(self, oracle_share: float) -> list[RolloutRequest]:
        random, size = (
            np.random.default_rng([self.recipe.settings.seed, self.step]),
            self.batch_size,
        )
        probes = self.recipe.settings.update.probes
        sentences = random.integers(self._sentence_count, size=size).tolist()
        seeds = random.integers(2**32, size=size).tolist()
        # Where probes teach the policy's own pops, samples are needed only for the oracle's share.
        sampled = random.permutation(size) < (round(oracle_share * size) if probes else size)
        return [
            RolloutRequest(sentence, seed, is_sampled, is_probed=probes and oracle_share < 1)
            for sentence, seed, is_sampled in zip(sentences, seeds, sampled.tolist(), strict=True)
        ]


def train_priority(
    folder: Path,
    trainer: Trainer,
    parser: Parser,
    held_out: Sequence[Tree],
    limits: Limits,
    on_epoch: Report = lambda _: None,
) -> tuple[Parser, bool]:
    """The parser with the priority learned so far, and whether training has reached its end."""
    recipe = trainer.recipe
    reviewed = held_out[:: max(1, len(held_out) // (_REVIEWED_PER_BATCH * trainer.batch_size))]

    def review(weights: Tensors) -> Summary:
        grades = evaluate(recipe.applied(parser, weights), reviewed)
        reward = grades.reward(recipe.settings.terms(recipe.price))
        return {"dev/recall": grades.recall, "dev/pops": grades.pops, "dev/reward": reward}

    finished = Run(folder, trainer.crew, trainer, review, on_epoch=on_epoch).train(limits)
    return recipe.applied(parser, trainer.weights()), finished


def _joined(parts: Sequence[Arrays]) -> Arrays:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
