"""A gold tree in a grammar's terms: the brackets that earn reward, and the oracle's derivation."""

import numpy as np

from rlsys.envs.arrays import Floats, Ints
from rlsys.envs.jit import kernel
from rlsys.envs.parsing.grammar.pcfg import Grammar
from rlsys.envs.parsing.mdp.chart import RuleIndex, pair_of
from rlsys.envs.parsing.treebank.trees import NONE, Tree

LABEL, START, END, LEFT, RIGHT, SYMBOL, IS_BRACKET = range(7)
NO_GOLD = np.empty((0, 7), np.int32)


def encode_gold(tree: Tree, grammar: Grammar, index: RuleIndex, emissions: Floats) -> Ints:
    """[node, 7] of the binarised tree. LABEL is NONE if the grammar lacks it.

    SYMBOL is the node's in the best derivation of this very tree. Where the grammar cannot derive
    a node it is NONE, and the subtrees below have their own best derivations.
    """
    nodes = np.array(
        [
            (grammar.label_index(label, left == NONE), start, end, left, right, NONE, 0)
            for label, start, end, left, right in tree.binarised()
        ],
        np.int32,
    )
    nodes[:, IS_BRACKET] = grammar.is_bracket[nodes[:, LABEL]] & (nodes[:, LABEL] != NONE)
    _derive(nodes, index, grammar.label_starts, emissions)
    return nodes


@kernel
def _derive(nodes: Ints, index: RuleIndex, label_starts: Ints, emissions: Floats) -> None:
    widest = np.diff(label_starts).max()
    # One more row, so that a unary rule's missing child has one substate, with a score of 0.
    best = np.full((len(nodes) + 1, widest), -np.inf)
    best[NONE, 0] = 0
    firsts = np.append(label_starts[nodes[:, LABEL]], NONE)
    children = np.zeros((len(nodes), widest, 2), np.int32)
    for node in range(len(nodes)):
        label, left, right = nodes[node, LABEL], nodes[node, LEFT], nodes[node, RIGHT]
        if label == NONE:
            continue
        if left == NONE:
            for symbol in range(firsts[node], label_starts[label + 1]):
                best[node, symbol - firsts[node]] = np.log(emissions[nodes[node, START], symbol])
            continue
        for one in range(widest):
            for other in range(widest):
                below = best[left, one] + best[right, other]
                if below == -np.inf:
                    continue
                pair = pair_of(index, firsts[left] + one, firsts[right] + other)
                for rule in range(index.pairs[pair], index.pairs[pair + 1]):
                    state, score = index.parents[rule] - firsts[node], below + index.scores[rule]
                    if index.labels[index.parents[rule]] == label and score > best[node, state]:
                        best[node, state] = score
                        children[node, state, 0], children[node, state, 1] = one, other
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node, SYMBOL] == NONE and best[node].max() > -np.inf:
            nodes[node, SYMBOL] = firsts[node] + best[node].argmax()
        for side in range(2):
            child = nodes[node, LEFT + side]
            if child != NONE and nodes[node, SYMBOL] != NONE:
                state = nodes[node, SYMBOL] - firsts[node]
                nodes[child, SYMBOL] = firsts[child] + children[node, state, side]
