"""`gymnasium.make("rlsys.envs:AgendaParsing-v0")`, from the files that a user names."""

from pathlib import Path

from rlsys.envs.errors import RlsysError
from rlsys.envs.parsing.env import AgendaParsingEnv
from rlsys.envs.parsing.mdp.episode import Clock, Terms, World
from rlsys.envs.parsing.mdp.features import Describer, FeatureSet, common_patterns
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, Split, read_treebank, up_to
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from rlsys.parser.model import Parser


def make_env(
    grammar: Path | str | None = None,
    treebank: Path | str = EXAMPLE_TREEBANK,
    split: Split = "dev",
    features: FeatureSet = "merit",
    price: float = 1e-3,
    clock: Clock = "pops",
    max_words: int = 40,
    max_pops: int = 20_000,
    offered: int = 32,
    render_mode: str | None = None,
) -> AgendaParsingEnv:
    """
    Args:
        grammar: A grammar or model. By default, the plain grammar of the treebank's train split.
        price: λ.
    """
    if grammar is None:
        parser = Parser(Inducer(read_treebank(treebank, "train"), InductionSettings()).finished())
    else:
        parser = Parser.load(grammar)
    if features == "learned" and not parser.guide:
        raise RlsysError("the learned features need a grammar from `rlsys parser grammar`")
    trees = up_to(max_words, read_treebank(treebank, split))
    describer = Describer(parser.grammar, features, common_patterns(trees))
    world = World(parser.grammar, describer, parser.lexicon)
    terms = Terms(float(price), clock == "rules", max_pops)
    guide = parser.guide if features == "learned" else None
    return AgendaParsingEnv(world, trees, terms, guide, offered, render_mode)
