"""`rlsys parser grammar`: all that is estimated from the training trees."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rlsys.console import log, progress_bar
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.treebank.reader import fingerprint
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.parsing.guide_training import GuideSettings, fit_guide
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from rlsys.learners.tensors import CPU
from rlsys.parser.model import Parser
from rlsys.parser.settings import Decoder, GrammarSettings
from rlsys.storage import DESCRIPTION, claim


def learn_grammar(
    trees: Sequence[Tree],
    out: Path | str,
    settings: GrammarSettings = GrammarSettings(),  # noqa: B008 (frozen)
    device: torch.device = CPU,
) -> Parser:
    """Learn a grammar and then its guide into the folder `out`, going on from what is there."""
    out = Path(out)
    described = settings.model_dump(mode="json")
    with claim(out, {"kind": "parser grammar", "data": fingerprint(trees), "settings": described}):
        if not (out / "pcfg" / DESCRIPTION).exists() and not (out / DESCRIPTION).exists():
            Parser(induce(trees, settings.induction, settings.seed)).save(out / "pcfg")
        if not (out / DESCRIPTION).exists():
            plain = Parser.load(out / "pcfg")
            guided(plain, trees, settings.guide, settings.seed, device).save(out)
            shutil.rmtree(out / "pcfg")
        return Parser.load(out)


def induce(trees: Sequence[Tree], settings: InductionSettings, seed: int) -> Grammar:
    started, random = time.process_time(), np.random.default_rng(seed)
    log.info(f"learning a grammar from {len(trees)} trees")
    inducer = Inducer(trees, settings)
    for cycle in range(settings.cycles):
        likelihood = inducer.cycle(random)
        log.info(
            f"cycle {cycle + 1} of {settings.cycles}: {inducer.grammar.symbol_count} symbols, "
            f"log likelihood {likelihood:.1f} a tree, {time.process_time() - started:.0f} CPU s"
        )
    return inducer.finished()


def guided(
    parser: Parser, trees: Sequence[Tree], settings: GuideSettings, seed: int, device: torch.device
) -> Parser:
    """The parser's grammar, with a guide fitted to these trees."""
    log.info(f"training the guide on {len(trees)} trees")
    with progress_bar("guide", 100) as show:

        def on_step(step: int, total: int) -> None:
            if step % 20 == 0:
                show(100 * step // total)

        guide = fit_guide(trees, parser.grammar, settings, seed, device, on_step)
    return Parser(parser.grammar, guide, decoder=Decoder(kind="chart"))
