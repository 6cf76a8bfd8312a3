"""All that is estimated from the training trees: the grammar, and then its guide."""

import json
import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

from rlsys.console import log
from rlsys.distributed.placement import Placement
from rlsys.distributed.pool import Pool
from rlsys.distributed.trainer import Trainer
from rlsys.distributed.workers import Metrics, Workers
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.grammar.pcfg import Grammar, Rules
from rlsys.envs.parsing.treebank.reader import fingerprint
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.parsing.guide_training import GuideBatches, GuideLearner, GuideSettings
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from rlsys.learners.tensors import Tensors, pick_device
from rlsys.parser.data import ParserData
from rlsys.parser.model import Parser
from rlsys.parser.settings import Decoder, GrammarSettings
from rlsys.storage.checkpoints import read_checkpoint, write_checkpoint
from rlsys.storage.folders import claim
from rlsys.training.schedule import remove_scratch, run_stages
from rlsys.training.stage import Context, Stage, StageResult, TrainingStage, subfolder


@dataclass(frozen=True, kw_only=True)
class InductionStage(Stage):
    """Learns a latent-variable PCFG. Its folder is a model."""

    settings: InductionSettings
    seed: int
    is_scratch: ClassVar[bool] = True

    def run(self, context: Context) -> StageResult:
        folder = context.folder(self)
        Parser(induce(context.data.train, self.settings, self.seed, folder)).save(folder)
        return {}


@dataclass(frozen=True, kw_only=True)
class GuideStage(TrainingStage):
    """Fits a guide to the grammar that was given or induced. Its folder is a model with both."""

    settings: GuideSettings
    seed: int
    induction: InductionStage | None
    is_trial: ClassVar[bool] = False
    is_data_parallel: ClassVar[bool] = False

    @classmethod
    def of(cls, folder: str, settings: GrammarSettings, data: ParserData) -> "GuideStage":
        if not data.train:
            raise TreebankError("the grammar needs a guide, and the treebank has no train part")
        induction = InductionStage(
            folder=subfolder(folder, "pcfg"), settings=settings.induction, seed=settings.seed
        )
        return cls(
            folder=folder,
            settings=settings.guide,
            seed=settings.seed,
            induction=None if data.parser else induction,
        )

    def trainer(self, context: Context) -> "GuideTrainer":
        data = context.data
        parser = Parser.load(context.folder(self.induction)) if self.induction else data.parser
        log.info(f"training the guide on {len(data.train)} trees")
        return GuideTrainer(parser.grammar, data.train, self.settings, self.seed)


class GuideTrainer(Trainer):
    """All its passes over the trees are one epoch, since there is nothing to validate."""

    def __init__(
        self, grammar: Grammar, trees: Sequence[Tree], settings: GuideSettings, seed: int
    ) -> None:
        self._grammar, self._batches = grammar, GuideBatches(trees, grammar, settings, seed)
        self.network = self._batches.guide
        self.make_learner = partial(GuideLearner, settings=settings)
        self.batch_size = settings.batch_words
        self.epoch_steps = self.total_steps = len(self._batches)

    def update(self, workers: Workers) -> Metrics:
        return self.learn(workers, [self._batches.take(self.step)])

    def model(self, weights: Tensors) -> Parser:
        guide = deepcopy(self._batches.guide).cpu().eval()
        guide.load_state_dict(weights)
        return Parser(self._grammar, guide, decoder=Decoder(kind="chart"))

    def save(self, weights: Tensors, folder: Path) -> None:
        if self.finished:
            self.model(weights).save(folder)

    def state(self) -> Tensors:
        generator = json.dumps(self._batches.random.bit_generator.state).encode()
        return super().state() | {"generator": torch.tensor(list(generator), dtype=torch.uint8)}

    def restore(self, state: Tensors) -> None:
        super().restore(state)
        self._batches.random.bit_generator.state = json.loads(bytes(state["generator"].tolist()))


def guided_parser(guide: GuideStage | None, context: Context) -> Parser:
    """The model of a finished guide stage or, where none was needed, the one that was given."""
    if not guide:
        return context.data.parser
    return context.remember(context.layout.path(guide), lambda: Parser.load(context.folder(guide)))


def learn_grammar(
    trees: Sequence[Tree],
    out: Path | str,
    settings: GrammarSettings = GrammarSettings(),  # noqa: B008 (frozen)
    device: str = "cpu",
) -> Parser:
    """Learn a grammar and then its guide into the folder `out`, going on from what is there."""
    out, data = Path(out), ParserData(None, trees)
    context = Context(out, Pool(data), Placement(device=pick_device(device).type))
    with claim(out, {"kind": "parser grammar", "data": fingerprint(trees), "settings": settings}):
        stages = [GuideStage.of("", settings, data)]
        run_stages(stages, context)
        remove_scratch(stages, context)
    return Parser.load(out)


def induce(trees: Sequence[Tree], settings: InductionSettings, seed: int, folder: Path) -> Grammar:
    """The folder gets a checkpoint after each cycle, and one that is there is resumed."""
    started, random = time.process_time(), np.random.default_rng(seed)
    log.info(f"learning a grammar from {len(trees)} trees")
    inducer, done = Inducer(trees, settings), 0
    if checkpoint := read_checkpoint(folder):
        state, (done, random.bit_generator.state) = checkpoint
        rules = Rules(*(state[name].numpy() for name in Rules._fields))
        inducer.grammar = replace(inducer.grammar, ancestry=state["ancestry"].numpy(), rules=rules)
    for cycle in range(done, settings.cycles):
        likelihood = inducer.cycle(random)
        arrays = inducer.grammar.rules._asdict() | {"ancestry": inducer.grammar.ancestry}
        state = {name: torch.tensor(array).contiguous() for name, array in arrays.items()}
        write_checkpoint(folder, state, [cycle + 1, random.bit_generator.state])
        log.info(
            f"cycle {cycle + 1} of {settings.cycles}: {inducer.grammar.symbol_count} symbols, "
            f"log likelihood {likelihood:.1f} a tree, {time.process_time() - started:.0f} CPU s"
        )
    return inducer.finished()
