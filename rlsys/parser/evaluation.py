"""Grading a parser on gold trees, and counting what its search cost."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rlsys.envs.parsing.mdp.episode import Terms
from rlsys.envs.parsing.treebank.scoring import Scores, count_matches
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.parser.model import Parser, in_chunks

COSTS = ("pops", "pushes", "rule_applications")

# Sums over sentences, so the tallies of folds add up.
Tally = Counter[str]


@dataclass(frozen=True)
class ParserGrades(Scores):
    """EVALB's scores, and the mean cost of a sentence. CPU time runs from its words to its tree."""

    pops: float
    pushes: float
    rule_applications: float
    cpu_ms: float

    @classmethod
    def of(cls, tally: Tally) -> "ParserGrades":
        totals = {name: tally[name] for name in COSTS} | {"cpu_ms": tally["cpu_ns"] / 1e6}
        means: dict[str, Any] = {
            name: total / max(tally["sentences"], 1) for name, total in totals.items()
        }
        return cls(**vars(Scores.of(tally)) | means)

    def reward(self, terms: Terms) -> float:
        spent = self.rule_applications if terms.charges_rules else self.pops
        return self.recall - terms.price * spent


def evaluate(parser: Parser, trees: Sequence[Tree]) -> ParserGrades:
    """Parse the trees' words in this thread. The parser sees neither their tags nor brackets."""
    return ParserGrades.of(tally_of(parser, trees))


def tally_of(parser: Parser, trees: Sequence[Tree]) -> Tally:
    # Loading kernels and building tables are not part of a sentence's cost.
    parser.search([["."]])
    started = time.process_time_ns()
    chunks = in_chunks(tree.words for tree in trees)
    parses = [parsed for chunk in chunks for parsed in parser.search(chunk)]
    elapsed = time.process_time_ns() - started
    tally = count_matches(trees, (parsed.tree for parsed in parses))
    tally["cpu_ns"] = elapsed
    for parsed in parses:
        tally.update(dict(zip(COSTS, parsed.costs.tolist(), strict=True)))
    return tally


def pooled(tallies: Iterable[dict[str, int]]) -> ParserGrades:
    return ParserGrades.of(sum(map(Counter, tallies), Counter()))
