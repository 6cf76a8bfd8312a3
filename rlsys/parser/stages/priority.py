"""The actor-learner loop for a priority function. It is on-policy: actors share each batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from rlsys.actors.parsing.actor import Example, ParserActor, RolloutRequest, Sampling
from rlsys.actors.parsing.decoders import Ordering
from rlsys.distributed.trainer import Summary, Trainer
from rlsys.distributed.workers import Metrics, Workers
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.episode import Terms, World
from rlsys.envs.parsing.mdp.experience import Probes, Rollouts
from rlsys.envs.parsing.mdp.features import Describer, FeatureSet, common_patterns, starting_weights
from rlsys.envs.parsing.treebank.reader import up_to
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.learner import TrainBatch
from rlsys.learners.parsing.priority import Priority, PriorityLearner, PriorityTargets
from rlsys.learners.tensors import Tensors
from rlsys.parser.data import ParserData, sample_of
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.parser.settings import ParserConfig
from rlsys.parser.stages.grammar import GuideStage, guided_parser
from rlsys.storage import read_json, write_json
from rlsys.training.stage import Context, TrainingStage

Arrays = TypeVar("Arrays", Rollouts, Probes)

_PRIORITY = "priority.json"
_HELD_OUT_EVERY = 10
# About so many trees are validated after each epoch. The poster's features take far more pops.
_VALIDATED = {"learned": 256, "poster": 16}


@dataclass(frozen=True, kw_only=True)
class PriorityStage(TrainingStage):
    """Learns a priority for one λ, and writes only that: a grammar is many times larger."""

    settings: ParserConfig
    guide: GuideStage | None
    metric: ClassVar[str] = "dev/reward"
    # Actors have already summed each episode, and what is left is a step in some twenty weights.
    is_data_parallel: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = False

    @property
    def keeps_best(self) -> bool:
        return False

    def trees(self, data: ParserData) -> tuple[Sequence[Tree], Sequence[Tree]]:
        """Those to train on, and those that are held out."""
        settings, unseen = self.settings, data.unseen if self.guide else data.dev
        trees = sample_of(up_to(settings.max_words, unseen), settings.max_sentences)
        if len(trees) < 2:
            raise TreebankError(f"training needs two trees of {settings.max_words} words or fewer")
        training = [tree for index, tree in enumerate(trees) if index % _HELD_OUT_EVERY]
        return training, trees[::_HELD_OUT_EVERY]

    def trainer(self, context: Context) -> "PriorityTrainer":
        parser = guided_parser(self.guide, context)
        return PriorityTrainer(self.settings, parser, *self.trees(context.data))

    def load(self, context: Context) -> Parser:
        """The parser, searching by the priority that has been learned so far."""
        ordering = stored_ordering(read_json(context.folder(self) / _PRIORITY)["ordering"])
        return guided_parser(self.guide, context).ordered_by(ordering)


class PriorityRequest(NamedTuple):
    """One actor's part of a batch."""

    sentences: Sequence[RolloutRequest]
    terms: Terms
    sampling: Sampling


class PriorityActor:
    def __init__(
        self,
        grammar: Grammar,
        features: FeatureSet,
        patterns: tuple[str, ...],
        examples: Sequence[Example],
        network: Priority,
    ) -> None:
        world = World(grammar, Describer(grammar, features, patterns), Lexicon(grammar))
        self._actor = ParserActor(world, examples, network)

    def sample(self, request: PriorityRequest) -> tuple[Rollouts, Probes]:
        return self._actor.collect(*request)


class PriorityTrainer(Trainer):
    def __init__(
        self,
        settings: ParserConfig,
        parser: Parser,
        trees: Sequence[Tree],
        held_out: Sequence[Tree],
    ) -> None:
        self._settings, self._parser, self._sentence_count = settings, parser, len(trees)
        self._patterns = tuple(common_patterns(trees)) if settings.features == "poster" else ()
        scores: Sequence = [None] * len(trees)
        if parser.guide and settings.features == "learned":
            scores = parser.guide.score_sentences([tree.words for tree in trees])
        examples = list(zip(trees, scores, strict=True))
        self.network = Priority(starting_weights(settings.features))
        self.make_learner = partial(PriorityLearner, settings=settings.update)
        self.make_actor = partial(
            PriorityActor, parser.grammar, settings.features, self._patterns, examples
        )
        self.batch_size, self.epoch_steps = settings.batch_size, settings.epoch_steps
        self.total_steps = settings.epochs * settings.epoch_steps
        stride = len(held_out) // _VALIDATED[settings.features]
        self._validated = held_out[:: max(1, stride)]
        # Compile here, once, and not in every worker.
        trial = [RolloutRequest(0, 0, True, True)], Terms(max_pops=1), Sampling(1, 1.0, 1.0)
        self.make_actor(self.network).sample(PriorityRequest(*trial))

    def update(self, workers: Workers) -> Metrics:
        settings, update = self._settings, self._settings.update
        share = update.oracle_share(self.step // self.epoch_steps)
        sampling = Sampling(1 if update.imitates else settings.samples, share, update.discount)
        sentences, parts = self._sentences(share), min(workers.capacity, self.batch_size)
        pending = [
            workers.sample(PriorityRequest(sentences[start:end], settings.terms, sampling))
            for start, end in pairwise(np.linspace(0, len(sentences), parts + 1).astype(int))
        ]
        sampled, probed = zip(*(request.result() for request in pending), strict=True)
        rollouts, probes = _joined(sampled), _joined(probed)
        batch = TrainBatch(
            inputs=(),
            targets=PriorityTargets(rollouts, probes, share),
            episodes=rollouts.pops.size + probes.pops.size,
            env_steps=int(rollouts.pops.sum() + probes.pops.sum()),
        )
        return self.learn(workers, [batch]) | {"actors/oracle_share": share}

    def model(self, weights: Tensors) -> Parser:
        return self._parser.ordered_by(self._ordering(weights))

    def validate(self, weights: Tensors) -> Summary:
        grades = evaluate(self.model(weights), self._validated)
        reward = grades.reward(self._settings.terms)
        return {"dev/recall": grades.recall, "dev/pops": grades.pops, "dev/reward": reward}

    def save(self, weights: Tensors, folder: Path) -> None:
        write_json(folder / _PRIORITY, {"ordering": self._ordering(weights)})

    def _ordering(self, weights: Tensors) -> Ordering:
        return Ordering(self._settings.features, self._patterns, tuple(weights["weights"].tolist()))

    def _sentences(self, oracle_share: float) -> list[RolloutRequest]:
        random, size = np.random.default_rng([self._settings.seed, self.step]), self.batch_size
        probes = self._settings.update.probes
        sentences = random.integers(self._sentence_count, size=size).tolist()
        seeds = random.integers(2**32, size=size).tolist()
        # Where probes teach the policy's own pops, samples are needed only for the oracle's share.
        sampled = random.permutation(size) < (round(oracle_share * size) if probes else size)
        return [
            RolloutRequest(sentence, seed, is_sampled, is_probed=probes and oracle_share < 1)
            for sentence, seed, is_sampled in zip(sentences, seeds, sampled.tolist(), strict=True)
        ]


def stored_ordering(stored: list) -> Ordering:
    """An ordering from its JSON."""
    features, patterns, weights = stored
    return Ordering(features, tuple(patterns), tuple(weights))


def _joined(parts: Sequence[Arrays]) -> Arrays:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
