import numpy as np
import torch

from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.learners.parsing.guide import collate
from rlsys.learners.tensors import to_tensors
from rlsys.parser.model import Parser


def test_guide_scores_do_not_depend_on_the_other_sentences_of_a_batch(grammar):
    guide = Parser.load(grammar).guide
    sentences = [tree.words for tree in read_treebank(EXAMPLE_TREEBANK, "test")]
    for words, together in zip(sentences, guide.score_sentences(sentences), strict=True):
        for ours, alone in zip(together, guide.score_sentences([words])[0], strict=True):
            np.testing.assert_allclose(ours, alone, atol=1e-4)


def test_the_guide_learns_the_tags_and_the_labelled_spans(grammar):
    parser, trees = Parser.load(grammar), read_treebank(EXAMPLE_TREEBANK, "test")
    labels, right = np.array(parser.grammar.labels), 0
    for tree, guide_scores in zip(
        trees, parser.guide.score_sentences([t.words for t in trees]), strict=True
    ):
        fences = [(start, end) for end in range(len(tree.words) + 1) for start in range(end)]
        found = {
            (labels[parser.grammar.tag_count + phrase], *fences[span])
            for span, phrase in np.argwhere(guide_scores.spans > 0)
        }
        wanted = {node[:3] for node in tree.binarised()[len(tree.words) :]}
        right += 2 * len(found & wanted) / (len(found) + len(wanted))
        assert tuple(labels[guide_scores.tags.argmax(1)]) == tree.tags
    assert right / len(trees) > 0.9


def test_the_guide_keeps_to_its_device(grammar):
    guide = Parser.load(grammar).guide
    batch = collate([guide.encode(["a", "cat"]), guide.encode(["we"])])
    tags, spans = guide.to("meta")(to_tensors(batch, torch.device("meta")))
    assert (len(tags), len(spans), spans.device.type) == (3, 4, "meta")
