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
    features: FeatureSet | None = None,
    price: float = 1e-3,
    clock: Clock = "pops",
    max_words: int = 40,
    max_pops: int = 20_000,
    offered: int = 32,
    render_mode: str | None = None,
    parser: Parser | Path | str | None = None,
) -> AgendaParsingEnv:
    """
    Args:
        grammar: A grammar or model. By default, the plain grammar of the treebank's train split.
        features: By default, "merit".
        price: λ.
        parser: In place of `grammar` and `features`, a trained parser or its folder. Items are
            then described by its features, and offered in the order of its learned priority.
    """
    ordering = None
    if parser is not None:
        if grammar is not None or features is not None:
            raise RlsysError("a parser brings its own grammar and features; leave those two out")
        parser = parser if isinstance(parser, Parser) else Parser.load(parser)
        ordering = parser.learned_priority()
    elif grammar is None:
        parser = Parser(Inducer(read_treebank(treebank, "train"), InductionSettings()).finished())
    else:
        parser = Parser.load(grammar)
    features = ordering.features if ordering else features or "merit"
    if features == "learned" and not parser.guide:
        raise RlsysError("the learned features need a grammar from `rlsys parser grammar`")
    trees = up_to(max_words, read_treebank(treebank, split))
    patterns = ordering.patterns if ordering else common_patterns(trees)
    describer = Describer(parser.grammar, features, patterns)
    world = World(parser.grammar, describer, parser.lexicon)
    terms = Terms(float(price), clock == "rules", max_pops)
    guide = parser.guide if features == "learned" else None
    weights = ordering.weights if ordering else None
    return AgendaParsingEnv(world, trees, terms, guide, offered, render_mode, weights)
